#include "kiln/runtime/grid.hpp"

#include <algorithm>

#include "kiln/ir/fail.hpp"
#include "kiln/ir/layout.hpp"

namespace kiln {

Grid Grid::cover(Extent threads, Site site) {
  return cover(threads, threads.rank == 1 ? Extent(256) : threads.rank == 2 ? Extent(16, 16) : Extent(8, 8, 4), site);
}

Grid Grid::cover(Extent threads, Extent group_size, Site site) {
  Extent groups = threads;
  for (int axis = 0; axis < threads.rank; ++axis) {
    if (threads.axes[axis] < 0 || group_size.axes[axis] < 1) {
      fail(ErrorKind::invalid_argument, site, "cannot cover {} threads with groups of {}", threads.axes[axis],
           group_size.axes[axis]);
    }
    groups.axes[axis] = ceil_div(threads.axes[axis], group_size.axes[axis]);
  }
  return {groups, group_size, site};
}

Grid Grid::indirect(const Tensor& counts, Extent most_groups, Extent group_size, Site site) {
  if (!is_integer(counts.dtype()) || counts.size() != most_groups.rank) {
    fail(ErrorKind::invalid_argument, site, "a grid of {} axes needs as many integers, but the counts are {} {}",
         most_groups.rank, counts.dtype(), counts.shape());
  }
  Grid grid(most_groups, group_size, site);
  grid.counts = counts;
  return grid;
}

}  // namespace kiln
