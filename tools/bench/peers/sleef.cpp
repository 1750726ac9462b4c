// SLEEF, on all cores and the host's widest vectors, at each accuracy that it offers over the whole range.
#include <dlfcn.h>
#include <fmt/format.h>

#include "math_peer.hpp"

namespace kiln::bench {
namespace {

constexpr int vector_bytes = __BIGGEST_ALIGNMENT__;
using Vector [[gnu::vector_size(vector_bytes), gnu::may_alias]] = float;  // one of doubles travels alike
using Function = Vector (*)(Vector, Vector);                              // a unary one ignores the second register

void apply(Function function, const Vector* x, const Vector* y, Vector* results, i64 count) {
#pragma omp parallel for
  for (i64 i = 0; i < count; ++i) results[i] = function(x[i], y[i]);
}

}  // namespace
}  // namespace kiln::bench

void kiln_math_peer(kiln::ir::Op op, kiln::DType dtype, const void* x, const void* y, void* results, kiln::i64 count,
                    kiln::bench::Candidates& candidates) {
  using namespace kiln::bench;
  const int lanes = vector_bytes / size_of(dtype);
  for (const char* ulps : {"05", "10", "35"}) {
    const std::string name =
        fmt::format("Sleef_{}{}{}_u{}", to_string(op), dtype == kiln::DType::f32 ? 'f' : 'd', lanes, ulps);
    const auto function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name.c_str()));
    if (function == nullptr) continue;
    candidates.push_back({fmt::format("SLEEF u{}", ulps), [=] {
                            apply(function, static_cast<const Vector*>(x), static_cast<const Vector*>(y),
                                  static_cast<Vector*>(results), count / lanes);
                          }});
  }
}
