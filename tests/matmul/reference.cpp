#include "reference.hpp"

#include <cstring>

#include "kiln/ir/evaluate.hpp"

namespace kiln::test {
namespace {

Layout layout_for(const Shape& shape, Order order) {
  const i64 batch = shape[0], rows = shape[1], columns = shape[2];
  const auto rows_apart = [&](i64 pitch, i64 step = 1, i64 offset = 0) {
    return Layout(shape, {rows * pitch, pitch, step}, offset);
  };
  switch (order) {
    case Order::row_major: return rows_apart(columns);
    case Order::column_major: return layout_for({batch, columns, rows}, Order::row_major).permute({0, 2, 1});
    case Order::padded_rows: return rows_apart(round_up(columns + 1, 16));
    case Order::padded_columns: return layout_for({batch, columns, rows}, Order::padded_rows).permute({0, 2, 1});
    case Order::odd_pitch: return rows_apart(round_up(columns, 2) + 1, 1, 1);
    case Order::scattered: break;
  }
  return rows_apart(2 * columns + 3, 2).flip(1);
}

}  // namespace

Stack whole_numbers(std::mt19937& random, const Shape& shape, bool is_natural) {
  Stack stack{shape, std::vector<double>(Layout::row_major(shape).size())};
  for (double& value : stack.values) value = static_cast<double>(random() % 7) - (is_natural ? 0 : 3);
  return stack;
}

Stack reference_product(const Stack& a, const Stack& b) {
  const i64 batch = std::max(a.shape[0], b.shape[0]), m = a.shape[1], k = a.shape[2], n = b.shape[2];
  Stack product{{batch, m, n}, std::vector<double>(batch * m * n)};
  for (i64 row = 0; row < batch * m; ++row) {
    double* sums = product.values.data() + row * n;
    for (i64 depth = 0; depth < k; ++depth) {
      const double factor = a.at(row / m, row % m, depth);
      const double* line = b.values.data() + ((b.shape[0] == 1 ? 0 : row / m) * k + depth) * n;
      for (i64 column = 0; column < n; ++column) sums[column] += factor * line[column];
    }
  }
  return product;
}

std::vector<double> rounded_to(DType dtype, std::vector<double> values) {
  for (double& value : values) value = ir::convert(value, dtype).real();
  return values;
}

Tensor place(const Client& client, const Stack& stack, DType dtype, Order order) {
  const Layout layout = layout_for(stack.shape, order);
  const i64 size = std::max(layout.footprint().last, layout.offset()) + 17;
  std::vector<u8> bytes(size * size_of(dtype), 0xff);
  for (i64 i = 0; i < layout.size(); ++i) {
    const u64 bits = ir::convert(stack.values[i], dtype).bits;
    std::memcpy(&bytes[layout.offset_of(i) * size_of(dtype)], &bits, size_of(dtype));
  }
  return client.upload_bytes(bytes.data(), dtype, {size}).with_layout(layout);
}

std::vector<double> read_doubles(const Tensor& x) {
  const int element = size_of(x.dtype());
  std::vector<u8> bytes(x.size() * element);
  x.read_bytes(bytes.data());
  std::vector<double> values(x.size());
  for (i64 i = 0; i < x.size(); ++i) {
    u64 bits = 0;
    std::memcpy(&bits, &bytes[i * element], element);
    values[i] = Scalar(x.dtype(), bits).real();
  }
  return values;
}

}  // namespace kiln::test
