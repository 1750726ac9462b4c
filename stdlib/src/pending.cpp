// Lets the tools link while the library's kernels are being written: any real definition replaces these.
#include "kiln/ir/error.hpp"
#include "kiln/stdlib/copy.hpp"
#include "kiln/stdlib/matmul.hpp"

namespace kiln {
namespace {
[[noreturn]] void refuse() { throw Error(ErrorKind::unsupported, "this library call is not written yet"); }
}  // namespace

[[gnu::weak]] Tensor into_contiguous(const Tensor&) { refuse(); }
[[gnu::weak]] Tensor cast(const Tensor&, DType) { refuse(); }
[[gnu::weak]] void copy_into(const Tensor&, const Tensor&) { refuse(); }
[[gnu::weak]] Tensor matmul(const Tensor&, const Tensor&, const MatmulOptions&) { refuse(); }
[[gnu::weak]] void matmul_into(const Tensor&, const Tensor&, const Tensor&, const MatmulOptions&) { refuse(); }

}  // namespace kiln
