#include "npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <numeric>

#include "kiln/ir/fail.hpp"

namespace kiln::inspector {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = 10'000;  // as in NumPy

/// "f4", "i8", "b1".
std::string code_of(DType dtype) {
  const char kind = dtype == DType::boolean ? 'b' : is_float(dtype) ? 'f' : is_signed(dtype) ? 'i' : 'u';
  return fmt::format("{}{}", kind, size_of(dtype));
}

DType dtype_of_description(std::string_view description) {
  if (description.find_first_of("<>|=") == 0) {
    for (const DType dtype : all_dtypes) {
      if (npy_dtype(dtype) == dtype && code_of(dtype) == description.substr(1)) return dtype;
    }
  }
  fail(ErrorKind::unsupported, "its type is {:?}, and not a boolean, an integer or a real of at most 64 bits",
       description);
}

/// The header is a Python literal, a few spellings away from JSON.
nlohmann::json parse_header(std::string_view literal) {
  std::string json;
  for (const char letter : literal) {
    if (letter == ')' || letter == '}') json.erase(json.find_last_not_of(", ") + 1);
    const std::size_t place = std::string_view("()'TF").find(letter);
    json += place == std::string_view::npos ? letter : "[]\"tf"[place];
  }
  return nlohmann::json::parse(json);
}

Layout layout_of(const nlohmann::json& header) {
  Shape shape;
  for (const nlohmann::json& extent : header.at("shape").get_ref<const nlohmann::json::array_t&>()) {
    if (!extent.is_number_unsigned()) fail(ErrorKind::invalid_argument, "its shape is not a list of extents");
    shape.push_back(extent.get<i64>());
  }
  if (!header.at("fortran_order").get<bool>()) return Layout::row_major(shape);
  Shape axes = shape;
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::reverse(shape);
  return Layout::row_major(shape).permute(axes);
}

std::string_view take(std::string_view& file, std::size_t count) {
  if (file.size() < count) fail(ErrorKind::invalid_argument, "it ends inside its header");
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

}  // namespace

DType npy_dtype(DType dtype) {
  return dtype == DType::bf16 || is_fp8(dtype) ? unsigned_of_size(size_of(dtype)) : dtype;
}

HostArray parse_npy(std::string_view file) try {
  if (!file.starts_with(magic)) fail(ErrorKind::invalid_argument, "it is not a .npy file");
  const int version = static_cast<u8>(take(file, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) fail(ErrorKind::unsupported, "it has format {}, and Kiln reads 1 to 3", version);
  u32 header_bytes = 0;
  std::ranges::copy(take(file, version == 1 ? 2 : 4), reinterpret_cast<char*>(&header_bytes));
  if (header_bytes > max_header_bytes) {
    fail(ErrorKind::unsupported, "its header of {} bytes is past the limit of {}", header_bytes, max_header_bytes);
  }

  const nlohmann::json header = parse_header(take(file, header_bytes));
  const auto description = header.at("descr").get<std::string>();
  HostArray array{dtype_of_description(description), layout_of(header), std::string(file)};
  const int size = size_of(array.dtype);
  if (std::ssize(file) != array.layout.size() * size) {
    fail(ErrorKind::invalid_argument, "it has {} bytes of data, but {} {} takes {}", file.size(), array.dtype,
         to_string(array.layout.shape()), array.layout.size() * size);
  }
  if (description[0] == '>') {
    for (auto element = array.bytes.begin(); element != array.bytes.end(); element += size) {
      std::reverse(element, element + size);
    }
  }
  return array;
} catch (const nlohmann::json::exception&) {
  fail(ErrorKind::invalid_argument, "its header does not give a plain 'descr', a 'fortran_order' and a 'shape'");
}

std::string print_npy(DType dtype, const Shape& shape, std::string_view bytes) {
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(dtype) == 1 ? '|' : '<',
                  code_of(npy_dtype(dtype)), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const i64 preamble = std::ssize(magic) + 4;
  header.resize(round_up(preamble + std::ssize(header) + 1, 64) - preamble, ' ');
  header.back() = '\n';
  std::string file(magic);
  file += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return file.append(header).append(bytes);
}

}  // namespace kiln::inspector
