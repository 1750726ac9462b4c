// The benchmark's references must pass right results, and catch each kind of wrong one.
#include <catch2/generators/catch_generators.hpp>

#include "copy_reference.hpp"
#include "kiln/ir/evaluate.hpp"
#include "product_reference.hpp"
#include "support/devices.hpp"

namespace kiln::test {
namespace {

using bench::Numbers;
using bench::Parts;

std::vector<double> values_of(const Tensor& tensor) {
  const Numbers numbers(tensor.dtype());
  const std::byte* bytes = bench::download(tensor);
  std::vector<double> values(tensor.size());
  for (i64 i = 0; i < tensor.size(); ++i) values[i] = numbers.value(numbers.load(bytes, i));
  return values;
}

/// A product's exact result, with the planes one after the other.
std::vector<double> multiply(const bench::Product& p, const std::vector<double>& a, const std::vector<double>& b) {
  const Layout left({p.planes(), p.batch, p.m, p.k},
                    {p.batch * p.m * p.k, p.m * p.k, p.a_column_major ? 1 : p.k, p.a_column_major ? p.m : 1});
  const Layout right({p.planes(), p.batch, p.n, p.k},
                     {p.batch * p.n * p.k, p.n * p.k, p.b_column_major ? p.k : 1, p.b_column_major ? 1 : p.n});
  const i64 count = p.batch * p.m * p.n;
  std::vector<double> c(p.planes() * count);
  for (i64 i = 0; i < count; ++i) {
    for (int a_plane = 0; a_plane < p.planes(); ++a_plane) {
      for (int b_plane = 0; b_plane < p.planes(); ++b_plane) {
        const double* row = &a[left.offset_of((a_plane * p.batch * p.m + i / p.n) * p.k)];
        const double* column = &b[right.offset_of(((b_plane * p.batch + i / p.n / p.m) * p.n + i % p.n) * p.k)];
        double sum = 0;
        for (i64 step = 0; step < p.k; ++step) sum += row[step * left.strides()[3]] * column[step * right.strides()[3]];
        c[(a_plane ^ b_plane) * count + i] += a_plane + b_plane == 2 ? -sum : sum;
      }
    }
  }
  return c;
}

std::string fault_in(const bench::ProductReference& reference, const std::vector<double>& c, DType dtype) {
  const Numbers numbers(dtype);
  std::vector<std::byte> bytes(c.size() * size_of(dtype));
  for (i64 i = 0; i < std::ssize(c); ++i) numbers.store(bytes.data(), i, ir::convert(c[i], dtype).bits);
  return reference.find_fault(bytes.data(), dtype, Parts::planar);
}

}  // namespace

TEST_CASE("the copy reference agrees with the evaluator on every cast, and sees one wrong bit", "[bench]") {
  const Client client = device_or_skip("interpreter");
  const Layout view = Layout::row_major({7, 9, 11}).permute({2, 0, 1}).flip(1);
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      CAPTURE(to_string(from), to_string(to));
      const bench::CopyReference reference({from, to, view});
      const std::byte* source = bench::download(reference.upload_source(client).as_strided({view.size()}, {1}, 0));
      const Numbers read(from), written(to);
      std::vector<std::byte> result(view.size() * size_of(to));
      for (i64 i = 0; i < view.size(); ++i) {
        written.store(result.data(), i, ir::convert({from, read.load(source, view.offset_of(i))}, to).bits);
      }
      REQUIRE(reference.find_fault(result.data()).empty());
      result[std::size_t{500} * size_of(to)] ^= std::byte{1};
      REQUIRE(reference.find_fault(result.data()).starts_with("1 of 693 elements are wrong; element 500 "));
    }
  }
}

TEST_CASE("the product reference sees one wrong or unwritten element", "[bench]") {
  using enum DType;
  const bench::Product product = GENERATE(bench::Product{bf16, bf16, false, 2, 150, 130, 24, false, true},
                                          bench::Product{f64, f64, false, 1, 200, 170, 9, true, true},
                                          bench::Product{i8, i32, false, 3, 90, 110, 16, true, false},
                                          bench::Product{f32, f32, true, 2, 100, 90, 8, false, false});
  const bench::ProductReference reference(product);
  const auto [a, b] = reference.upload_operands(device_or_skip("interpreter"), product.in, Parts::planar);
  const std::vector<double> right = multiply(product, values_of(a), values_of(b));
  CHECK(fault_in(reference, right, product.out).empty());
  for (const std::size_t place : {std::size_t{1234}, right.size() / 2, right.size() - 7}) {
    for (const double error : {1.0, std::numeric_limits<double>::infinity(), std::nan("")}) {
      std::vector<double> wrong = right;
      wrong[place] += error;
      CHECK_FALSE(fault_in(reference, wrong, product.out).empty());
    }
  }
}

TEST_CASE("the product reference does not take tf32 for f32", "[bench]") {
  const bench::Product product{DType::f32, DType::f32, false, 1, 8, 8, 8192, false, false};
  const bench::ProductReference reference(product);
  const auto [a, b] = reference.upload_operands(device_or_skip("interpreter"), DType::f32, Parts::planar);
  std::vector<double> rounded = values_of(a);
  for (double& value : rounded) value = f16(value);  // which has the precision of tf32
  CHECK_FALSE(fault_in(reference, multiply(product, rounded, values_of(b)), DType::f32).empty());
}

}  // namespace kiln::test
