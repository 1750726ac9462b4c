// Large batches of small matrices that lie one after the other. A group moves a run of them between memory and shared
// memory as one flat stretch of whole vectors, whatever their sizes, and multiplies them there. The sizes are compiled
// in, since an index takes as long to work out as a product this small does.

#include <algorithm>
#include <numeric>

#include "output.hpp"
#include "plan.hpp"
#include "register_tile.hpp"

namespace kiln::stdlib {
namespace {

constexpr int group_threads = 256;
constexpr int vector_bytes = 16;

/// How a stack of matrices lies in shared memory.
struct Packing {
  static Packing of(const Tensor& stack) {
    return {size_of(stack.dtype()), static_cast<int>(stack.shape()[1]), static_cast<int>(stack.shape()[2])};
  }

  int lanes() const { return vector_bytes / element; }
  /// Rows of an even number of vectors get one more, so that neighbouring rows start in different banks.
  int pitch() const { return inner % (2 * lanes()) == 0 ? inner + lanes() : inner; }
  int bytes() const { return outer * pitch() * element; }
  /// The fewest matrices that make whole vectors.
  int least_run() const { return lanes() / std::gcd(lanes(), outer * inner); }

  int element, outer, inner;
};

/// A group's run of one stack, in shared memory.
class PackedRun {
 public:
  PackedRun(const View<>& stack, const Packing& packing, int matrices)
      : tiles(Shared<>(stack.dtype(), {matrices, packing.outer, packing.pitch()})),
        stack_(stack),
        packing_(packing),
        size_(matrices * packing.outer * packing.inner) {}

  /// Starts the loads, and returns what puts them in place.
  std::function<void()> fetch() const {
    const auto loaded = generate(rounds(), [&](int round) {
      return stack_.read_checked(select(is_inside(round), in_stack(round), -packing_.lanes()), packing_.lanes());
    });
    return [this, loaded] {
      for (int round = 0; round < rounds(); ++round)
        tiles.storage().write_if(is_inside(round), in_tiles(round), loaded[round]);
    };
  }

  void send() const {
    for (int round = 0; round < rounds(); ++round) {
      when(is_inside(round),
           [&] { stack_.write_checked(in_stack(round), tiles.storage().read(in_tiles(round), packing_.lanes())); });
    }
  }

  const View<> tiles;

 private:
  int rounds() const { return static_cast<int>(ceil_div(size_, group_threads * packing_.lanes())); }
  Val<i64> in_run(int round) const { return (local_id() + round * group_threads) * packing_.lanes(); }
  Val<bool> is_inside(int round) const { return in_run(round) < size_; }
  Val<i64> in_stack(int round) const { return group_id() * size_ + in_run(round); }
  Val<i64> in_tiles(int round) const {
    return in_run(round) + in_run(round) / packing_.inner * (packing_.pitch() - packing_.inner);
  }

  View<> stack_;
  Packing packing_;
  int size_;
};

/// The matrices that a group takes: enough to keep its loads busy, and as near as can be to whole rounds of its
/// threads.
int run_length(const std::array<Packing, 3>& stacks, int tiles_per_matrix, const Target& target) {
  int step = 1, bytes = 0;
  for (const Packing& stack : stacks) {
    step = std::max(step, stack.least_run());
    bytes += stack.bytes();
  }
  if (i64{step} * bytes > std::min<i64>(target.shared_bytes, 96 << 10)) return 0;
  const auto worth = [&](int count) {
    const int tiles = count * tiles_per_matrix;
    return static_cast<double>(tiles) / static_cast<double>(round_up(tiles, group_threads)) *
           std::min(count * bytes / 20e3 + 0.2, 1.0);
  };
  int best = step;
  for (int count = step; i64{count} * bytes <= std::min<i64>(target.shared_bytes, 36 << 10); count += step) {
    if (worth(count) > 1.02 * worth(best)) best = count;
  }
  return best;
}

std::array<Packing, 3> packings(const Problem& problem) {
  return {Packing::of(problem.left().stored), Packing::of(problem.right().stored), Packing::of(problem.out)};
}

int tiles_per_matrix(const Problem& problem, const Blocking& tile) {
  return static_cast<int>(ceil_div(problem.m(), tile.rows) * ceil_div(problem.n(), tile.columns));
}

void run_packed(const Problem& problem, const Blocking& blocking) {
  Launch launch("matmul_packed");
  const Factor left = problem.left(), right = problem.right();
  const Blocking tile = launch.fixed(blocking);
  const auto stacks = launch.fixed(packings(problem));
  const bool a_transposed = launch.fixed(left.transposed), b_transposed = launch.fixed(right.transposed);
  const Output output(launch, problem);
  const Memory a_stack = launch.input(left.stored), b_stack = launch.input(right.stored);
  const int m = stacks[2].outer, n = stacks[2].inner, k = static_cast<int>(problem.k());
  const int per_matrix = tiles_per_matrix(problem, tile), across = static_cast<int>(ceil_div(n, tile.columns));
  const int matrices = run_length(stacks, per_matrix, problem.target());
  const DType sums = problem.accumulator();

  const auto body = [&] {
    output.pass_gate();
    const PackedRun a(a_stack.view(), stacks[0], matrices), b(b_stack.view(), stacks[1], matrices),
        c(output.view(), stacks[2], matrices);
    const auto land_a = a.fetch(), land_b = b.fetch();
    land_a();
    land_b();
    sync_group();

    for (const Val item : range(local_id(), matrices * per_matrix, group_threads)) {
      const Val matrix = item / per_matrix, place = item % per_matrix;
      const Share rows({a.tiles, a_transposed}, m, tile.rows, place / across),
          columns({b.tiles, b_transposed}, n, tile.columns, place % across);
      RegisterTile product(sums, tile.rows, tile.columns);
      const auto add = [&](const Val<i64>& first_k, int depth) {
        const Panel panel = rows.read(matrix, first_k, depth, sums);
        product.add_product(panel, columns.read(matrix, first_k, depth, sums));
      };
      for (const Val first_k : range(0, k - k % tile.depth, tile.depth)) add(first_k, tile.depth);
      if (k % tile.depth != 0) add(k - k % tile.depth, k % tile.depth);

      for_each_run(product, rows, columns, [&](const Val<i64>& row, const Val<i64>& column, const Val<>& run) {
        c.tiles.write_if((row < m) & (column < n), {matrix, row, column},
                         output.finish({group_id() * matrices + matrix, row, column}, run));
      });
    }
    sync_group();
    c.send();
  };
  launch.run(problem.client(), Grid(ceil_div(problem.batch(), matrices), group_threads), [&] { unchecked(body); });
}

}  // namespace

void propose_packed(const Problem& problem, Plans& plans) {
  // Each shape is a kernel of its own, so only a batch that repays a compile gets one.
  constexpr i64 least_batch = 1024, longest_side = 128;
  const Target& target = problem.target();
  if (problem.batch() < least_batch || std::max({problem.m(), problem.n(), problem.k()}) > longest_side) return;
  const auto is_flat = [](const Tensor& stack) {
    return stack.is_contiguous() && stack.spec().alignment >= vector_bytes;
  };
  if (!is_flat(problem.left().stored) || !is_flat(problem.right().stored) || !is_flat(problem.out) ||
      target.max_group_size < group_threads)
    return;

  for (const auto& [rows, columns] : {std::pair{1, 4}, {2, 4}, {4, 4}, {8, 4}, {8, 8}}) {
    if (rows == 8 && (std::min(problem.m(), problem.n()) < 24 || size_of(problem.input()) == 8)) continue;
    const Blocking tile{rows, static_cast<int>(std::min<i64>(problem.n(), columns)), 4};
    const int per_matrix = tiles_per_matrix(problem, tile),
              matrices = run_length(packings(problem), per_matrix, target);
    if (rows >= 2 * problem.m() || matrices == 0) continue;
    const double reading = (problem.k() % 4 == 0 ? 0.5 : 2) + (size_of(problem.input()) < 4 ? 1 : 0);
    const double per_tile = static_cast<double>(problem.k()) * (rows * tile.columns + (rows + tile.columns) * reading) +
                            4 * rows * tile.columns + 40;
    const auto tiles =
        static_cast<double>(ceil_div(problem.batch(), matrices) * round_up(matrices * per_matrix, group_threads));
    const double busy = tiles * per_tile / (115.0 * target.cores),
                 memory = gpu::memory_cycles(problem.least_traffic(), target);
    plans.push_back(
        {"packed", run_packed, tile, gpu::launch_cycles + std::max(busy, memory) + 0.1 * std::min(busy, memory)});
  }
}

}  // namespace kiln::stdlib
