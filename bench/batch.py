"""`nextok batch` beside the engine's own batched rate, and its memory as the file grows.

usage: python3 bench/batch.py MODEL [--threads N] [--rounds N] [--json]

In each round, `nextok bench engine` and `nextok batch` answer the same requests in turn. The batch
is timed from outside, less the time of a run that only loads the model and answers one line.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORDS = (ROOT / "bench/data/prose.txt").read_text().split()
PARALLEL = 8


@dataclass
class Run:
    seconds: float
    peak_mb: float
    tokens: int


def write_requests(path: Path, count: int, max_tokens: int) -> None:
    """Prompts that share no prefix, with replies of half to one and a half times `max_tokens`."""
    with path.open("w") as file:
        for index in range(count):
            start = index * 13 % (len(WORDS) - 12)
            request = {
                "prompt": f"{index}. " + " ".join(WORDS[start : start + 12]),
                "max_tokens": max(1, max_tokens // 2 + index * 7 % (max_tokens + 1)),
                "ignore_eos": True,
                "temperature": 0.8,
                "seed": index,
            }
            file.write(json.dumps(request) + "\n")


def run_batch(nextok: Path, flags: list[str], requests: Path) -> Run:
    output = requests.with_suffix(".out")
    output.unlink(missing_ok=True)
    command = [str(nextok), "batch", str(requests), *flags, f"--parallel={PARALLEL}"]
    start = time.perf_counter()
    child = os.posix_spawn(nextok, [*command, f"--output={output}"], os.environ)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit("nextok batch has failed")
    with output.open("rb") as lines:
        tokens = sum(json.loads(line)["usage"]["completion_tokens"] for line in lines)
    return Run(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), tokens)


def engine_rate(nextok: Path, flags: list[str], requests: Path) -> float:
    command = [str(nextok), "bench", "engine", *flags, f"--clients={PARALLEL}", "--json"]
    figures = json.loads(subprocess.check_output([*command, f"--requests={requests}"]))
    return float(next(each["value"] for each in figures if each["name"] == "throughput"))


def measure(arguments: argparse.Namespace, folder: Path) -> dict[str, float]:
    nextok = arguments.nextok
    flags = ["-m", arguments.model, f"--threads={arguments.threads}"]
    requests, single = folder / "requests.jsonl", folder / "single.jsonl"
    write_requests(requests, arguments.requests, arguments.max_tokens)
    write_requests(single, 1, 1)
    rates = []
    for _ in range(arguments.rounds):
        engine = engine_rate(nextok, flags, requests)
        loading, whole = run_batch(nextok, flags, single), run_batch(nextok, flags, requests)
        rates.append((engine, (whole.tokens - loading.tokens) / (whole.seconds - loading.seconds)))
    figures = {
        "engine, tokens/s": statistics.median(engine for engine, _ in rates),
        "batch, tokens/s": statistics.median(batch for _, batch in rates),
        "batch / engine, by round": statistics.median(batch / engine for engine, batch in rates),
    }
    for lines in (arguments.lines // 10, arguments.lines):
        write_requests(requests, lines, 1)
        figures[f"peak MB for {lines} lines"] = run_batch(nextok, flags, requests).peak_mb
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--nextok", type=Path, default=ROOT / "build/bin/nextok")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--requests", type=int, default=64, help="in each round")
    parser.add_argument("--max-tokens", type=int, default=32, help="of a reply, on average")
    parser.add_argument("--lines", type=int, default=2000, help="of the longer file, for memory")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(arguments, Path(folder))
    if arguments.json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:<28}{value:10.2f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
