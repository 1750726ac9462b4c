// All that the streams of one open device share.
#pragma once

#include <deque>

#include "kernel_cache.hpp"
#include "pool.hpp"
#include "stream.hpp"

namespace kiln::detail {

class Context : public std::enable_shared_from_this<Context> {
 public:
  struct Setup {
    std::string name;
    std::string description;
    std::unique_ptr<Device> device;
    Target target;
    const CodeGenerator* generator = nullptr;          // null in a dry run
    std::function<void(const ir::Function&)> observe;  // a dry run's
  };

  /// With default options, the context that the device's other clients have, if there are any.
  static std::shared_ptr<Context> open(std::string_view device_name, const ClientOptions& options);
  explicit Context(Setup setup);

  /// The stream keeps the context alive.
  Client open_stream(std::unique_ptr<Queue> queue);
  Client open_stream() { return open_stream(device->make_queue()); }
  i64 launches();
  bool is_dry_run() const { return generator == nullptr; }

  const std::string name;
  const std::string description;
  const std::unique_ptr<Device> device;
  const Target target;
  const CodeGenerator* const generator;
  const std::function<void(const ir::Function&)> observe;

  ReportSources report_sources;
  KernelCache kernels{*this};
  Pool pool{*device, MemoryKind::device};
  Pool staging{*device, MemoryKind::host};

 private:
  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::vector<Stream*> closed_streams_;
};

}  // namespace kiln::detail
