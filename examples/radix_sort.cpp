// Sorts 32-bit keys, four bits at a time from the lowest. Each pass counts the digits in every group's block of keys,
// sums the counts into the place where each block's share of each digit starts, and moves the keys there in order.
#include <algorithm>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <random>

using namespace kiln;

namespace {

constexpr int digit_bits = 4, digit_values = 1 << digit_bits;
constexpr int block_size = 128;

Val<u32> digit_of(Val<u32> key, Val<u32> shift) { return (key >> shift) % digit_values; }

/// Gives each thread the sum of `value` over the threads before it in its group, and the sum over them all.
auto group_prefix_sum(Val<u32> value) {
  Shared<u32> subgroup_totals(group_size() / subgroup_size());
  Val within_subgroup = subgroup_prefix_sum(value);
  when(subgroup_local_id() == subgroup_size() - 1, [&] { subgroup_totals[subgroup_id()] = within_subgroup; });
  sync_group();
  Var<u32> before = within_subgroup - value, total = 0;
  for (Val other : range(subgroup_totals.size())) {
    before += select(other < subgroup_id(), subgroup_totals[other], 0);
    total += subgroup_totals[other];
  }
  sync_group();
  return std::pair(Val(before), Val(total));
}

void count_digits(In<u32> keys, Val<u32> shift, Out<u32> counts) {
  Shared<u32> histogram(digit_values);
  Val t = local_id();
  histogram.write_checked(t, 0);
  sync_group();
  when(global_id() < keys.size(), [&] { atomic_add(histogram[digit_of(keys[global_id()], shift)], 1); });
  sync_group();
  when(t < digit_values, [&] { counts(t, group_id()) = histogram[t]; });
}

/// One group replaces each count by the sum of those before it.
void sum_counts(Out<u32> counts) {
  Var<u32> carry = 0;
  for (Val start : range(0, counts.size(), group_size())) {
    const auto [before, total] = group_prefix_sum(counts.read_checked(start + local_id()));
    counts.write_checked(start + local_id(), carry + before);
    carry += total;
  }
}

void move_keys(In<u32> keys, Val<u32> shift, In<u32> starts, Out<u32> sorted) {
  Shared<u32> counts({group_size() / subgroup_size(), digit_values});
  Val is_key = global_id() < keys.size();
  Val key = keys.read_checked(global_id());
  Val digit = digit_of(key, shift);

  // One vote for each bit finds the threads of the subgroup that hold the same digit.
  Var peers = subgroup_ballot(is_key);
  for (int bit = 0; bit < digit_bits; ++bit) {
    Val is_set = (digit >> bit & 1) == 1;
    Val votes = subgroup_ballot(is_set);
    peers &= select(is_set, votes, ~votes);
  }
  Val earlier_peers = cast<u32>(popcount(peers & ((Val<u64>(1) << subgroup_local_id()) - 1)));

  for (Val i : range(local_id(), counts.size(), group_size())) counts[i] = 0;
  sync_group();
  when(is_key & (earlier_peers == 0), [&] { counts(subgroup_id(), digit) = cast<u32>(popcount(peers)); });
  sync_group();

  when(is_key, [&] {
    Var place = starts(digit, group_id()) + earlier_peers;
    for (Val earlier : range(subgroup_id())) place += counts(earlier, digit);
    sorted[place] = key;
  });
}

std::vector<u32> radix_sort(const Client& client, const std::vector<u32>& values) {
  Tensor keys = client.upload(values), sorted = client.empty(DType::u32, keys.shape());
  const i64 blocks = ceil_div(keys.size(), block_size);
  const Tensor counts = client.empty(DType::u32, {digit_values, blocks});
  for (int shift = 0; shift < 32; shift += digit_bits) {
    client.launch<count_digits>(Grid(blocks, block_size), keys, shift, counts);
    client.launch<sum_counts>(Grid(1, block_size), counts);
    client.launch<move_keys>(Grid(blocks, block_size), keys, shift, counts, sorted);
    std::swap(keys, sorted);
  }
  return keys.read<u32>();
}

}  // namespace

int main() try {
  std::vector<u32> keys(10'007);
  std::ranges::generate(keys, std::mt19937(1));

  const Client client;
  const std::vector<u32> sorted = radix_sort(client, keys);

  std::ranges::sort(keys);
  std::printf("sorted %zu keys on %s: %s\n", keys.size(), client.name().c_str(), sorted == keys ? "right" : "WRONG");
  return sorted == keys ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
