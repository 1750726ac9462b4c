#include "kiln/runtime/structs.hpp"

#include "kiln/ir/fail.hpp"

namespace kiln {

std::vector<Tensor> detail::view_fields(const Tensor& rows, i64 struct_bytes, const std::vector<StructField>& fields) {
  if (rows.dtype() != DType::u8 || rows.rank() != 2 || rows.shape()[1] != struct_bytes) {
    fail(ErrorKind::invalid_argument, "structs of {0} bytes lie in a u8 tensor of shape [n, {0}], not in {1} {2}",
         struct_bytes, rows.dtype(), rows.shape());
  }
  if (fields.empty()) fail(ErrorKind::invalid_argument, "a struct in a buffer needs at least one field");
  std::vector<Tensor> views;
  for (const auto& [offset, dtype, extents] : fields) {
    const i64 bytes = Layout::row_major(extents).size() * size_of(dtype);
    Shape shape = extents;
    shape.insert(shape.begin(), rows.shape()[0]);
    views.push_back(rows.slice(1, offset, offset + bytes).bitcast(dtype).reshape(shape));
  }
  return views;
}

}  // namespace kiln
