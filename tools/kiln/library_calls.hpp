// The library's calls, by name: `matmul bf16:64x32 bf16:32x16:t --to f32`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/runtime/client.hpp"

namespace kiln::inspector {

struct LibraryCall {
  std::string name;
  std::vector<std::string> operands;  // see tensor_form.hpp
  std::string to;                     // the result's type; empty for the call's own choice
  i64 axis = -1;
};

std::vector<std::string_view> library_call_names();

/// A view of new zeros, in a form such as "f32:480x640".
Tensor allocate(const Client& client, std::string_view form);

/// Allocates the operands, and gives the call on them.
std::function<void()> prepare(const LibraryCall& call, const Client& client);

}  // namespace kiln::inspector
