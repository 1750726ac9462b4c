#include "pool.hpp"

#include <algorithm>
#include <bit>

#include "kiln/ir/fail.hpp"

namespace kiln::detail {
namespace {

constexpr int classes_per_doubling = 8;
/// Spare blocks are kept up to this, or up to the most that was ever in use, if that is more.
constexpr i64 least_spare_bytes = 64 << 20;

struct SizeClass {
  int index;
  i64 bytes;
};

/// The least class that holds `bytes`. It wastes at most an eighth.
SizeClass class_for(i64 bytes) {
  const u64 units = ceil_div(bytes, Memory::alignment);
  const int shift = std::max<int>(std::bit_width((units - 1) / classes_per_doubling), 1) - 1;
  const int steps = static_cast<int>((units - 1) >> shift) + 1;
  return {shift * classes_per_doubling + steps, (i64{steps} << shift) * Memory::alignment};
}

/// The greatest class that a block of this size can serve.
int class_of(i64 bytes) {
  const SizeClass above = class_for(bytes);
  return above.bytes == bytes ? above.index : above.index - 1;
}

}  // namespace

std::shared_ptr<Block> Pool::take(i64 bytes, Stream& stream) {
  std::unique_ptr<Block> block = reuse(bytes, stream);
  if (!block) block = grow(bytes);
  block->move_to(stream);
  return {block.release(), [this](Block* used) { give_back(used); }};
}

std::unique_ptr<Block> Pool::reuse(i64 bytes, const Stream& stream) {
  const Stream* in_order = kind_ == MemoryKind::device ? &stream : nullptr;
  const int least = class_for(bytes).index;
  const std::scoped_lock lock(mutex_);
  for (std::vector<Spare>& spares : std::span(spares_).subspan(least, classes_per_doubling)) {
    for (auto spare = spares.end(); spare != spares.begin();) {
      if (!(--spare)->block->is_idle(in_order)) continue;
      std::unique_ptr<Block> block = std::move(spare->block);
      spares.erase(spare);
      spare_bytes_ -= block->memory->bytes;
      count_in_use(block->memory->bytes);
      return block;
    }
  }
  return nullptr;
}

std::unique_ptr<Block> Pool::grow(i64 bytes) {
  shrink_to(std::max(least_spare_bytes, usage().peak_in_use));
  try {
    return allocate(class_for(bytes).bytes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
  }
  shrink_to(0);
  try {
    return allocate(round_up(bytes, Memory::alignment));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
    fail(error.kind(), "cannot allocate {} bytes, with {} in use: {}", bytes, usage().in_use, error.cause());
  }
}

std::unique_ptr<Block> Pool::allocate(i64 bytes) {
  // Counted first, so that threads that allocate at once cannot pass the limit together.
  std::unique_lock lock(mutex_);
  if (bytes > limit_ - usage_.reserved) fail(ErrorKind::out_of_memory, "the client's limit is {} bytes", limit_);
  usage_.reserved += bytes;
  lock.unlock();
  try {
    auto block = std::make_unique<Block>(device_.allocate(bytes, kind_));
    lock.lock();
    usage_.reserved += block->memory->bytes - bytes;
    ++usage_.allocations;
    count_in_use(block->memory->bytes);
    return block;
  } catch (...) {
    lock.lock();
    usage_.reserved -= bytes;
    throw;
  }
}

void Pool::give_back(Block* block) {
  const i64 bytes = block->memory->bytes;
  const std::scoped_lock lock(mutex_);
  usage_.in_use -= bytes;
  spare_bytes_ += bytes;
  spares_[class_of(bytes)].push_back({std::unique_ptr<Block>(block), ++clock_});
}

void Pool::shrink_to(i64 spare_bytes) {
  std::unique_lock lock(mutex_);
  while (spare_bytes_ > spare_bytes) {
    std::vector<Spare>& oldest = *std::ranges::min_element(
        spares_, {}, [](const std::vector<Spare>& spares) { return spares.empty() ? ~u64{0} : spares.front().age; });
    std::unique_ptr<Block> block = std::move(oldest.front().block);
    oldest.erase(oldest.begin());
    spare_bytes_ -= block->memory->bytes;
    usage_.reserved -= block->memory->bytes;
    lock.unlock();
    block->wait_until_idle();
    block.reset();
    lock.lock();
  }
}

void Pool::count_in_use(i64 bytes) {
  usage_.in_use += bytes;
  usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
}

void Pool::trim() { shrink_to(0); }

void Pool::set_limit(i64 bytes) {
  {
    const std::scoped_lock lock(mutex_);
    limit_ = bytes;
  }
  shrink_to(std::max<i64>(bytes - usage().in_use, 0));
}

i64 Pool::room(i64 device_bytes) const {
  const std::scoped_lock lock(mutex_);
  return (device_bytes > 0 ? std::min(limit_, device_bytes) : limit_) - usage_.in_use;
}

MemoryUsage Pool::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

}  // namespace kiln::detail
