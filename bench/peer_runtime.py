"""Times nextok's native runtime beside a llama.cpp that was compiled for this machine.

Run it with a Python that has llama-cpp-python; docs/runtimes.md gives the commands. Each side runs
in a process of its own, so that its peak memory can be told, and the sides take turns.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Step = dict[str, Any]  # A row of `nextok bench runtime --json`.

PEER_CASES = ("decode", "decode_deep", "prefill", "batch_8")
MEGABYTE = 1e6


@dataclass
class Run:
    steps: dict[str, Step]
    peak_bytes: int


class Peer:
    """A llama.cpp context that is filled to a step's depth, through the library's C interface."""

    def __init__(self, model: Path, threads: int, flash: bool, step: Step) -> None:
        self.api: Any = importlib.import_module("llama_cpp")
        self.step = step
        params = self.api.llama_context_default_params()
        params.n_seq_max = step["sequences"]
        params.n_ctx = params.n_batch = step["sequences"] * (step["depth"] + step["tokens"])
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = int(flash)
        weights = self.api.llama_model_default_params()
        weights.n_gpu_layers = 0
        self.model = self.api.llama_model_load_from_file(os.fsencode(model), weights)
        self.context = self.api.llama_init_from_model(self.model, params)
        self.batch = self.api.llama_batch_init(params.n_batch, 0, 1)
        if step["depth"]:
            self.feed(0, step["depth"])

    def feed(self, first: int, count: int) -> float:
        """Gives each sequence `count` tokens, and returns the milliseconds that they took."""
        vocabulary = self.api.llama_vocab_n_tokens(self.api.llama_model_get_vocab(self.model))
        self.batch.n_tokens = self.step["sequences"] * count
        for row in range(self.batch.n_tokens):
            sequence, offset = divmod(row, count)
            self.batch.token[row] = (first + offset + sequence + 1) * 7919 % vocabulary
            self.batch.pos[row] = first + offset
            self.batch.n_seq_id[row] = 1
            self.batch.seq_id[row][0] = sequence
            self.batch.logits[row] = offset == count - 1
        start = time.perf_counter()
        if status := self.api.llama_decode(self.context, self.batch):
            sys.exit(f"llama_decode returned {status}")
        self.api.llama_synchronize(self.context)
        return 1000 * (time.perf_counter() - start)

    def measure(self) -> Step:
        depth, times = self.step["depth"], []
        for _ in range(32 if depth else 3):
            times.append(self.feed(depth, self.step["tokens"]))
            self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), -1, depth, -1)
        self.api.llama_batch_free(self.batch)
        self.api.llama_free(self.context)
        self.api.llama_model_free(self.model)
        return self.step | {"step_ms": statistics.median(times)}


def serve_as_peer(job: dict[str, Any]) -> None:
    importlib.import_module("llama_cpp._logger").set_verbose(False)
    model, threads, flash = Path(job["model"]), job["threads"], job["flash"]
    print(json.dumps([Peer(model, threads, flash, step).measure() for step in job["steps"]]))


def run(command: list[str]) -> Run:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run({step["case"]: step for step in json.loads(output)}, peak)


def rate(runs: list[Run], case: str) -> float:
    step = runs[0].steps[case]
    milliseconds = statistics.median(one.steps[case]["step_ms"] for one in runs)
    return float(1000 * step["sequences"] * step["tokens"] / milliseconds)


def ratio_in_rounds(runs: list[Run], case: str, to: str) -> float:
    """Of two steps' times. Both of a round were measured in turns, so noise falls on them alike."""
    return float(
        statistics.median(one.steps[case]["step_ms"] / one.steps[to]["step_ms"] for one in runs)
    )


def seconds_to_first_token(nextok: str, model: Path, threads: int) -> float:
    command = [
        nextok,
        "generate",
        "-m",
        str(model),
        f"--threads={threads}",
        "--raw",
        "--max-tokens=1",
        "The",
    ]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start


def report(model: Path, ours: list[Run], peers: dict[bool, list[Run]]) -> None:
    print(
        f"{'tokens/s':<12}{'depth':>6}{'nextok':>9}{'llama.cpp':>11}{'with flash':>12}{'ratio':>7}"
    )
    for case in PEER_CASES:
        own, plain, flash = (rate(runs, case) for runs in (ours, peers[False], peers[True]))
        depth = ours[0].steps[case]["depth"]
        ratio = own / max(plain, flash)
        print(f"{case:<12}{depth:>6}{own:>9.1f}{plain:>11.1f}{flash:>12.1f}{ratio:>7.2f}")
    print("The ratio is to the faster of llama.cpp's two kinds of attention.")
    print(
        f"Eight sequences: {rate(ours, 'batch_8') / rate(ours, 'decode'):.2f} times the rate of one"
    )
    four, five = (ratio_in_rounds(ours, case, "decode") for case in ("verify_4", "verify_5"))
    print(f"Checking 4 tokens costs {four:.2f} decode steps, and 5 cost {five:.2f}")
    weights = model.stat().st_size / MEGABYTE
    share = ratio_in_rounds(ours, "read_file", "decode")
    bandwidth = weights * rate(ours, "read_file") / 1000
    print(f"Decode reads the weights at {share:.0%} of the memory's {bandwidth:.1f} GB/s")
    cache = max(step["cache_bytes"] for step in ours[0].steps.values()) / MEGABYTE
    peak, plain, flash = (
        max(one.peak_bytes for one in runs) / MEGABYTE for runs in (ours, peers[False], peers[True])
    )
    rest = peak - weights - cache
    print(f"Peak memory: {peak:.0f} MB = weights {weights:.0f} + cache {cache:.0f} + {rest:.0f}")
    print(f"llama.cpp's, with Python: {plain:.0f} MB, or {flash:.0f} MB with flash attention")


def main() -> None:
    if sys.argv[1:2] == ["--peer"]:
        serve_as_peer(json.loads(sys.argv[2]))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--nextok", default=Path(__file__).parent.parent / "build/bin/nextok")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--depth", type=int, default=4000, help="of the deep case")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if given.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {given.rounds}")

    flags = ["-m", given.model, "--threads", given.threads, "--depth", given.depth, "--json"]
    ours: list[Run] = []
    peers: dict[bool, list[Run]] = {False: [], True: []}
    for index in range(given.rounds):
        print(f"round {index + 1} of {given.rounds}", file=sys.stderr)
        ours.append(
            run([str(given.nextok), "bench", "runtime", "--runtime=native", *map(str, flags)])
        )
        steps = [ours[0].steps[case] for case in PEER_CASES]
        for flash, runs in peers.items():
            job = {
                "model": str(given.model),
                "threads": given.threads,
                "flash": flash,
                "steps": steps,
            }
            runs.append(run([sys.executable, __file__, "--peer", json.dumps(job)]))
    report(given.model, ours, peers)
    start = seconds_to_first_token(str(given.nextok), given.model, given.threads)
    print(f"Loading the file from the page cache and writing one token: {start:.2f} s")


if __name__ == "__main__":
    main()
