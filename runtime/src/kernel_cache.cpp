#include "kernel_cache.hpp"

#include "context.hpp"
#include "kiln/compiler/pipeline.hpp"
#include "kiln/ir/text.hpp"

namespace kiln::detail {

const ReadyKernel& KernelCache::find(const ir::Function& function) {
  return kernels_.get(ir::digest(function, ir::Sites::keep), [&] { return prepare(function); });
}

std::unique_ptr<ReadyKernel> KernelCache::prepare(const ir::Function& recorded) {
  auto kernel = std::make_unique<ReadyKernel>(ReadyKernel{recorded.name, recorded.cluster_size});
  if (context_.is_dry_run()) {
    if (context_.observe) context_.observe(recorded);
    return kernel;
  }
  const ir::Function lowered = lower(recorded, context_.target);
  kernel->plan = PackingPlan(lowered);
  kernel->module = &module_for(lowered);
  if (kernel->plan.has_reports) kernel->id = context_.report_sources.add(recorded);
  return kernel;
}

const Module& KernelCache::module_for(const ir::Function& lowered) {
  // A sanitizer names lines itself, so they are part of its code.
  const ir::Sites sites = context_.target.has(Feature::sanitizer) ? ir::Sites::keep : ir::Sites::omit;
  return modules_.get(ir::digest(lowered, sites), [&] {
    const std::string binary = context_.generator->compile(lowered, context_.target);
    ++compiles;
    return context_.device->load(binary, lowered);
  });
}

}  // namespace kiln::detail
