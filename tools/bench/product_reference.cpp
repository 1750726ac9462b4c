#include "product_reference.hpp"

#include <fmt/format.h>

namespace kiln::bench {
namespace {

/// The index in memory of one part of an element, among `count`.
i64 place_of(i64 element, int plane, int planes, i64 count, Parts parts) {
  return parts == Parts::planar ? plane * count + element : element * planes + plane;
}

void add_product(std::array<double, 2>& sum, const std::array<double, 2>& a, const std::array<double, 2>& b) {
  sum[0] += a[0] * b[0] - a[1] * b[1];
  sum[1] += a[0] * b[1] + a[1] * b[0];
}

}  // namespace

ProductReference::ProductReference(const Product& product)
    : p_(product), a_{RandomData(p_.in, 1), RandomData(p_.in, 2)}, b_{RandomData(p_.in, 3), RandomData(p_.in, 4)} {
  if (p_.batch * p_.m * p_.n == 0) return;
  take_samples();
  project();
}

inline ProductReference::Element ProductReference::a_at(i64 matrix, i64 row, i64 step) const {
  const i64 i = matrix * p_.m * p_.k + (p_.a_column_major ? step * p_.m + row : row * p_.k + step);
  return {a_[0][i], p_.is_complex ? a_[1][i] : 0};
}

inline ProductReference::Element ProductReference::b_at(i64 matrix, i64 step, i64 column) const {
  const i64 i = matrix * p_.k * p_.n + (p_.b_column_major ? column * p_.k + step : step * p_.n + column);
  return {b_[0][i], p_.is_complex ? b_[1][i] : 0};
}

void ProductReference::take_samples() {
  const i64 rows = p_.batch * p_.m;
  samples_ = {{0, 0}, {0, p_.n - 1}, {rows - 1, 0}, {rows - 1, p_.n - 1}};
  const i64 count = std::clamp<i64>((8 << 20) / (p_.k + 1), 32, 2048);
  for (i64 i = 0; i < count; ++i) {
    samples_.push_back({static_cast<i64>(random_bits(5, i) % rows), static_cast<i64>(random_bits(6, i) % p_.n)});
  }
#pragma omp parallel for
  for (Sample& sample : samples_) {
    const i64 matrix = sample.row / p_.m;
    for (i64 step = 0; step < p_.k; ++step) {
      add_product(sample.exact, a_at(matrix, sample.row % p_.m, step), b_at(matrix, step, sample.column));
    }
  }
}

void ProductReference::project() {
  for (i64 column = 0; column < p_.n; ++column) signs_.push_back((random_bits(7, column) & 1) != 0 ? 1 : -1);
  std::vector<Element> b_x(p_.batch * p_.k);
#pragma omp parallel for collapse(2)
  for (i64 matrix = 0; matrix < p_.batch; ++matrix) {
    for (i64 step = 0; step < p_.k; ++step) {
      Element sum{};
      for (i64 column = 0; column < p_.n; ++column) add_product(sum, b_at(matrix, step, column), {signs_[column], 0});
      b_x[matrix * p_.k + step] = sum;
    }
  }
  projections_.resize(p_.batch * p_.m);
#pragma omp parallel for collapse(2)
  for (i64 matrix = 0; matrix < p_.batch; ++matrix) {
    for (i64 row = 0; row < p_.m; ++row) {
      Element sum{};
      for (i64 step = 0; step < p_.k; ++step) add_product(sum, a_at(matrix, row, step), b_x[matrix * p_.k + step]);
      projections_[matrix * p_.m + row] = sum;
    }
  }
}

// Roundings add up as the root of k, which leaves tf32 far outside the bound for f32. Matrix units truncate, so their
// error grows with k itself; those for fp8 keep some 14 bits between promotions.
double ProductReference::summing_error() const {
  if (!is_float(p_.in)) return 0;
  const auto k = static_cast<double>(p_.k);
  const double roundings = 16 + 4 * std::sqrt(k);
  if (p_.in == DType::f64) return 0x1p-53 * (roundings + 4 * std::sqrt(static_cast<double>(p_.n)));
  if (p_.in == DType::f32) return 0x1p-24 * roundings;
  return 0x1p-24 * (roundings + k / 8) + (is_fp8(p_.in) ? 0x1p-10 : 0);
}

std::array<Tensor, 2> ProductReference::upload_operands(const Client& client, DType dtype, Parts parts) const {
  const Numbers numbers(dtype);
  const auto upload = [&](const std::array<RandomData, 2>& planes, i64 count) {
    return upload_each(client, numbers, count * p_.planes(), [&](i64 i) {
      if (p_.is_complex && parts == Parts::interleaved) return numbers.bits_of_exact(planes[i % 2][i / 2]);
      return numbers.bits_of_exact(i < count ? planes[0][i] : planes[1][i - count]);
    });
  };
  return {upload(a_, p_.batch * p_.m * p_.k), upload(b_, p_.batch * p_.k * p_.n)};
}

std::string ProductReference::find_fault(const std::byte* result, DType dtype, Parts parts) const {
  const Numbers numbers(dtype);
  const i64 rows = std::ssize(projections_);
  const double typical = std::sqrt(static_cast<double>(p_.k * p_.planes())) / 3;
  const double relative = numbers.roundoff() + summing_error();
  const auto tolerance = [&](double element) { return relative * (std::abs(element) + typical); };

  for (int plane = 0; plane < p_.planes(); ++plane) {
    const auto element_at = [&](i64 row, i64 column) {
      return numbers.value(numbers.load(result, place_of(row * p_.n + column, plane, p_.planes(), rows * p_.n, parts)));
    };
    for (const auto& [row, column, exact] : samples_) {
      const double found = element_at(row, column);
      if (std::abs(found - exact[plane]) <= tolerance(exact[plane])) continue;
      return fmt::format("matrix {}, row {}, column {} is {}, not {}", row / p_.m, row % p_.m, column, found,
                         exact[plane]);
    }

    i64 first_wrong = rows;
    i64 wrong = 0;
#pragma omp parallel for reduction(min : first_wrong) reduction(+ : wrong)
    for (i64 row = 0; row < rows; ++row) {
      double projection = 0;
      double variance = 0;
      for (i64 column = 0; column < p_.n; ++column) {
        const double element = element_at(row, column);
        projection += signs_[column] * element;
        variance += tolerance(element) * tolerance(element);
      }
      // The signs make the errors independent, and most are a small part of their tolerance.
      if (std::isfinite(projection) && std::abs(projection - projections_[row][plane]) <= 2.5 * std::sqrt(variance)) {
        continue;
      }
      first_wrong = std::min(first_wrong, row);
      ++wrong;
    }
    if (wrong > 0) {
      return fmt::format("{} of {} rows are wrong; the first is row {} of matrix {}", wrong, rows, first_wrong % p_.m,
                         first_wrong / p_.m);
    }
  }
  return {};
}

}  // namespace kiln::bench
