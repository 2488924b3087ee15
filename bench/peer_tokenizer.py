"""Times nextok.Tokenizer beside tokenizers 1.x, from Python and on one thread.

Run it on a Python that has both, as docs/reference/benchmarks.md shows. Each round loads both anew,
so its first pass is over text that neither has seen, and its second over the same text.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import nextok

ROUNDS = 7
Encode = Callable[[str], list[int]]


def load_ours(path: Path) -> Encode:
    tokenizer = nextok.Tokenizer(path)
    return lambda text: tokenizer.encode(text, parse_special=True)


def load_theirs(path: Path) -> Encode:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    tokenizer = import_module("tokenizers").Tokenizer.from_file(str(path)).compile()
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def one_round(load: Callable[[Path], Encode], path: Path, text: str) -> dict[str, float]:
    start = time.perf_counter()
    encode = load(path)
    figures = {"load_ms": 1000 * (time.perf_counter() - start)}
    for name in ("cold_mb_s", "warm_mb_s"):
        start = time.perf_counter()
        encode(text)
        seconds = time.perf_counter() - start
        figures[name] = len(text.encode()) / seconds / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, required=True, help="the prose to encode, in UTF-8")
    parser.add_argument("files", type=Path, nargs="+", metavar="TOKENIZER_JSON")
    given = parser.parse_args()
    text = given.text.read_text(encoding="utf-8")
    sides = {"nextok": load_ours, "tokenizers": load_theirs}
    for path in given.files:
        rounds: dict[str, list[dict[str, float]]] = {side: [] for side in sides}
        for _ in range(ROUNDS):
            for side, load in sides.items():
                rounds[side].append(one_round(load, path, text))
        medians = {
            side: {name: round(statistics.median(r[name] for r in each), 1) for name in each[0]}
            for side, each in rounds.items()
        }
        same = load_ours(path)(text) == load_theirs(path)(text)
        print(json.dumps({"file": str(path), "same_ids": same, **medians}))


if __name__ == "__main__":
    main()
