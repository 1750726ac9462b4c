#include "kiln/ir/fail.hpp"
#include "kiln/stdlib/complex.hpp"
#include "kiln/stdlib/copy.hpp"

namespace kiln {
namespace {

Shape with_first(i64 first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// From a tensor of [2, shape...].
ComplexTensor of_planes(const Tensor& planes) {
  const auto rest = [](const Shape& axes) { return std::vector<i64>(axes.begin() + 1, axes.end()); };
  return {planes.as_strided(rest(planes.shape()), rest(planes.strides()), planes.layout().offset()),
          planes.strides()[0]};
}

/// The axes in the order that moves them all `steps` places to the left, round the end.
Shape rotated_axes(int rank, int steps) {
  return generate(rank, [&](int axis) { return (axis + steps) % rank; });
}

}  // namespace

ComplexTensor::ComplexTensor(const Tensor& real, i64 imaginary_stride)
    : real_(real),
      imag_(real.as_strided(real.shape(), real.strides(), real.layout().offset() + imaginary_stride)),
      imaginary_stride_(imaginary_stride) {}

ComplexTensor ComplexTensor::empty(const Client& client, DType dtype, const Shape& shape) {
  return of_planes(client.empty(dtype, with_first(2, shape)));
}

ComplexTensor ComplexTensor::zeros(const Client& client, DType dtype, const Shape& shape) {
  return of_planes(client.zeros(dtype, with_first(2, shape)));
}

ComplexTensor ComplexTensor::from_interleaved(const Tensor& pairs) {
  if (pairs.rank() == 0 || pairs.shape().back() != 2) {
    fail(ErrorKind::invalid_argument, "interleaved complex numbers have a last axis of 2, and this tensor is {}",
         pairs.shape());
  }
  return of_planes(into_contiguous(pairs.permute(rotated_axes(pairs.rank(), pairs.rank() - 1))));
}

Tensor ComplexTensor::planes() const {
  return real_.as_strided(with_first(2, shape()), with_first(imaginary_stride_, strides()), real_.layout().offset());
}

Tensor ComplexTensor::to_interleaved() const { return into_contiguous(planes().permute(rotated_axes(rank() + 1, 1))); }

ComplexTensor into_contiguous(const ComplexTensor& z) { return of_planes(into_contiguous(z.planes())); }

ComplexTensor cast(const ComplexTensor& z, DType dtype) { return of_planes(cast(z.planes(), dtype)); }

ComplexTensor conjugate(const ComplexTensor& z) {
  const ComplexTensor result = ComplexTensor::empty(z.client(), z.dtype(), z.shape());
  copy_into(z.view_real(), result.view_real());
  elementwise_into(
      result.view_imag(), [](Val<> imag) { return is_fp8(imag.dtype()) ? -cast(imag, DType::f32) : -imag; },
      z.view_imag());
  return result;
}

void copy_into(const ComplexTensor& from, const ComplexTensor& to) {
  if (from.shape() != to.shape())
    fail(ErrorKind::invalid_argument, "cannot copy a complex tensor of {} into one of {}", from.shape(), to.shape());
  copy_into(from.planes(), to.planes());
}

}  // namespace kiln
