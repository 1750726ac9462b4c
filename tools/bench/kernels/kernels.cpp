#include "kernels.hpp"

namespace kiln::bench::kernels {
namespace {

/// Leaves the result for the whole group in `tile[0]`.
void reduce_group(const Shared<f32>& tile, const Val<f32>& own, const auto& combine) {
  const Val t = local_id();
  tile[t] = own;
  sync_group();
  for (int s = group_size() / 2; s > 0; s /= 2) {
    when(t < s, [&] { tile[t] = combine(tile[t], tile[t + s]); });
    sync_group();
  }
}

}  // namespace

void saxpy(Val<f32> a, In<f32> x, Out<f32> y) {
  const Val i = global_id();
  when(i < y.size(), [&] { y[i] = fma(a, x[i], y[i]); });
}

void reduction(In<f32> x, Out<f32> sums) {
  const Shared<f32> tile(group_size());
  reduce_group(tile, x.read_checked(global_id()), std::plus{});
  when(local_id() == 0, [&] { sums[group_id()] = tile[0]; });
}

void matmul(In<f32> a, In<f32> b, Out<f32> c) {
  const int side = group_size();
  const Shared<f32> left({side, side}), right({side, side});
  const Val x = local_id(0), y = local_id(1), column = global_id(0), row = global_id(1);
  Var<f32> sum = 0;
  for (const Val k : range(0, a.extent(1), side)) {
    left(y, x) = a(row, k + x);
    right(y, x) = b(k + y, column);
    sync_group();
    for (const Val i : range(side)) sum = fma(left(y, i), right(i, x), sum);
    sync_group();
  }
  c(row, column) = sum;
}

void softmax(In<f32> x, Out<f32> y) {
  const Shared<f32> greatest(group_size()), total(group_size());
  const Val row = group_id();
  const auto columns = [&] { return range(local_id(), x.extent(1), group_size()); };
  const auto greater = [](const Val<f32>& a, const Val<f32>& b) { return select(a > b, a, b); };
  Var<f32> top = lowest(DType::f32), sum = 0;
  for (const Val i : columns()) top = greater(top, x(row, i));
  reduce_group(greatest, top, greater);
  for (const Val i : columns()) {
    const Val e = exp(x(row, i) - greatest[0]);
    y(row, i) = e;
    sum += e;
  }
  reduce_group(total, sum, std::plus{});
  for (const Val i : columns()) y(row, i) /= total[0];
}

void stencil(In<f32> x, Out<f32> y) {
  const Val j = global_id(0), i = global_id(1);
  when((i > 0) & (i < x.extent(0) - 1) & (j > 0) & (j < x.extent(1) - 1),
       [&] { y(i, j) = (x(i, j) + x(i - 1, j) + x(i + 1, j) + x(i, j - 1) + x(i, j + 1)) * 0.2F; });
}

void nbody(In<f32> bodies, Out<f32> pulls) {
  const Val i = global_id();
  when(i >= bodies.extent(0), [] { exit_thread(); });
  const Val x = bodies(i, 0), y = bodies(i, 1), z = bodies(i, 2);
  Var<f32> ax = 0, ay = 0, az = 0;
  for (const Val j : range(bodies.extent(0))) {
    const Val dx = bodies(j, 0) - x, dy = bodies(j, 1) - y, dz = bodies(j, 2) - z;
    const Val squared = fma(dx, dx, fma(dy, dy, fma(dz, dz, softening)));
    const Val pull = bodies(j, 3) / (squared * sqrt(squared));
    ax = fma(dx, pull, ax);
    ay = fma(dy, pull, ay);
    az = fma(dz, pull, az);
  }
  pulls(i, 0) = ax;
  pulls(i, 1) = ay;
  pulls(i, 2) = az;
}

void mandelbrot(Val<f32> step, Out<i32> counts) {
  const Val j = global_id(0), i = global_id(1);
  const Val cx = fma(cast<f32>(j), step, -2.0F), cy = fma(cast<f32>(i), step, -1.5F);
  Var<f32> x = 0, y = 0;
  Var<i32> count = 0;
  for ([[maybe_unused]] const Val round : range(most_iterations)) {
    when(fma(x, x, y * y) > 4, [] { break_loop(); });
    const Val next = fma(x, x, cx - y * y);
    y = fma(x + x, y, cy);
    x = next;
    count += 1;
  }
  counts(i, j) = count;
}

void histogram(In<u8> data, Out<u32> counts) {
  const Shared<u32> own(bins);
  for (const Val bin : range(local_id(), bins, group_size())) own[bin] = 0;
  sync_group();
  for (const Val i : range(global_id(), data.size(), global_size())) atomic_add(own[data[i]], 1);
  sync_group();
  for (const Val bin : range(local_id(), bins, group_size())) atomic_add(counts[bin], own[bin]);
}

}  // namespace kiln::bench::kernels
