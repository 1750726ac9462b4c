// `kiln run`: launches a .kir file once, on .npy files, new tensors and numbers.
#include <fmt/ranges.h>

#include <charconv>
#include <limits>
#include <map>

#include "commands.hpp"
#include "files.hpp"
#include "kiln/compiler/kernel.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/ir/text.hpp"
#include "kiln/stdlib/copy.hpp"
#include "npy.hpp"
#include "tensor_form.hpp"

namespace kiln::inspector {
namespace {

/// The kernel's own arguments by index. One that it never mentions has no entry.
std::map<i64, ArgumentSpec> parameters_of(const ir::Function& function) {
  std::map<i64, ArgumentSpec> parameters;
  walk(function, [&](ir::Value, const ir::Instruction& instruction) {
    if (!ir::is_argument(instruction.op)) return;
    const i64 index = instruction.attribute(ir::Attribute::argument);
    if (index >= 0) parameters.emplace(index, spec_of(instruction));
  });
  return parameters;
}

Tensor make_tensor(const Client& client, const std::string& text, DType wanted) {
  const bool is_form = parse_dtype(text.substr(0, text.find(':'))) && !text.ends_with(".npy");
  if (is_form) return make_view(text, zeros_on(client));

  const HostArray array = parse_npy(read_file(text, std::numeric_limits<std::size_t>::max()));
  const DType dtype = array.dtype == npy_dtype(wanted) ? wanted : array.dtype;
  const Tensor tensor = client.upload_bytes(array.bytes.data(), dtype, {array.layout.size()}).with_layout(array.layout);
  return tensor.is_contiguous() ? tensor : into_contiguous(tensor);
}

Argument make_argument(const Client& client, const std::string& text, const ArgumentSpec& spec) {
  if (const auto* scalar = std::get_if<ScalarSpec>(&spec)) {
    const std::optional<Scalar> number = ir::parse_number(text, scalar->dtype);
    if (!number) fail(ErrorKind::invalid_argument, "it is not a number that {} holds", scalar->dtype);
    return *number;
  }
  if (const auto* tensor = std::get_if<TensorSpec>(&spec)) {
    return {make_tensor(client, text, tensor->dtype), tensor->writable};
  }
  const auto& map = std::get<TileMapSpec>(spec);
  return {Tiles{make_tensor(client, text, map.dtype), map.rows, map.columns, map.swizzle}, map.writable};
}

std::vector<Argument> make_arguments(const Client& client, const ir::Function& function,
                                     const std::vector<std::string>& texts) {
  const std::map<i64, ArgumentSpec> parameters = parameters_of(function);
  const i64 count = parameters.empty() ? 0 : parameters.rbegin()->first + 1;
  if (std::ssize(texts) != count) {
    fail(ErrorKind::invalid_argument, "kernel {} takes {} arguments, but got {}", ir::quote(function.name), count,
         texts.size());
  }
  std::vector<Argument> arguments;
  for (i64 i = 0; i < count; ++i) {
    try {
      arguments.push_back(parameters.contains(i) ? make_argument(client, texts[i], parameters.at(i)) : Argument(0));
    } catch (const Error& error) {
      fail(error.kind(), "argument {}, {}: {}", i, texts[i], error.cause());
    }
  }
  return arguments;
}

const Tensor* tensor_in(const Argument& argument) {
  const auto* tiles = std::get_if<Tiles>(&argument.value);
  return tiles != nullptr ? &tiles->tensor : std::get_if<Tensor>(&argument.value);
}

Extent extent_of(const Shape& axes) {
  switch (axes.size()) {
    case 1: return {axes[0]};
    case 2: return {axes[0], axes[1]};
    case 3: return {axes[0], axes[1], axes[2]};
    default: fail(ErrorKind::invalid_argument, "a grid has one to three axes, not {}", axes.size());
  }
}

/// By default, a thread for each element of the largest tensor that may be written.
Grid choose_grid(const RunOptions& options, const ir::Function& function, const std::vector<Argument>& arguments) {
  const Extent group(function.group_shape[0], function.group_shape[1], function.group_shape[2]);
  if (!options.groups.empty()) return {extent_of(parse_numbers(options.groups)), group, Site{}};
  Shape threads = options.threads.empty() ? Shape{1} : parse_numbers(options.threads);
  for (const Argument& argument : arguments) {
    if (options.threads.empty() && argument.writable) threads[0] = std::max(threads[0], tensor_in(argument)->size());
  }
  const auto [x, y, z] = extent_of(threads).axes;
  return Grid::cover({x, y, z}, group, Site{});
}

struct Output {
  Tensor tensor;
  std::string path;
};

Output parse_output(std::string_view text, const std::vector<Argument>& arguments) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error != std::errc{} || text.end() - end < 2 || *end != '=') {
    fail(ErrorKind::invalid_argument, "--out takes INDEX=FILE, such as 1=y.npy, not {:?}", text);
  }
  if (index >= arguments.size() || tensor_in(arguments[index]) == nullptr) {
    fail(ErrorKind::invalid_argument, "--out {}: argument {} is not a tensor; the first has index 0", text, index);
  }
  return {*tensor_in(arguments[index]), {end + 1, text.end()}};
}

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(tensor.size() * size_of(tensor.dtype()), '\0');
  tensor.read_bytes(bytes.data());
  return bytes;
}

void print_start_of(const Tensor& tensor, std::size_t index) {
  constexpr i64 most = 16;
  const std::string bytes = bytes_of(tensor);
  const int size = size_of(tensor.dtype());
  std::vector<Scalar> elements;
  for (i64 i = 0; i < std::min(tensor.size(), most); ++i) {
    u64 bits = 0;
    bytes.copy(reinterpret_cast<char*>(&bits), size, i * size);
    elements.emplace_back(tensor.dtype(), bits);
  }
  fmt::print("argument {}, {} {}: {}{}\n", index, tensor.dtype(), to_string(tensor.shape()), fmt::join(elements, " "),
             tensor.size() > most ? " ..." : "");
}

}  // namespace

void run(const RunOptions& options) {
  const ir::Function function = read_kernel(options.file);
  const Client client = options.device.empty() ? Client() : Client(options.device);
  const std::vector<Argument> arguments = make_arguments(client, function, options.arguments);
  std::vector<Output> outputs;
  outputs.reserve(options.outputs.size());
  for (const std::string& text : options.outputs) outputs.push_back(parse_output(text, arguments));

  client.launch(function, choose_grid(options, function, arguments), arguments);
  client.synchronize();
  for (const auto& [tensor, path] : outputs)
    write_file(path, print_npy(tensor.dtype(), tensor.shape(), bytes_of(tensor)));
  for (std::size_t i = 0; outputs.empty() && i < arguments.size(); ++i) {
    if (arguments[i].writable) print_start_of(*tensor_in(arguments[i]), i);
  }
}

}  // namespace kiln::inspector
