"""Draws the choice of min_confidence, as SVG, from `nextok bench complete --json`."""

import json
import math
import re
import sys

from chart import OURS, box, label, svg

WIDTH, HEIGHT = 560, 340
LEFT, RIGHT, TOP, BOTTOM = 56, 30, 44, 46
TICK = 10


def read_points(text: str) -> list[tuple[str, float, float]]:
    """Each threshold, with its wrong suggestions and its keystrokes saved."""
    values = {figure["name"]: figure["value"] for figure in json.loads(text)}
    found = (re.fullmatch(r"(min_confidence (\S+)), keystrokes saved", name) for name in values)
    return [
        (match[2], values[f"{match[1]}, wrong suggestions"], values[match[0]])
        for match in found
        if match
    ]


def draw(points: list[tuple[str, float, float]]) -> str:
    width, height = WIDTH - LEFT - RIGHT, HEIGHT - TOP - BOTTOM
    most_wrong = TICK * (math.floor(max(wrong for _, wrong, _ in points) / TICK) + 1)
    most_saved = TICK * (math.floor(max(saved for _, _, saved in points) / TICK) + 1)

    def place(wrong: float, saved: float) -> tuple[float, float]:
        return LEFT + width * wrong / most_wrong, TOP + height * (1 - saved / most_saved)

    parts = [
        box(0, 0, WIDTH, HEIGHT, "#ffffff"),
        label(LEFT, 22, "Keystrokes saved, at each min_confidence"),
        label(LEFT + width / 2, HEIGHT - 10, "Wrong suggestions shown, for 100 keys", "middle"),
    ]
    for tick in range(0, most_wrong + 1, TICK):
        x, y = place(tick, 0)
        parts += [box(x, TOP, 1, height, "#e1e4e8"), label(x, y + 16, str(tick), "middle")]
    for tick in range(0, most_saved + 1, TICK):
        x, y = place(0, tick)
        parts += [box(x, y, width, 1, "#e1e4e8"), label(x - 8, y + 4, f"{tick}%", "end")]
    places = [place(wrong, saved) for _, wrong, saved in points]
    line = " ".join(f"{x:.0f},{y:.0f}" for x, y in places)
    parts.append(f'<polyline points="{line}" fill="none" stroke="{OURS}" stroke-width="2"/>')
    for (name, _, _), (x, y) in zip(points, places, strict=True):
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{OURS}"/>')
        parts.append(label(x + 2, y + 19, name))
    return svg(WIDTH, HEIGHT, parts)


if __name__ == "__main__":
    print(draw(read_points(sys.stdin.read())))
