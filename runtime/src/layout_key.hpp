// A digest of numbers and of tensors' exact layouts, cheap enough to take at every call.
#pragma once

#include <fmt/format.h>

#include "kiln/ir/digest.hpp"
#include "tensor_state.hpp"

namespace kiln::detail {

class LayoutKey {
 public:
  void add(u64 word) { words_.push_back(word); }
  /// All but where it lies, of which only the address modulo `modulus` counts.
  void add(const TensorState& tensor, u64 modulus) {
    add(tensor.address % modulus << 16 | tensor.spec.rank << 8 | static_cast<u64>(tensor.spec.dtype));
    for (const i64 extent : tensor.layout.shape()) add(extent);
    for (const i64 stride : tensor.layout.strides()) add(stride);
  }

  Digest finish() const { return digest({reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(u64)}); }

 private:
  fmt::basic_memory_buffer<u64, 128> words_;
};

}  // namespace kiln::detail
