#include "library_calls.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "kiln/ir/fail.hpp"
#include "kiln/kiln.hpp"
#include "tensor_form.hpp"

namespace kiln::inspector {
namespace {

struct Given {
  std::vector<Tensor> x;
  std::optional<DType> to;
  i64 axis;
};

enum class Takes : bool { no_type, type };

struct Signature {
  std::string_view name;
  int operands;
  Takes takes;
  void (*call)(const Given&);
};

constexpr auto signatures = std::to_array<Signature>({
    {"into_contiguous", 1, Takes::no_type, [](const Given& g) { into_contiguous(g.x[0]); }},
    {"cast", 1, Takes::type, [](const Given& g) { cast(g.x[0], g.to.value_or(g.x[0].dtype())); }},
    {"copy_into", 2, Takes::no_type, [](const Given& g) { copy_into(g.x[0], g.x[1]); }},
    {"matmul", 2, Takes::type, [](const Given& g) { matmul(g.x[0], g.x[1], {.dtype = g.to}); }},
    {"matmul_into", 3, Takes::no_type, [](const Given& g) { matmul_into(g.x[0], g.x[1], g.x[2]); }},
});

}  // namespace

std::vector<std::string_view> library_call_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(signatures, std::back_inserter(names), &Signature::name);
  return names;
}

Tensor allocate(const Client& client, std::string_view form) {
  const auto [dtype, layout] = parse_tensor_form(form);
  return client.zeros(dtype, {std::max<i64>(layout.footprint().last + 1, 0)}).with_layout(layout);
}

std::function<void()> prepare(const LibraryCall& call, const Client& client) {
  const auto* signature = std::ranges::find(signatures, call.name, &Signature::name);
  if (signature == signatures.end()) {
    fail(ErrorKind::invalid_argument, "the library has no call {:?}; it has {}", call.name,
         fmt::join(library_call_names(), ", "));
  }
  if (std::ssize(call.operands) != signature->operands) {
    fail(ErrorKind::invalid_argument, "{} takes {} tensor(s), each such as f32:480x640, but got {}", call.name,
         signature->operands, call.operands.size());
  }
  if (!call.to.empty() && signature->takes == Takes::no_type) {
    fail(ErrorKind::invalid_argument, "{} takes no --to", call.name);
  }
  Given given{{}, call.to.empty() ? std::nullopt : std::optional(parse_type(call.to)), call.axis};
  for (const std::string& operand : call.operands) given.x.push_back(allocate(client, operand));
  return [signature, given] { signature->call(given); };
}

}  // namespace kiln::inspector
