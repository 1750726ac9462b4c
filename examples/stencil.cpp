// Smooths a volume with a 27-point stencil, whose weights are a table that is compiled into the kernel. Each group
// first brings its brick of the volume, and a margin of one cell, into shared memory.
#include <cstdio>
#include <kiln/kiln.hpp>
#include <random>

using namespace kiln;

namespace {

/// `weights` is a plain parameter, so each set of them gets a kernel of its own. Outside the volume there are zeros.
void smooth(In<f32> from, Out<f32> to, std::vector<f32> weights) {
  const View stencil = Table(weights).reshape({3, 3, 3});
  const int width = group_size(0) + 2, height = group_size(1) + 2, depth = group_size(2) + 2;
  const auto brick_start = [](int axis) { return group_id(axis) * group_size(axis) - 1; };

  Shared<f32> brick({depth, height, width});
  for (Val i : range(flat_local_id(), brick.size(), flat_group_size())) {
    Val z = i / (width * height), y = i / width % height, x = i % width;
    brick[i] = from.read_checked({brick_start(2) + z, brick_start(1) + y, brick_start(0) + x});
  }
  sync_group();

  Var<f32> sum = 0;
  for (Val dz : range(3)) {           // a loop on the device
    for (int dy = 0; dy < 3; ++dy) {  // these two are unrolled
      for (int dx = 0; dx < 3; ++dx) {
        sum += stencil(dz, dy, dx) * brick(local_id(2) + dz, local_id(1) + dy, local_id(0) + dx);
      }
    }
  }
  to.write_checked({global_id(2), global_id(1), global_id(0)}, sum);
}

constexpr int width = 45, height = 30, depth = 19;

std::vector<f32> smooth_on_host(const std::vector<f32>& from, const std::vector<f32>& weights) {
  return generate(width * height * depth, [&](int cell) {
    f32 sum = 0;
    for (int tap = 0; tap < 27; ++tap) {
      const int x = cell % width + tap % 3 - 1, y = cell / width % height + tap / 3 % 3 - 1;
      const int z = cell / (width * height) + tap / 9 - 1;
      const bool is_inside = x >= 0 && x < width && y >= 0 && y < height && z >= 0 && z < depth;
      if (is_inside) sum += weights[tap] * from[(z * height + y) * width + x];
    }
    return sum;
  });
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  std::uniform_real_distribution<f32> unit;
  const std::vector<f32> volume = generate(width * height * depth, [&](int) { return unit(random); });
  const std::vector<f32> weights = generate(27, [&](int) { return unit(random) / 27; });

  const Client client;
  const Tensor from = client.upload(volume, {depth, height, width}), to = client.empty(DType::f32, from.shape());
  client.launch<smooth>(Grid::cover({width, height, depth}, {16, 4, 2}), from, to, weights);

  // Nothing is fused or reordered unasked, so the device agrees with the host to the bit.
  const bool is_right = to.read<f32>() == smooth_on_host(volume, weights);
  std::printf("smoothed %zu cells on %s: %s\n", volume.size(), client.name().c_str(), is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
