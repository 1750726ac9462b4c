#include "kiln/stdlib/tile.hpp"

#include <bit>

#include "kiln/compiler/dsl.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln {

AnyView detail::part_of(const AnyView& view, const Index& origin, const Index* extents) {
  for (const Index* index : {&origin, extents}) {
    if (index != nullptr && std::ssize(index->parts) != view.rank()) {
      fail(ErrorKind::invalid_kernel, index->site, "a view of rank {} is given {} coordinates", view.rank(),
           index->parts.size());
    }
  }
  View<> part = view;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const Val start = kiln::cast<i64>(origin.parts[axis]);
    const Val stop = extents != nullptr ? add_sat(start, kiln::cast<i64>(extents->parts[axis])) : view.extent(axis);
    part = part.slice(axis, {start, origin.site}, stop);
  }
  return part;
}

Val<i64> capacity(const AnyView& view, Site site) {
  Var<i64> span(1, site);
  for (int axis = 0; axis < view.rank(); ++axis) span += (view.extent(axis) - 1) * abs(view.stride(axis));
  return select(view.size() == 0, 0, span);
}

TileLayout::TileLayout(int rows, int columns, int block_rows, int block_columns, int pitch)
    : rows_(rows), columns_(columns), block_rows_(block_rows), block_columns_(block_columns), pitch_(pitch) {
  if (block_rows < 1 || block_columns < 1 || rows < 1 || columns < 1 || rows % block_rows != 0 ||
      columns % block_columns != 0) {
    fail(ErrorKind::invalid_argument, "a tile of {} x {} is not whole blocks of {} x {}", rows, columns, block_rows,
         block_columns);
  }
  if (pitch < block_columns)
    fail(ErrorKind::invalid_argument, "a pitch of {} is less than a row of {}", pitch, block_columns);
}

TileLayout TileLayout::pitched(int rows, int columns, int pitch) { return {rows, columns, rows, columns, pitch}; }

TileLayout TileLayout::tiled(int rows, int columns, int block_rows, int block_columns) {
  return {rows, columns, block_rows, block_columns, block_columns};
}

TileLayout TileLayout::swizzled(int unit, int steps, int rows_per_step) const {
  const auto is_power = [](int value) { return value > 0 && std::has_single_bit(static_cast<unsigned>(value)); };
  if (!is_power(unit) || !is_power(steps) || !is_power(rows_per_step) || block_columns_ % (i64{unit} * steps) != 0) {
    fail(ErrorKind::invalid_argument, "rows of {} cannot be swizzled in {} steps of {} elements, every {} rows",
         block_columns_, steps, unit, rows_per_step);
  }
  TileLayout layout = *this;
  layout.unit_ = unit;
  layout.steps_ = steps;
  layout.rows_per_step_ = rows_per_step;
  return layout;
}

namespace detail {

AnyTile::AnyTile(const AnyView& memory, const TileLayout& layout, Site site)
    : memory_(memory), layout_(layout), bounds_(memory_.reshape({{layout.rows(), layout.columns()}, site})) {
  origin_.fill(constant(0, DType::i64).handle());
}

std::pair<Val<i64>, Val<bool>> AnyTile::locate(const Operand& row, const Operand& column, int lanes) const {
  const Val<bool> inside(bounds_.place({{row, column}, row.site}, lanes).inside);
  return {layout_.offset(kiln::cast<i64>(row) + origin_[0], kiln::cast<i64>(column) + origin_[1]), inside};
}

Place AnyTile::place(const Operand& row, const Operand& column) const {
  const auto [offset, inside] = locate(row, column, 1);
  return memory_.place({offset, row.site}, 1, inside);
}

Handle AnyTile::load(const Operand& row, const Operand& column, int lanes) const {
  const auto part = [&](int first, int count) {
    const auto [offset, inside] = locate(row, kiln::cast<i64>(column) + first, count);
    return memory_.read_if(inside, {offset, row.site}, count);
  };
  const auto by_lane = [&] { return kiln::concat(generate(lanes, [&](int i) { return part(i, 1); })); };
  return when(lies_in_run(column, lanes), [&] { return part(0, lanes); }).otherwise(by_lane).handle();
}

void AnyTile::write(const Operand& row, const Operand& column, const Operand& value) const {
  const Val<> values(coerce(value, value.type().with(memory_.dtype())));
  const auto part = [&](int first, int count) {
    const auto [offset, inside] = locate(row, kiln::cast<i64>(column) + first, count);
    memory_.write_if(inside, {offset, row.site}, kiln::lane_range(values, first, count));
  };
  when(lies_in_run(column, values.lanes()), [&] { part(0, values.lanes()); }).otherwise([&] {
    for (int i = 0; i < values.lanes(); ++i) part(i, 1);
  });
}

// The passes settle this while compiling wherever they can see what divides the column.
Val<bool> AnyTile::lies_in_run(const Operand& column, int lanes) const {
  if (layout_.run() == layout_.columns() || lanes == 1) return true;
  if (layout_.run() % lanes != 0) return false;
  return (kiln::cast<i64>(column) + origin_[1]) % lanes == 0;
}

AnyTile AnyTile::part(const Index& origin, const Index* extents) const {
  AnyTile tile = *this;
  tile.bounds_ = part_of(bounds_, origin, extents);
  for (const int axis : {0, 1})
    tile.origin_[axis] = (clamp(kiln::cast<i64>(origin.parts[axis]), 0, extent(axis)) + origin_[axis]).handle();
  return tile;
}

AnyTile AnyTile::without_writes() const {
  AnyTile tile = *this;
  tile.memory_ = In<>(memory_);
  return tile;
}

}  // namespace detail
}  // namespace kiln
