// The kernels of kernels/kernels.cpp in OpenCL C, and what a peer that compiles them offers. SIDE is the group's size
// along x.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "kiln/ir/dtype.hpp"

namespace kiln::bench {

struct KernelCall {
  struct Buffer {
    void* pointer;  // the device's
    i64 bytes;
  };

  std::string name;
  std::array<i64, 2> groups, group;
  std::vector<std::variant<Buffer, i32, f32>> arguments;
};

inline constexpr const char* kernel_source = R"(
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define PLUS(a, b) ((a) + (b))
#define REDUCE_GROUP(tile, own, combine)                  \
  tile[t] = own;                                          \
  barrier(CLK_LOCAL_MEM_FENCE);                           \
  _Pragma("unroll") for (int s = SIDE / 2; s > 0; s /= 2) { \
    if (t < s) tile[t] = combine(tile[t], tile[t + s]);   \
    barrier(CLK_LOCAL_MEM_FENCE);                         \
  }

__kernel void saxpy(float a, __global const float* restrict x, __global float* restrict y, int n) {
  const int i = get_global_id(0);
  if (i < n) y[i] = fma(a, x[i], y[i]);
}

__kernel void reduction(__global const float* restrict x, __global float* restrict sums, int n) {
  __local float tile[SIDE];
  const int t = get_local_id(0), i = get_global_id(0);
  REDUCE_GROUP(tile, i < n ? x[i] : 0.0f, PLUS)
  if (t == 0) sums[get_group_id(0)] = tile[0];
}

#if SIDE <= 32
__kernel void matmul(__global const float* restrict a, __global const float* restrict b,
                     __global float* restrict c, int n) {
  __local float left[SIDE][SIDE], right[SIDE][SIDE];
  const int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0.0f;
  for (int k = 0; k < n; k += SIDE) {
    left[y][x] = a[row * n + k + x];
    right[y][x] = b[(k + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll") for (int i = 0; i < SIDE; ++i) sum = fma(left[y][i], right[i][x], sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
#endif

__kernel void softmax(__global const float* restrict x, __global float* restrict y, int n) {
  __local float greatest[SIDE], total[SIDE];
  const int t = get_local_id(0), row = get_group_id(0);
  float top = -INFINITY, sum = 0.0f;
  for (int i = t; i < n; i += SIDE) top = GREATER(top, x[row * n + i]);
  REDUCE_GROUP(greatest, top, GREATER)
  for (int i = t; i < n; i += SIDE) {
    const float e = exp(x[row * n + i] - greatest[0]);
    y[row * n + i] = e;
    sum += e;
  }
  REDUCE_GROUP(total, sum, PLUS)
  for (int i = t; i < n; i += SIDE) y[row * n + i] /= total[0];
}

__kernel void stencil(__global const float* restrict x, __global float* restrict y, int n) {
  const int j = get_global_id(0), i = get_global_id(1), at = i * n + j;
  if (i > 0 && i < n - 1 && j > 0 && j < n - 1) y[at] = (x[at] + x[at - n] + x[at + n] + x[at - 1] + x[at + 1]) * 0.2f;
}

__kernel void nbody(__global const float* restrict bodies, __global float* restrict pulls, int n) {
  const int i = get_global_id(0);
  if (i >= n) return;
  const float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2];
  float ax = 0.0f, ay = 0.0f, az = 0.0f;
  for (int j = 0; j < n; ++j) {
    const float dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
    const float squared = fma(dx, dx, fma(dy, dy, fma(dz, dz, 0.01f)));
    const float pull = bodies[4 * j + 3] / (squared * sqrt(squared));
    ax = fma(dx, pull, ax);
    ay = fma(dy, pull, ay);
    az = fma(dz, pull, az);
  }
  pulls[3 * i] = ax;
  pulls[3 * i + 1] = ay;
  pulls[3 * i + 2] = az;
}

__kernel void mandelbrot(float step, __global int* restrict counts, int n) {
  const int j = get_global_id(0), i = get_global_id(1);
  const float cx = fma((float)j, step, -2.0f), cy = fma((float)i, step, -1.5f);
  float x = 0.0f, y = 0.0f;
  int count = 0;
  for (int round = 0; round < 256; ++round) {
    if (fma(x, x, y * y) > 4.0f) break;
    const float next = fma(x, x, cx - y * y);
    y = fma(x + x, y, cy);
    x = next;
    count += 1;
  }
  counts[i * n + j] = count;
}

__kernel void histogram(__global const unsigned char* restrict data, __global unsigned* restrict counts, int n) {
  __local unsigned own[256];
  for (int bin = get_local_id(0); bin < 256; bin += SIDE) own[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_add(&own[data[i]], 1u);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int bin = get_local_id(0); bin < 256; bin += SIDE) atomic_add(&counts[bin], own[bin]);
}
)";

}  // namespace kiln::bench

/// A module's entry: compiles a kernel, and gives the call that launches it. A GPU queues it on `stream`.
extern "C" [[gnu::visibility("default")]] void kiln_kernel_peer(const kiln::bench::KernelCall& call, void* stream,
                                                                std::function<void()>& launch);
