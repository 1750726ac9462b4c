// The library's calls, by name: `matmul bf16:64x32 bf16:32x16:t --to f32`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kiln/runtime/client.hpp"

namespace kiln::inspector {

struct LibraryCall {
  std::string name;
  std::vector<std::string> operands;  // see tensor_form.hpp
  std::string to;                     // the result's type; empty for the call's own choice
  std::optional<i64> axis;
};

std::vector<std::string_view> library_call_names();

/// Gives the memory under a tensor.
using Allocate = std::function<Tensor(DType, i64 count)>;
Allocate zeros_on(const Client& client);

/// `form` is such as "f32:480x640".
Tensor make_view(std::string_view form, const Allocate& allocate);

/// Makes the operands, and gives the call on them.
std::function<void()> prepare(const LibraryCall& call, const Allocate& allocate);

}  // namespace kiln::inspector
