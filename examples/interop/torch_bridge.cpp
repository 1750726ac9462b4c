// A Kiln kernel as a function that takes and gives DLPack tensors, on the caller's CUDA stream. torch_bridge.py calls
// it.

#include <cstdio>
#include <kiln/kiln.hpp>

using namespace kiln;

/// Keeps the compiled kernels and the pool from call to call.
extern "C" Client* kiln_open(void* stream) try {
  return new Client(adopt_stream(Client("cuda"), stream));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return nullptr;
}

extern "C" void kiln_close(Client* client) { delete client; }

/// Takes over `input`, which may have any strides, and gives `x * x + 1`; or null, with a message.
extern "C" DLManagedTensorVersioned* kiln_square_plus_one(const Client* client, DLManagedTensorVersioned* input) try {
  return to_dlpack(elementwise([](Val<Dyn> x) { return x * x + 1; }, from_dlpack(*client, input)));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return nullptr;
}
