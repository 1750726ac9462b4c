// What a reduction or a scan computes, and the two families of kernels that compute it.
#pragma once

#include "kiln/runtime/tensor.hpp"
#include "kiln/stdlib/formula.hpp"

namespace kiln::stdlib {

struct Fold {
  enum class Result : u8 {
    total,
    mean,
    place,  // of the first element that `combine(a, b)`, which then says whether b beats a, finds no better for
  };

  Formula combine;  // takes vectors
  Scalar identity;  // in the accumulator's type
  DType dtype;      // of the result
  Result result = Result::total;
};

/// `x` is not empty, and `out` is row-major.
void run_reduction(const Fold& fold, const Tensor& x, int axis, const Tensor& out);
void run_scan(const Fold& fold, const Tensor& x, int axis, const Tensor& out);

}  // namespace kiln::stdlib
