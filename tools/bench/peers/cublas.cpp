// cuBLAS as a peer: its own choice of kernel, and the top candidates of cuBLASLt. Sums are as wide as Kiln's, so f32
// never means tf32. Both are column-major, so they are asked for the transposed product, B first.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <memory>
#include <optional>

#include "cuda.hpp"
#include "peer.hpp"

namespace kiln::bench {
namespace {

constexpr std::size_t workspace_bytes = 128 << 20;
constexpr int heuristic_candidates = 8;

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(ErrorKind::device, "cuBLAS failed with {}", cublasGetStatusName(status));
}

std::optional<cudaDataType> type_of(DType dtype, bool is_complex) {
  if (is_complex) return CUDA_C_32F;
  switch (dtype) {
    case DType::i8: return CUDA_R_8I;
    case DType::i32: return CUDA_R_32I;
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    case DType::f64: return CUDA_R_64F;
    case DType::e4m3: return CUDA_R_8F_E4M3;
    case DType::e5m2: return CUDA_R_8F_E5M2;
    default: return std::nullopt;
  }
}

/// How a product is summed, and the factors 1 and 0 in the type that goes with that.
struct Arithmetic {
  cublasComputeType_t compute;
  cudaDataType factor_type;
  const void* one;
  const void* zero;
};

Arithmetic arithmetic_of(const Product& p) {
  static constexpr std::array<i32, 2> integers{1, 0};
  static constexpr std::array<f64, 2> doubles{1, 0};
  alignas(8) static constexpr std::array<f32, 4> pairs{1, 0, 0, 0};
  if (is_integer(p.in)) return {CUBLAS_COMPUTE_32I, CUDA_R_32I, &integers[0], &integers[1]};
  if (p.in == DType::f64) return {CUBLAS_COMPUTE_64F, CUDA_R_64F, &doubles[0], &doubles[1]};
  return {CUBLAS_COMPUTE_32F, p.is_complex ? CUDA_C_32F : CUDA_R_32F, &pairs[0], &pairs[2]};
}

cublasOperation_t transpose_if(bool column_major) { return column_major ? CUBLAS_OP_T : CUBLAS_OP_N; }

/// A product as cuBLASLt describes it.
struct Description {
  Description(const Product& p, cudaDataType in, cudaDataType out) {
    const Arithmetic arithmetic = arithmetic_of(p);
    check_blas(cublasLtMatmulDescInit(&operation, arithmetic.compute, arithmetic.factor_type));
    const auto transpose = [&](cublasLtMatmulDescAttributes_t which, cublasOperation_t how) {
      check_blas(cublasLtMatmulDescSetAttribute(&operation, which, &how, sizeof how));
    };
    transpose(CUBLASLT_MATMUL_DESC_TRANSA, transpose_if(p.b_column_major));
    transpose(CUBLASLT_MATMUL_DESC_TRANSB, transpose_if(p.a_column_major));

    const auto lay_out = [&](cublasLtMatrixLayout_t layout, cudaDataType type, i64 pitch, i64 elements) {
      const auto batch = static_cast<i32>(p.batch);
      check_blas(cublasLtMatrixLayoutInit(layout, type, pitch, elements / pitch, pitch));
      if (batch == 1) return;
      check_blas(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
      check_blas(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &elements,
                                                  sizeof elements));
    };
    lay_out(&a, in, p.a_pitch(), p.m * p.k);
    lay_out(&b, in, p.b_pitch(), p.k * p.n);
    lay_out(&c, out, p.n, p.m * p.n);
  }

  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, c{};
};

class Cublas final : public Peer {
 public:
  explicit Cublas(CUstream stream) : stream_(stream) {
    CUdeviceptr workspace = 0;
    check(cuMemAlloc(&workspace, workspace_bytes));
    workspace_ = std::bit_cast<void*>(workspace);
    check_blas(cublasCreate(&handle_));
    check_blas(cublasSetStream(handle_, stream));
    check_blas(cublasSetWorkspace(handle_, workspace_, workspace_bytes));
    check_blas(cublasLtCreate(&light_handle_));
  }

  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    const std::optional<cudaDataType> in = type_of(p.in, p.is_complex);
    const std::optional<cudaDataType> out = type_of(p.out, p.is_complex);
    if (!in || !out || std::min({p.batch, p.m, p.n, p.k}) == 0 || std::max({p.batch, p.m, p.n, p.k}) > INT_MAX) {
      return {};
    }
    Candidates found = light_products(p, std::make_shared<Description>(p, *in, *out), a, b, c);

    const Arithmetic sum = arithmetic_of(p);
    const cublasOperation_t a_op = transpose_if(p.a_column_major);
    const cublasOperation_t b_op = transpose_if(p.b_column_major);
    // Only a call tells whether cuBLAS takes these types.
    const auto offer = [&](const char* name, auto call) {
      if (call() == CUBLAS_STATUS_SUCCESS) found.push_back({name, [call] { check_blas(call()); }});
    };
    offer("cuBLAS", [=, this] {
      if (p.batch == 1) {
        return cublasGemmEx(handle_, b_op, a_op, p.n, p.m, p.k, sum.one, b, *in, p.b_pitch(), a, *in, p.a_pitch(),
                            sum.zero, c, *out, p.n, sum.compute, CUBLAS_GEMM_DEFAULT);
      }
      return cublasGemmStridedBatchedEx(handle_, b_op, a_op, p.n, p.m, p.k, sum.one, b, *in, p.b_pitch(), p.k * p.n, a,
                                        *in, p.a_pitch(), p.m * p.k, sum.zero, c, *out, p.n, p.m * p.n, p.batch,
                                        sum.compute, CUBLAS_GEMM_DEFAULT);
    });
    if (p.is_complex) {
      offer("cuBLAS 3m", [=, this] {
        const auto pairs = [](const void* data) { return static_cast<const cuComplex*>(data); };
        if (p.batch == 1) {
          return cublasCgemm3m(handle_, b_op, a_op, p.n, p.m, p.k, pairs(sum.one), pairs(b), p.b_pitch(), pairs(a),
                               p.a_pitch(), pairs(sum.zero), static_cast<cuComplex*>(c), p.n);
        }
        return cublasCgemm3mStridedBatched(handle_, b_op, a_op, p.n, p.m, p.k, pairs(sum.one), pairs(b), p.b_pitch(),
                                           p.k * p.n, pairs(a), p.a_pitch(), p.m * p.k, pairs(sum.zero),
                                           static_cast<cuComplex*>(c), p.n, p.m * p.n, p.batch);
      });
    }
    return found;
  }

 private:
  Candidates light_products(const Product& p, const std::shared_ptr<Description>& d, const void* a, const void* b,
                            void* c) {
    cublasLtMatmulPreferenceOpaque_t preference{};
    check_blas(cublasLtMatmulPreferenceInit(&preference));
    check_blas(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                    &workspace_bytes, sizeof workspace_bytes));
    std::array<cublasLtMatmulHeuristicResult_t, heuristic_candidates> results{};
    int count = 0;
    if (cublasLtMatmulAlgoGetHeuristic(light_handle_, &d->operation, &d->b, &d->a, &d->c, &d->c, &preference,
                                       heuristic_candidates, results.data(), &count) != CUBLAS_STATUS_SUCCESS) {
      return {};
    }
    Candidates found;
    for (int i = 0; i < count; ++i) {
      const auto run = [=, this, sum = arithmetic_of(p), algorithm = results[i].algo] {
        check_blas(cublasLtMatmul(light_handle_, &d->operation, sum.one, b, &d->b, a, &d->a, sum.zero, c, &d->c, c,
                                  &d->c, &algorithm, workspace_, workspace_bytes, stream_));
      };
      found.push_back({fmt::format("cuBLASLt {}", i), run});
    }
    return found;
  }

  CUstream stream_;
  void* workspace_ = nullptr;
  cublasHandle_t handle_ = nullptr;
  cublasLtHandle_t light_handle_ = nullptr;
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void* stream) { return new kiln::bench::Cublas(kiln::bench::enter(stream)); }
