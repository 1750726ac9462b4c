// Runs a kernel of your own, a copy, a cast and a matmul on the best device, checks each, and prints its speed.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <kiln/runtime/autotune.hpp>
#include <kiln/runtime/registry.hpp>
#include <random>

using namespace kiln;

namespace {

void saxpy(Val<f32> a, In<f32> x, Out<f32> y) {
  Val i = global_id();
  when(i < y.size(), [&] { y[i] = a * x[i] + y[i]; });
}

/// Numbers in (-1, 1) with few enough bits that doubling and adding them is exact.
std::vector<float> random_numbers(i64 count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(static_cast<int>(random() % 65535) - 32767) / 32768;
  return numbers;
}

struct Step {
  std::string name;
  bool is_right;
  double work;  // in the numerator of `unit`
  const char* unit;
  std::function<void()> run;
};

bool holds_for_all(i64 count, const auto& holds) {
  for (i64 i = 0; i < count; ++i) {
    if (!holds(i)) return false;
  }
  return true;
}

Step own_kernel(const Tensor& x, const std::vector<float>& host) {
  const Client client = x.client();
  const Tensor y = client.upload(host, x.shape());
  const auto run = [=] { client.launch<saxpy>(Grid::cover(y.size()), 2.0f, x, y); };
  run();
  const std::vector<float> result = y.read<float>();
  const bool is_right = holds_for_all(x.size(), [&](i64 i) { return result[i] == 3 * host[i]; });
  return {"saxpy, a kernel of your own", is_right, 12e-9 * x.size(), "GB/s", run};
}

Step transposed_copy(const Tensor& x, const std::vector<float>& host) {
  const i64 n = x.shape()[0];
  const auto run = [=] { return into_contiguous(x.permute({1, 0})); };
  const std::vector<float> result = run().read<float>();
  const bool is_right = holds_for_all(x.size(), [&](i64 i) { return result[i] == host[i % n * n + i / n]; });
  return {"copy of a transposed view", is_right, 8e-9 * x.size(), "GB/s", run};
}

Step narrowing_cast(const Tensor& x, const std::vector<float>& host) {
  const auto run = [=] { return cast(x, DType::bf16); };
  const std::vector<bf16> result = run().read<bf16>();
  const bool is_right = holds_for_all(x.size(), [&](i64 i) { return result[i].bits == bf16(host[i]).bits; });
  return {"cast from f32 to bf16", is_right, 6e-9 * x.size(), "GB/s", run};
}

Step product(const Client& client, DType dtype, i64 n) {
  const Tensor a = cast(client.upload(random_numbers(n * n, 2), {n, n}), dtype);
  const Tensor b = cast(client.upload(random_numbers(n * n, 3), {n, n}), dtype);
  const auto run = [=] { return matmul(a, b); };
  const auto read = [](const Tensor& matrix) { return cast(matrix, DType::f32).read<float>(); };
  const std::vector<float> left = read(a), right = read(b), result = read(run());

  // One element of each row, against a sum in f64.
  const double tolerance = (dtype == DType::f32 ? 1e-5 : 1e-2) * std::sqrt(n);
  const bool is_right = holds_for_all(n, [&](i64 row) {
    const i64 column = row * 37 % n;
    double sum = 0;
    for (i64 k = 0; k < n; ++k) sum += double{left[row * n + k]} * right[k * n + column];
    return std::abs(result[row * n + column] - sum) <= tolerance;
  });
  return {"matmul in " + std::string(to_string(dtype)) + ", n = " + std::to_string(n), is_right, 2e-9 * n * n * n,
          "GFLOP/s", run};
}

bool report(const Client& client, const Step& step) {
  wait_for_tuning();  // the first call began it, in the background
  std::array<double, 9> seconds{};
  for (double& sample : seconds) {
    step.run();  // keeps the device busy while the timed call is queued
    sample = client.time(step.run);
  }
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  std::printf("  %-30s %-5s %10.1f us %10.1f %s\n", step.name.c_str(), step.is_right ? "ok" : "WRONG", median * 1e6,
              step.work / median, step.unit);
  return step.is_right;
}

}  // namespace

int main() try {
  const Client client;
  std::printf("Kiln on %s (%s)\n", client.name().c_str(), client.description().c_str());
  const bool is_gpu = client.target().processor == Processor::gpu;
  const bool is_emulated = device_kind(client.name()) == DeviceKind::emulated;

  const i64 n = is_emulated ? 256 : 4096;
  const std::vector<float> host = random_numbers(n * n, 1);
  const Tensor x = client.upload(host, {n, n});
  bool all_right = true;
  for (const auto step : {own_kernel, transposed_copy, narrowing_cast}) all_right &= report(client, step(x, host));
  all_right &= report(client, product(client, is_gpu ? DType::bf16 : DType::f32, is_gpu && !is_emulated ? n : n / 4));
  return all_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "kiln-demo: %s\n", error.what());
  return 1;
}
