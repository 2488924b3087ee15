"""Times nextok's native runtime beside a llama.cpp that was compiled for this machine.

Run it on a Python that has llama-cpp-python, as docs/reference/benchmarks.md shows. Each side runs
in a process of its own, so that its peak memory can be told, and the sides take turns.
"""

import argparse
import ctypes
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Step = dict[str, Any]  # A row of `nextok bench runtime --json`.

PEER_CASES = ("decode", "decode_deep", "prefill", "batch_8")
MEGABYTE = 1e6
PROSE = Path(__file__).parent / "data/prose.txt"
LONG_PROMPT = 3000  # Characters enough to fill the largest pass, and so every buffer.
SHORT_PROMPT = 400  # About as many tokens as the decode case's depth.
DECODE_STEPS = 32
TURNS = 9


@dataclass
class Run:
    steps: dict[str, Step]
    peak_bytes: int


class Peer:
    """A llama.cpp context that is filled to a step's depth, through the library's C interface."""

    def __init__(self, model: Path, threads: int, flash: bool, step: Step) -> None:
        self.api: Any = importlib.import_module("llama_cpp")
        importlib.import_module("llama_cpp._logger").set_verbose(False)
        self.step = step
        params = self.api.llama_context_default_params()
        params.n_seq_max = step["sequences"]
        params.n_ctx = params.n_batch = step["sequences"] * (step["depth"] + step["tokens"])
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = int(flash)
        # As in llama.cpp's own programs, a layer with a window keeps little more than that window.
        params.swa_full = False
        weights = self.api.llama_model_default_params()
        weights.n_gpu_layers = 0
        self.model = self.api.llama_model_load_from_file(os.fsencode(model), weights)
        self.context = self.api.llama_init_from_model(self.model, params)
        self.batch = self.api.llama_batch_init(params.n_batch, 0, 1)
        self.states: list[ctypes.Array[ctypes.c_uint8]] = []
        if step["depth"]:
            self.feed(0, step["depth"])
            if self.is_recurrent():
                self.states = [self.save(sequence) for sequence in range(step["sequences"])]

    def is_recurrent(self) -> bool:
        kinds = (self.api.llama_model_is_recurrent, self.api.llama_model_is_hybrid)
        return any(is_kind(self.model) for is_kind in kinds)

    def save(self, sequence: int) -> "ctypes.Array[ctypes.c_uint8]":
        """The recurrent part of a sequence's state, which cannot be trimmed."""
        flags = self.api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
        size: int = self.api.llama_state_seq_get_size_ext(self.context, sequence, flags)
        state = (ctypes.c_uint8 * size)()
        self.api.llama_state_seq_get_data_ext(self.context, state, size, sequence, flags)
        return state

    def roll_back(self) -> None:
        """Returns to the step's depth, so that both sides time every step there."""
        flags = self.api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
        for sequence, state in enumerate(self.states):
            self.api.llama_state_seq_set_data_ext(self.context, state, len(state), sequence, flags)
        memory = self.api.llama_get_memory(self.context)
        for sequence in range(self.step["sequences"]):
            if not self.api.llama_memory_seq_rm(memory, sequence, self.step["depth"], -1):
                sys.exit(f"llama.cpp cannot roll back to the depth {self.step['depth']}")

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

    def time_steps(self) -> list[float]:
        depth, times = self.step["depth"], []
        for _ in range(DECODE_STEPS if depth else 3):
            times.append(self.feed(depth, self.step["tokens"]))
            self.roll_back()
        return times

    def measure(self) -> Step:
        times = self.time_steps()
        self.api.llama_batch_free(self.batch)
        self.api.llama_free(self.context)
        self.api.llama_model_free(self.model)
        return self.step | {"step_ms": statistics.median(times)}


def serve_as_peer(job: dict[str, Any]) -> None:
    model, threads, flash = Path(job["model"]), job["threads"], job["flash"]
    print(json.dumps([Peer(model, threads, flash, step).measure() for step in job["steps"]]))


def output_and_peak(command: list[str]) -> tuple[bytes, int]:
    """Runs a command, and returns its standard output and its peak memory in bytes."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            errors.seek(0)
            sys.exit(f"{errors.read()}{command[0]} failed")
    return output, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run(command: list[str]) -> Run:
    output, peak = output_and_peak(command)
    return Run({step["case"]: step for step in json.loads(output)}, peak)


def rate(runs: list[Run], case: str) -> float:
    step = runs[0].steps[case]
    milliseconds = statistics.median(one.steps[case]["step_ms"] for one in runs)
    return float(1000 * step["sequences"] * step["tokens"] / milliseconds)


def ratio_in_rounds(runs: list[Run], case: str, to: str) -> float:
    """The ratio of two steps' times. They were measured in turns, so noise affects them alike."""
    return float(
        statistics.median(one.steps[case]["step_ms"] / one.steps[to]["step_ms"] for one in runs)
    )


def prose(characters: int) -> str:
    return PROSE.read_text(encoding="utf-8")[:characters]


def report_load_and_memory(generate: list[str], prefill: Step) -> None:
    """Measures the command as users run it, since the timed steps hold buffers of their own."""
    start = time.perf_counter()
    output_and_peak([*generate, "--max-tokens=1", "The"])
    seconds = time.perf_counter() - start
    print(f"Loading the file from the page cache and writing one token: {seconds:.2f} s")

    output, peak_bytes = output_and_peak(
        [*generate, "--max-tokens=64", "--json", prose(LONG_PROMPT)]
    )
    usage = json.loads(output)["usage"]
    tokens = usage["prompt_tokens"] + usage["completion_tokens"]
    cache = tokens * prefill["cache_bytes"] / prefill["tokens"] / MEGABYTE
    peak, weights = peak_bytes / MEGABYTE, prefill["weight_bytes"] / MEGABYTE
    print(
        f"Peak memory of generate, with {tokens} tokens: {peak:.0f} MB = "
        f"weights {weights:.0f} + cache {cache:.0f} + {peak - weights - cache:.0f}"
    )


def report_decode_in_turns(generate: list[str], model: Path, threads: int) -> None:
    """Alternates every few seconds, since a machine's speed drifts in the minutes of a round."""
    reply = ["--draft=none", "--ignore-eos", f"--max-tokens={DECODE_STEPS + 1}", "--json"]
    reply.append(prose(SHORT_PROMPT))
    # The peers stay at the mean depth of the reply's steps.
    output, _ = output_and_peak(generate + reply)
    depth = json.loads(output)["usage"]["prompt_tokens"] + DECODE_STEPS // 2
    step = {"sequences": 1, "tokens": 1, "depth": depth}
    peers = [Peer(model, threads, flash, step) for flash in (False, True)]
    ours: list[float] = []
    rates: list[list[float]] = [[] for _ in peers]
    for _ in range(TURNS):
        output, _ = output_and_peak(generate + reply)
        ours.append(json.loads(output)["timings"]["tokens_per_second"])
        for peer, its_rates in zip(peers, rates, strict=True):
            its_rates.append(1000 / statistics.mean(peer.time_steps()))
    theirs = max(rates, key=statistics.median)
    ratios = [own / other for own, other in zip(ours, theirs, strict=True)]
    print(
        f"Decode in {TURNS} short turns: generate {statistics.median(ours):.1f} tokens/s, "
        f"llama.cpp {statistics.median(theirs):.1f}, ratio {statistics.median(ratios):.2f} "
        f"({min(ratios):.2f} to {max(ratios):.2f})"
    )


def report(ours: list[Run], peers: dict[bool, list[Run]]) -> None:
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
    weights = ours[0].steps["read_file"]["weight_bytes"] / MEGABYTE
    share = ratio_in_rounds(ours, "read_file", "decode")
    bandwidth = weights * rate(ours, "read_file") / 1000
    print(f"Decode reads the weights at {share:.0%} of the memory's {bandwidth:.1f} GB/s")
    peak, plain, flash = (
        max(one.peak_bytes for one in runs) / MEGABYTE for runs in (ours, peers[False], peers[True])
    )
    print(
        f"Peak memory of these steps: {peak:.0f} MB; "
        f"llama.cpp's, with Python: {plain:.0f} MB, or {flash:.0f} MB with flash attention"
    )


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
    report(ours, peers)
    generate = [str(given.nextok), "generate", "-m", str(given.model), "--raw"]
    generate += [f"--threads={given.threads}", "--runtime=native"]
    report_load_and_memory(generate, ours[0].steps["prefill"])
    # This comes last, since a child's peak memory counts what its parent held when it started.
    report_decode_in_turns(generate, given.model, given.threads)


if __name__ == "__main__":
    main()
