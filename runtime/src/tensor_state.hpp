// What a Tensor handle points to. It never changes, and holds ready all that a launch asks of it.
#pragma once

#include "block.hpp"
#include "kiln/runtime/client.hpp"

namespace kiln::detail {

class Pool;

/// In bytes. Past this, a greater alignment or divisor changes no kernel, and would only cost a recording.
inline constexpr i64 widest_access = 16;

struct Storage {
  std::shared_ptr<Block> block;  // null if there are no bytes
  i64 bytes = 0;                 // those that were asked for: the block may have more
};

struct TensorState {
  /// Refuses a layout that reaches outside the storage.
  TensorState(const Client& client, Storage storage, DType dtype, Layout layout);

  bool overlaps(const TensorState& other) const {
    return first_byte < other.first_byte + other.region.bytes && other.first_byte < first_byte + region.bytes &&
           region.bytes > 0 && other.region.bytes > 0;
  }

  Client client;  // outlives the block, which goes back to the client's pool
  Storage storage;
  Layout layout;
  Region region;           // the footprint
  Address first_byte = 0;  // of the footprint
  Address address = 0;     // of element 0
  TensorSpec spec;
};

inline Tensor make_tensor(const Client& client, Storage storage, DType dtype, Layout layout) {
  return Tensor(std::make_shared<const TensorState>(client, std::move(storage), dtype, std::move(layout)));
}

/// New memory that holds a layout whose least offset is not negative.
Tensor allocate_tensor(const Client& client, DType dtype, Layout layout, Pool& pool);

/// "cuda:0", or words that tell it from `other` if they have the same name.
std::string describe_device(const Client& client, const Client& other);

}  // namespace kiln::detail
