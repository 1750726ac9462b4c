#include "tensor_form.hpp"

#include <fmt/ranges.h>

#include <charconv>

#include "kiln/ir/fail.hpp"

namespace kiln::inspector {
namespace {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find_first_of(separators, start) - start));
  }
  return parts;
}

Layout column_major_matrices(Shape shape) {
  if (shape.size() < 2) fail(ErrorKind::invalid_argument, "':t' needs two axes, but the shape is {}", to_string(shape));
  Shape swapped = shape;
  std::swap(swapped.end()[-2], swapped.back());
  Shape strides = Layout::row_major(swapped).strides();
  std::swap(strides.end()[-2], strides.back());
  return {std::move(shape), std::move(strides)};
}

}  // namespace

DType parse_type(std::string_view name) {
  if (const std::optional<DType> dtype = parse_dtype(name)) return *dtype;
  fail(ErrorKind::invalid_argument, "{:?} is not a type; the types are {}", name, fmt::join(all_dtypes, ", "));
}

Shape parse_numbers(std::string_view text) {
  Shape numbers;
  if (text.empty()) return numbers;
  for (const std::string_view digits : split(text, "x,")) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), numbers.emplace_back());
    if (error != std::errc{} || end != digits.end()) {
      fail(ErrorKind::invalid_argument, "{:?} is not a list of integers, such as 480x640", text);
    }
  }
  return numbers;
}

TensorForm parse_tensor_form(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ":");
  const Shape offset = parts.size() == 4 ? parse_numbers(parts[3]) : Shape{0};
  if (parts.size() < 2 || parts.size() > 4 || offset.size() != 1) {
    fail(ErrorKind::invalid_argument, "{:?} is not TYPE:SHAPE[:STRIDES[:OFFSET]], such as f32:480x640", text);
  }
  const DType dtype = parse_type(parts[0]);
  const Shape shape = parse_numbers(parts[1]);
  if (parts.size() == 2) return {dtype, Layout::row_major(shape)};
  const Shape strides = parts[2] == "t" ? column_major_matrices(shape).strides() : parse_numbers(parts[2]);
  // Negative strides reach back from element 0, so by default it lies far enough in.
  return {dtype, Layout(shape, strides, parts.size() == 4 ? offset[0] : -Layout(shape, strides).footprint().first)};
}

}  // namespace kiln::inspector
