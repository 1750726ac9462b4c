#include "split_f32.hpp"

#include "output.hpp"

namespace kiln::stdlib {
namespace {

constexpr int lanes = 4;
constexpr int group = 256;

Tensor make_planes(const Tensor& source, int planes) {
  const Shape& shape = source.shape();
  const int line = source.client().target().cache_line_bytes / size_of(DType::bf16);
  return source.client().empty(DType::bf16,
                               {planes * shape[0], shape[1], round_up(shape[2], shape[2] > 4 * line ? line : 8)});
}

/// One factor's share of the kernel: a thread for each vector.
class Splitter {
 public:
  Splitter(Launch& launch, const Tensor& source, const Tensor& planes)
      : vectors(source.shape()[0] * source.shape()[1] * (planes.shape()[2] / lanes)),
        source_(launch.input(source)),
        planes_(launch.output(planes)),
        is_aligned_(launch.fixed(Factor{source, false}.has_vectors_of(lanes))),
        by_row_(launch, DType::i64, planes.shape()[2] / lanes),
        by_matrix_(launch, DType::i64, source.shape()[1]) {}

  void split(const Val<i64>& position, int planes, const View<>& unfit) const {
    const View source = source_.view();
    const auto [rows, vector] = by_row_.split(position);
    const auto [batch, row] = by_matrix_.split(rows);
    when(batch >= source.extent(0), [] { exit_thread(); });

    Var<f32> rest = read_lanes(source, {batch, row, vector * lanes}, lanes, is_aligned_);
    const Val magnitude = bitcast<u32>(abs(rest));
    const Val is_fit =
        (magnitude == 0) | ((magnitude >= std::bit_cast<u32>(0x1p-100F)) & (magnitude < std::bit_cast<u32>(0x1p127F)));
    when(!lane_all(is_fit), [&] { atomic_or(unfit[0], 1); });
    for (int plane = 0; plane < planes; ++plane) {
      const Val part = cast<bf16>(rest);
      planes_.view().write({batch + source.extent(0) * plane, row, vector * lanes}, part);
      rest -= cast<f32>(part);
    }
  }

  const i64 vectors;

 private:
  Memory source_, planes_;
  bool is_aligned_;
  Division by_row_, by_matrix_;
};

}  // namespace

RoleFactors split_into_planes(const Factor& a, const Factor& b, int planes, const Tensor& unfit) {
  const Tensor left = a.distinct(), right = b.distinct();
  const RoleFactors parts{
      {make_planes(left, planes), a.transposed}, {make_planes(right, planes), b.transposed}, planes};

  Launch launch("matmul_split_f32");
  launch.fixed(planes);
  const Memory flag = launch.output(unfit);
  const Splitter first(launch, left, parts.a.stored), second(launch, right, parts.b.stored);
  const i64 first_threads = round_up(first.vectors, group);
  const Number boundary = launch.number(first_threads);
  launch.run(unfit.client(), Grid::cover(first_threads + second.vectors, group), [&] {
    unchecked([&] {
      when(global_id() < boundary, [&] { first.split(global_id(), planes, flag.view()); }).otherwise([&] {
        second.split(global_id() - boundary, planes, flag.view());
      });
    });
  });
  return parts;
}

}  // namespace kiln::stdlib
