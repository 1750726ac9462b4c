// The host's side of kiln/ir/report.hpp: turns what kernels wrote into errors and printed lines.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "kiln/runtime/backend.hpp"

namespace kiln::detail {

/// What the tags of a device's kernels stand for.
class ReportSources {
 public:
  struct Source {
    ir::Op op;
    std::string text;
    std::string file;
    int line;
    std::vector<ir::Type> operands;
  };
  struct Kernel {
    std::string name;
    std::map<u32, Source> sources;  // by instruction
  };

  /// Keeps what the function's checks, assertions and prints need, and gives its kernel id.
  u32 add(const ir::Function& recorded);
  /// Null for an id that was never given.
  const Kernel* find(u32 id) const;

 private:
  mutable std::mutex mutex_;
  std::deque<Kernel> kernels_;
};

/// One stream's two implicit buffers.
class ReportBuffers {
 public:
  ReportBuffers(Device& device, Queue& queue);

  Region counters() const { return {counters_.get(), 0, counters_->bytes}; }
  Region log() const { return {log_.get(), 0, log_->bytes}; }

  /// Whether a kernel has failed. Kernels may be running.
  bool has_fault() const;
  /// With the queue idle: prints the lines, gives the fault, and clears both.
  std::optional<Error> drain(const ReportSources& sources, Queue& queue);

 private:
  std::span<u64> words() const;

  std::unique_ptr<Memory> counters_, log_;
};

}  // namespace kiln::detail
