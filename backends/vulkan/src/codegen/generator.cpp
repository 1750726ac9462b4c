#include "codegen/generator.hpp"

#include <spirv-tools/libspirv.h>

#include "codegen/translate.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::vulkan {
namespace {

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* object, void (*destroy)(T*)) {
  return {object, destroy};
}

/// Has all that desktop GPUs have in common.
Target desktop_target(std::string architecture, std::string_view more_options) {
  using enum Feature;
  Target target = minimal_target();
  target.architecture = std::move(architecture);
  target.options = fmt::format(
      "push_256 aliased_shared reconvergence nearest16 nearest32 nearest64 specials16 specials32 specials64 "
      "subnormals16{}",
      more_options);
  for (const Feature feature : {f64, storage_8bit, storage_16bit, f16_casts}) target.features.set(feature);
  target.max_group_size = 1024;
  return target;
}

Target amd_target() {
  Target target = desktop_target("amd", " subnormals32 subnormals64");
  target.features.set(Feature::atomics_64bit);
  target.features.set(Feature::subnormal_casts);
  target.matrix_shapes = {{16, 16, 16, DType::f16, DType::f32}, {16, 16, 16, DType::i8, DType::i32}};
  target.cores = 64;
  target.subgroup_size = 64;
  target.shared_bytes = 64 << 10;
  return target;
}

Target intel_target() {
  Target target = desktop_target("intel", " subnormals32");
  target.features.set(Feature::f64, false);
  target.matrix_shapes = {{8, 16, 16, DType::f16, DType::f32}, {8, 16, 32, DType::i8, DType::i32}};
  target.subgroup_size = 16;
  target.shared_bytes = 64 << 10;
  return target;
}

Target nvidia_target() {
  Target target = desktop_target("nvidia", " nvidia");
  for (const Feature feature : {Feature::atomics_64bit, Feature::f32_atomic_add, Feature::f64_atomic_add}) {
    target.features.set(feature);
  }
  target.matrix_shapes = {{16, 16, 16, DType::f16, DType::f32},
                          {16, 16, 16, DType::bf16, DType::f32},
                          {16, 16, 32, DType::i8, DType::i32},
                          {16, 16, 32, DType::u8, DType::i32}};
  target.cores = 132;
  target.subgroup_size = 32;
  target.max_groups[0] = highest(DType::i32).integer();
  target.shared_bytes = 48 << 10;
  return target;
}

}  // namespace

Target minimal_target() {
  return {.backend = "vulkan",
          .architecture = "minimal",
          .options = "nearest32 specials32",
          .features = {Feature::approximate_math, Feature::opaque_matrices},
          .cores = 32,  // a guess, for devices that do not say
          .subgroup_size = 8,
          .max_group_size = 128,
          .shared_bytes = 16 << 10};
}

std::string SpirvGenerator::version() const { return "SPIR-V 1.6"; }

std::vector<Target> SpirvGenerator::targets() const {
  return {nvidia_target(), amd_target(), intel_target(), minimal_target()};
}

std::string SpirvGenerator::compile(const ir::Function& function, const Target& target) const {
  return serialize(translate(function, target));
}

std::string SpirvGenerator::emit(const ir::Function& function, const Target& target, std::string_view format) const {
  if (format != "spirv") fail(ErrorKind::invalid_argument, "the Vulkan backend emits spirv, not {}", format);
  const std::vector<u32> spirv = translate(function, target).spirv;
  const auto context = owned(spvContextCreate(SPV_ENV_VULKAN_1_3), spvContextDestroy);
  constexpr u32 style = SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT;

  spv_diagnostic complaint = nullptr;
  spv_text text = nullptr;
  if (spvValidateBinary(context.get(), spirv.data(), spirv.size(), &complaint) != SPV_SUCCESS ||
      spvBinaryToText(context.get(), spirv.data(), spirv.size(), style, &text, &complaint) != SPV_SUCCESS) {
    fail(ErrorKind::internal, "the SPIR-V of {} is invalid: {}", function.name,
         owned(complaint, spvDiagnosticDestroy)->error);
  }
  return owned(text, spvTextDestroy)->str;
}

}  // namespace kiln::vulkan
