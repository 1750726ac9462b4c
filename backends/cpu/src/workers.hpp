// Spreads a range of work over the calling thread and some helpers, which sleep when there is none.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "kiln/ir/dtype.hpp"

namespace tf {
class Executor;
}

namespace kiln::cpu {

class Workers {
 public:
  /// Does the items from `first` up to `stop`. Calls that run at once have different seats, below `count()`.
  using Work = std::function<void(int seat, i64 first, i64 stop)>;

  /// `count` includes the caller. The helpers start when they are first needed.
  explicit Workers(int count);
  ~Workers();

  int count() const { return count_; }
  /// Returns when all the items are done. Many threads may call it at once.
  void run(i64 first, i64 stop, const Work& work);

 private:
  int count_;
  std::atomic<u64> jobs_ = 0;  // so far
  std::once_flag started_;
  std::unique_ptr<tf::Executor> helpers_;
};

}  // namespace kiln::cpu
