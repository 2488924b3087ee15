"""What Python adds to a pick, and our pick against transformers' processors and torch.multinomial.

After `./test python`: PYTHONPATH=build/python .env/tools/bin/python bench/python_sampler.py
"""

import argparse
import functools
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

import nextok
from nextok import _processors
from nextok._native import time_picks

VOCABULARY = 151_936
CASES: dict[str, dict[str, Any]] = {
    "top_k": {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05},
    "penalties": {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "repetition_penalty": 1.1},
    "default": {"top_k": 50},
    "min_p": {"min_p": 0.05},
    "top_p": {"top_p": 0.95},
    "temperature": {},
}
PROCESSORS = {
    "repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor,
    "temperature": transformers.TemperatureLogitsWarper,
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
}


def make_row(kind: str, size: int) -> Any:
    """As `nextok bench sampler` makes them: noise, and for `peaked` 200 tokens above it."""
    random = np.random.default_rng(1)
    row = random.normal(0, 2.5, size).astype(np.float32)
    if kind == "peaked":
        peaks = 22 - 2.2 * np.log(np.arange(1, 201)) + random.normal(0, 0.25, 200)
        row[random.choice(size, 200, replace=False)] = peaks
    return row


def microseconds(call: Callable[[], object], count: int) -> float:
    """Of this thread's processor time, for each call."""
    start = time.thread_time()
    for _ in range(count):
        call()
    return (time.thread_time() - start) / count * 1e6


def overhead(array: Any, name: str, rounds: int) -> dict[str, Any]:
    sampler, count = nextok.Sampler(seed=1, **CASES["top_k"]), 50
    native, added = [], []
    for _ in range(rounds * 20):
        native.append(time_picks(sampler, array, count) / count * 1e6)
        start = time.perf_counter()
        for position in range(count):
            sampler.sample(array, position=position)
        added.append((time.perf_counter() - start) / count * 1e6 - native[-1])
    cpp_us, added_us = statistics.median(native), statistics.median(added)
    return {"array": name, "vocab": len(array), "cpp_us": cpp_us, "added_us": added_us}


def against_transformers(case: str, kind: str, rounds: int) -> dict[str, Any]:
    """Each side goes from the model's (1, vocabulary) tensor to a token, as its loop does."""
    logits = torch.from_numpy(make_row(kind, VOCABULARY))[None]
    input_ids = logits.topk(64).indices
    chain = transformers.LogitsProcessorList(
        make(CASES[case][name]) for name, make in PROCESSORS.items() if name in CASES[case]
    )
    _, _, settings = _processors.split(chain, samples=True, is_padded=False)

    def theirs() -> object:
        return torch.multinomial(chain(input_ids, logits).softmax(-1), 1)

    def ours(generation: nextok.Generation) -> object:
        return generation.step(logits[0])

    our_times, their_times = [], []
    for seed in range(rounds):
        generation = nextok.Generation(input_ids[0], seed=seed, **settings)
        our_times.append(microseconds(functools.partial(ours, generation), 20))
        their_times.append(microseconds(theirs, 2))
    our_us, their_us = statistics.median(our_times), statistics.median(their_times)
    times = {"nextok_us": our_us, "transformers_us": their_us, "ratio": their_us / our_us}
    return {"case": case, "rows": kind} | times


def print_table(rows: list[dict[str, Any]]) -> None:
    for values in [list(rows[0]), *(row.values() for row in rows)]:
        print("".join(f"{v:>17.2f}" if isinstance(v, float) else f"{v:>17}" for v in values))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)  # One thread each.
    rows = [make_row("peaked", size) for size in (1024, VOCABULARY)]
    arrays = [("numpy", row) for row in rows] + [("torch", torch.from_numpy(row)) for row in rows]
    tables = {
        "overhead": [overhead(array, name, options.rounds) for name, array in arrays],
        "transformers": [
            against_transformers(case, kind, options.rounds)
            for kind in ("peaked", "flat")
            for case in CASES
        ],
    }
    if options.json:
        print(json.dumps(tables))
    else:
        for table in tables.values():
            print_table(table)


if __name__ == "__main__":
    main()
