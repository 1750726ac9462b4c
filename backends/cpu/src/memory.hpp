// Loads, stores and atomics of packs. An access whose offsets lie on a line and whose mask is full is one plain vector
// access; scalar tests lead to that first, and to a masked access, a gather or a loop over the lanes otherwise.
#pragma once

#include <map>

#include "isa.hpp"
#include "kiln/ir/function.hpp"
#include "pack.hpp"

namespace kiln::cpu {

/// Part p of lane i is element `offset[i] + p` from `base`, and is touched where `masks[p]` has lane i.
struct Access {
  Ref base;
  DType dtype;
  Pack offset;  // i32 or i64
  Packs masks;
  bool streaming = false;
};

class Accessor {
 public:
  Accessor(Simd& simd, const Isa& isa) : simd_(simd), code_(simd.code), isa_(isa) {}

  Packs load(const Access& access, const Packs& fills);
  void store(const Access& access, const Packs& values);
  /// An `atomic` or a `compare_exchange`, a lane at a time. `is_private` memory is seen by this CPU thread alone.
  Pack atomic(const ir::Instruction& instruction, const Access& access, const Packs& operands, bool is_private);
  void fence(ir::MemoryOrder order);
  void prefetch(Ref address, int level);
  /// Orders streaming stores, which x86 leaves out of its usual order, before what follows.
  void drain();

  bool has_streaming_stores = false;

 private:
  Ref is_full(const Access& access);
  Ref address(const Access& access, Ref offset) { return code_.element(access.base, access.dtype, offset); }
  Ref start_of_partial(const Access& access);
  Ref addresses(const Access& access, int part);

  Ref masked_load(DType dtype, Ref start, Ref mask, Ref fill);
  void masked_store(DType dtype, Ref start, Ref mask, Ref value);
  Ref gather(const Access& access, int part, Ref fill);
  void scatter(const Access& access, int part, Ref value);
  void plain_store(const Access& access, Ref start, Ref value);
  Ref masked_call(std::string_view name, DType dtype, std::vector<Ref> arguments, int pointer);

  /// A vector on the stack, where a loop can index it.
  struct Spilled {
    Ref start;
    DType dtype;
  };
  /// Vectors of one type and role share their room.
  Spilled spill(Ref vector, DType dtype, int role);
  Ref address(const Spilled& lanes, Ref lane) { return code_.element(lanes.start, lanes.dtype, lane); }
  Ref read(Ref address, DType dtype, int width = 1) {
    return code_.load(code_.type(dtype, width), address, size_of(dtype));
  }
  void copy(Ref from, Ref to, DType dtype) { code_.store(read(from, dtype), to, size_of(dtype)); }
  /// Runs `body` with the address of each lane that is touched.
  void for_each_address(const Access& access, int part, const std::function<void(Ref address, Ref lane)>& body);

  Simd& simd_;
  Code& code_;
  const Isa& isa_;
  std::map<std::pair<TypeRef, int>, Ref> temporaries_;
};

}  // namespace kiln::cpu
