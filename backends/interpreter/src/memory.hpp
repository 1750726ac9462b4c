// Memory as the interpreter keeps it: beside the bytes, which of their bits have been written, and who touched them
// last.
#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>

#include "kiln/ir/fail.hpp"
#include "kiln/runtime/backend.hpp"
#include "races.hpp"

namespace kiln::interpreter {

struct Free {
  void operator()(void* pointer) const { std::free(pointer); }
};
template <class T>
using Zeroed = std::unique_ptr<T[], Free>;

/// Pages that are never touched cost nothing.
template <class T>
Zeroed<T> make_zeroed(i64 count) {
  void* pointer = std::calloc(std::max<i64>(count, 1), sizeof(T));
  if (pointer == nullptr) fail(ErrorKind::out_of_memory, "the interpreter cannot get {} bytes", count * sizeof(T));
  return Zeroed<T>(static_cast<T*>(pointer));
}

class Allocation final : public Memory {
 public:
  Allocation(i64 size, MemoryKind kind) : storage_(make_zeroed<std::byte>(size + alignment)) {
    data = storage_.get() + (-reinterpret_cast<Address>(storage_.get()) & (alignment - 1));
    address = reinterpret_cast<Address>(data);
    bytes = size;
    if (kind == MemoryKind::host) {
      host = data;
    } else {
      defined = make_zeroed<std::byte>(size);
    }
  }

  static const Allocation& of(const Region& region) { return static_cast<const Allocation&>(*region.memory); }

  std::byte* data;
  Zeroed<std::byte> defined;  // null for memory that the host writes unseen

 private:
  Zeroed<std::byte> storage_;
};

/// An array as one thread sees it. Pointers are to element 0.
struct Array {
  const ir::Instruction* declaration;
  int element_bytes;
  Footprint bounds;
  Address address = 0;  // for alignment
  std::byte* data = nullptr;
  std::byte* defined = nullptr;  // null if all is
  Cell* cells = nullptr;         // null if nothing can race
  int cells_per_element = 1;
  i64 thread_stride = 0;  // in elements, for memory of which each thread has its own

  u64 bits(i64 offset) const { return read(data, offset); }
  u64 undefined_bits(i64 offset) const {
    return defined == nullptr ? 0 : read(defined, offset) ^ (~u64{0} >> (64 - 8 * element_bytes));
  }
  void set(i64 offset, u64 bits, u64 undefined) const {
    write(data, offset, bits);
    if (defined != nullptr) write(defined, offset, ~undefined);
  }

 private:
  template <class F>
  auto with_bits_type(F f) const {
    return element_bytes == 4 ? f(u32{}) : element_bytes == 2 ? f(u16{}) : element_bytes == 1 ? f(u8{}) : f(u64{});
  }
  u64 read(const std::byte* plane, i64 offset) const {
    return with_bits_type([&](auto bits) -> u64 {
      std::memcpy(&bits, plane + offset * i64{sizeof bits}, sizeof bits);
      return bits;
    });
  }
  void write(std::byte* plane, i64 offset, u64 bits) const {
    with_bits_type([&](auto type) { std::memcpy(plane + offset * i64{sizeof type}, &bits, sizeof type); });
  }
};

/// What the interpreter puts in the bytes of a tile map.
struct TileMapRecord {
  static constexpr int max_rank = 5;

  Address address;
  std::array<i64, max_rank> extents, strides;
};

}  // namespace kiln::interpreter
