// Eigen as a peer, compiled for this machine's instructions: its products, and its strided maps for copies.
#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <complex>

#include "peer.hpp"

namespace kiln::bench {
namespace {

using Eigen::ColMajor;
using Eigen::Dynamic;
using Eigen::RowMajor;

template <class T, int Order>
using Matrix = Eigen::Matrix<T, Dynamic, Dynamic, Order>;

/// Eigen spreads one product over the cores itself, and a batch is spread here.
template <class T, int AOrder, int BOrder>
void multiply(const Product& p, const void* a, const void* b, void* c) {
  const auto multiply_one = [&](i64 i) {
    const Eigen::Map<const Matrix<T, AOrder>> left(static_cast<const T*>(a) + i * p.m * p.k, p.m, p.k);
    const Eigen::Map<const Matrix<T, BOrder>> right(static_cast<const T*>(b) + i * p.k * p.n, p.k, p.n);
    Eigen::Map<Matrix<T, RowMajor>>(static_cast<T*>(c) + i * p.m * p.n, p.m, p.n).noalias() = left * right;
  };
  if (p.batch == 1) return multiply_one(0);
#pragma omp parallel for
  for (i64 i = 0; i < p.batch; ++i) multiply_one(i);
}

template <class T>
Candidate product_of(const Product& p, const void* a, const void* b, void* c) {
  constexpr std::array by_order{multiply<T, RowMajor, RowMajor>, multiply<T, RowMajor, ColMajor>,
                                multiply<T, ColMajor, RowMajor>, multiply<T, ColMajor, ColMajor>};
  return {"Eigen", [=, run = by_order[2 * p.a_column_major + p.b_column_major]] { run(p, a, b, c); }};
}

/// Assigns the last two axes in blocks that stay in the cache, on all cores.
template <class From, class To>
void assign(const Layout& view, const void* from, void* to) {
  const i64 rows = view.shape().end()[-2];
  const i64 columns = view.shape().back();
  const i64 row_stride = view.strides().end()[-2];
  const i64 column_stride = view.strides().back();
  const i64 block_elements = 4096;
  const i64 width =
      std::min(columns, column_stride == 1 ? 64 * block_elements : block_elements / std::min<i64>(rows, 64));
  const i64 height = std::max<i64>(block_elements / width, 1);
  const i64 matrices = view.size() / (rows * columns);

#pragma omp parallel for collapse(3) if (view.size() > 16 * block_elements)
  for (i64 matrix = 0; matrix < matrices; ++matrix) {
    for (i64 row = 0; row < rows; row += height) {
      for (i64 column = 0; column < columns; column += width) {
        const i64 first = (matrix * rows + row) * columns + column;
        const From* source = static_cast<const From*>(from) + (view.offset_of(first) - view.offset());
        const auto read = [&]<class Stride>(Stride stride) {
          return Eigen::Map<const Matrix<From, RowMajor>, 0, Stride>(source, std::min(height, rows - row),
                                                                     std::min(width, columns - column), stride);
        };
        const auto write = [&](const auto& block) {
          Eigen::Map<Matrix<To, RowMajor>, 0, Eigen::OuterStride<>>(static_cast<To*>(to) + first, block.rows(),
                                                                    block.cols(), columns) = block.template cast<To>();
        };
        if (column_stride == 1) {
          write(read(Eigen::OuterStride<>(row_stride)));
        } else {
          write(read(Eigen::Stride<Dynamic, Dynamic>(row_stride, column_stride)));
        }
      }
    }
  }
}

using Assign = void (*)(const Layout&, const void*, void*);

/// Null for a pair of types that Eigen lacks, or casts by other rules.
Assign assignment_of(DType from, DType to) {
  if (from == to) {
    constexpr std::array by_size{assign<u8, u8>, assign<i16, i16>, assign<f32, f32>, assign<f64, f64>};
    return by_size[std::countr_zero<u32>(size_of(from))];
  }
  struct Cast {
    DType from, to;
    Assign assign;
  };
  constexpr std::array<Cast, 8> casts{{
      {DType::f32, DType::bf16, assign<f32, Eigen::bfloat16>},
      {DType::bf16, DType::f32, assign<Eigen::bfloat16, f32>},
      {DType::f32, DType::f16, assign<f32, Eigen::half>},
      {DType::f16, DType::f32, assign<Eigen::half, f32>},
      {DType::f32, DType::f64, assign<f32, f64>},
      {DType::f64, DType::f32, assign<f64, f32>},
      {DType::u8, DType::f32, assign<u8, f32>},
      {DType::i64, DType::i32, assign<i64, i32>},
  }};
  const auto* found = std::ranges::find_if(casts, [&](const Cast& cast) { return cast.from == from && cast.to == to; });
  return found == casts.end() ? nullptr : found->assign;
}

class EigenPeer final : public Peer {
  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    if (p.in != p.out) return {};
    if (p.is_complex) return {product_of<std::complex<f32>>(p, a, b, c)};
    if (p.in == DType::f32) return {product_of<f32>(p, a, b, c)};
    if (p.in == DType::f64) return {product_of<f64>(p, a, b, c)};
    return {};
  }

  Candidates copies(const Copy& copy, const void* from, void* to) override {
    const Assign run = assignment_of(copy.from, copy.to);
    if (run == nullptr || copy.view.size() == 0) return {};
    Layout view = copy.view.merged();
    if (view.rank() < 2) view = view.broadcast_to({1, view.size()});
    return {{"Eigen", [=] { run(view, from, to); }}};
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::EigenPeer; }
