// One device's share of the disk cache: its keys also cover the target, the toolchain, and the very builds of Kiln and
// of the backend.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace kiln {
class DiskCache;
}

namespace kiln::detail {

class Context;

class Persistence {
 public:
  Persistence(const Context& context, const std::optional<std::string>& folder);

  std::optional<std::string> find(const std::string& kind, const std::string& key);
  void store(const std::string& kind, const std::string& key, const std::string& name, std::string_view content);

 private:
  std::string full_key(const std::string& kind, const std::string& key);

  const Context& context_;
  std::shared_ptr<const DiskCache> cache_;
  std::mutex mutex_;
  std::string versions_;  // found when first needed, since that may load the toolchain
};

}  // namespace kiln::detail
