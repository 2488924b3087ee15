"""Draws the README's chart, as SVG, from the output of `nextok bench sampler --json`."""

import json
import math
import sys
from dataclasses import dataclass
from html import escape

WIDTH = 760
LEFT, RIGHT, TOP = 130, 70, 58
ROW, BAR = 28, 10
OURS, THEIRS, INK = "#1a7f64", "#9aa4b1", "#24292f"


@dataclass(frozen=True)
class Case:
    name: str
    ours: float
    theirs: float
    floor: float


def read_cases(text: str) -> tuple[int, list[Case]]:
    """The largest vocabulary, and its peaked cases of one sampler each that llama.cpp has too."""
    rows = [row for row in json.loads(text) if row["rows"] == "peaked" and row["llama_us"]]
    size = max(row["vocab"] for row in rows)
    return size, [
        Case(row["case"], row["nextok_us"], row["llama_us"], row["floor_us"])
        for row in rows
        if row["vocab"] == size and "+" not in row["case"]
    ]


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{colour}"/>'


def svg(width: int, height: int, parts: list[str]) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    return "\n".join([head, *parts, "</svg>"])


def draw(size: int, cases: list[Case]) -> str:
    times = [time for case in cases for time in (case.ours, case.theirs, case.floor)]
    low, high = math.floor(math.log10(min(times))), math.log10(max(times))
    bottom = TOP + ROW * len(cases)

    def place(microseconds: float) -> float:
        return LEFT + (math.log10(microseconds) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [
        box(0, 0, WIDTH, bottom + 28, "#ffffff"),
        label(LEFT, 20, f"Microseconds for one pick from {size:,} logits (median, log scale)"),
    ]
    for x, name, colour in ((LEFT, "nextok", OURS), (LEFT + 80, "llama.cpp", THEIRS)):
        parts += [box(x, 32, BAR, BAR, colour), label(x + 15, 41, name)]
    for power in range(low, math.floor(high) + 1):
        x_tick = place(10.0**power)
        parts.append(box(x_tick, TOP - 6, 1, bottom - TOP + 6, "#e1e4e8"))
        parts.append(label(x_tick, bottom + 16, f"{10**power:,}", "middle"))
    for index, case in enumerate(cases):
        top = TOP + ROW * index
        parts.append(label(LEFT - 10, top + BAR + 4, case.name, "end"))
        for y, time, colour in ((top, case.ours, OURS), (top + BAR + 1, case.theirs, THEIRS)):
            parts.append(box(LEFT, y, place(time) - LEFT, BAR, colour))
            parts.append(label(place(time) + 5, y + BAR - 1, f"{time:,.0f}"))
    return svg(WIDTH, bottom + 28, parts)


if __name__ == "__main__":
    print(draw(*read_cases(sys.stdin.read())))
