// Tables of the same kinds of work as those in `workloads/`, in other shapes, types and layouts.
#include <fmt/format.h>

#include <cmath>

#include "data.hpp"
#include "table.hpp"

namespace kiln::bench {
namespace {

constexpr i64 large_bytes = 256 << 20;

/// Draws the same numbers from a seed with any compiler, provided that each statement or braced list draws in order.
class TableMaker {
 public:
  explicit TableMaker(u64 seed) : seed_(seed) {}

  i64 between(i64 least, i64 most) {
    return least + static_cast<i64>(random_bits(seed_, drawn_++) % (most - least + 1));
  }
  i64 multiple_of(i64 unit, i64 least, i64 most) { return unit * between(least / unit, most / unit); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  DType any_size() { return one_of({DType::u8, DType::f16, DType::bf16, DType::f32, DType::f32, DType::f64}); }
  DType half() { return one_of({DType::f16, DType::bf16}); }

  /// A permutation that moves some axis.
  Shape shuffled_axes(int rank) {
    Shape axes;
    for (int axis = 0; axis < rank; ++axis) axes.insert(axes.begin() + between(0, axis), axis);
    return std::ranges::is_sorted(axes) ? shuffled_axes(rank) : axes;
  }
  /// `rank` extents whose product is about `elements`, and as a rule not powers of two.
  Shape shape_of(i64 elements, int rank) {
    Shape shape;
    for (int left = rank; left > 1; --left) {
      const auto even_share = std::lround(std::pow(static_cast<double>(elements), 1.0 / left));
      shape.push_back(between(std::max<i64>(even_share / 2, 2), std::max<i64>(even_share * 3 / 2, 2)));
      elements = std::max<i64>(elements / shape.back(), 1);
    }
    shape.push_back(elements);
    return shape;
  }

  void add(const std::string& group, std::string_view kind, std::variant<Copy, Product> work) {
    table.push_back({fmt::format("{}_{}", kind, table.size() + 1), group, std::move(work)});
  }
  /// `sizes` are batch, m, n and k. The 8-bit types keep to the one layout that cuBLAS takes.
  void add_product(const std::string& group, DType in, std::array<i64, 4> sizes) {
    const bool is_narrow = size_of(in) == 1;
    const DType out = !is_narrow ? in : is_integer(in) ? DType::i32 : DType::bf16;
    add(group, group,
        Product{in, out, group == "complex", sizes[0], sizes[1], sizes[2], sizes[3], !is_narrow && between(0, 1) == 1,
                is_narrow || between(0, 1) == 1});
  }

  Table table;

 private:
  u64 seed_;
  i64 drawn_ = 0;
};

void add_strided_copies(TableMaker& make) {
  const auto add = [&](std::string_view kind, auto view_of) {
    const DType dtype = make.any_size();
    make.add("strided", kind, Copy{dtype, dtype, view_of(large_bytes / size_of(dtype))});
  };
  for (const int rank : {2, 2, 3, 3, 4, 4, 5, 6, 8}) {
    add("permute", [&](i64 elements) {
      const Layout source = Layout::row_major(make.shape_of(elements, rank));
      return source.permute(make.shuffled_axes(rank));
    });
  }
  add("aligned_transpose", [&](i64 elements) {
    const i64 rows = make.multiple_of(128, 2048, 16384);
    return Layout::row_major({rows, round_up(elements / rows, 128)}).permute({1, 0});
  });
  for (const bool to_planes : {true, false}) {
    add(to_planes ? "to_planes" : "from_planes", [&](i64 elements) {
      const i64 channels = make.between(2, 8);
      const i64 pixels = elements / 16 / channels;
      return Layout::row_major({16, to_planes ? pixels : channels, to_planes ? channels : pixels}).permute({0, 2, 1});
    });
  }
  add("small_matrices", [&](i64 elements) {
    const Shape sides{make.between(2, 12), make.between(2, 12)};
    return Layout::row_major({elements / sides[0] / sides[1], sides[0], sides[1]}).permute({0, 2, 1});
  });
  add("crop", [&](i64 elements) {
    const Shape shape = make.shape_of(elements, 2);
    const Shape margins{make.between(1, 99), make.between(1, 99)};
    return Layout::row_major(shape).slice(1, margins[0], shape[1] - margins[1]);
  });
  add("flip", [&](i64 elements) { return Layout::row_major(make.shape_of(elements, 2)).flip(1); });
  for (const i64 axis : {0, 1}) {
    add("broadcast", [&](i64 elements) { return Layout(make.shape_of(elements, 2), {axis, 1 - axis}); });
  }
  const DType narrow = make.half();
  make.add("strided", "transpose_cast",
           Copy{DType::f32, narrow, Layout::row_major(make.shape_of(large_bytes / 4, 2)).permute({1, 0})});
}

}  // namespace

Table random_copies(u64 seed) {
  TableMaker make(seed);
  for (const bool is_aligned : {true, false}) {
    const DType dtype = make.any_size();
    const i64 count = make.between(large_bytes / 2, large_bytes) / size_of(dtype);
    make.add("flat", "flat", Copy{dtype, dtype, Layout({count}, {1}, is_aligned ? 0 : make.between(1, 7))});
  }
  for (int i = 0; i < 8; ++i) {
    const DType from =
        make.one_of({DType::u8, DType::i32, DType::i64, DType::f16, DType::bf16, DType::f32, DType::f64});
    DType to = from;
    while (to == from) to = make.one_of({DType::i8, DType::i32, DType::e4m3, DType::f16, DType::bf16, DType::f32});
    make.add("cast", "cast", Copy{from, to, Layout::row_major({make.between(40'000'000, 70'000'000)})});
  }
  add_strided_copies(make);
  for (const int rank : {1, 2, 3}) {
    const DType dtype = make.any_size();
    const Layout source = Layout::row_major(make.shape_of(make.between(500, 100'000), rank));
    make.add("small", "small", Copy{dtype, dtype, rank == 1 ? source : source.permute(make.shuffled_axes(rank))});
  }
  return make.table;
}

Table random_products(u64 seed) {
  TableMaker make(seed);
  const auto side = [&](i64 most) { return make.multiple_of(128, most / 4, most); };
  const auto add_half = [&](const std::string& group, std::array<i64, 4> sizes) {
    make.add_product(group, make.half(), sizes);
  };
  for (const i64 most : {2048, 4096, 4096, 8192, 8192, 8192, 12288})
    add_half("dense", {1, side(most), side(most), side(most)});
  add_half("dense", {make.between(8, 64), side(2048), side(2048), make.multiple_of(64, 64, 256)});
  for (const i64 most : {2, 16, 64}) add_half("skinny", {1, make.between(1, most), side(16384), side(16384)});
  add_half("skinny", {1, make.multiple_of(64, 64, 256), make.multiple_of(64, 64, 256), side(262144)});
  for (int i = 0; i < 3; ++i) {
    add_half("ragged", {1, make.between(1000, 6000), make.between(1000, 6000) | 1, make.between(700, 5000) | 1});
  }
  for (const i64 most : {6, 20, 64}) {
    const Shape sides{make.between(most / 2, most), make.between(most / 2, most), make.between(most / 2, most)};
    make.add_product("batched", most < 64 ? DType::f32 : make.half(),
                     {(16 << 20) / (sides[0] * sides[1]), sides[0], sides[1], sides[2]});
  }
  for (const i64 most : {512, 2048, 6144}) make.add_product("f32", DType::f32, {1, side(most), side(most), side(most)});
  make.add_product("f32", DType::f32, {1, make.between(500, 2000), make.between(500, 2000), make.between(500, 2000)});
  make.add_product("f32", DType::f32, {1, make.between(1, 16), side(8192), side(8192)});
  make.add_product("other", DType::f64, {1, side(3072), side(3072), side(3072)});
  for (const DType in : {DType::i8, DType::e4m3})
    make.add_product("other", in, {1, side(8192), side(8192), side(8192)});
  make.add_product("complex", DType::f32, {1, side(3072), side(3072), side(3072)});
  return make.table;
}

}  // namespace kiln::bench
