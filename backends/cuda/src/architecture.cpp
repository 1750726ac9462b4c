#include "architecture.hpp"

namespace kiln::cuda {

Target target_of(const Chip& chip) {
  const bool is_hopper = chip.capability == 90;
  Target target{
      .backend = "cuda",
      .architecture = "sm_" + std::to_string(chip.capability) + (is_hopper ? "a" : ""),
      .cores = chip.multiprocessors,
      .max_groups = {(i64{1} << 31) - 1, 65535, 65535},
      .shared_bytes = chip.shared_bytes,
      .cache_line_bytes = 128,
      .cache_bytes = {0, chip.l2_bytes, 0},
  };
  const auto add = [&](bool present, std::initializer_list<Feature> features) {
    for (const Feature feature : features) target.features.set(feature, present);
  };
  using enum Feature;
  add(true, {f64, storage_8bit, storage_16bit, atomics_64bit, ieee_arithmetic, f16_arithmetic, subnormal_casts,
             saturating_casts, wide_multiply, approximate_math, f32_atomic_add, f64_atomic_add});
  add(chip.capability >= 80, {f16_casts, bf16_casts, f32_min_max, async_copies});
  add(chip.capability >= 89, {fp8_casts});
  add(chip.capability >= 90, {bf16_arithmetic});
  add(is_hopper, {barrier_objects, tile_copies, clusters, roles, role_mma});

  if (chip.capability >= 80) {
    target.matrix_shapes = {{16, 16, 16, DType::f16, DType::f32},
                            {16, 16, 16, DType::bf16, DType::f32},
                            {16, 16, 32, DType::i8, DType::i32},
                            {16, 16, 32, DType::u8, DType::i32},
                            {16, 16, chip.capability >= 90 ? 8 : 4, DType::f64, DType::f64}};
  }
  return target;
}

int capability_of(const Target& target) {
  return std::stoi(target.architecture.substr(std::string_view("sm_").size()));
}

std::vector<Target> named_targets() {
  return {target_of({75, 40, 64 << 10, 4 << 20}),    target_of({80, 108, 163 << 10, 40 << 20}),
          target_of({86, 84, 99 << 10, 6 << 20}),    target_of({89, 142, 99 << 10, 96 << 20}),
          target_of({90, 132, 227 << 10, 50 << 20}), target_of({100, 148, 227 << 10, 126 << 20}),
          target_of({120, 170, 99 << 10, 96 << 20})};
}

}  // namespace kiln::cuda
