#include "tile_product.hpp"

namespace kiln::stdlib {
namespace {

constexpr int side = 16;  // of a fragment, and of the square of threads in a register product
constexpr int scratch_pitch = side + 4;

class FragmentProduct final : public TileProduct {
 public:
  FragmentProduct(const SharedTiles& a, const SharedTiles& b, const Blocking& tile, DType sums)
      : a_(a.transposed ? a.tiles.transpose() : a.tiles),
        b_(b.transposed ? b.tiles : b.tiles.transpose()),
        depth_(tile.depth),
        subgroups_(tile.threads / subgroup_size()),
        down_(tile.rows / 2 / side),
        across_(tile.columns / (subgroups_ / 2) / side),
        first_row_(subgroup_id() % 2 * (down_ * side)),
        first_column_(subgroup_id() / 2 * (across_ * side)),
        sums_(generate(down_ * across_, [&](int) { return Fragment::filled(constant(0, sums), side, side); })) {}

  void add(const Val<>& stage) override {
    const int step = a_.dtype() == DType::f64 ? 8 : 32 / size_of(a_.dtype());
    for (int k = 0; k < depth_; k += step) {
      const auto columns = generate(across_, [&](int j) {
        return Fragment::load(MatrixUse::b, b_, {stage, k, first_column_ + j * side}, step, side);
      });
      for (int i = 0; i < down_; ++i) {
        const Fragment rows = Fragment::load(MatrixUse::a, a_, {stage, first_row_ + i * side, k}, side, step);
        for (int j = 0; j < across_; ++j) sums_[i * across_ + j].add_product(rows, columns[j]);
      }
    }
  }

  /// Through shared memory, because only the target knows which elements of a fragment a thread holds.
  void store(const Output& output, const Corner& corner) override {
    constexpr int lanes = 4, per_row = side / lanes;
    const Shared<> scratch(sums_[0].dtype(), {subgroups_, side, scratch_pitch});
    for (int i = 0; i < down_ * across_; ++i) {
      sums_[i].store(scratch, {subgroup_id(), 0, 0});
      sync_subgroup();
      for (const Val piece : range(subgroup_local_id(), side * per_row, subgroup_size())) {
        const Val row = piece / per_row, column = piece % per_row * lanes;
        output.store({corner.batch, corner.row + first_row_ + row + i / across_ * side,
                      corner.column + first_column_ + column + i % across_ * side},
                     scratch.read({subgroup_id(), row, column}, lanes));
      }
      sync_subgroup();
    }
  }

 private:
  View<> a_, b_;  // [stage, m, k] and [stage, k, n]
  int depth_, subgroups_, down_, across_;
  Val<i64> first_row_, first_column_;
  std::vector<Fragment> sums_;
};

class RegisterProduct final : public TileProduct {
 public:
  RegisterProduct(const SharedTiles& a, const SharedTiles& b, const Blocking& tile, DType sums)
      : rows_(a, tile.rows, tile.rows / side, flat_local_id() / side),
        columns_(b, tile.columns, tile.columns / side, flat_local_id() % side),
        depth_(tile.depth),
        dtype_(sums),
        sums_(sums, rows_.count(), columns_.count()) {}

  void add(const Val<>& stage) override {
    constexpr int step = 4;
    for (int k = 0; k < depth_; k += step) {
      const Panel rows = rows_.read(stage, k, step, dtype_);
      sums_.add_product(rows, columns_.read(stage, k, step, dtype_));
    }
  }

  void store(const Output& output, const Corner& corner) override {
    for_each_run(sums_, rows_, columns_, [&](const Val<i64>& row, const Val<i64>& column, const Val<>& run) {
      output.store({corner.batch, corner.row + row, corner.column + column}, run);
    });
  }

 private:
  Share rows_, columns_;
  int depth_;
  DType dtype_;
  RegisterTile sums_;
};

}  // namespace

std::unique_ptr<TileProduct> make_fragment_product(const SharedTiles& a, const SharedTiles& b, const Blocking& tile,
                                                   DType sums) {
  return std::make_unique<FragmentProduct>(a, b, tile, sums);
}

std::unique_ptr<TileProduct> make_register_product(const SharedTiles& a, const SharedTiles& b, const Blocking& tile,
                                                   DType sums) {
  return std::make_unique<RegisterProduct>(a, b, tile, sums);
}

i64 fragment_product_bytes(int subgroups, DType sums) { return subgroups * side * scratch_pitch * size_of(sums); }

}  // namespace kiln::stdlib
