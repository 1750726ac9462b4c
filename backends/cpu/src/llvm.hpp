// Ownership and errors for LLVM's C interface, whose headers compile in a fraction of the time of the C++ ones.
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>

#include <memory>
#include <string>
#include <type_traits>

#include "kiln/ir/fail.hpp"

namespace kiln::cpu {

template <auto Dispose>
struct Disposer {
  void operator()(auto* object) const { Dispose(object); }
};

template <class Reference, auto Dispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Reference>, Disposer<Dispose>>;

/// Copies and frees a string that LLVM allocated.
inline std::string take(char* message) { return Owned<char*, LLVMDisposeMessage>(message).get(); }

inline void check(LLVMErrorRef error) {
  if (error == nullptr) return;
  const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
  fail(ErrorKind::internal, "LLVM failed: {}", message.get());
}

}  // namespace kiln::cpu
