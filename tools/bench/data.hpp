// Inputs and outputs. A random input is a function of its index, so a reference needs no copy of it and may read it in
// any order, on all cores.
#pragma once

#include "kiln/runtime/client.hpp"
#include "numbers.hpp"

namespace kiln::bench {

/// The `index`th output of SplitMix64.
constexpr u64 random_bits(u64 seed, i64 index) {
  u64 bits = ((seed << 40) + index + 1) * 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

/// Host memory for one transfer. Every call gives the same block, so that its pages are touched only once.
std::byte* transfer_buffer(i64 bytes);

/// A tensor of `count` elements, whose bits `bits_at(index)` gives.
Tensor upload_each(const Client& client, const Numbers& numbers, i64 count, auto bits_at) {
  std::byte* host = transfer_buffer(count * size_of(numbers.dtype()));
#pragma omp parallel for
  for (i64 i = 0; i < count; ++i) numbers.store(host, i, bits_at(i));
  return client.upload_bytes(host, numbers.dtype(), {count});
}

/// Floats spread evenly over (-1, 1) and rounded to their type, or integers over all that 8 bits hold.
class RandomData {
 public:
  RandomData(DType dtype, u64 seed) : numbers_(dtype), seed_(seed) {}

  double operator[](i64 index) const {
    const auto bits = static_cast<i64>(random_bits(seed_, index));
    if (is_float(numbers_.dtype())) return numbers_.nearest(static_cast<double>(bits) * 0x1p-63);
    if (is_signed(numbers_.dtype())) return static_cast<double>(bits >> 56);
    return static_cast<double>(numbers_.wrap(bits & 0xff));
  }
  Tensor upload(const Client& client, i64 count) const {
    return upload_each(client, numbers_, count, [this](i64 i) { return numbers_.bits_of_exact((*this)[i]); });
  }

 private:
  Numbers numbers_;
  u64 seed_;
};

/// The tensor's elements in row-major order, in the transfer buffer.
const std::byte* download(const Tensor& tensor);

/// A new tensor of `count` elements whose bits mean nothing, but have all been written.
Tensor scrambled(const Client& client, DType dtype, i64 count);
/// Sets every bit of what `scrambled` gave, or of any view of it: a float becomes NaN.
void poison(const Tensor& tensor);

/// The device address of element 0, as peers take it.
inline void* pointer_to(const Tensor& tensor) { return std::bit_cast<void*>(tensor.address()); }

}  // namespace kiln::bench
