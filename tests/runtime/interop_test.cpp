// Foreign memory and DLPack.

#include "kiln/runtime/interop.hpp"

#include <dlpack/dlpack.h>

#include "runtime/support.hpp"

namespace kiln::test {

using Ints = std::vector<i32>;

TEST_CASE("an owner is kept until the queued work on its memory is done", "[runtime]") {
  const Client client = lazy_client();
  auto values = std::make_shared<Ints>(counting(4));
  const std::weak_ptr<Ints> owner = values;
  i32* pointer = values->data();
  const Tensor copy = wrap(client, pointer, DType::i32, Layout::row_major({4}), std::move(values)).copy_to(client);
  CHECK_FALSE(owner.expired());
  CHECK(copy.read<i32>() == counting(4));
  CHECK(owner.expired());
}

TEST_CASE("kernels work in the application's memory, and no further", "[runtime]") {
  const Client client = device_or_skip("cpu");
  Ints values = counting(6);
  const Tensor x = wrap(client, &values[4], DType::i32, {{2}, {-3}});
  launch_add(client, 10, x);
  client.synchronize();
  CHECK(values == Ints{0, 11, 2, 3, 14, 5});
  CHECK(native_pointer(x) == &values[4]);
  require_error(ErrorKind::invalid_argument, {"has 4"}, [&] { x.as_strided({5}, {1}, 0); });
  require_error(ErrorKind::invalid_argument, {"multiple of 4"},
                [&] { wrap(client, reinterpret_cast<char*>(values.data()) + 1, DType::i32, {}); });
}

TEST_CASE("DLPack carries any view of any type both ways", "[runtime]") {
  const Client client = fresh_client(device_or_skip("cpu"));
  for (const DType dtype : all_dtypes) {
    CHECK(from_dlpack(client, to_legacy_dlpack(client.empty(dtype, {0, 2}))).dtype() == dtype);
  }
  DLManagedTensorVersioned* managed = to_dlpack(client.upload(counting(6), {2, 3}).permute({1, 0}).flip(0));
  const DLTensor& seen = managed->dl_tensor;
  CHECK((seen.device.device_type == kDLCPU && seen.dtype.code == kDLInt && seen.dtype.bits == 32));
  CHECK((seen.ndim == 2 && seen.shape[0] == 3 && seen.strides[0] == -1 && *static_cast<i32*>(seen.data) == 2));

  managed->dl_tensor.dtype.lanes = 2;
  require_error(ErrorKind::unsupported, {"2 lanes"}, [&] { from_dlpack(client, managed); });
  managed->dl_tensor.dtype.lanes = 1;
  managed->dl_tensor.device.device_type = kDLCUDA;
  require_error(ErrorKind::invalid_argument, {"type 2", "cpu:0"}, [&] { from_dlpack(client, managed); });
  managed->dl_tensor.device.device_type = kDLCPU;

  CHECK(client.memory_usage().in_use > 0);
  CHECK(from_dlpack(client, managed).read<i32>() == Ints{2, 5, 1, 4, 0, 3});
  client.synchronize();
  CHECK(client.memory_usage().in_use == 0);
}

}  // namespace kiln::test
