// All that the streams of one open device share.
#pragma once

#include <deque>

#include "foreign_memory.hpp"
#include "kernel_cache.hpp"
#include "persistence.hpp"
#include "pool.hpp"
#include "stream.hpp"
#include "tuner.hpp"

namespace kiln::detail {

/// Grows by one in the child of each fork.
int process_generation();

class Context : public std::enable_shared_from_this<Context> {
 public:
  struct Setup {
    std::string name;
    DeviceInfo info;
    std::unique_ptr<Device> device;
    Target target;
    const CodeGenerator* generator = nullptr;          // null in a dry run
    std::function<void(const ir::Function&)> observe;  // a dry run's
    std::optional<std::string> cache_folder;
  };

  /// With default options, the context that the device's other clients have, if there are any.
  static std::shared_ptr<Context> open(std::string_view device_name, const ClientOptions& options);
  explicit Context(Setup setup);

  /// The stream keeps the context alive.
  Client open_stream() { return open_stream(device->make_queue(), false); }
  Client adopt_stream(void* handle) { return open_stream(device->adopt_queue(handle), true); }
  /// Starts or stops timing every stream's commands, and gives those that were timed.
  std::vector<TimedWork> set_timed(bool timed);
  /// A forked child has none of the threads that a device or its driver relies on.
  bool is_inherited() const { return generation_ != process_generation(); }
  void require_own_process() const;
  i64 launches();
  bool is_dry_run() const { return generator == nullptr; }

  const std::string name;
  const DeviceInfo info;
  const std::unique_ptr<Device> device;
  const Target target;
  const CodeGenerator* const generator;
  const std::function<void(const ir::Function&)> observe;

  ReportSources report_sources;
  Persistence persistence;
  KernelCache kernels{*this};
  Tuner tuner{*this};
  RecentMap<const LaunchLog> launch_logs;
  ForeignMemory foreign;
  Pool pool{*device, MemoryKind::device};
  Pool staging{*device, MemoryKind::host};

 private:
  Client open_stream(std::unique_ptr<Queue> queue, bool adopted);

  const int generation_ = process_generation();
  std::mutex mutex_;
  bool timed_ = false;
  std::deque<Stream> streams_;
  std::vector<Stream*> closed_streams_;
};

}  // namespace kiln::detail
