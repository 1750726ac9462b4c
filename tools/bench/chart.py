#!/usr/bin/env python3
"""Draws the output of `kiln-bench --tsv` as an SVG bar chart: Kiln's speed over the peer's, or over the floor's.

    kiln-bench workloads/matmul.tsv --tsv | chart.py --against peer --title "Products on an H100" > matmul.svg
"""

import argparse
import csv
import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

WIDTH, LABEL_WIDTH, RIGHT_MARGIN, TOP_MARGIN, ROW_HEIGHT = 720, 230, 60, 64, 18
FASTER, SLOWER, INK, RULE = "#2b6cb0", "#c05621", "#1a202c", "#cbd5e0"


@dataclass
class Bar:
    name: str
    group: str
    speed: float | None
    label: str


def read_bars(lines: Iterable[str], against: str) -> list[Bar]:
    table = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval="nan")
    missing = {"name", "group", "ok", "kiln_us", f"{against}_us"} - set(table.fieldnames or [])
    if missing:
        raise ValueError(f"the input is not from kiln-bench --tsv: it lacks {', '.join(sorted(missing))}")
    bars = []
    for row in table:
        ours, theirs = float(row["kiln_us"]), float(row[f"{against}_us"])
        if row["ok"] != "1":
            bars.append(Bar(row["name"], row["group"], None, "skipped" if row["ok"] == "skipped" else "wrong"))
        elif ours > 0 and theirs > 0:
            bars.append(Bar(row["name"], row["group"], theirs / ours, f"{theirs / ours:.2f}"))
        else:
            bars.append(Bar(row["name"], row["group"], None, f"no {against}"))
    return bars


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def draw(bars: list[Bar], title: str, against: str) -> str:
    """The scale is logarithmic, and bars start at 1, so a loss is as long as a win by the same factor."""
    octaves = [math.log2(bar.speed) for bar in bars if bar.speed]
    lowest, highest = math.floor(min([-1, *octaves])), math.ceil(max([1, *octaves]))
    height = TOP_MARGIN + ROW_HEIGHT * len(bars) + 10

    def x_of(speed: float) -> float:
        return LABEL_WIDTH + (math.log2(speed) - lowest) / (highest - lowest) * (WIDTH - LABEL_WIDTH - RIGHT_MARGIN)

    shapes = [
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(10, 20, title, weight="bold"),
        text(10, 37, f"Kiln's speed over the {against}'s; to the right of 1, Kiln is the faster"),
    ]
    for speed in (2.0**octave for octave in range(lowest, highest + 1)):
        colour = INK if speed == 1 else RULE
        shapes.append(f'<path d="M{x_of(speed):.0f} {TOP_MARGIN - 3}V{height - 8}" stroke="{colour}"/>')
        shapes.append(text(x_of(speed), TOP_MARGIN - 8, f"{speed:.3g}", "middle"))
    for index, bar in enumerate(bars):
        y = TOP_MARGIN + ROW_HEIGHT * index
        if index == 0 or bars[index - 1].group != bar.group:
            shapes.append(text(10, y + 12, bar.group, weight="bold"))
        left, right = sorted((x_of(1), x_of(bar.speed or 1)))
        colour = FASTER if (bar.speed or 1) >= 1 else SLOWER
        shapes.append(text(LABEL_WIDTH - 10, y + 12, bar.name, "end"))
        shapes.append(f'<rect x="{left:.1f}" y="{y + 2}" width="{right - left:.1f}" height="13" fill="{colour}"/>')
        shapes.append(text(right + 5, y + 12, bar.label))
    frame = f'width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="?", default="/dev/stdin", help="by default, the standard input")
    parser.add_argument("--against", choices=["peer", "floor"], default="peer")
    parser.add_argument("--title", default="kiln-bench")
    options = parser.parse_args()
    try:
        with open(options.results, encoding="utf-8-sig", newline="") as results:
            print(draw(read_bars(results, options.against), options.title, options.against))
    except (OSError, ValueError) as error:
        sys.exit(f"chart.py: {error}")


if __name__ == "__main__":
    main()
