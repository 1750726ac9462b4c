// A cache in which each value is made once, however many threads ask for it, and no lock is shared while it is made.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "kiln/ir/digest.hpp"

namespace kiln::detail {

struct DigestHash {
  std::size_t operator()(const Digest& digest) const { return digest.low; }
};

/// Values live as long as the map.
template <class T>
class OnceMap {
 public:
  /// `make` gives a `std::unique_ptr<T>`. If it throws, the next to ask tries again.
  template <class Make>
  T& get(const Digest& key, Make&& make) {
    Entry& entry = entry_of(key);
    if (T* value = entry.ready.load(std::memory_order_acquire)) return *value;
    const std::scoped_lock lock(entry.making);
    if (!entry.value) entry.value = make();
    entry.ready.store(entry.value.get(), std::memory_order_release);
    return *entry.value;
  }

 private:
  struct Entry {
    std::atomic<T*> ready = nullptr;
    std::mutex making;
    std::unique_ptr<T> value;
  };

  Entry& entry_of(const Digest& key) {
    {
      const std::shared_lock lock(mutex_);
      if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
    }
    const std::scoped_lock lock(mutex_);
    return entries_[key];
  }

  std::shared_mutex mutex_;
  std::unordered_map<Digest, Entry, DigestHash> entries_;
};

}  // namespace kiln::detail
