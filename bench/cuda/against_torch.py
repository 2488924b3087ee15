"""Times CudaSampler beside a PyTorch sampler, and beside a plain maximum of the same rows."""

import argparse
import ctypes
import functools
import itertools
import statistics
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_double, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

import torch

VOCABULARY = 151_936
ROWS = (1, 128)
BATCHES = 16  # A graph picks once from each, so no row is sampled twice running.
REPLAYS = 100
PEAKS = 200


@dataclass(frozen=True)
class Case:
    name: str
    temperature: float = 1
    top_k: int = 0
    top_p: float = 1


CASES = (
    Case("top_k 50", top_k=50),
    Case("greedy", temperature=0),
    Case("top_k 1000", top_k=1000),
    Case("top_p 0.9", top_p=0.9),
    Case("temperature 1"),
)


def make_logits(kind: str, rows: int, device: str) -> torch.Tensor:
    logits = 2.5 * torch.randn(rows, VOCABULARY, device=device)
    if kind == "peaked":
        ids = torch.rand_like(logits).topk(PEAKS).indices
        peaks = 22 - 2.2 * torch.arange(1, PEAKS + 1, device=device).log()
        logits.scatter_(1, ids, peaks + 0.25 * torch.randn(rows, PEAKS, device=device))
    return logits


def torch_pick(case: Case, logits: torch.Tensor) -> torch.Tensor:
    """Draws by an exponential race, which needs no wait for the host."""
    if case.temperature == 0:
        return logits.argmax(-1)
    ids = None
    if case.top_k > 0:
        logits, ids = logits.topk(case.top_k)
    elif case.top_p < 1:
        logits, ids = logits.sort(descending=True)
    if case.top_p < 1:
        shares = logits.softmax(-1)
        logits = logits.masked_fill(shares.cumsum(-1) - shares >= case.top_p, -torch.inf)
    shares = (logits if case.temperature == 1 else logits / case.temperature).softmax(-1)
    choice = (shares / torch.empty_like(shares).exponential_()).argmax(-1, keepdim=True)
    return (choice if ids is None else ids.gather(-1, choice)).squeeze(-1)


def row_maxima(logits: torch.Tensor) -> torch.Tensor:
    return logits.amax(-1)


class Nextok:
    def __init__(self, library: Path) -> None:
        self._calls = ctypes.CDLL(str(library.resolve()))
        start, pick = self._calls.bench_start, self._calls.bench_pick
        start.argtypes = [c_void_p, c_size_t, c_size_t, c_size_t, c_double, c_int64, c_double]
        pick.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p, c_void_p]
        start.restype = pick.restype = c_char_p

    def time(self, case: Case, batches: Sequence[torch.Tensor]) -> list[float]:
        rows = len(batches[0])
        tokens, statuses = torch.zeros(2, rows, dtype=torch.int32, device=batches[0].device)
        outputs = (tokens.data_ptr(), statuses.data_ptr())
        history = BATCHES * (REPLAYS + 2)
        settings = (case.temperature, case.top_k, case.top_p)

        def pick(logits: torch.Tensor) -> None:
            self._call("bench_pick", logits.data_ptr(), rows, *outputs)

        self._call("bench_start", rows, VOCABULARY, history, *settings)
        times = microseconds(pick, batches)
        self._calls.bench_stop()
        scores = batches[-1].gather(-1, tokens.long().clamp(min=0).unsqueeze(-1))
        kept = 1 if case.temperature == 0 else case.top_k or VOCABULARY
        if statuses.any() or ((batches[-1] > scores).sum(-1) >= kept).any():
            raise RuntimeError(f"{case.name}: tokens {tokens} with statuses {statuses}")
        return times

    def _call(self, name: str, *arguments: float) -> None:
        if failure := getattr(self._calls, name)(current_stream(), *arguments):
            raise RuntimeError(failure.decode())


def current_stream() -> int:
    return int(torch.cuda.current_stream().cuda_stream)


def microseconds(
    pick: Callable[[torch.Tensor], object], batches: Sequence[torch.Tensor]
) -> list[float]:
    """The time of one pick in each replay of a graph."""
    for logits in batches:
        pick(logits)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for logits in batches:
            pick(logits)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    return [1000 * a.elapsed_time(b) / len(batches) for a, b in itertools.pairwise(marks)]


def report(nextok: Nextok, device: str) -> None:
    print("| Rows | Kind | Case | nextok | mean | 99th percentile | PyTorch | `amax` |")
    print("|---|---|---|---|---|---|---|---|")
    for rows, kind in itertools.product(ROWS, ("peaked", "flat")):
        batches = [make_logits(kind, rows, device) for _ in range(BATCHES)]
        floor = statistics.median(microseconds(row_maxima, batches))
        for case in CASES:
            ours = nextok.time(case, batches)
            theirs = statistics.median(microseconds(functools.partial(torch_pick, case), batches))
            tail = statistics.quantiles(ours, n=100, method="inclusive")[-1]
            times = (statistics.median(ours), statistics.mean(ours), tail, theirs, floor)
            cells = " | ".join(f"{each:.1f}" for each in times)
            print(f"| {rows} | {kind} | {case.name} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="entry_points.cpp, as a shared library")
    nextok = Nextok(parser.parse_args().library)
    if not torch.cuda.is_available():
        parser.exit(1, f"PyTorch {torch.__version__} finds no GPU\n")
    torch.manual_seed(1)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {VOCABULARY} f32 logits.")
    print("Microseconds a batch; medians unless named.\n")
    report(nextok, "cuda")


if __name__ == "__main__":
    main()
