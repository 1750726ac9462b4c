// What a recording may know of its launch. A kernel is a pure function of these, its plain parameters and the target.
//
//   TensorSpec matrix{.dtype = DType::f32, .rank = 2, .contiguity = ir::Contiguity::contiguous, .alignment = 16};
#pragma once

#include <array>
#include <variant>

#include "kiln/ir/op.hpp"

namespace kiln {

struct ScalarSpec {
  DType dtype;

  friend bool operator==(const ScalarSpec&, const ScalarSpec&) = default;
};

/// Each default promises nothing.
struct TensorSpec {
  DType dtype;
  u8 rank = 1;
  ir::Contiguity contiguity = ir::Contiguity::strided;  // `unit_stride`: the last axis has stride 1
  u8 alignment = 1;    // a power of two that divides the address of element 0, in bytes
  u8 divisor = 1;      // a power of two that divides the last extent and every stride but the last
  bool small = false;  // the size, each extent and stride, and the span of offsets all fit an i32
  bool writable = false;
  bool exclusive = false;  // no tensor of the launch overlaps another that is writable

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

/// A tensor that bulk copies cut into boxes; see async.hpp.
struct TileMapSpec {
  DType dtype;
  u8 rank = 2;
  bool writable = false;
  u8 swizzle = 0;  // in bytes: 0, 32, 64 or 128
  u16 rows = 1;
  u16 columns = 1;

  friend bool operator==(const TileMapSpec&, const TileMapSpec&) = default;
};

using ArgumentSpec = std::variant<ScalarSpec, TensorSpec, TileMapSpec>;

struct GridSpec {
  std::array<int, 3> group_shape{1, 1, 1};
  std::array<i64, 3> max_groups{1, 1, 1};  // the tighter the bound, the more index arithmetic fits 32 bits
};

}  // namespace kiln
