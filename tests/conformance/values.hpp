// Numbers whose type is chosen at run time: the awkward ones, and how they get to a device and back.
#pragma once

#include <span>
#include <vector>

#include "kiln/kiln.hpp"

namespace kiln::test {

/// The nearest value of the type; integers wrap.
Scalar number(double value, DType dtype);

/// Zeros, ones, limits, shift counts, ties, subnormals, infinities and a NaN, as far as the type has them.
std::vector<Scalar> edge_values(DType dtype);

/// Every value of a type of at most 16 bits.
std::vector<Scalar> all_values(DType dtype);

/// Equal bits, or two NaNs.
bool same(Scalar a, Scalar b);

/// "f16 1.5 (0x3e00)".
std::string describe(Scalar value);

/// Whether a target can hold tensors of this type.
bool has_type(const Target& target, DType dtype);

Tensor upload_scalars(const Client& client, std::span<const Scalar> values);
std::vector<Scalar> read_scalars(const Tensor& tensor);

/// Records any lanewise op but `cast`.
Val<Dyn> apply_op(ir::Op op, std::span<const Val<Dyn>> operands);

/// The lanewise ops that take this type and have one exact result, apart from `cast` and `select`.
std::vector<ir::Op> exact_ops(DType dtype);

inline int arity(ir::Op op) { return static_cast<int>(info(op).operands.size()); }

/// Leaves a target only the features that the pipeline cannot do without.
void drop_optional_features(Target& target);

}  // namespace kiln::test
