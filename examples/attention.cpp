// Causal attention, softmax(Q K^T / sqrt(d)) V, fused so that the scores never reach memory. A subgroup takes 16
// queries through the keys a tile at a time, and rescales what it has summed whenever a row's greatest score rises.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <random>

using namespace kiln;

namespace {

constexpr int tile = 16;

/// Each tensor is [heads, length, width], for any length.
void attend(In<f16> q, In<f16> k, In<f16> v, Out<f32> out, int width) {
  using enum MatrixUse;
  Val head = group_id(1), first_query = group_id(0) * tile;
  const Fragment queries = Fragment::load_checked(a, q, {head, first_query, 0}, tile, width);
  const auto exp_of = [](const Fragment& x) { return x.map([](Val<f32> value) { return exp(value); }); };

  Fragment weighted = Fragment::filled(0.0f, tile, width);
  Fragment total = Fragment::filled(0.0f, tile, 1);
  Fragment greatest = Fragment::filled(-INFINITY, tile, 1);
  for (Val first_key : range(0, first_query + tile, tile)) {
    Fragment scores = Fragment::filled(0.0f, tile, tile);
    scores.add_product(queries, Fragment::load_checked(b, k.transpose(), {head, 0, first_key}, width, tile));
    scores = scores.map([&](Val<f32> score, Val<i64> row, Val<i64> column) {
      return select(first_key + column <= first_query + row, score * (1 / std::sqrt(width)), -INFINITY);
    });

    const Fragment new_greatest = max(greatest, scores.row_max());
    const Fragment weights = exp_of(scores - new_greatest), fade = exp_of(greatest - new_greatest);
    greatest = new_greatest;
    total = total * fade + weights.row_sum();
    weighted = weighted * fade;
    weighted.add_product(weights.as(a, DType::f16), Fragment::load_checked(b, v, {head, first_key, 0}, tile, width));
  }
  (weighted / total).store_checked(out, {head, first_query, 0});
}

constexpr int heads = 3, length = 75, width = 32;

std::vector<double> attend_on_host(const std::vector<f16>& q, const std::vector<f16>& k, const std::vector<f16>& v) {
  std::vector<double> out(q.size());
  for (int query = 0; query < heads * length; ++query) {
    double total = 0;
    for (int key = query - query % length; key <= query; ++key) {
      double score = 0;
      for (int i = 0; i < width; ++i) score += q[query * width + i] * k[key * width + i];
      const double weight = std::exp(score / std::sqrt(width));
      total += weight;
      for (int i = 0; i < width; ++i) out[query * width + i] += weight * v[key * width + i];
    }
    for (int i = 0; i < width; ++i) out[query * width + i] /= total;
  }
  return out;
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> number(-2, 2);
  const auto random_numbers = [&] {
    return generate(heads * length * width, [&](int) { return f16(number(random)); });
  };
  const std::vector<f16> q = random_numbers(), k = random_numbers(), v = random_numbers();

  const Client client;
  const Shape shape{heads, length, width};
  const Tensor out = client.empty(DType::f32, shape);
  client.launch<attend>(Grid({ceil_div(length, tile), heads}, client.target().subgroup_size), client.upload(q, shape),
                        client.upload(k, shape), client.upload(v, shape), out, width);

  // The weights are rounded to f16, each by up to 2^-11 of itself, and no value is above 2.
  const auto is_close = [](f32 got, double expected) { return std::abs(got - expected) <= 0x1p-10; };
  const bool is_right = std::ranges::equal(out.read<f32>(), attend_on_host(q, k, v), is_close);
  std::printf("attended to %d places on %s: %s\n", length, client.name().c_str(), is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
