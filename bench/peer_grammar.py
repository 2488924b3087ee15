"""Holds nextok.Grammar beside llguidance: coverage, compile time and masks, on one thread.

Run it on a Python that has both, as docs/reference/benchmarks.md shows. Each line of a data file is
{"name", "schema", "tests": [{"valid", "data"}]}. Every schema is compiled once, and both sides then
make a whole mask before each token of each valid instance. Times are of the schemas that both pass.
"""

import argparse
import gzip
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import nextok


@dataclass
class Side:
    """`compile` gives a new matcher, or None for a schema that is refused."""

    compile: Callable[[str], Any]
    fill: Callable[[Any], None]
    advance: Callable[[Any, int], object]
    fork: Callable[[Any], Any]
    passed: int = 0
    invalid_accepted: int = 0
    compiles: list[float] = field(default_factory=list)
    masks: list[float] = field(default_factory=list)


def our_side(tokenizer: nextok.Tokenizer, mask: Any) -> Side:
    index = nextok.TokenIndex(tokenizer.vocabulary(), tokenizer)

    def compile_schema(schema: str) -> nextok.Matcher | None:
        try:
            return nextok.Matcher(nextok.Grammar.from_json_schema(schema, open_objects=True), index)
        except nextok.InputError:
            return None

    def fill(matcher: nextok.Matcher) -> None:
        matcher.fill_mask(mask)

    return Side(compile_schema, fill, nextok.Matcher.advance, nextok.Matcher.fork)


def their_side(tokenizer: nextok.Tokenizer, path: Path, end: int, mask: Any) -> Side:
    peer = import_module("llguidance")
    tokens = peer.LLTokenizer(path.read_text("utf-8"), len(tokenizer), end)
    address, size = mask.ctypes.data, mask.nbytes

    def compile_schema(schema: str) -> Any:
        grammar = peer.LLMatcher.grammar_from_json_schema(schema)
        matcher = peer.LLMatcher(tokens, grammar, log_level=0)
        return None if matcher.is_error() else matcher

    def fill(matcher: Any) -> None:
        matcher.unsafe_compute_mask_ptr(address, size)

    return Side(compile_schema, fill, peer.LLMatcher.consume_token, peer.LLMatcher.deep_copy)


def accepts(side: Side, matcher: Any, tokens: list[int], mask: Any, times: list[float]) -> bool:
    """The last token is the end token. A step's time is that of the mask and of the advance."""
    for token in tokens:
        start = time.perf_counter()
        side.fill(matcher)
        middle = time.perf_counter()
        if not mask[token // 32] >> (token % 32) & 1:
            return False
        after = time.perf_counter()
        side.advance(matcher, token)
        times.append(time.perf_counter() - after + middle - start)
    return True


def run_case(
    side: Side, schema: str, tests: list[tuple[bool, list[int]]], mask: Any
) -> tuple[float, list[float]] | None:
    """The seconds of the compile and of each step, or None if the side does not pass."""
    start = time.perf_counter()
    matcher = side.compile(schema)
    compiled = time.perf_counter() - start
    if matcher is None:
        return None
    times: list[float] = []
    passes = True
    for valid, tokens in tests:
        accepted = accepts(side, side.fork(matcher), tokens, mask, times if valid else [])
        side.invalid_accepted += accepted and not valid
        passes &= accepted == valid
    side.passed += passes
    return (compiled, times) if passes else None


def figures(side: Side) -> dict[str, float]:
    masks = sorted(side.masks)
    return {
        "passed": side.passed,
        "invalid_accepted": side.invalid_accepted,
        "median_compile_us": round(1e6 * statistics.median(side.compiles), 1),
        "mean_mask_us": round(1e6 * statistics.mean(masks), 1),
        "p99_mask_us": round(1e6 * masks[len(masks) * 99 // 100], 1),
        "masks": len(masks),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", type=Path, required=True, metavar="TOKENIZER_JSON")
    parser.add_argument("--end", type=int, required=True, help="the id of the end token")
    parser.add_argument("files", type=Path, nargs="+", metavar="JSONL_GZ")
    given = parser.parse_args()
    tokenizer = nextok.Tokenizer(given.tokenizer)
    mask = np.zeros((len(tokenizer) + 31) // 32, np.uint32)
    for path in given.files:
        sides = {
            "nextok": our_side(tokenizer, mask),
            "llguidance": their_side(tokenizer, given.tokenizer, given.end, mask),
        }
        for line in gzip.decompress(path.read_bytes()).splitlines():
            case = json.loads(line)
            texts = [(t["valid"], json.dumps(t["data"], ensure_ascii=False)) for t in case["tests"]]
            tests = [(valid, [*tokenizer.encode(text), given.end]) for valid, text in texts]
            schema = json.dumps(case["schema"])
            runs = [run_case(side, schema, tests, mask) for side in sides.values()]
            for side, run in zip(sides.values(), runs, strict=True):
                if run is not None and all(runs):
                    side.compiles.append(run[0])
                    side.masks += run[1]
        print(json.dumps({"file": path.name} | {name: figures(s) for name, s in sides.items()}))


if __name__ == "__main__":
    main()
