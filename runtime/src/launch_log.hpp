// What a memoized call did, kept relative to its tensors so that it can be done again to others.
#pragma once

#include <span>
#include <vector>

#include "kernel_cache.hpp"
#include "kiln/runtime/memoize.hpp"

namespace kiln::detail {

class Stream;

class LaunchLog {
 public:
  /// Runs `issue`, and logs what this thread does in it. The tensors are all on one stream.
  LaunchLog(TensorRefs tensors, const std::function<void()>& issue);

  // These tell this thread's log, if it has one.
  static bool is_logging();
  static void note_launch(const Stream& stream, const ReadyKernel& kernel, const std::array<i64, 3>& groups,
                          std::span<const BoundArgument> arguments);
  /// Any command, a launch too, and any wait.
  static void note_command();
  /// The call may do something else next time, as when tuning has not ended.
  static void note_provisional();

  bool is_provisional() const { return is_provisional_; }
  bool can_repeat() const { return commands_ == launches_.size(); }
  void repeat(TensorRefs tensors) const;

 private:
  /// A view within one of the call's tensors. Its argument's address and offset count from that tensor's.
  struct View {
    std::size_t argument;
    std::size_t tensor;
    Layout layout;
  };
  struct Entry {
    const ReadyKernel* kernel;
    std::array<i64, 3> groups;
    std::vector<BoundArgument> arguments;
    std::vector<View> views;
  };

  TensorRefs tensors_;  // while it logs
  std::vector<Entry> launches_;
  std::size_t commands_ = 0;
  bool is_provisional_ = false;
};

}  // namespace kiln::detail
