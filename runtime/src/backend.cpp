// What a device does by default about the parts of the interface that are optional.

#include "kiln/runtime/backend.hpp"

#include "kiln/ir/fail.hpp"

namespace kiln {

std::unique_ptr<Memory> Device::adopt_memory(void* /*pointer*/, i64 /*bytes*/) {
  fail(ErrorKind::unsupported, "the {} backend cannot use memory that it did not allocate", target().backend);
}

std::unique_ptr<Queue> Device::adopt_queue(void* /*native_handle*/) {
  fail(ErrorKind::unsupported, "the {} backend cannot use the application's streams", target().backend);
}

void Device::encode_tile_map(const TileMapSpec& /*spec*/, Address /*address*/, const Layout& /*layout*/,
                             std::byte* /*map*/) {
  fail(ErrorKind::unsupported, "the {} backend has no tile maps", target().backend);
}

}  // namespace kiln
