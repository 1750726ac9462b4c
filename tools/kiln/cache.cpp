// `kiln cache`: the compiled kernels and tuning results on disk.
#include <chrono>

#include "commands.hpp"
#include "json.hpp"
#include "kiln/ir/text.hpp"
#include "kiln/runtime/disk_cache.hpp"

namespace kiln::inspector {
namespace {

i64 seconds_since_use(const CacheEntry& entry) {
  const auto age = std::filesystem::file_time_type::clock::now() - entry.last_used;
  return std::chrono::duration_cast<std::chrono::seconds>(age).count();
}

std::string roughly(i64 seconds) {
  for (const auto& [unit, length] : {std::pair{"d", 86400}, {"h", 3600}, {"min", 60}}) {
    if (seconds >= length) return fmt::format("{} {}", seconds / length, unit);
  }
  return fmt::format("{} s", seconds);
}

void report_count(const char* verb, i64 count, bool as_json) {
  if (as_json) return print_json({{verb, count}});
  fmt::print("{} {} {}\n", verb, count, count == 1 ? "entry" : "entries");
}

}  // namespace

void list_cache(const CacheOptions& options) {
  const std::vector<CacheEntry> entries = DiskCache().list();
  const std::string folder = default_cache_folder();
  if (options.as_json) {
    Json listed = Json::array();
    for (const CacheEntry& entry : entries) {
      listed.push_back({{"key", entry.key},
                        {"kind", entry.kind},
                        {"target", entry.target},
                        {"name", entry.name},
                        {"bytes", entry.bytes},
                        {"seconds_since_use", seconds_since_use(entry)}});
    }
    return print_json({{"folder", folder}, {"limit_bytes", default_cache_limit()}, {"entries", listed}});
  }

  constexpr std::string_view row = "{:<7} {:<20} {:>9} {:>8}  {}\n";
  if (!entries.empty()) fmt::print(row, "kind", "target", "bytes", "unused", "name");
  i64 total = 0;
  for (const CacheEntry& entry : entries) {
    fmt::print(row, entry.kind, entry.target, entry.bytes, roughly(seconds_since_use(entry)), ir::quote(entry.name));
    total += entry.bytes;
  }
  fmt::print("{}: {} entries, {} of at most {} bytes\n", folder, entries.size(), total, default_cache_limit());
}

void prune_cache(const CacheOptions& options) {
  report_count("removed", DiskCache().prune(options.bytes), options.as_json);
}

void export_cache(const CacheOptions& options) {
  report_count("exported", DiskCache().export_bundle(options.bundle), options.as_json);
}

void import_cache(const CacheOptions& options) {
  report_count("imported", DiskCache().import_bundle(options.bundle), options.as_json);
}

}  // namespace kiln::inspector
