// The CPU's kernel for a large batch of small matrices. It is compiled for their sizes, since tests of a size would
// cost as much as the product.

#include <algorithm>

#include "../support/shuffles.hpp"
#include "../support/source.hpp"
#include "cpu_factor.hpp"
#include "output.hpp"
#include "plan.hpp"
#include "register_tile.hpp"

namespace kiln::stdlib {
namespace {

constexpr i64 least_batch = 256;  // for fewer, compiling for one shape does not pay
constexpr i64 most_side = 64;
constexpr i64 group_bytes = 64 << 10;  // of traffic

class BatchKernel {
 public:
  BatchKernel(Launch& launch, const Problem& problem)
      : m_(launch.fixed(static_cast<int>(problem.m()))),
        n_(launch.fixed(static_cast<int>(problem.n()))),
        k_(launch.fixed(static_cast<int>(problem.k()))),
        sums_(problem.accumulator()),
        lanes_(register_lanes(problem.target(), sums_)),
        output_(launch, problem),
        a_(launch, problem.left(), sums_),
        b_(launch, problem.right(), sums_),
        caching_(launch.fixed(caching_of(problem))) {}

  i64 products_in_group() const { return ceil_div(group_bytes, i64{m_ * k_ + k_ * n_ + m_ * n_} * size_of(sums_)); }

  void record() const {
    output_.pass_gate();
    const bool fits_registers = n_ <= lanes_ && k_ <= 16;
    const Val first = group_id() * products_in_group();
    for (const Val batch : range(first, min(first + products_in_group(), output_.view().extent(0)))) {
      fits_registers ? multiply_in_registers(batch) : multiply_in_tiles(batch);
    }
  }

 private:
  /// Stores bypass the caches only if every one can, or else they would fight over the lines that they share.
  static Caching caching_of(const Problem& problem) {
    const i64 element = size_of(problem.out.dtype());
    const bool is_regular = problem.out.is_contiguous() && problem.n() * element % 16 == 0;
    return is_regular ? output_caching(problem.target(), problem.out.size() * element) : Caching::normal;
  }

  void store(const Val<i64>& batch, const Val<i64>& row, int column, const Val<>& sums) const {
    const Corner at{batch, row, constant(column, DType::i64)};
    const Val results = output_.finish(at, sums);
    unchecked([&] { output_.view().write(at, results, caching_); });
  }

  /// All of `b` stays in registers while the rows of `a` go by.
  void multiply_in_registers(const Val<i64>& batch) const {
    const Panel right = whole_b(batch);
    for (const Val row : range(m_)) {
      RegisterTile product(sums_, 1, n_);
      product.add_product(row_of_a(batch, row), right);
      store(batch, row, 0, product.row(0));
    }
  }

  Panel whole_b(const Val<i64>& batch) const {
    if (b_.is_transposed()) return generate(k_, [&](int k) { return b_.read(batch, 0, k, n_); });
    const Val all = concat(transpose(generate(n_, [&](int column) { return b_.read(batch, column, 0, k_); }), n_, k_));
    return generate(k_, [&](int k) { return lane_range(all, k * n_, n_); });
  }

  Panel row_of_a(const Val<i64>& batch, const Val<i64>& row) const {
    if (a_.is_transposed() || a_.is_native()) return generate(k_, [&](int k) { return a_.read(batch, row, k); });
    const Val converted = a_.read(batch, row, 0, k_);
    return generate(k_, [&](int k) { return lane(converted, k); });
  }

  /// A factor is packed only if it cannot be multiplied as it lies.
  void multiply_in_tiles(const Val<i64>& batch) const {
    const int rows = round_up(m_, lanes_), columns = round_up(n_, lanes_), depth = round_up(k_, lanes_);
    const bool packs_a = !a_.is_native(), packs_b = !b_.is_native() || !b_.is_transposed() || columns != n_;
    const Local<> left(sums_, {rows, depth}, target().cache_line_bytes),
        right(sums_, {depth, columns}, target().cache_line_bytes);
    if (packs_a) {
      a_.pack({batch, 0, 0, m_, k_}, CpuFactor::Along::k,
              [&](const Val<i64>& row, const Val<i64>& k, const Val<>& part) {
                unchecked([&] { left.write({row, k}, part); });
              });
    }
    if (packs_b) {
      b_.pack({batch, 0, 0, n_, k_}, CpuFactor::Along::rows,
              [&](const Val<i64>& column, const Val<i64>& k, const Val<>& part) {
                unchecked([&] { right.write({k, column}, part); });
              });
    }

    const int tile_columns = std::min(target().vector_registers / 8 * lanes_, columns);
    const int most_rows = std::min(target().vector_registers * 3 / 4 * lanes_ / tile_columns, 8);
    const int tiles = ceil_div(m_, most_rows), tile_rows = ceil_div(m_, tiles);
    CpuFactor::Lookahead next_a(a_, {batch + 1, 0, 0, m_, k_}, m_ / tile_rows),
        next_b(b_, {batch + 1, 0, 0, n_, k_}, m_ / tile_rows);
    const auto multiply_rows = [&](const Val<i64>& row, int count) {
      for (int column = 0; column < n_; column += tile_columns) {
        const int width = std::min(tile_columns, columns - column);
        RegisterTile tile(sums_, count, width);
        unchecked([&] {
          for (const Val k : range(k_)) {
            const auto numbers =
                generate(count, [&](int i) { return packs_a ? left.read({row + i, k}) : a_.read(batch, row + i, k); });
            tile.add_product({concat(numbers)},
                             {packs_b ? right.read({k, column}, width) : b_.read(batch, column, k, width)});
          }
        });
        for (int i = 0; i < count; ++i)
          store(batch, row + i, column, lane_range(tile.row(i), 0, std::min(width, n_ - column)));
      }
    };
    const int whole = m_ / tile_rows * tile_rows;
    for (const Val row : range(0, whole, tile_rows)) {
      next_a.step();
      next_b.step();
      multiply_rows(row, tile_rows);
    }
    if (whole < m_) multiply_rows(whole, m_ - whole);
  }

  int m_, n_, k_;
  DType sums_;
  int lanes_;
  Output output_;
  CpuFactor a_, b_;
  Caching caching_;
};

void run_batch(const Problem& problem, const Blocking&) {
  Launch launch("matmul_batch");
  const BatchKernel kernel(launch, problem);
  launch.run(problem.client(), Grid(ceil_div(problem.batch(), kernel.products_in_group()), 1),
             [&] { kernel.record(); });
}

}  // namespace

void propose_batch(const Problem& problem, Plans& plans) {
  if (problem.batch() < least_batch || std::max({problem.m(), problem.n(), problem.k()}) > most_side) return;
  // It does no more arithmetic than the other kernels, and nothing else.
  plans.push_back({"batch", run_batch, {}, 0});
}

}  // namespace kiln::stdlib
