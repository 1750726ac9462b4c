// Planar complex tensors: a plane of real parts and one of imaginary parts, in one allocation. A kernel takes one as a
// `ComplexIn` or a `ComplexOut`.
//
//   ComplexTensor z = ComplexTensor::upload(client, std::vector<std::complex<float>>{{1, 2}, {3, 4}}, {1, 2});
//   ComplexTensor gram = matmul(z.permute({1, 0}), z, {.conjugate_a = true});
//   std::vector<float> real_parts = gram.view_real().read<float>();
#pragma once

#include <complex>

#include "kiln/runtime/client.hpp"
#include "kiln/stdlib/complex_view.hpp"
#include "kiln/stdlib/matmul.hpp"

namespace kiln {

class ComplexTensor {
 public:
  /// The imaginary part of each element lies `imaginary_stride` elements after its real part.
  ComplexTensor(const Tensor& real, i64 imaginary_stride);

  /// `dtype` is that of each part.
  static ComplexTensor empty(const Client& client, DType dtype, const Shape& shape);
  static ComplexTensor zeros(const Client& client, DType dtype, const Shape& shape);
  /// From a tensor whose last axis holds the two parts, as an array of std::complex does.
  static ComplexTensor from_interleaved(const Tensor& pairs);
  template <class T>
  static ComplexTensor upload(const Client& client, const std::vector<std::complex<T>>& values, Shape shape) {
    detail::require_count(values.size(), shape);
    shape.push_back(2);
    return from_interleaved(client.upload_bytes(values.data(), dtype_of<T>, shape));
  }

  const Tensor& view_real() const { return real_; }
  const Tensor& view_imag() const { return imag_; }
  /// Both, as a tensor of [2, shape...].
  Tensor planes() const;
  i64 imaginary_stride() const { return imaginary_stride_; }

  Client client() const { return real_.client(); }
  DType dtype() const { return real_.dtype(); }
  const Shape& shape() const { return real_.shape(); }
  const Shape& strides() const { return real_.strides(); }
  int rank() const { return real_.rank(); }
  i64 size() const { return real_.size(); }

  ComplexTensor permute(const Shape& axes) const { return {real_.permute(axes), imaginary_stride_}; }
  ComplexTensor slice(i64 axis, i64 start, i64 stop, i64 step = 1) const {
    return {real_.slice(axis, start, stop, step), imaginary_stride_};
  }
  ComplexTensor flip(i64 axis) const { return {real_.flip(axis), imaginary_stride_}; }
  ComplexTensor broadcast_to(const Shape& shape) const { return {real_.broadcast_to(shape), imaginary_stride_}; }
  ComplexTensor reshape(const Shape& shape) const { return {real_.reshape(shape), imaginary_stride_}; }
  ComplexTensor as_strided(const Shape& shape, const Shape& strides, i64 offset) const {
    return {real_.as_strided(shape, strides, offset), imaginary_stride_};
  }

  /// A new row-major tensor of [shape..., 2].
  Tensor to_interleaved() const;
  template <class T>
  std::vector<std::complex<T>> read() const {
    detail::require_host_type(dtype_of<T>, dtype());
    std::vector<std::complex<T>> values(size());
    to_interleaved().read_bytes(values.data());
    return values;
  }

 private:
  Tensor real_, imag_;
  i64 imaginary_stride_;
};

// Each of these three gives a new row-major tensor.
ComplexTensor into_contiguous(const ComplexTensor& z);
ComplexTensor cast(const ComplexTensor& z, DType dtype);
ComplexTensor conjugate(const ComplexTensor& z);
void copy_into(const ComplexTensor& from, const ComplexTensor& to);

struct ComplexMatmulOptions {
  std::optional<DType> dtype;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  bool conjugate_a = false;
  bool conjugate_b = false;
  Precision precision = Precision::full;
};

/// As for real tensors, for float matrices and stacks of them.
ComplexTensor matmul(const ComplexTensor& a, const ComplexTensor& b, const ComplexMatmulOptions& options = {});
void matmul_into(const ComplexTensor& a, const ComplexTensor& b, const ComplexTensor& out,
                 const ComplexMatmulOptions& options = {});

namespace detail {

template <class Whole, class Part>
struct ComplexParameter {
  static void bind(Binder& binder, const ComplexTensor& z) {
    Parameter<Part>::bind(binder, z.view_real());
    Parameter<Part>::bind(binder, z.view_imag());
  }
  static Whole take(Arguments& arguments, const ComplexTensor& /*z*/) {
    return Whole({arguments.tensor(), arguments.tensor()});
  }
};

}  // namespace detail

template <class T>
struct Parameter<ComplexIn<T>> : detail::ComplexParameter<ComplexIn<T>, In<T>> {};
template <class T>
struct Parameter<ComplexOut<T>> : detail::ComplexParameter<ComplexOut<T>, Out<T>> {};

template <class T>
struct Parameter<Complex<T>> {
  template <class Host>
  static void bind(Binder& binder, const std::complex<Host>& z) {
    Parameter<Val<T>>::bind(binder, z.real());
    Parameter<Val<T>>::bind(binder, z.imag());
  }
  static Complex<T> take(Arguments& arguments, const auto& /*z*/) { return {arguments.scalar(), arguments.scalar()}; }
};

}  // namespace kiln
