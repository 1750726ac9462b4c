// Kiln inside a CUDA runtime program. On the program's own stream, with no wait until the end: a Kiln kernel fills the
// program's buffer, cuBLAS multiplies it by a Kiln tensor, and Kiln sums the product.

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <kiln/kiln.hpp>

using namespace kiln;

namespace {

constexpr int n = 1024;

template <class Status>
void check(Status status) {
  if (status != Status{}) throw std::runtime_error("a CUDA call failed with status " + std::to_string(status));
}

void number_rows(Out<f32> a) { a(global_id(1), global_id(0)) = cast<f32>(global_id(1) % 8); }

std::vector<float> row_sums(cudaStream_t stream, cublasHandle_t blas) {
  const Client client = adopt_stream(Client("cuda"), stream);
  void* memory = nullptr;
  check(cudaMalloc(&memory, sizeof(float) * n * n));
  const Tensor a = wrap(client, memory, DType::f32, Layout::row_major({n, n}), std::shared_ptr<void>(memory, cudaFree));
  client.launch<number_rows>(Grid::cover({n, n}), a);

  const Tensor ones = client.upload(std::vector<float>(n * n, 1), {n, n});
  const Tensor product = client.empty(DType::f32, {n, n});
  const auto floats = [](const Tensor& tensor) { return static_cast<float*>(native_pointer(tensor)); };
  const float one = 1, zero = 0;
  // cuBLAS is column-major, so this is a * ones.
  check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, floats(ones), n, floats(a), n, &zero,
                    floats(product), n));
  return reduce_sum(product, 1).read<float>();
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cublasCreate(&blas));
  check(cublasSetStream(blas, stream));

  const std::vector<float> sums = row_sums(stream, blas);
  int wrong = 0;
  for (int row = 0; row < n; ++row) wrong += sums[row] != static_cast<float>(row % 8 * n * n) ? 1 : 0;
  std::printf("%d of %d rows are wrong\n", wrong, n);

  check(cublasDestroy(blas));
  check(cudaStreamDestroy(stream));
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
