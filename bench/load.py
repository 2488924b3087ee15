"""Loads `nextok serve` on loopback: a crowd for correctness, a few clients for speed, a short
request beside long ones for fairness, and the largest requests for their cost.

It starts every server itself, and needs only Python. The exit status is 1 after an error, a leaked
slot, a reply that differs from the same request's alone, or a request over its memory budget.
docs/reference/benchmarks.md has the details.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from load_budget import run_budget
from load_client import FAILURES, Body, ask, make_body, stream
from load_crowd import run_crowd
from load_fairness import fairness_table, run_fairness
from load_servers import PATIENCE, Command, LoadError, Server, Setup, serving

ROOT = Path(__file__).resolve().parent.parent
CONDA_PEER = ROOT / ".env/build/bin/llama-server"
ENGINE = "nextok's engine, no HTTP"
PARTS = ["crowd", "throughput", "fairness", "budget"]

Timing = tuple[int, float]  # Reply tokens, and seconds.


@dataclass
class Side:
    name: str
    tokens: list[int] = field(default_factory=list)  # In each round.
    tokens_per_second: list[float] = field(default_factory=list)


def time_engine(setup: Setup, bodies: list[Body]) -> Timing:
    command = [setup.nextok, "bench", "engine", "--json", "--requests=-", *setup.model_flags()]
    result = subprocess.run(
        [*map(str, command), f"--clients={setup.parallel}"],
        input="".join(json.dumps(body) + "\n" for body in bodies),
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE,
        check=False,
    )
    if result.returncode != 0:
        raise LoadError(f"bench engine failed: {result.stderr.strip()}")
    figures = {figure["name"]: figure["value"] for figure in json.loads(result.stdout)}
    return int(figures["reply tokens"]), figures["time"]


def time_server(server: Server, clients: int, bodies: list[Body]) -> Timing:
    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        tokens = sum(reply.tokens for reply in pool.map(partial(stream, server), bodies))
        return tokens, time.perf_counter() - start


def compare(setup: Setup, servers: dict[str, Command], rounds: int) -> list[Side]:
    """The servers take turns, so that noise affects them alike. Each round has new prompts."""
    chance = random.Random(1)
    timers: dict[str, Callable[[list[Body]], Timing]] = {ENGINE: partial(time_engine, setup)}
    with ExitStack() as stack:
        for name, command in servers.items():
            server = stack.enter_context(serving(command))
            ask(server, make_body(chance, 1, 2))  # The first pass reads the weights.
            timers[name] = partial(time_server, server, setup.parallel)
        sides = [Side(name) for name in timers]
        for index in range(rounds):
            print(f"throughput: round {index + 1} of {rounds}", file=sys.stderr)
            bodies = [
                make_body(chance, chance.randint(4, 20), chance.randint(16, 48))
                for _ in range(2 * setup.parallel)
            ]
            for side in sides:
                tokens, seconds = timers[side.name](bodies)
                side.tokens.append(tokens)
                side.tokens_per_second.append(tokens / seconds)
    return sides


def table(sides: list[Side], clients: int) -> str:
    width = max(len(side.name) for side in sides)
    lines = [f"{f'{clients} clients':<{width}}  tokens  tokens/s  of the engine  each round"]
    for side in sides:
        rates = side.tokens_per_second
        shares = (own / base for own, base in zip(rates, sides[0].tokens_per_second, strict=True))
        lines.append(
            f"{side.name:<{width}}{sum(side.tokens):>8}{statistics.median(rates):>10.1f}"
            f"{statistics.median(shares):>15.2f}  {' '.join(f'{rate:.0f}' for rate in rates)}"
        )
    return "\n".join(lines)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="a GGUF file")
    add("--nextok", type=Path, default=ROOT / "build/bin/nextok")
    add("--runtime", default="native", help="only native promises equal replies")
    add("--only", choices=PARTS, help="budget runs only if named")
    add("--rows", default="", metavar="TEXT", help="only the budget's rows whose names hold this")
    add("--long", action="store_true", help="add the budget's rows that need a tiny model")
    add("--json", action="store_true")
    counts = {
        "threads": (os.cpu_count(), 512, "of each side"),
        "crowd": (32, 256, "clients in the crowd"),
        "clients": (8, 256, "clients for throughput, and each server's batch size"),
        "rounds": (3, 1000, "of each part"),
    }
    for name, (default, _, meaning) in counts.items():
        add(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} [{default}]")
    peer = partial(add, type=Path, action="append", default=[])
    peer("--llama-server", metavar="PROGRAM", help="a peer; repeats")
    peer("--llama-cpp-python", metavar="PYTHON", help="one with llama-cpp-python[server]; repeats")
    add("--no-conda-peer", action="store_true", help="leave out the environment's llama-server")
    given = parser.parse_args()
    for name, (_, most, _) in counts.items():
        if not 1 <= getattr(given, name) <= most:
            parser.error(f"--{name} must be from 1 to {most}, not {getattr(given, name)}")
    for path in (given.model, given.nextok, *given.llama_server, *given.llama_cpp_python):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    if given.only not in (None, "throughput") and (given.llama_server or given.llama_cpp_python):
        parser.error(f"peers are measured for throughput, which --only {given.only} leaves out")
    if given.only != "budget" and (given.rows or given.long):
        parser.error("--rows and --long need --only budget")
    return given


def peers_of(given: argparse.Namespace, setup: Setup) -> dict[str, Command]:
    peers = {}
    if CONDA_PEER.is_file() and not given.no_conda_peer:
        peers["llama-server, conda-forge's"] = setup.llama_server(CONDA_PEER)
    for path in given.llama_server:
        peers[f"llama-server, {path}"] = setup.llama_server(path.absolute())
    for path in given.llama_cpp_python:
        peers[f"llama-cpp-python, {path}"] = setup.llama_cpp_python(path.absolute())
    return peers


def main() -> int:
    given = read_arguments()
    setup = Setup(given.nextok.absolute(), given.model, given.runtime, given.threads, given.clients)
    # A client that has left may ask again before the server has noticed.
    own = setup.own_server(queue=2 * given.crowd)
    results: dict[str, object] = {}
    passed = True
    if given.only in (None, "crowd"):
        with serving(own) as server:
            crowd = run_crowd(server, given.crowd, given.rounds)
        results["crowd"], passed = asdict(crowd), crowd.passed()
        if not given.json:
            print(crowd.table(), flush=True)
    if given.only in (None, "throughput"):
        sides = compare(setup, {"nextok serve": own} | peers_of(given, setup), given.rounds)
        results["throughput"] = [asdict(side) for side in sides]
        if not given.json:
            print(table(sides, given.clients))
    if given.only in (None, "fairness"):
        with serving(setup.own_server(queue=64)) as server:
            waits = run_fairness(server)
        results["fairness"] = [asdict(wait) for wait in waits]
        if not given.json:
            print(fairness_table(waits))
    if given.only == "budget":
        budget = run_budget(setup, given.rows, given.long)
        results["budget"], passed = asdict(budget), budget.passed()
        if not given.json:
            print(budget.table())
    if given.json:
        print(json.dumps(results))
    return 0 if passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (*FAILURES, subprocess.TimeoutExpired) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
