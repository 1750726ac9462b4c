#include "data.hpp"

#include <memory>

#include "kiln/compiler/dsl.hpp"

namespace kiln::bench {
namespace {

constexpr int word_bytes = sizeof(u32);

void fill_words(Out<u32> words, Val<u32> factor) {
  const Val i = global_id();
  words.write_checked(i, ~(cast<u32>(i) * factor));
}

i64 words_in(DType dtype, i64 count) { return ceil_div(count * size_of(dtype), word_bytes); }

}  // namespace

std::byte* transfer_buffer(i64 bytes) {
  static std::unique_ptr<std::byte[]> buffer;
  static i64 capacity = -1;
  if (bytes > capacity) {
    buffer = std::make_unique_for_overwrite<std::byte[]>(bytes);
    capacity = bytes;
#pragma omp parallel for
    for (i64 page = 0; page < bytes; page += 4096) buffer[page] = {};
  }
  return buffer.get();
}

const std::byte* download(const Tensor& tensor) {
  std::byte* host = transfer_buffer(tensor.size() * size_of(tensor.dtype()));
  tensor.read_bytes(host);
  return host;
}

Tensor scrambled(const Client& client, DType dtype, i64 count) {
  const Tensor words = client.empty(DType::u32, {words_in(dtype, count)});
  client.launch<fill_words>(Grid::cover(words.size()), words, u32{0x9e37'79b1});
  return words.bitcast(dtype).slice(0, 0, count);
}

void poison(const Tensor& tensor) {
  const i64 count = words_in(tensor.dtype(), tensor.layout().footprint().last + 1);
  const Tensor whole = tensor.as_strided({count * word_bytes / size_of(tensor.dtype())}, {1}, 0);
  tensor.client().launch<fill_words>(Grid::cover(count), whole.bitcast(DType::u32), u32{0});
}

}  // namespace kiln::bench
