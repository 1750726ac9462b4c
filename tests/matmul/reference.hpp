// Matrices on the host, in f64, and the product that kernels are held to.
#pragma once

#include <random>

#include "kiln/runtime/client.hpp"

namespace kiln::test {

/// [batch, rows, columns], row-major.
struct Stack {
  Shape shape;
  std::vector<double> values;

  double at(i64 batch, i64 row, i64 column) const {
    return values[((shape[0] == 1 ? 0 : batch) * shape[1] + row) * shape[2] + column];
  }
};

/// Small whole numbers, which every type holds and sums exactly, so that a result is either right or wrong.
Stack whole_numbers(std::mt19937& random, const Shape& shape, bool is_natural = false);
Stack reference_product(const Stack& a, const Stack& b);
/// As a cast to `dtype` leaves them.
std::vector<double> rounded_to(DType dtype, std::vector<double> values);

enum class Order { row_major, column_major, padded_rows, padded_columns, odd_pitch, scattered };

/// An uploaded view with that order in memory. What lies between its elements is NaN, or all ones.
Tensor place(const Client& client, const Stack& stack, DType dtype, Order order = Order::row_major);
std::vector<double> read_doubles(const Tensor& x);

}  // namespace kiln::test
