#include "kiln/stdlib/matmul.hpp"

#include "kiln/ir/fail.hpp"
#include "normalise.hpp"
#include "plan.hpp"

namespace kiln {

Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options) {
  if (options.beta != 0)
    fail(ErrorKind::invalid_argument, "matmul: a new result has nothing for a beta of {} to scale; call matmul_into",
         options.beta);
  const Tensor out =
      a.client().empty(options.dtype.value_or(stdlib::result_type(a.dtype())), stdlib::product_shape(a, b));
  matmul_into(a, b, out, options);
  return out;
}

void matmul_into(const Tensor& a, const Tensor& b, const Tensor& out, const MatmulOptions& options) {
  stdlib::for_each_problem(a, b, out, options, stdlib::solve);
}

}  // namespace kiln
