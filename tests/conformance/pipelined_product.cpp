#include "pipelined_product.hpp"

#include <algorithm>

namespace kiln::test {
namespace {

constexpr int m = 120, n = 104, k = 232;
constexpr int side = 64, tile_n = 128, stages = 2, steps = ceil_div(k, side);
constexpr int a_size = side * side;
constexpr int b_size = tile_n * side;

int a_element(int row, int depth) { return (row * 7 + depth * 3) % 11 - 5; }
int b_element(int depth, int column) { return (depth * 5 + column * column) % 13 - 6; }

struct Ring {
  Shared<f16> a{DType::f16, stages* a_size, 1024}, b{DType::f16, stages* b_size, 1024};
  Barriers full{stages, 1}, empty;
};

void produce(const Ring& ring, const TileMap& a, const TileMap& b, bool b_is_transposed, Flaw flaw) {
  for (const Val step : range(steps)) {
    const Val stage = step % stages, column = cluster_rank() * side;
    if (flaw != Flaw::no_wait_for_empty) ring.empty.wait(stage, (step / stages + 1) % 2);
    ring.full.expect(stage, a.box_bytes() + 2 * b.box_bytes() + (flaw == Flaw::expects_too_many_bytes ? 16 : 0));
    a.load(ring.a, stage * a_size, {group_id() * side, step * side}, ring.full, stage);
    const Index corner = b_is_transposed ? Index{step * side, column} : Index{column, step * side};
    b.load(ring.b, stage * b_size + column * side, corner, ring.full, stage, 0b11);
  }
}

Val<Dyn> consume(const Ring& ring, bool b_is_transposed, Flaw flaw) {
  const std::array sums{RoleAccumulator(DType::f32, tile_n)};
  for (const Val step : range(steps)) {
    const Val stage = step % stages;
    if (flaw != Flaw::no_wait_for_full) ring.full.wait(stage, step / stages % 2);
    if (flaw != Flaw::no_begin) RoleAccumulator::begin(sums);
    for (int depth = 0; depth < side; depth += 16) {
      const Val b_offset = stage * b_size + depth * (b_is_transposed ? side : 1);
      sums[0].multiply({ring.a, stage * a_size + depth}, {ring.b, b_offset, b_is_transposed, a_size}, step + depth > 0);
    }
    RoleAccumulator::commit();
    RoleAccumulator::wait(sums, flaw == Flaw::releases_stage_early ? 2 : 1);
    when((step > 0) & (local_id() < 2), [&] {
      ring.empty.arrive_at((step - 1) % stages, flaw == Flaw::releases_own_group_only ? cluster_rank() : local_id());
    });
  }
  if (flaw != Flaw::reads_in_flight) RoleAccumulator::wait(sums);
  return sums[0].value();
}

void store(const Val<Dyn>& sums, const TileMap& out, Flaw flaw) {
  const Shared<f32> tile(DType::f32, {side, tile_n}, 128);
  const Val<Dyn> t = local_id();
  for (int i = 0; i < sums.lanes(); i += 2) {
    tile.write({RoleAccumulator::row(t, i), RoleAccumulator::column(t, i)}, lane_range(sums, i, 2));
  }
  if (flaw != Flaw::no_fence) fence_async();
  if (flaw != Flaw::no_sync_before_store) sync_group();
  when(t == 0, [&] {
    out.store(tile, 0, {group_id() * side, 0});
    tile_store_commit();
    if (flaw != Flaw::no_wait_for_store) tile_store_wait();
  });
}

void product(TilesIn a, TilesIn b, TilesOut out, bool b_is_transposed, Flaw flaw) {
  set_cluster_size(2);
  const Ring ring{.empty{stages, 2}};
  as_role({128, 32}, [&] { when(local_id() == 128, [&] { produce(ring, a, b, b_is_transposed, flaw); }); });
  as_role({0, 128}, [&] { store(consume(ring, b_is_transposed, flaw), out, flaw); });
  if (flaw != Flaw::no_sync_at_end) sync_cluster();
}

Tensor matrix(const Client& client, int rows, int columns, const std::function<int(int, int)>& element) {
  return client.upload(generate(rows * columns, [&](int i) { return f16(element(i / columns, i % columns)); }),
                       {rows, columns});
}

}  // namespace

bool has_pipeline_features(const Target& target) {
  return std::ranges::all_of(
      std::array{Feature::barrier_objects, Feature::tile_copies, Feature::clusters, Feature::roles, Feature::role_mma},
      [&](Feature feature) { return target.has(feature); });
}

Tensor pipelined_product(const Client& client, bool b_is_transposed, Flaw flaw) {
  const Tensor a = matrix(client, m, k, a_element), out = client.empty(DType::f32, {m, n});
  const Tensor b = b_is_transposed
                       ? matrix(client, k, n, b_element)
                       : matrix(client, n, k, [](int column, int depth) { return b_element(depth, column); });
  client.launch<product>(Grid(2, 160), Tiles{a, side, side, 128}, Tiles{b, side, side, 128}, Tiles{out, side, tile_n},
                         b_is_transposed, flaw);
  return out;
}

std::vector<f32> expected_pipelined_product() {
  return generate(m * n, [](int i) {
    int sum = 0;
    for (int depth = 0; depth < k; ++depth) sum += a_element(i / n, depth) * b_element(depth, i % n);
    return static_cast<f32>(sum);
  });
}

}  // namespace kiln::test
