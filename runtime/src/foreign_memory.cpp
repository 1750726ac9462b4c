#include "foreign_memory.hpp"

#include <algorithm>

namespace kiln::detail {

std::shared_ptr<Block> ForeignMemory::adopt(Stream& stream, std::unique_ptr<Memory> memory,
                                            std::shared_ptr<void> owner) {
  release_idle();
  auto block = std::make_unique<Block>(std::move(memory));
  block->move_to(stream);
  return {block.release(), [this, owner = std::move(owner)](Block* unused) mutable {
            Retired retired{std::move(owner), std::unique_ptr<Block>(unused)};
            if (unused->is_idle()) return;
            const std::scoped_lock lock(mutex_);
            retired_.push_back(std::move(retired));
          }};
}

void ForeignMemory::release_idle() {
  std::vector<Retired> idle;  // dropped after the lock, since an owner may call Kiln
  const std::scoped_lock lock(mutex_);
  const auto done = std::ranges::partition(retired_, [](const Retired& retired) { return !retired.block->is_idle(); });
  std::ranges::move(done, std::back_inserter(idle));
  retired_.erase(done.begin(), done.end());
}

}  // namespace kiln::detail
