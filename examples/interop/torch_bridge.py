"""Passes PyTorch's CUDA tensors to a Kiln kernel and takes its results back, with no copy and no wait.

usage: python3 torch_bridge.py build/lib/libkiln-torch-bridge.so
"""

import ctypes
import sys
from ctypes import c_char_p, c_void_p, py_object

import torch

# A capsule keeps a pointer to its name.
FRESH = b"dltensor_versioned"
USED = b"used_dltensor_versioned"

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
make_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


class Kiln:
    def __init__(self, library: str, stream: torch.cuda.Stream) -> None:
        self.library = ctypes.CDLL(library)
        self.library.kiln_open.restype = c_void_p
        self.library.kiln_square_plus_one.restype = c_void_p
        self.stream = stream
        self.client = c_void_p(self.library.kiln_open(c_void_p(stream.cuda_stream)))
        if not self.client:
            raise RuntimeError("Kiln has no CUDA device")

    def square_plus_one(self, x: torch.Tensor) -> torch.Tensor:
        capsule = x.__dlpack__(stream=self.stream.cuda_stream, max_version=(1, 0))
        given = c_void_p(capsule_pointer(capsule, FRESH))
        rename_capsule(capsule, USED)
        result = self.library.kiln_square_plus_one(self.client, given)
        if not result:
            raise RuntimeError("Kiln refused the tensor")
        return torch.from_dlpack(make_capsule(result, FRESH, None))

    def close(self) -> None:
        self.library.kiln_close(self.client)


def main() -> None:
    stream = torch.cuda.Stream()
    kiln = Kiln(sys.argv[1], stream)
    with torch.cuda.stream(stream):
        for dtype in (torch.float32, torch.bfloat16, torch.int64):
            x = (torch.randn(2000, 3001, device="cuda") * 10).to(dtype).t()[1::2]
            if not torch.equal(kiln.square_plus_one(x), x * x + 1):
                sys.exit(f"{dtype}: Kiln and PyTorch differ")
            print(f"{dtype}: Kiln and PyTorch agree")
    kiln.close()


if __name__ == "__main__":
    main()
