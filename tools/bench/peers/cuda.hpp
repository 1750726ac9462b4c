// What the peers on an NVIDIA GPU share.
#pragma once

#include <cuda.h>

#include "kiln/ir/fail.hpp"

namespace kiln::bench {

inline void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  cuGetErrorName(result, &name);
  fail(ErrorKind::device, "a peer's CUDA call failed with {}", name);
}

/// Makes the stream's context this thread's own.
inline CUstream enter(void* native_stream) {
  auto* stream = static_cast<CUstream>(native_stream);
  CUcontext context = nullptr;
  check(cuStreamGetCtx(stream, &context));
  check(cuCtxSetCurrent(context));
  return stream;
}

}  // namespace kiln::bench
