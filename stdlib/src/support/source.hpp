// Reading and writing flat memory a vector at a time, as widely as each arrangement of elements allows. Nothing here
// checks bounds: callers mask their own accesses.
#pragma once

#include "kiln/compiler/dsl.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::stdlib {

/// The memory under a view, as a flat tensor that starts at a whole vector where the allocation allows. Kernels then
/// tell an element's alignment from its offset alone.
Tensor memory_under(const Tensor& x);

/// i32, if it holds every offset into that many elements with room to spare; else i64.
DType index_type(i64 elements);

/// Whether an output of this size would only push more useful data out of the caches.
Caching output_caching(const Target& target, i64 bytes);

/// Rounds to a multiple of a power of two, in a way that lets the compiler prove accesses there aligned.
Val<> align_down(const Val<>& offset, int multiple);

/// Where the lanes of a vector lie.
enum class Access : u8 {
  aligned,   // side by side, from a multiple of their count
  shifted,   // side by side, from anywhere
  reversed,  // side by side, going down
  repeated,  // in one place
  strided,   // a run-time step apart
  banked,    // side by side, in shared memory that has a gap after each row of banks
};

/// How to read vectors whose lanes are `step` apart.
Access access_for(const Target& target, i64 step, bool is_aligned);

/// The place of an element in a `banked` array. The gaps keep threads that are 2^n elements apart in different banks.
Val<> banked_offset(const Val<>& offset, DType dtype);
/// The elements of an array that holds `count` banked ones.
i64 banked_size(i64 count, DType dtype);

class Source {
 public:
  Source(const View<>& memory, Access access, const Val<>& step) : memory_(memory), access_(access), step_(step) {}

  /// From one lane to the next.
  Val<> step() const;
  /// Whether a wide read, which may touch elements beyond its lanes, stays inside the memory.
  Val<bool> can_read_wide(const Val<>& offset, int lanes) const;
  /// With one condition, a wide read; with one for each lane, a read of those lanes alone.
  Val<> read(const Val<bool>& condition, const Val<>& offset, int lanes) const;

 private:
  Val<> read_each(const Val<bool>& condition, const Val<>& offset, int lanes) const;
  Val<> read_shifted(const Val<bool>& condition, const Val<>& offset, int lanes) const;
  Val<> read_banked(const Val<bool>& condition, const Val<>& offset, int lanes) const;
  bool joins_aligned_reads(int lanes) const;

  View<> memory_;
  Access access_;
  Val<> step_;
};

}  // namespace kiln::stdlib
