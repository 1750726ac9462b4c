// The two levels that keep a launch from recording or compiling: from a launch's key to a kernel that is ready, and
// from a lowered function to its module, which launches with different specs often share.
#pragma once

#include "once_map.hpp"
#include "packing.hpp"

namespace kiln::detail {

class Context;

struct ReadyKernel {
  std::string name;
  int cluster_size = 1;
  u32 id = 0;
  PackingPlan plan;
  const Module* module = nullptr;  // null in a dry run
};

class KernelCache {
 public:
  explicit KernelCache(Context& context) : context_(context) {}

  /// `record` gives the `ir::Function`, and is called only for a key that is new.
  template <class Record>
  const ReadyKernel& find(const Digest& key, Record&& record) {
    return kernels_.get(key, [&] { return prepare(record()); });
  }
  /// For a function that has no key but itself.
  const ReadyKernel& find(const ir::Function& function);

  std::atomic<i64> recordings = 0, compiles = 0, disk_hits = 0;

 private:
  std::unique_ptr<ReadyKernel> prepare(const ir::Function& recorded);
  const Module& module_for(const ir::Function& recorded, const ir::Function& lowered);
  std::unique_ptr<Module> load_or_compile(const ir::Function& lowered, const std::string& key);

  Context& context_;
  OnceMap<Module> modules_;
  OnceMap<ReadyKernel> kernels_;
};

}  // namespace kiln::detail
