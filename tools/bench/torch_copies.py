#!/usr/bin/env python3
"""Adds PyTorch, as the peer, to what kiln-bench measured for a table of copies on an NVIDIA GPU.

    kiln-bench workloads/copy.tsv --device cuda --tsv > kiln.tsv
    torch_copies.py workloads/copy.tsv kiln.tsv [--compile] > both.tsv

The timing is kiln-bench's: medians of device events, each after a kernel that reads 512 MiB.
"""

import argparse
import csv
import statistics
import sys
from collections.abc import Callable

import torch

Row = dict[str, str]

ROUNDS = 15
DTYPES = {
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}


def read_table(path: str) -> list[Row]:
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader((line for line in file if line.strip() and line[0] != "#"), delimiter="\t"))


def source_of(row: Row) -> torch.Tensor | None:
    """The row's view, of random data; or None if PyTorch has no such view."""
    shape, strides = ([int(entry) for entry in row[column].split(",") if entry] for column in ("shape", "strides"))
    if any(stride < 0 for stride in strides) or not {row["from"], row["to"]} <= DTYPES.keys():
        return None
    offset = int(row["offset"])
    span = offset + 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
    return (100 * torch.rand(span, device="cuda")).to(DTYPES[row["from"]]).as_strided(shape, strides, offset)


def median_microseconds(run: Callable[[], object], ballast: torch.Tensor) -> float:
    run()
    times: list[float] = []
    for _ in range(ROUNDS):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        ballast.sum()
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(1000 * start.elapsed_time(stop))
    return statistics.median(times)


def time_copy(row: Row, compiled: bool, ballast: torch.Tensor) -> float:
    source = source_of(row)
    if source is None:
        return float("nan")
    out = torch.empty(source.shape, dtype=DTYPES[row["to"]], device="cuda")

    def copy(to: torch.Tensor, view: torch.Tensor) -> None:
        to.copy_(view)

    torch.compiler.reset()
    run = torch.compile(copy, dynamic=False) if compiled else copy
    return median_microseconds(lambda: run(out, source), ballast)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", help="a table of copies")
    parser.add_argument("results", help="the output of kiln-bench --tsv for it")
    parser.add_argument("--compile", action="store_true", help="time torch.compile, and not eager mode")
    arguments = parser.parse_args()

    rows = {row["name"]: row for row in read_table(arguments.table)}
    results = read_table(arguments.results)
    unknown = [result["name"] for result in results if result["name"] not in rows]
    if unknown or not results:
        parser.error(f"{arguments.results} does not hold results for {arguments.table}: {', '.join(unknown)}")

    ballast = torch.ones(128 << 20, device="cuda")
    writer = csv.DictWriter(sys.stdout, list(results[0]), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    for result in results:
        microseconds = time_copy(rows[result["name"]], arguments.compile, ballast)
        peer = "torch.compile" if arguments.compile else "PyTorch"
        writer.writerow(result | {"peer": peer, "peer_us": f"{microseconds:.2f}"})
        sys.stdout.flush()


if __name__ == "__main__":
    main()
