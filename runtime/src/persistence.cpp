#include "persistence.hpp"

#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <typeinfo>

#include "context.hpp"
#include "kiln/runtime/disk_cache.hpp"

namespace kiln::detail {
namespace {

/// The ELF notes of the library that holds an address. Its build id, a hash of its content, is among them.
std::string notes_of_library(const void* address) {
  struct Search {
    std::uintptr_t address;
    std::string notes;
  } search{reinterpret_cast<std::uintptr_t>(address)};

  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    Search& search = *static_cast<Search*>(data);
    const std::span segments(library->dlpi_phdr, library->dlpi_phnum);
    const auto holds = [&](const auto& segment) {
      return search.address - (library->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds)) return 0;
    for (const auto& segment : segments) {
      if (segment.p_type != PT_NOTE) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      search.notes.append(reinterpret_cast<const char*>(library->dlpi_addr + segment.p_vaddr), segment.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.notes;
}

}  // namespace

Persistence::Persistence(const Context& context, const std::optional<std::string>& folder)
    : context_(context), cache_(std::make_shared<DiskCache>(folder.value_or(default_cache_folder()))) {
  if (auto* user = dynamic_cast<DiskCacheUser*>(context.device.get())) user->use_disk_cache(*cache_);
}

std::optional<std::string> Persistence::find(const std::string& kind, const std::string& key) {
  return cache_->find(digest(full_key(kind, key)));
}

void Persistence::store(const std::string& kind, const std::string& key, const std::string& name,
                        std::string_view content) {
  cache_->store(digest(full_key(kind, key)), {kind, name, context_.target.name()}, content);
}

std::string Persistence::full_key(const std::string& kind, const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (versions_.empty()) {
    const CodeGenerator& generator = *context_.generator;
    const char* version = KILN_VERSION;
    versions_ = fmt::format("{}\n{}\n{}\n{}\n{}", version, notes_of_library(version), generator.version(),
                            notes_of_library(&typeid(generator)), to_string(context_.target));
  }
  return fmt::format("{}\n{}\n{}", versions_, kind, key);
}

}  // namespace kiln::detail
