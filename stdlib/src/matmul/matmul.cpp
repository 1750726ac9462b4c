#include "kiln/stdlib/matmul.hpp"

#include "kiln/ir/fail.hpp"
#include "kiln/runtime/memoize.hpp"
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
  const auto multiply = [&] { stdlib::for_each_problem(a, b, out, options, stdlib::solve); };
  // Naming every option makes a new one an error here, until it has its place in the key.
  const auto& [dtype, alpha, beta, a_scale, b_scale, epilogue, precision] = options;
  if (a_scale || b_scale || epilogue) return multiply();
  memoize({a, b, out}, {static_cast<int>(dtype.value_or(out.dtype())), alpha, beta, static_cast<int>(precision)},
          multiply);
}

}  // namespace kiln
