// Random operands for a product, and the check of its result in far less than the product's time. Sampled elements are
// summed in f64; and every row of C, projected on a vector x of random signs, must be that row of A (B x).
#pragma once

#include "data.hpp"
#include "peers/peer.hpp"

namespace kiln::bench {

/// Where the parts of complex numbers lie. For real numbers the two are the same.
enum class Parts : bool { planar, interleaved };

class ProductReference {
 public:
  explicit ProductReference(const Product& product);

  /// The memory of A and of B. `dtype` is the product's input type, or a wider one that holds the same numbers.
  std::array<Tensor, 2> upload_operands(const Client& client, DType dtype, Parts parts) const;
  /// How the result differs from the right one; empty if it does not.
  std::string find_fault(const std::byte* result, DType dtype, Parts parts) const;

 private:
  using Element = std::array<double, 2>;  // real and imaginary
  struct Sample {
    i64 row, column;  // rows are counted through the whole batch
    Element exact;
  };

  Element a_at(i64 matrix, i64 row, i64 step) const;
  Element b_at(i64 matrix, i64 step, i64 column) const;
  void take_samples();
  void project();
  double summing_error() const;

  Product p_;
  std::array<RandomData, 2> a_, b_;  // by plane
  std::vector<double> signs_;
  std::vector<Element> projections_;  // by row
  std::vector<Sample> samples_;
};

}  // namespace kiln::bench
