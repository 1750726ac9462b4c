// Deposits the charges of particles on a periodic mesh, each shared among the four nearest nodes. Float atomics add
// them up: first in the group's own copy of the mesh, so that few of them reach global memory.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <random>

using namespace kiln;

namespace {

constexpr int side = 32;

struct Particle {
  f32 x, y;  // in cells, from 0 to `side`
  f32 charge;
};

void deposit(InStructs<Particle> particles, Out<f32> mesh) {
  Shared<f32> own({side, side});
  for (Val node : range(local_id(), own.size(), group_size())) own[node] = 0;
  sync_group();

  for (Val i : range(global_id(), particles.size(), global_size())) {
    Val x = particles[&Particle::x][i], y = particles[&Particle::y][i];
    for (const int up : {0, 1}) {
      for (const int right : {0, 1}) {
        Val column = floor(x) + right, row = floor(y) + up;
        Val share = (1 - abs(x - column)) * (1 - abs(y - row));
        atomic_add(own(cast<i32>(row) % side, cast<i32>(column) % side), share * particles[&Particle::charge][i]);
      }
    }
  }
  sync_group();

  for (Val node : range(local_id(), own.size(), group_size())) atomic_add(mesh[node], own[node]);
}

std::vector<double> deposit_on_host(const std::vector<Particle>& particles) {
  std::vector<double> mesh(side * side);
  for (const auto& [x, y, charge] : particles) {
    for (int corner = 0; corner < 4; ++corner) {
      const int column = static_cast<int>(x) + corner % 2, row = static_cast<int>(y) + corner / 2;
      mesh[row % side * side + column % side] += (1.0 - std::abs(x - column)) * (1.0 - std::abs(y - row)) * charge;
    }
  }
  return mesh;
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  std::uniform_real_distribution<f32> place(0, side), charge(1, 2);
  const auto particles = generate(50'000, [&](int) { return Particle{place(random), place(random), charge(random)}; });

  const Client client;
  const Tensor mesh = client.zeros(DType::f32, {side, side});
  client.launch<deposit>(Grid(2 * client.target().cores, 128), Structs(client, particles), mesh);

  // The order of the additions varies, and with it their rounding.
  const auto is_close = [](f32 got, double expected) { return std::abs(got - expected) <= 2e-5 * expected; };
  const bool is_right = std::ranges::equal(mesh.read<f32>(), deposit_on_host(particles), is_close);
  std::printf("deposited %zu charges on %s: %s\n", particles.size(), client.name().c_str(),
              is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
