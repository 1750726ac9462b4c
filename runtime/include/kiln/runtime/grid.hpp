// The shape of a launch, in one to three dimensions. x comes first, and is the fastest.
//
//   Grid(64, 256)                        // 64 groups of 256 threads
//   Grid::cover({width, height}, {16, 16})   // enough groups for one thread a pixel
#pragma once

#include <array>

#include "kiln/ir/dtype.hpp"
#include "kiln/ir/error.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

struct Extent {
  template <class... Ts>
    requires(sizeof...(Ts) >= 1 && sizeof...(Ts) <= 3 && (std::is_integral_v<Ts> && ...))
  Extent(Ts... extents) : rank(sizeof...(Ts)) {
    int axis = 0;
    ((axes[axis++] = static_cast<i64>(extents)), ...);
  }

  std::array<i64, 3> axes{1, 1, 1};
  int rank;
};

struct Grid {
  Grid(Extent groups, Extent group_size, Site site = Site::here())
      : groups(groups), group_size(group_size), site(site) {}

  /// At least `threads` threads along each axis. The default group has 256 threads.
  static Grid cover(Extent threads, Site site = Site::here());
  static Grid cover(Extent threads, Extent group_size, Site site = Site::here());

  /// As many groups along each axis as the integers of `counts` say when the kernel runs, and at most `most_groups`.
  static Grid indirect(const Tensor& counts, Extent most_groups, Extent group_size, Site site = Site::here());

  Extent groups;
  Extent group_size;
  std::optional<Tensor> counts;  // of an indirect grid
  Site site;                     // a launch's errors name this line
};

}  // namespace kiln
