// Finds the nearest of many points to each query, in a k-d tree of plain structs. Every thread walks its own path, and
// keeps the branches that it has yet to try on a private stack.
#include <algorithm>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <limits>
#include <random>
#include <span>

using namespace kiln;

namespace {

using Point = std::array<f32, 3>;

constexpr i32 no_node = -1;
constexpr int max_depth = 32;

struct Node {
  Point point;
  u8 axis;                      // the coordinate that splits the points below
  std::array<i32, 2> children;  // those with the lesser coordinate first
};

struct Query {
  Point point;
  f32 squared_distance;  // to the nearest point of the tree
};

void find_nearest(InStructs<Node> tree, OutStructs<Query> queries) {
  Val q = global_id();
  when(q >= queries.size(), [] { exit_thread(); });
  Val target = queries[&Query::point].read({q, 0}, 3);

  // Beside each waiting node lies the least squared distance that a point below it can have.
  Local<i32> waiting(max_depth);
  Local<f32> at_least(max_depth);
  Var<i32> depth = 0;
  const auto push = [&](Val<i32> node, Val<f32> bound) {
    waiting[depth] = node;
    at_least[depth] = bound;
    ++depth;
  };

  Var best = std::numeric_limits<f32>::infinity();
  push(0, 0);
  while_loop([&] { return depth > 0; },
             [&] {
               --depth;
               Val node = waiting[depth];
               when((node == no_node) | (at_least[depth] >= best), [] { continue_loop(); });

               Val offset = target - tree[&Node::point].read({node, 0}, 3);
               best = min(best, dot(offset, offset));

               Val beyond_split = lane(offset, tree[&Node::axis][node]);
               Val near_side = cast<i32>(beyond_split > 0);
               push(tree[&Node::children](node, 1 - near_side), beyond_split * beyond_split);
               push(tree[&Node::children](node, near_side), 0);
             });
  queries[&Query::squared_distance][q] = best;
}

/// Appends a balanced tree of the points, and gives its root.
i32 build_tree(std::span<Point> points, u8 axis, std::vector<Node>& nodes) {
  if (points.empty()) return no_node;
  const std::size_t half = points.size() / 2;
  std::ranges::nth_element(points, points.begin() + half, {}, [&](const Point& point) { return point[axis]; });
  const auto root = static_cast<i32>(nodes.size());
  nodes.push_back({points[half], axis, {}});
  const u8 next_axis = (axis + 1) % 3;
  const i32 lesser = build_tree(points.first(half), next_axis, nodes);
  const i32 greater = build_tree(points.subspan(half + 1), next_axis, nodes);
  nodes[root].children = {lesser, greater};
  return root;
}

f32 search_all(const std::vector<Point>& points, const Point& target) {
  f32 best = std::numeric_limits<f32>::infinity();
  for (const Point& point : points) {
    const f32 x = target[0] - point[0], y = target[1] - point[1], z = target[2] - point[2];
    best = std::min(best, x * x + y * y + z * z);
  }
  return best;
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  std::uniform_real_distribution<f32> coordinate(-1, 1);
  const auto random_point = [&](int) { return Point{coordinate(random), coordinate(random), coordinate(random)}; };
  std::vector<Point> points = generate(5000, random_point);
  std::vector<Node> nodes;
  build_tree(points, 0, nodes);

  const Client client;
  const Structs tree(client, nodes);
  const Structs queries(client, generate(1000, [&](int i) { return Query{random_point(i), 0}; }));
  client.launch<find_nearest>(Grid::cover(queries.size(), 64), tree, queries);

  const bool is_right = std::ranges::all_of(
      queries.read(), [&](const Query& query) { return query.squared_distance == search_all(points, query.point); });
  std::printf("searched %zu points on %s: %s\n", points.size(), client.name().c_str(), is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
