#include "planes.hpp"

#include "output.hpp"

namespace kiln::stdlib {
namespace {

constexpr int group = 256;

/// Makes the planes of a vector.
using Divide = std::function<std::vector<Val<>>(const Val<>&)>;

/// Rows are padded with zeros: to cache lines if they are long, and otherwise to what bulk copies need.
Factor empty_planes(const Factor& factor, DType dtype, int planes) {
  const Tensor source = factor.distinct();
  const Shape& shape = source.shape();
  const int line = source.client().target().cache_line_bytes / size_of(dtype);
  const i64 pitch = round_up(shape[2], shape[2] > 4 * line ? line : 16 / size_of(dtype));
  return {source.client().empty(dtype, {planes * shape[0], shape[1], pitch}), factor.transposed};
}

/// One factor's share of the kernel: a thread for each vector.
class FactorRewriter {
 public:
  FactorRewriter(Launch& launch, const Tensor& source, const Tensor& planes)
      : lanes_(16 / size_of(source.dtype())),
        threads_(round_up(source.shape()[0] * source.shape()[1] * (planes.shape()[2] / lanes_), group)),
        source_(launch.input(source)),
        planes_(launch.output(planes)),
        is_aligned_(launch.fixed(Factor{source, false}.has_vectors_of(lanes_))),
        by_row_(launch, DType::i64, planes.shape()[2] / lanes_),
        by_matrix_(launch, DType::i64, source.shape()[1]) {}

  i64 threads() const { return threads_; }

  void rewrite(const Val<i64>& position, const Divide& divide) const {
    const View source = source_.view();
    const auto [rows, vector] = by_row_.split(position);
    const auto [batch, row] = by_matrix_.split(rows);
    when(batch >= source.extent(0), [] { exit_thread(); });
    const auto parts = divide(read_lanes(source, {batch, row, vector * lanes_}, lanes_, is_aligned_));
    for (std::size_t plane = 0; plane < parts.size(); ++plane) {
      planes_.view().write({batch + source.extent(0) * plane, row, vector * lanes_}, parts[plane]);
    }
  }

 private:
  int lanes_;
  i64 threads_;
  Memory source_, planes_;
  bool is_aligned_;
  Division by_row_, by_matrix_;
};

RoleFactors rewrite_both(Launch& launch, const Factor& a, const Factor& b, DType dtype, int planes,
                         const Divide& divide) {
  const RoleFactors result{empty_planes(a, dtype, planes), empty_planes(b, dtype, planes), launch.fixed(planes)};
  const FactorRewriter first(launch, a.distinct(), result.a.stored), second(launch, b.distinct(), result.b.stored);
  const Number boundary = launch.number(first.threads());
  const auto body = [&] {
    const Val i = global_id();
    when(i < boundary, [&] { first.rewrite(i, divide); }).otherwise([&] { second.rewrite(i - boundary, divide); });
  };
  launch.run(a.stored.client(), Grid::cover(first.threads() + second.threads(), group), [&] { unchecked(body); });
  return result;
}

}  // namespace

RoleFactors split_into_planes(const Factor& a, const Factor& b, int planes, const Tensor& unfit) {
  Launch launch("matmul_split_f32");
  const Memory flag = launch.output(unfit);
  return rewrite_both(launch, a, b, DType::bf16, planes, [&](const Val<>& floats) {
    const Val magnitude = bitcast<u32>(abs(floats));
    const Val is_fit = (magnitude >= std::bit_cast<u32>(0x1p-100F)) & (magnitude < std::bit_cast<u32>(0x1p127F));
    when(!lane_all(is_fit | (magnitude == 0)), [&] { atomic_or(flag.view()[0], 1); });
    Var<f32> rest = floats;
    return generate(planes, [&](int) {
      const Val<> part = cast<bf16>(rest);
      rest -= cast<f32>(part);
      return part;
    });
  });
}

RoleFactors align_together(const Factor& a, const Factor& b) {
  Launch launch("matmul_align");
  return rewrite_both(launch, a, b, a.stored.dtype(), 1,
                      [](const Val<>& vector) { return std::vector<Val<>>{vector}; });
}

}  // namespace kiln::stdlib
