"""Times Triton and PyTorch on the rows of `kiln-bench latency`, by the same method.

Takes a CUDA device such as `cuda:0`, and prints a line of `row peer seconds` for each row.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

try:
    import torch
    import triton
    import triton.language as tl
except ImportError as error:
    sys.exit(f"kiln-bench: leaving out the peers Triton and PyTorch: {error}")

ELEMENTS = 256
SIDE = 16
BATCH = 500
ROUNDS = 21
NEW_KERNELS = 9


def saxpy(a: float, x: tl.tensor, y: tl.tensor, count: int, block: tl.constexpr) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + i, a * tl.load(x + i, i < count) + tl.load(y + i, i < count), i < count)


def salted(salt: tl.constexpr, x: tl.tensor, y: tl.tensor, count: int, block: tl.constexpr) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + i, tl.load(x + i, i < count) * 2 + salt, i < count)


def seconds_each(call: Callable[[], object], count: int = 1) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def warm_seconds(call: Callable[[], object], count: int = BATCH) -> float:
    call()
    return statistics.median(seconds_each(call, count) for _ in range(ROUNDS))


def time_compiles(x: torch.Tensor, y: torch.Tensor) -> None:
    first = random.randrange(1 << 22)
    salts = [float(first + i) for i in range(NEW_KERNELS + 1)]

    def first_launches() -> list[float]:
        kernel = triton.jit(salted)  # a new one has compiled nothing, so it asks the disk
        return [seconds_each(partial(kernel[(1,)], salt, x, y, ELEMENTS, ELEMENTS)) for salt in salts]

    cold = first_launches()
    assert bool((y == 2 + salts[-1]).all())
    print("first_kernel Triton", cold[0])
    print("new_kernel Triton", statistics.median(cold[1:]))
    print("from_disk Triton", statistics.median(first_launches()))


def time_calls(x: torch.Tensor, y: torch.Tensor) -> None:
    launch = partial(triton.jit(saxpy)[(1,)], 2.0, x, y, ELEMENTS, ELEMENTS)
    print("launch Triton", warm_seconds(launch))
    print("cast PyTorch", warm_seconds(x.half))
    a = x.reshape(SIDE, SIDE).bfloat16()
    print("matmul PyTorch", warm_seconds(partial(torch.mm, a, a)))
    print("allocate PyTorch", warm_seconds(partial(torch.empty_like, x)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(BATCH):
            launch()
    print("graph_node Triton", warm_seconds(graph.replay, 2) / BATCH)


def main() -> None:
    torch.cuda.set_device(sys.argv[1])
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        x = torch.ones(ELEMENTS, device="cuda")
        y = torch.zeros_like(x)
        time_compiles(x, y)
        time_calls(x, y)


if __name__ == "__main__":
    main()
