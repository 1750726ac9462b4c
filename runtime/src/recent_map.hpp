// A thread-safe cache for what is kept by exact shape. A program whose shapes never repeat must not grow without bound,
// so it starts afresh when it is full.
#pragma once

#include "once_map.hpp"

namespace kiln::detail {

template <class T>
class RecentMap {
 public:
  /// Null if there is none.
  std::shared_ptr<T> find(const Digest& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second : nullptr;
  }

  void put(const Digest& key, std::shared_ptr<T> value) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= capacity) entries_.clear();
    entries_[key] = std::move(value);
  }

 private:
  static constexpr std::size_t capacity = 1 << 14;

  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<T>, DigestHash> entries_;
};

}  // namespace kiln::detail
