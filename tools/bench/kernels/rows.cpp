// `kiln-bench kernels`: the kernels of kernels.hpp, with their bounds checks on, beside PoCL at its best group size, or
// beside CUDA C++ at the same one. The group "checks" sets two of them against themselves with the checks off.

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "../data.hpp"
#include "../peers/kernel_source.hpp"
#include "../session.hpp"
#include "kernels.hpp"
#include "kiln/stdlib/copy.hpp"

namespace kiln::bench {
namespace {

using Pair = std::array<i64, 2>;

/// One kernel's data and answer, whatever the size of its groups.
struct Workload {
  std::optional<f32> scalar;
  std::vector<Tensor> tensors;  // the last is the output
  i64 size;                     // what the C kernel needs to be told
  std::function<Pair(Pair group)> threads;
  std::function<std::string(const std::vector<f64>& output)> find_fault;
  i64 bytes;      // that must be read and written
  int blank = 1;  // what the output holds before a run that is judged
};

/// Compares an even sample of the output with a reference, relative to the size of the reference plus `scale`.
auto sampled(f64 tolerance, f64 scale, std::function<f64(i64)> expected) {
  return [=](const std::vector<f64>& output) -> std::string {
    constexpr i64 samples = 2003;
    for (i64 sample = 0; sample < samples; ++sample) {
      const i64 i = sample * (std::ssize(output) - 1) / (samples - 1);
      const f64 right = expected(i);
      if (!(std::abs(output[i] - right) <= tolerance * (std::abs(right) + scale))) {
        return fmt::format("element {} is {}, not {}", i, output[i], right);
      }
    }
    return "";
  };
}

auto covering(i64 x, i64 y = 1) {
  return [=](Pair) { return Pair{x, y}; };
}

Workload saxpy(const Client& client, i64 n) {
  const RandomData x(DType::f32, 1);
  return {3.0F,        {x.upload(client, n), client.empty(DType::f32, {n})},  n,
          covering(n), sampled(1e-7, 0, [=](i64 i) { return 3 * x[i] + 1; }), 12 * n};
}

Workload reduction(const Client& client, i64 n) {
  const RandomData x(DType::f32, 1);
  f64 total = 0;
#pragma omp parallel for reduction(+ : total)
  for (i64 i = 0; i < n; ++i) total += x[i];
  const auto find_fault = [=](const std::vector<f64>& sums) {
    const f64 found = std::reduce(sums.begin(), sums.end());
    return std::abs(found - total) < 1e-6 * std::sqrt(n) ? "" : fmt::format("the total is {}, not {}", found, total);
  };
  constexpr i64 least_group = 16;
  return {{}, {x.upload(client, n), client.empty(DType::f32, {n / least_group})}, n, covering(n), find_fault, 4 * n, 0};
}

Workload matmul(const Client& client, i64 n) {
  const RandomData a(DType::f32, 1), b(DType::f32, 2);
  const auto expected = [=](i64 i) {
    f64 sum = 0;
    for (i64 k = 0; k < n; ++k) sum += a[i / n * n + k] * b[k * n + i % n];
    return sum;
  };
  return {{},
          {a.upload(client, n * n).reshape({n, n}), b.upload(client, n * n).reshape({n, n}),
           client.empty(DType::f32, {n, n})},
          n,
          covering(n, n),
          sampled(1e-5, std::sqrt(n), expected),
          12 * n * n};
}

Workload softmax(const Client& client, i64 rows) {
  constexpr i64 n = 1024;
  const RandomData x(DType::f32, 1);
  const auto expected = [=](i64 i) {
    f64 total = 0;
    for (i64 j = 0; j < n; ++j) total += std::exp(x[i / n * n + j]);
    return std::exp(x[i]) / total;
  };
  return {{},
          {x.upload(client, rows * n).reshape({rows, n}), client.empty(DType::f32, {rows, n})},
          n,
          [=](Pair group) { return Pair{rows * group[0], 1}; },
          sampled(1e-5, 0, expected),
          8 * rows * n};
}

Workload stencil(const Client& client, i64 n) {
  const RandomData x(DType::f32, 1);
  const auto expected = [=](i64 i) {
    const bool is_border = i < n || i >= n * n - n || i % n == 0 || i % n == n - 1;
    return is_border ? 1 : (x[i] + x[i - n] + x[i + n] + x[i - 1] + x[i + 1]) / 5;
  };
  return {{},
          {x.upload(client, n * n).reshape({n, n}), client.empty(DType::f32, {n, n})},
          n,
          covering(n, n),
          sampled(1e-6, 1, expected),
          8 * n * n};
}

Workload nbody(const Client& client, i64 n) {
  const Tensor tensor = RandomData(DType::f32, 1).upload(client, 4 * n).reshape({n, 4});
  const auto expected = [n, bodies = tensor.read<f32>()](i64 i) {
    f64 pull = 0;
    for (i64 j = 0; j < n; ++j) {
      const auto gap = [&](i64 axis) { return f64{bodies[4 * j + axis]} - bodies[i / 3 * 4 + axis]; };
      const f64 squared = gap(0) * gap(0) + gap(1) * gap(1) + gap(2) * gap(2) + kernels::softening;
      pull += gap(i % 3) * bodies[4 * j + 3] / (squared * std::sqrt(squared));
    }
    return pull;
  };
  return {{},          {tensor, client.empty(DType::f32, {n, 3})}, n,
          covering(n), sampled(1e-4, std::sqrt(n), expected),      28 * n};
}

Workload mandelbrot(const Client& client, i64 n) {
  const f32 step = 3.0F / static_cast<f32>(n);
  const auto expected = [=](i64 i) {
    const auto [row, column] = std::div(i, n);
    const f32 cx = std::fma(static_cast<f32>(column), step, -2.0F), cy = std::fma(static_cast<f32>(row), step, -1.5F);
    int count = 0;
    for (f32 x = 0, y = 0; count < kernels::most_iterations && std::fma(x, x, y * y) <= 4; ++count) {
      std::tie(x, y) = std::pair(std::fma(x, x, cx - y * y), std::fma(x + x, y, cy));
    }
    return count;
  };
  return {step, {client.empty(DType::i32, {n, n})}, n, covering(n, n), sampled(0, 0, expected), 4 * n * n};
}

Workload histogram(const Client& client, i64 n) {
  const Tensor data = RandomData(DType::u8, 1).upload(client, n);
  std::vector<f64> counts(kernels::bins, 1);
  for (const u8 bin : data.read<u8>()) ++counts[bin];
  constexpr i64 elements_for_a_thread = 64;
  return {{},
          {data, client.empty(DType::u32, {kernels::bins})},
          n,
          covering(n / elements_for_a_thread),
          sampled(0, 0, [=](i64 bin) { return counts[bin]; }),
          n};
}

using Launcher = void (*)(const Client&, const Grid&, const Workload&);

template <auto Function>
void launch(const Client& client, const Grid& grid, const Workload& work) {
  const std::vector<Tensor>& t = work.tensors;
  using Signature = decltype(Function);
  if constexpr (std::is_same_v<Signature, decltype(&kernels::saxpy)>) {
    client.launch<Function>(grid, *work.scalar, t[0], t[1]);
  } else if constexpr (std::is_same_v<Signature, decltype(&kernels::mandelbrot)>) {
    client.launch<Function>(grid, *work.scalar, t[0]);
  } else if constexpr (std::is_same_v<Signature, decltype(&kernels::matmul)>) {
    client.launch<Function>(grid, t[0], t[1], t[2]);
  } else {
    client.launch<Function>(grid, t[0], t[1]);
  }
}

void unchecked_saxpy(Val<f32> a, In<f32> x, Out<f32> y) {
  unchecked([&] { kernels::saxpy(a, x, y); });
}

void unchecked_stencil(In<f32> x, Out<f32> y) {
  unchecked([&] { kernels::stencil(x, y); });
}

struct KernelRow {
  std::string name;
  Workload (*make)(const Client&, i64 size);
  i64 cpu_size, gpu_size;
  std::vector<Pair> groups;  // Kiln has the first; PoCL tries all
  Launcher launch;
  Launcher launch_unchecked = nullptr;
};

std::vector<KernelRow> kernel_rows() {
  const std::vector<Pair> lines{{256, 1}, {16, 1}, {64, 1}, {1024, 1}, {4096, 1}}, squares{{16, 16}, {8, 8}, {32, 32}};
  const std::vector<Pair> tiles{{32, 8}, {16, 16}, {64, 4}, {256, 1}, {1024, 1}};
  return {
      {"saxpy", saxpy, 1 << 22, 1 << 26, lines, launch<kernels::saxpy>, launch<unchecked_saxpy>},
      {"reduction", reduction, 1 << 22, 1 << 26, lines, launch<kernels::reduction>},
      {"matmul", matmul, 512, 2048, squares, launch<kernels::matmul>},
      {"softmax", softmax, 2048, 32768, lines, launch<kernels::softmax>},
      {"stencil", stencil, 2048, 8192, tiles, launch<kernels::stencil>, launch<unchecked_stencil>},
      {"nbody", nbody, 4096, 65536, lines, launch<kernels::nbody>},
      {"mandelbrot", mandelbrot, 1024, 4096, tiles, launch<kernels::mandelbrot>},
      {"histogram", histogram, 1 << 23, 1 << 27, lines, launch<kernels::histogram>},
  };
}

Pair grid_of(const Workload& work, Pair group) {
  const Pair threads = work.threads(group);
  return {ceil_div(threads[0], group[0]), ceil_div(threads[1], group[1])};
}

Entry enter(std::string name, const Workload& work, std::function<void()> run) {
  const Tensor out = work.tensors.back();
  return {{std::move(name), out.client(), std::move(run), work.tensors},
          [&work, out] { return work.find_fault(cast(out, DType::f64).read<f64>()); },
          [&work, out] { fill(out, work.blank); }};
}

Entry enter_kiln(std::string name, const Workload& work, Pair group, Launcher launcher) {
  const Pair groups = grid_of(work, group);
  const Grid grid({groups[0], groups[1]}, {group[0], group[1]});
  return enter(std::move(name), work, [&work, grid, launcher] { launcher(work.tensors[0].client(), grid, work); });
}

Entry enter_peer(decltype(&kiln_kernel_peer) peer, std::string_view name, const KernelRow& row, const Workload& work,
                 Pair group) {
  KernelCall call{row.name, grid_of(work, group), group};
  if (work.scalar) call.arguments.emplace_back(*work.scalar);
  for (const Tensor& x : work.tensors)
    call.arguments.emplace_back(KernelCall::Buffer{pointer_to(x), x.size() * size_of(x.dtype())});
  call.arguments.emplace_back(static_cast<i32>(work.size));
  std::function<void()> run;
  peer(call, work.tensors[0].client().native_stream(), run);
  return enter(fmt::format("{} {}x{}", name, group[0], group[1]), work, run);
}

void measure_kernels(Session& session) {
  const Client &client = session.client(), &peer_client = session.peer_client();
  const bool on_host = runs_on_host(peer_client);
  const auto peer = reinterpret_cast<decltype(&kiln_kernel_peer)>(
      session.options().without_peers ? nullptr : find_in_peer(on_host ? "pocl" : "nvrtc", "kiln_kernel_peer"));

  for (const KernelRow& row : kernel_rows()) {
    const i64 size = on_host ? row.cpu_size : row.gpu_size;
    session.row(row.name, "kernels", [&](Result& result) {
      const Workload ours = row.make(client, size), theirs = client == peer_client ? ours : row.make(peer_client, size);
      std::vector<Entry> peers;
      for (const Pair group : std::span(row.groups).first(peer == nullptr ? 0 : on_host ? row.groups.size() : 1)) {
        peers.push_back(enter_peer(peer, on_host ? "PoCL" : "CUDA C++", row, theirs, group));
      }
      session.compare(result, enter_kiln("Kiln", ours, row.groups[0], row.launch), peers, ours.bytes);
    });
    if (row.launch_unchecked == nullptr) continue;
    session.row(row.name + "_checks", "checks", [&](Result& result) {
      const Workload work = row.make(client, size);
      session.compare(result, enter_kiln("Kiln", work, row.groups[0], row.launch),
                      {enter_kiln("Kiln, unchecked", work, row.groups[0], row.launch_unchecked)}, work.bytes);
    });
  }
}

const Subcommand subcommand("kernels", "Plain GPU-style kernels against PoCL, or against CUDA C++", measure_kernels);

}  // namespace
}  // namespace kiln::bench
