// Turns a position, counted through several axes, into offsets in several arrays. The extents and strides are run-time
// arguments, so one kernel serves every shape with up to as many axes as the map's depth.
#pragma once

#include "launch.hpp"

namespace kiln::stdlib {

/// The depth, of a few, that holds `axes`: the fewer depths, the fewer kernels.
int depth_for(std::size_t axes, std::initializer_list<int> depths);

/// The dividends that a division must take. For `small` ones, dividend times divisor is below 2^31, and dividing is one
/// multiplication.
enum class Dividends : u8 { small, any };

/// Division of a natural number by a positive one that is fixed for the launch.
class Division {
 public:
  Division(Launch& launch, DType index, i64 divisor, Dividends dividends = Dividends::any);

  Val<> quotient(const Val<>& dividend) const;
  /// The quotient and the remainder.
  std::pair<Val<>, Val<>> split(const Val<>& dividend) const;

 private:
  std::array<Number, 4> magic_;
  Dividends dividends_;
};

using Offsets = std::vector<Val<>>;

class AxisMap {
 public:
  struct Options {
    DType index;
    int depth;
    int arrays;
    Dividends dividends = Dividends::any;
  };

  /// `axes` go from the fastest, and are described by `extent(axis)` and `stride(array, axis)`.
  AxisMap(Launch& launch, const Options& options, std::span<const int> axes, const std::function<i64(int)>& extent,
          const std::function<i64(int, int)>& stride);

  int arrays() const { return arrays_; }
  /// `bases`, one for each array, or else zeros, moved on to a position.
  Offsets operator()(const Val<>& position, const Offsets& bases = {}) const;
  /// How far apart neighbours along the fastest axis are.
  Number first_stride(int array) const { return jumps_[array]; }

 private:
  int arrays_;
  std::vector<Division> divisions_;
  std::vector<Number> jumps_;  // by axis, then array: how far a step along the axis goes beyond those inside it
};

}  // namespace kiln::stdlib
