#include "problem.hpp"

#include <cstdlib>

#include "kiln/stdlib/copy.hpp"

namespace kiln::stdlib {

Factor Factor::of(const Tensor& stack, int k_axis) {
  const Shape &shape = stack.shape(), &strides = stack.strides();
  // An axis with one element, or with one element repeated, says nothing of the order in memory.
  const auto distance = [&](int axis) {
    return shape[axis] > 1 && strides[axis] != 0 ? std::abs(strides[axis]) : highest(DType::i64).integer();
  };
  const bool transposed = distance(3 - k_axis) < distance(k_axis);
  return {transposed == (k_axis == 1) ? stack : stack.permute({0, 2, 1}), transposed};
}

bool Factor::has_vectors_of(int lanes) const {
  const TensorSpec& spec = stored.spec();
  return spec.contiguity != ir::Contiguity::strided && spec.divisor >= lanes &&
         spec.alignment >= lanes * size_of(spec.dtype);
}

Tensor Factor::distinct() const {
  return stored.strides()[0] == 0 && stored.shape()[0] > 1 ? stored.slice(0, 0, 1) : stored;
}

Factor Factor::repacked(bool as_transposed) const {
  const Tensor source = as_transposed == transposed ? distinct() : distinct().permute({0, 2, 1});
  const Tensor copy =
      source.client().empty_pitched(source.dtype(), source.shape(), source.client().target().cache_line_bytes);
  copy_into(source, copy);
  return {copy.broadcast_to({stored.shape()[0], source.shape()[1], source.shape()[2]}), as_transposed};
}

DType Problem::accumulator() const {
  if (is_float(input())) return input() == DType::f64 ? DType::f64 : DType::f32;
  return size_of(input()) < 4 ? DType::i32 : input();
}

double Problem::least_traffic() const {
  const auto bytes = [](const Tensor& x) {
    return static_cast<double>(x.strides()[0] == 0 ? x.size() / x.shape()[0] : x.size()) * size_of(x.dtype());
  };
  return bytes(a) + bytes(b) + bytes(out);
}

}  // namespace kiln::stdlib
