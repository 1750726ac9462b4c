// Reductions of a large matrix along each axis, from short lines to long ones, against the speed of memory.

#include <fmt/format.h>

#include <cmath>

#include "data.hpp"
#include "kiln/stdlib/copy.hpp"
#include "kiln/stdlib/reduce.hpp"
#include "session.hpp"

namespace kiln::bench {
namespace {

constexpr i64 input_bytes = 256 << 20, checked_lines = 64;

struct Matrix {
  RandomData data;
  i64 rows, columns;
  int axis;

  i64 length() const { return axis == 0 ? rows : columns; }
  i64 lines() const { return axis == 0 ? columns : rows; }
  double at(i64 line, i64 position) const {
    return data[axis == 0 ? position * columns + line : line * columns + position];
  }
};

/// Checks some lines, spread from the first to the last, against sums in f64.
std::string find_fault(const Matrix& matrix, const Tensor& result) {
  const std::vector<f64> sums = cast(result, DType::f64).read<f64>();
  const double rounding = std::ldexp(1.0, -float_format(result.dtype()).mantissa_bits);
  const i64 count = std::min(checked_lines, matrix.lines());
  for (i64 i = 0; i < count; ++i) {
    const i64 line = i * (matrix.lines() - 1) / std::max<i64>(count - 1, 1), length = matrix.length();
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (i64 position = 0; position < length; ++position) sum += matrix.at(line, position);
    const double allowed = rounding * std::abs(sum) + 1e-5 * std::sqrt(length);
    if (!(std::abs(sums[line] - sum) <= allowed))
      return fmt::format("line {} sums to {}, not {}", line, sums[line], sum);
  }
  return "";
}

void measure_sum(Session& session, DType dtype, i64 columns, int axis) {
  const Matrix matrix{RandomData(dtype, 1), input_bytes / size_of(dtype) / columns, columns, axis};
  const std::string name = fmt::format("{}_{}x{}", to_string(dtype), matrix.rows, columns);
  session.row(name, axis == 0 ? "columns" : "rows", [&](Result& result) {
    const Tensor x = matrix.data.upload(session.client(), matrix.rows * columns).reshape({matrix.rows, columns});
    Tensor sums = x;
    const Entry kiln{{"Kiln", session.client(), [&] { sums = reduce_sum(x, axis); }, {x}},
                     [&] { return find_fault(matrix, sums); }};
    session.compare(result, kiln, {}, (x.size() + matrix.lines()) * size_of(dtype));
  });
}

void measure_sums(Session& session) {
  for (const int axis : {1, 0}) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      for (const i64 columns : {3, 16, 100, 1001, 8192, 1 << 24}) measure_sum(session, dtype, columns, axis);
    }
  }
}

const Subcommand reductions("reductions", "Sums of rows and of columns, against the speed of memory", measure_sums);

}  // namespace
}  // namespace kiln::bench
