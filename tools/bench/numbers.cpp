#include "numbers.hpp"

#include <limits>

namespace kiln::bench {

Numbers::Numbers(DType dtype) : dtype_(dtype), size_(size_of(dtype)), unused_bits_(64 - bits_of(dtype)) {
  if (is_float(dtype)) {
    format_ = float_format(dtype);
    largest_ = decode_float(format_.largest, dtype);
    overflow_ = is_fp8(dtype) ? largest_ : std::numeric_limits<double>::infinity();
  }
  for (u64 bits = 0; size_ <= 2 && bits >> (8 * size_) == 0; ++bits) {
    values_.push_back(is_float(dtype) ? decode_float(bits, dtype) : static_cast<double>(integer(bits)));
  }
}

}  // namespace kiln::bench
