// The device's memory, which is the host's.
#pragma once

#include "kiln/runtime/backend.hpp"

namespace kiln::cpu {

/// `alignment` is at most a page. A large allocation lies on huge pages, if the system grants them.
std::unique_ptr<Memory> allocate(i64 bytes, i64 alignment);
std::unique_ptr<Memory> adopt(void* pointer, i64 bytes);

i64 physical_memory_bytes();

}  // namespace kiln::cpu
