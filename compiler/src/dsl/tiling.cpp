#include "tiling.hpp"

#include "kiln/compiler/control.hpp"
#include "kiln/compiler/threads.hpp"
#include "kiln/compiler/vector.hpp"
#include "operands.hpp"

namespace kiln {

using ir::Op;
using Values = Fragment::Values;

namespace {

constexpr int max_elements = 256 * 256;

// Sides that are multiples of these can be cut into tiles on every target.
constexpr int side_unit = 16;
int depth_unit(DType dtype) { return size_of(dtype) == 1 ? 32 : size_of(dtype) == 8 ? 8 : 16; }

/// Tiles of all types have the same m and n, so that any operands fit any accumulator.
MatrixTile tile_for(MatrixUse use, DType dtype) {
  std::vector<MatrixShape> shapes = target().matrix_shapes;
  std::erase_if(shapes, [](const MatrixShape& shape) {
    return side_unit % shape.m != 0 || side_unit % shape.n != 0 || depth_unit(shape.input) % shape.k != 0;
  });
  if (shapes.empty()) return {use, dtype, side_unit, side_unit, depth_unit(dtype)};
  std::ranges::stable_sort(shapes, std::greater{}, [](const MatrixShape& s) { return std::pair(s.m * s.n, s.k); });
  const int m = shapes.front().m, n = shapes.front().n;
  const auto native = std::ranges::find_if(shapes, [&](const MatrixShape& shape) {
    return shape.m == m && shape.n == n && (use == MatrixUse::accumulator ? shape.accumulator : shape.input) == dtype;
  });
  return {use, dtype, m, n, native == shapes.end() ? depth_unit(dtype) : native->k};
}

Index shifted(Index corner, const Operand& rows, const Operand& columns) {
  if (corner.parts.size() < 2) At({})->refuse("a fragment starts at `{{row, column}}`, in a view of rank 2 or more");
  Operand &row = corner.parts.end()[-2], &column = corner.parts.back();
  row = as_index(row) + rows;
  column = as_index(column) + columns;
  return corner;
}

bool is_dense(const AnyView& view, int axis) { return constant_of(view.stride(axis).handle()) == Scalar(i64{1}); }

/// Drops the first tile and appends another. So a loop reaches every tile, though registers cannot be indexed.
void advance(Tiling::Tiles& queue, const Values& last) {
  for (std::size_t i = 0; i + 1 < queue.size(); ++i) queue[i] = queue[i + 1];
  queue.back() = last;
}

/// A matrix in shared memory for each subgroup, by which elements pass between threads whatever their layout. Whoever
/// uses it syncs the subgroup after the last access.
View<Dyn> scratch(DType dtype, int rows, int columns) {
  const At at({});
  const std::tuple key(dtype, rows, columns);
  if (!at->scratch.contains(key)) {
    at->at_start(
        [&] { at->scratch.emplace(key, Shared<Dyn>(dtype, {flat_group_size() / subgroup_size(), rows, columns})); });
  }
  return at->scratch.at(key);
}
Index in_scratch(const Operand& row, const Operand& column) { return {subgroup_id(), row, column}; }

}  // namespace

std::string describe_fragment(MatrixUse use, DType dtype, int rows, int columns) {
  const std::string_view name = use == MatrixUse::a ? "`a`" : use == MatrixUse::b ? "`b`" : "accumulator";
  return fmt::format("a {} x {} {} of {}", rows, columns, name, dtype);
}

Tiling::Tiling(MatrixUse use, DType dtype, int rows, int columns)
    : tile(tile_for(use, dtype)), rows(rows), columns(columns) {
  const At at({});
  const std::string name = describe_fragment(use, dtype, rows, columns);
  const int row_unit = use == MatrixUse::b ? depth_unit(dtype) : side_unit;
  const int column_unit = use == MatrixUse::a ? depth_unit(dtype) : side_unit;
  const bool is_column = use == MatrixUse::accumulator && columns == 1;
  if (rows < 1 || columns < 1 || rows % row_unit != 0 || (columns % column_unit != 0 && !is_column)) {
    at->refuse("{} is no fragment: its sides must be multiples of {} and {}", name, row_unit, column_unit);
  }
  if (i64{rows} * columns > max_elements) at->refuse("{} is past the limit of {} elements", name, max_elements);
  if (dtype == DType::boolean) at->refuse("a fragment cannot hold booleans");
  if (subgroup_size() < 4 || flat_group_size() % subgroup_size() != 0) {
    at->refuse("a fragment needs a group of whole subgroups of at least 4 threads, not {} threads in subgroups of {}",
               flat_group_size(), subgroup_size());
  }
}

Tiling::Coordinates Tiling::coordinates(const Operand& i) const {
  const Handle like = detail::coerce(Scalar(tile.dtype, 0), tile.type());
  const ir::Immediates which{tile.use, tile.m, tile.n, tile.k};
  const Val index = cast<u32>(At({})->emit(Op::matrix_index, like.type.with(DType::i32), {like}, which));
  const Val top = as_index(i) / across() * tile.rows(), left = as_index(i) % across() * tile.columns();
  return {cast<i64>(index / tile.columns() % tile.rows()) + top, cast<i64>(index % tile.columns()) + left};
}

void Tiling::for_each(const Tiles& tiles, const std::function<void(Values, Values, Values)>& f) const {
  Tiles queue = tiles;
  for (Val i : range(count())) {
    const Coordinates at = coordinates(i);
    const Values values = queue.front();
    advance(queue, values);
    for (int l = 0; l < tile.lanes(); ++l) {
      const auto visit = [&] { f(lane(values, l), lane(at.row, l), lane(at.column, l)); };
      columns == 1 ? (void)when(lane(at.column, l) == 0, visit) : visit();
    }
  }
}

void Tiling::load_elements(Tiles& tiles, const AnyView& from, const Index& corner,
                           const std::optional<Operand>& fill) const {
  const View<Dyn> view(from);
  for (Val i : range(count())) {
    const Coordinates at = coordinates(i);
    const Values column = columns == 1 ? at.column * 0 : at.column;
    const auto element = [&](int l) {
      return view.read_checked(shifted(corner, lane(at.row, l), lane(column, l)), 1, fill);
    };
    advance(tiles, concat(generate(tile.lanes(), element)));
  }
}

Val<bool> Tiling::is_inside(const AnyView& view, const Index& corner, detail::Outside outside) const {
  const Index last = shifted(corner, rows - 1, columns - 1);
  if (outside == detail::Outside::ignore) return view.contains(corner) & view.contains(last);
  const Val<bool> first_is_inside(view.place(corner).inside);
  return first_is_inside & view.place(last).inside;
}

bool Tiling::can_move_whole(const AnyView& view, const Index& corner) const {
  const Op memory = At({})->function[view.place(corner, 1, false).array.id].op;
  return (memory == Op::buffer || memory == Op::shared) && columns != 1 && (is_dense(view, -1) || is_dense(view, -2));
}

Handle Tiling::transfer(int i, const AnyView& view, const Index& corner, std::optional<Handle> stored) const {
  const detail::Place place = unchecked([&] { return view.place(shifted(corner, top(i), left(i))); });
  const bool column_major = !is_dense(view, -1);
  std::vector operands{place.array, place.offset, view.stride(column_major ? -1 : -2).handle()};
  const ir::Immediates how{tile.use, tile.m, tile.n, tile.k, column_major};
  if (!stored) return At({})->emit(Op::matrix_load, tile.type(), operands, how);
  operands.push_back(*stored);
  return At({})->emit(Op::matrix_store, {}, operands, how);
}

Values Tiling::load_whole(int i, const AnyView& from, const Index& corner) const {
  return Values(transfer(i, from, corner, std::nullopt));
}

void Tiling::store_whole(int i, const AnyView& to, const Index& corner, const Values& values) const {
  transfer(i, to, corner, values.handle());
}

void Tiling::store_elements(const Tiles& tiles, const AnyView& to, const Index& corner) const {
  for_each(tiles,
           [&](Values value, Values row, Values column) { to.write_checked(shifted(corner, row, column), value); });
}

Values Tiling::reduce_rows(Op op, const Values& values) const {
  if (target().has(Feature::opaque_matrices)) return reduce_rows_in_memory(op, values);
  const Values own = concat(generate(tile.held_lines(), [&](int line) {
    return Values(detail::reduce_lanes(op, swizzle(values, tile.lanes_of_line(line))));
  }));
  const Values totals(detail::subgroup_reduce(op, own, 4));
  return swizzle(totals, generate(tile.lanes(), [&](int l) { return tile.held_line(l); }));
}

Values Tiling::reduce_rows_in_memory(Op op, const Values& values) const {
  const View memory = scratch(tile.dtype, tile.rows(), tile.columns());
  store_whole(0, memory, in_scratch(0, 0), values);
  sync_subgroup();
  for (Val row : range(subgroup_local_id(), tile.rows(), subgroup_size())) {
    const Values total(detail::reduce_lanes(op, memory.read(in_scratch(row, 0), tile.columns())));
    memory.write(in_scratch(row, 0), broadcast(total, tile.columns()));
  }
  sync_subgroup();
  const Values reduced = load_whole(0, memory, in_scratch(0, 0));
  sync_subgroup();
  return reduced;
}

std::vector<Values> Tiling::rearrange(const std::vector<Values>& tiles, const Tiling& to) const {
  const bool lies_alike =
      !to.tile.is_transposed() && to.tile.run() == tile.run() && to.tile.columns() == tile.columns();
  if (lies_alike && !target().has(Feature::opaque_matrices)) return tiles;

  // Through memory, by the smallest blocks that are whole tiles of both kinds.
  const int height = std::max(tile.rows(), to.tile.rows()), width = std::max(tile.columns(), to.tile.columns());
  const View memory = scratch(tile.dtype, height, width);
  std::vector<Handle> result(to.count());
  for (int row = 0; row < rows; row += height) {
    for (int column = 0; column < columns; column += width) {
      const auto each_tile_of_block = [&](const Tiling& tiling, const std::function<void(int)>& move) {
        for (int i = 0; i < tiling.count(); ++i) {
          if (tiling.top(i) / height == row / height && tiling.left(i) / width == column / width) move(i);
        }
        sync_subgroup();
      };
      const Index corner = in_scratch(-row, -column);
      each_tile_of_block(*this, [&](int i) { store_whole(i, memory, corner, tiles[i]); });
      each_tile_of_block(to, [&](int i) { result[i] = to.load_whole(i, memory, corner).handle(); });
    }
  }
  return generate(to.count(), [&](int i) { return Values(result[i]); });
}

}  // namespace kiln
