"""What the largest requests cost a server under a memory cap. It reads /proc, so it needs Linux."""

import json
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from load_cases import CONTEXT, Case, Growth, Vocabulary, all_cases, growths
from load_client import FAILURES, ask, make_body
from load_crowd import MEGABYTE, settled
from load_servers import HOST, LoadError, Server, Setup, flags, serving

GOAL_MB = 200
GOAL_REFUSAL_SECONDS = 0.5
GOAL_RATIO = 15  # Linear is 10. Trees, sorts and the processor's caches add a little.
CAP_BYTES = 2 << 30  # Beyond what the server has once it is warm.
LEAST_SECONDS = 0.1  # A cheap request is repeated for this long, since the clock ticks at 10 ms.
MAX_REPEATS = 200
PATIENCE = 1800  # Seconds. A plain response sends nothing until its end.


@dataclass
class Cost:
    name: str
    statuses: list[int]  # 0 is a broken connection.
    wanted_status: int
    cache_mb: float
    peak_mb: float  # Beyond the cache, divided by the number of requests sent at once.
    cpu_seconds: float  # Divided in the same way.

    def misses(self) -> list[str]:
        is_slow = self.wanted_status != 200 and self.cpu_seconds > GOAL_REFUSAL_SECONDS
        goals = {
            "status": set(self.statuses) != {self.wanted_status},
            "memory": self.peak_mb > GOAL_MB,
            "time": is_slow,
        }
        return [name for name, is_missed in goals.items() if is_missed]


@dataclass
class Ratio:
    name: str
    usual_seconds: float
    tenfold_seconds: float

    def ratio(self) -> float:
        return self.tenfold_seconds / max(self.usual_seconds, 1e-6)


@dataclass
class Budget:
    costs: list[Cost] = field(default_factory=list)
    ratios: list[Ratio] = field(default_factory=list)

    def passed(self) -> bool:
        """Times are reported but not judged, since they depend on the machine and its load."""
        return not any(set(cost.misses()) - {"time"} for cost in self.costs)

    def table(self) -> str:
        width = max(len(row.name) for rows in (self.costs, self.ratios) for row in rows)
        lines = [f"{'request':<{width}}  status  cache MB  peak MB   CPU s  missed"]
        lines += [
            f"{cost.name:<{width}}{','.join(map(str, sorted(set(cost.statuses)))):>8}"
            f"{cost.cache_mb:>10.0f}{cost.peak_mb:>9.0f}{cost.cpu_seconds:>8.2f}"
            f"  {' '.join(cost.misses())}".rstrip()
            for cost in self.costs
        ]
        lines.append(f"\n{'usual size':<{width}}  CPU ms  tenfold   ratio  missed")
        lines += [
            f"{row.name:<{width}}{1e3 * row.usual_seconds:>8.1f}{1e3 * row.tenfold_seconds:>9.1f}"
            f"{row.ratio():>8.1f}{'  linear' if row.ratio() > GOAL_RATIO else ''}"
            for row in self.ratios
        ]
        return "\n".join(lines)


def status_bytes(server: Server, name: str) -> int:
    text = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(text.partition(f"{name}:")[2].split()[0])


def cpu_seconds(server: Server) -> float:
    after_name = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def capped_server(setup: Setup) -> Iterator[Server]:
    """A warm server with the default batch size."""
    model = flags(model=setup.model, runtime=setup.runtime, threads=setup.threads, context=CONTEXT)
    command = [setup.nextok, "serve", *model, "--host", HOST]
    with (
        tempfile.TemporaryDirectory() as states,
        serving(lambda port: [*command, "--state-dir", states, "--port", port]) as server,
    ):
        ask(server, make_body(random.Random(0), 1, 2))  # The first pass reads the weights.
        cap = status_bytes(server, "VmData") + CAP_BYTES
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server


def exchange(server: Server, path: str, body: bytes, before_reading: Callable[[], None]) -> int:
    try:
        with server.send(path, body) as connection:
            connection.sock.settimeout(PATIENCE)
            before_reading()
            response = connection.getresponse()
            end = b""
            while block := response.read(1 << 20):
                end = (end + block)[-4096:]
    except FAILURES:
        return 0
    # A stream that fails has sent its status already.
    return 500 if response.status == 200 and b'data: {"error"' in end else response.status


def wait_until_stalled(server: Server) -> None:
    """Waits until the server stops decoding for a client that reads nothing."""
    before = 0.0
    deadline = time.monotonic() + 25  # After 30 s, it would close the connection.
    while time.monotonic() < deadline:
        time.sleep(0.5)
        metrics = server.metrics()
        if metrics["sequences_running"] == 0 and metrics["generated_tokens_total"] == before:
            return
        before = metrics["generated_tokens_total"]


def measure(setup: Setup, case: Case) -> Cost:
    """Uses a new server, since an old one would reuse the memory that other requests have freed."""
    print(f"budget: {case.name}", file=sys.stderr)
    body = json.dumps(case.body, separators=(",", ":"), ensure_ascii=False).encode()
    with capped_server(setup) as server, ThreadPoolExecutor(case.copies) as pool:

        def send(_: int) -> int:
            pause = (lambda: wait_until_stalled(server)) if case.reads_late else (lambda: None)
            return exchange(server, case.path, body, pause)

        before = status_bytes(server, "VmRSS") - server.metrics()["idle_cache_bytes"]
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # Resets the peak.
        start = cpu_seconds(server)
        statuses = list(pool.map(send, range(case.copies)))
        if server.process.poll() is not None:
            return Cost(case.name, [0], case.status, 0, 0, 0)
        metrics, _ = settled(server)
        seconds = cpu_seconds(server) - start
        cache = metrics["idle_cache_bytes"] / MEGABYTE
        peak = (status_bytes(server, "VmHWM") - before) / MEGABYTE - cache
    return Cost(case.name, statuses, case.status, cache, peak / case.copies, seconds / case.copies)


def seconds_each(server: Server, growth: Growth, size: int) -> float:
    body = json.dumps(growth.body(size)).encode()
    start, count = cpu_seconds(server), 0
    while cpu_seconds(server) - start < LEAST_SECONDS and count < MAX_REPEATS:
        if (status := exchange(server, growth.path, body, lambda: None)) != growth.status:
            raise LoadError(f"{growth.name}, at the size {size}, gave the status {status}")
        count += 1
    return (cpu_seconds(server) - start) / count


def read_vocabulary(server: Server) -> Vocabulary:
    with server.send("/tokenizer_info") as connection:
        size = json.load(connection.getresponse())["vocab_size"]
    text = "".join(f"a{character * 300}" for character in " \n-=*#") + "a<"
    with server.send("/tokenize", {"content": text, "with_pieces": True}) as connection:
        tokens = json.load(connection.getresponse())["tokens"]
    longest = max(tokens, key=lambda token: len(token["piece"]))
    return Vocabulary(size, tokens[0]["id"], longest["id"], len(longest["piece"]), tokens[-1]["id"])


def run_budget(setup: Setup, matching: str, long: bool) -> Budget:
    """Only the rows whose names hold `matching` are measured."""
    if sys.platform != "linux":
        raise LoadError("the budget part needs Linux; pick another with --only")
    budget = Budget()
    with capped_server(setup) as server:
        vocabulary = read_vocabulary(server)
        for growth in growths(vocabulary):
            if matching in growth.name:
                print(f"budget: {growth.name}", file=sys.stderr)
                costs = (seconds_each(server, growth, times * growth.usual) for times in (1, 10))
                budget.ratios.append(Ratio(growth.name, *costs))
    cases = all_cases(vocabulary, long)
    budget.costs = [measure(setup, case) for case in cases if matching in case.name]
    if not (budget.costs or budget.ratios):
        raise LoadError(f"no row's name holds {matching!r}")
    return budget
