// A complex product is four real ones. Both planes of `a` go through each call as one tall matrix, and conjugation is
// only a matter of the signs that the four are added with.

#include "../matmul/normalise.hpp"
#include "kiln/ir/evaluate.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/stdlib/complex.hpp"

namespace kiln {
namespace {

Tensor plane(const Tensor& planes, int which, const Shape& shape) {
  return planes.slice(0, which, which + 1).reshape(shape);
}

/// `out = alpha * z + beta * out`.
void scale_into(const ComplexTensor& z, const ComplexTensor& out, const ComplexMatmulOptions& options) {
  const auto number = [&](double value) { return ir::convert(value, z.dtype()); };
  const auto part_of_product = [](Val<> x, Val<> y, Val<> p, Val<> q) { return p * x + q * y; };
  const auto part_of_sum = [](Val<> x, Val<> y, Val<> p, Val<> q, Val<> u, Val<> v, Val<> r, Val<> s) {
    return p * x + q * y + (r * u + s * v);
  };
  const auto [alpha, beta] = std::pair(options.alpha, options.beta);
  const std::optional<ComplexTensor> before = beta == 0.0 ? std::nullopt : std::optional(cast(out, z.dtype()));

  for (const bool is_real : {true, false}) {
    const Tensor& to = is_real ? out.view_real() : out.view_imag();
    const auto weights = [&](std::complex<double> by) {
      return std::pair(number(is_real ? by.real() : by.imag()), number(is_real ? -by.imag() : by.real()));
    };
    const auto [p, q] = weights(alpha);
    const auto [r, s] = weights(beta);
    if (before) {
      elementwise_into(to, part_of_sum, z.view_real(), z.view_imag(), p, q, before->view_real(), before->view_imag(), r,
                       s);
    } else {
      elementwise_into(to, part_of_product, z.view_real(), z.view_imag(), p, q);
    }
  }
}

}  // namespace

ComplexTensor matmul(const ComplexTensor& a, const ComplexTensor& b, const ComplexMatmulOptions& options) {
  if (options.beta != 0.0)
    fail(ErrorKind::invalid_argument, "matmul: a new result has nothing for beta to scale; call matmul_into");
  const DType dtype = options.dtype.value_or(stdlib::result_type(a.dtype()));
  const ComplexTensor out =
      ComplexTensor::empty(a.client(), dtype, stdlib::product_shape(a.view_real(), b.view_real()));
  matmul_into(a, b, out, options);
  return out;
}

void matmul_into(const ComplexTensor& a, const ComplexTensor& b, const ComplexTensor& out,
                 const ComplexMatmulOptions& options) {
  const Shape shape = stdlib::checked_output_shape(a.view_real(), b.view_real(), out.view_real(), options.dtype);
  if (!is_float(a.dtype()) || a.rank() < 2 || b.rank() < 2) {
    fail(ErrorKind::invalid_argument, "matmul: complex factors are float matrices, not {} of {} and {}", a.dtype(),
         a.shape(), b.shape());
  }
  if (out.planes().layout().overlaps_itself())
    fail(ErrorKind::invalid_argument, "matmul: the planes of the output overlap each other");

  Shape left = shape;
  left.back() = a.shape().back();
  const Tensor planes = a.broadcast_to(left).planes();
  const DType sums = a.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Tensor by_real = matmul(planes, b.view_real(), {.dtype = sums, .precision = options.precision});
  const Tensor by_imag = matmul(planes, b.view_imag(), {.dtype = sums, .precision = options.precision});

  const bool is_scaled = options.alpha != 1.0 || options.beta != 0.0;
  const ComplexTensor product = is_scaled ? ComplexTensor::empty(a.client(), sums, shape) : out;
  const auto signed_sum = [](Val<> x, Val<bool> negate_x, Val<> y, Val<bool> negate_y) {
    return select(negate_x, -x, x) + select(negate_y, -y, y);
  };
  elementwise_into(product.view_real(), signed_sum, plane(by_real, 0, shape), false, plane(by_imag, 1, shape),
                   options.conjugate_a == options.conjugate_b);
  elementwise_into(product.view_imag(), signed_sum, plane(by_real, 1, shape), options.conjugate_a,
                   plane(by_imag, 0, shape), options.conjugate_b);
  if (is_scaled) scale_into(product, out, options);
}

}  // namespace kiln
