// Every subgroup op is built from `shuffle` and `ballot`, so sums have one order, and backends have two ops to write.

#include "kiln/compiler/subgroup.hpp"

#include <bit>

#include "kiln/compiler/facts.hpp"
#include "kiln/compiler/threads.hpp"
#include "operands.hpp"

namespace kiln {

using ir::Op;

namespace {

Scalar identity_of(Op op, DType dtype) {
  if (op == Op::min) return highest(dtype);
  if (op == Op::max) return lowest(dtype);
  return op == Op::add ? Scalar(0) : Scalar(1);
}

}  // namespace

int subgroup_size(Site site) { return target(site).subgroup_size; }

Val<i64> subgroup_id(Site site) {
  const At at(site);
  return flat_local_id() / subgroup_size();
}

Val<i64> subgroup_local_id(Site site) {
  const At at(site);
  return flat_local_id() % subgroup_size();
}

void sync_subgroup(Site site) { At(site)->emit(Op::sync_subgroup); }

Val<bool> subgroup_elect(Site site) {
  const At at(site);
  return subgroup_local_id() == 0;
}

Val<u64> subgroup_ballot(const Operand& vote) {
  const At at(vote.site);
  return Val<u64>(at->emit(Op::ballot, DType::u64, {as_condition(vote).handle()}));
}

Val<bool> subgroup_any(const Operand& vote) {
  const At at(vote.site);
  return subgroup_ballot(vote) != 0;
}

Val<bool> subgroup_all(const Operand& vote) {
  const At at(vote.site);
  return subgroup_ballot(!as_condition(vote)) == 0;
}

Handle detail::shuffle(const Operand& value, Partner partner, const Operand& amount) {
  const At at(value.site);
  const auto from = [&](const Val<Dyn>& thread) {
    return at->emit(Op::shuffle, value.type(), {value.handle(), thread.handle()});
  };
  const Val step = as_index(amount, DType::i32);
  if (partner == Partner::at) return from(step);
  const Val self = kiln::cast<i32>(subgroup_local_id());
  if (partner == Partner::exclusive_or) return from(self ^ step);
  const Val other = partner == Partner::below ? self - step : self + step;
  return from(select(within(other, subgroup_size()), other, self));
}

Handle detail::subgroup_reduce(Op op, const Operand& value, int width) {
  const At at(value.site);
  const int threads = width == 0 ? subgroup_size() : width;
  if (!std::has_single_bit(static_cast<unsigned>(threads)) || threads > subgroup_size()) {
    at->refuse("the width of a reduction must be a power of two up to the subgroup's {}, not {}", subgroup_size(),
               width);
  }
  Handle total = value.handle();
  for (int distance = threads / 2; distance > 0; distance /= 2) {
    total = lanewise(op, {total, shuffle(total, Partner::exclusive_or, distance)}, {});
  }
  return threads == subgroup_size() ? assume_uniform(total, ir::Uniformity::subgroup) : total;
}

Handle detail::subgroup_scan(Op op, const Operand& value, Scan scan) {
  const At at(value.site);
  const Val self = subgroup_local_id();
  const auto below = [&](Handle of, int distance) { return shuffle(of, Partner::at, self - distance); };
  Handle prefix = value.handle();
  for (int distance = 1; distance < subgroup_size(); distance *= 2) {
    const Handle longer = lanewise(op, {below(prefix, distance), prefix}, {});
    prefix = lanewise(Op::select, {self >= distance, longer, prefix}, {});
  }
  if (scan == Scan::inclusive) return prefix;
  const Handle shifted = below(prefix, 1);
  return lanewise(Op::select, {self >= 1, shifted, identity_of(op, prefix.type.dtype)}, {});
}

}  // namespace kiln
