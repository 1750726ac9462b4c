#include "kernel_cache.hpp"

#include "background.hpp"
#include "context.hpp"
#include "dump.hpp"
#include "kiln/compiler/pipeline.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/ir/text.hpp"

namespace kiln::detail {

const ReadyKernel& KernelCache::find(const ir::Function& function) {
  return kernels_.get(ir::digest(function, ir::Sites::keep), [&] { return prepare(function); });
}

std::unique_ptr<ReadyKernel> KernelCache::prepare(const ir::Function& recorded) {
  auto kernel = std::make_unique<ReadyKernel>(ReadyKernel{recorded.name, recorded.cluster_size});
  context_.require_own_process();
  if (is_exiting()) {
    fail(ErrorKind::unsupported, "kernel '{}' cannot be compiled while the program exits: the toolchain may be gone",
         recorded.name);
  }
  if (context_.is_dry_run()) {
    if (context_.observe) context_.observe(recorded);
    return kernel;
  }
  const ir::Function lowered = lower(recorded, context_.target);
  kernel->plan = PackingPlan(lowered);
  kernel->module = &module_for(recorded, lowered);
  if (kernel->plan.has_reports) kernel->id = context_.report_sources.add(recorded);
  return kernel;
}

const Module& KernelCache::module_for(const ir::Function& recorded, const ir::Function& lowered) {
  // A sanitizer names lines itself, so they are part of its code.
  const Digest key = ir::digest(lowered, context_.target.has(Feature::sanitizer) ? ir::Sites::keep : ir::Sites::omit);
  return modules_.get(key, [&] {
    dump_if_asked(recorded, lowered, key, *context_.generator, context_.target);
    return load_or_compile(lowered, to_string(key));
  });
}

std::unique_ptr<Module> KernelCache::load_or_compile(const ir::Function& lowered, const std::string& key) {
  if (const std::optional<std::string> stored = context_.persistence.find("kernel", key)) {
    try {
      std::unique_ptr<Module> module = context_.device->load(*stored, lowered);
      ++disk_hits;
      return module;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a binary that no longer loads is compiled anew.
    }
  }
  const std::string binary = context_.generator->compile(lowered, context_.target);
  ++compiles;
  std::unique_ptr<Module> module = context_.device->load(binary, lowered);
  context_.persistence.store("kernel", key, lowered.name, binary);
  return module;
}

}  // namespace kiln::detail
