// The arguments of a launch whose list is known only at run time.
//
//   client.launch(kernel, grid, {2.0f, read_only(x), y});
#pragma once

#include <span>
#include <variant>

#include "kiln/ir/scalar.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

/// A tensor, or its tiles, may be written unless it is passed through `read_only`.
struct Argument {
  Argument(Scalar scalar) : value(scalar) {}
  template <HostScalar T>
  Argument(T scalar) : value(Scalar(scalar)) {}
  Argument(const Tensor& tensor, bool writable = true) : value(tensor), writable(writable) {}
  Argument(const Tiles& tiles, bool writable = true) : value(tiles), writable(writable) {}

  std::variant<Scalar, Tensor, Tiles> value;
  bool writable = false;
};

inline Argument read_only(const Tensor& tensor) { return {tensor, false}; }
inline Argument read_only(const Tiles& tiles) { return {tiles, false}; }

/// As a function's parameter: a vector, an array or a braced list, which it does not copy.
template <class T>
struct ListOf : std::span<const T> {
  using std::span<const T>::span;
  ListOf(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

}  // namespace kiln
