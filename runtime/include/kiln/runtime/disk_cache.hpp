// Compiled kernels and tuning results on disk, shared by a user's processes. A fault in the folder or in an entry only
// ever reads as a miss.
//
//   DiskCache().export_bundle("kernels.kiln");   // after a run on the developer's machine
//   DiskCache().import_bundle("kernels.kiln");   // before the first launch on the user's
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "kiln/ir/digest.hpp"

namespace kiln {

/// KILN_CACHE_DIR, else `kiln` in XDG_CACHE_HOME, else in ~/.cache; empty if none of these is set.
std::filesystem::path default_cache_folder();
/// KILN_CACHE_BYTES, else 1 GiB. A limit of 0 turns the cache off.
i64 default_cache_limit();

struct CacheEntry {
  std::string kind;    // "kernel", "tuning" or "pipeline"
  std::string name;    // the kernel's, or a tuning key and its winner
  std::string target;  // "cuda:sm_90a"
  // These three are given by `list`.
  std::string key;
  i64 bytes = 0;
  std::filesystem::file_time_type last_used;
};

class DiskCache {
 public:
  explicit DiskCache(const std::filesystem::path& folder = default_cache_folder(), i64 limit = default_cache_limit());

  std::optional<std::string> find(const Digest& key) const;
  /// Drops the entries that were used longest ago if the limit is passed. False if nothing could be written.
  bool store(const Digest& key, const CacheEntry& entry, std::string_view content) const;

  /// The sound entries, the last used first.
  std::vector<CacheEntry> list() const;
  /// Removes the entries that were used longest ago until at most `bytes` are left, and gives how many went.
  i64 prune(i64 bytes) const;

  /// Writes every entry to one file, and gives their number.
  i64 export_bundle(const std::filesystem::path& file) const;
  /// Adds all of a bundle's entries, or refuses it whole. A bundle holds code: import only one that you trust.
  i64 import_bundle(const std::filesystem::path& file) const;

 private:
  bool is_usable() const;
  bool write(const std::string& key, std::string_view file) const;

  std::filesystem::path folder_;  // of this format's entries
  i64 limit_;
};

/// A second base for a `Device` whose driver compiles binaries further, and that wants to keep what the driver makes.
class DiskCacheUser {
 public:
  virtual ~DiskCacheUser() = default;

  /// Called once, before the first `Device::load`, with the cache that the client was opened with.
  virtual void use_disk_cache(const DiskCache& cache) = 0;
};

}  // namespace kiln
