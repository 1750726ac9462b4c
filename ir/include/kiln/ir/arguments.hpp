// The block of bytes that carries a launch's arguments. The runtime fills it and a backend reads it, both by this plan.
//
//   for (const ArgumentField& field : argument_block(function).fields) declare(field.value, field.offset);
#pragma once

#include "kiln/ir/function.hpp"

namespace kiln::ir {

inline constexpr int tile_map_bytes = 128;
inline constexpr int tile_map_alignment = 64;

/// A `scalar` or `dimension` takes its type's size, a `buffer` the 8-byte address of its element 0, and a `tile_map`
/// `tile_map_bytes` of the backend's own making.
struct ArgumentField {
  Value value;
  int offset;
  int bytes;
};

struct ArgumentBlock {
  std::vector<ArgumentField> fields;  // by offset; the widest come first, so each is aligned and there are no gaps
  int bytes = 0;
};

ArgumentBlock argument_block(const Function& function);

/// The bytes of shared memory that a group needs, once the pipeline has given each array its offset.
i64 shared_bytes(const Function& function);

}  // namespace kiln::ir
