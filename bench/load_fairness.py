"""How long a short request takes beside others that would fill the server."""

import random
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass

from load_client import PATH, ask, make_body
from load_servers import PATIENCE, LoadError, Server

TOKENS = 4
TRIES = 9
# The requests beside it, and the choices of each.
LOADS = {"alone": (0, 1), "one request with n 32": (1, 32), "32 long requests": (32, 1)}


@dataclass
class Wait:
    load: str
    seconds: float
    steps: float


def _sequences(server: Server) -> float:
    now = server.metrics()
    return now["sequences_running"] + now["sequences_waiting"]


def _until_busy(server: Server, requests: int, choices: int) -> None:
    deadline = time.monotonic() + PATIENCE
    while _sequences(server) != requests * choices:
        if time.monotonic() > deadline:
            raise LoadError(f"the server never had {requests * choices} sequences")
        time.sleep(0.01)


def run_fairness(server: Server) -> list[Wait]:
    chance = random.Random(2)
    ask(server, make_body(chance, 1, 2))  # The first pass reads the weights.
    waits = []
    for load, (requests, choices) in LOADS.items():
        with ExitStack() as stack:
            for _ in range(requests):
                long = make_body(chance, 4, 0) | {"max_tokens": -1, "n": choices}
                stack.enter_context(server.send(PATH, long))
            _until_busy(server, requests, choices)
            seconds, steps = [], []
            for _ in range(TRIES):
                before, start = server.metrics()["steps_total"], time.perf_counter()
                ask(server, make_body(chance, 4, TOKENS))
                seconds.append(time.perf_counter() - start)
                steps.append(server.metrics()["steps_total"] - before)
            if _sequences(server) < requests * choices:
                raise LoadError(f"{load} ended too soon: the model is too fast for this part")
            waits.append(Wait(load, statistics.median(seconds), statistics.median(steps)))
        _until_busy(server, 0, 0)
    return waits


def fairness_table(waits: list[Wait]) -> str:
    lines = [f"{f'a reply of {TOKENS} tokens':<24}      ms  steps  times alone"]
    lines += [
        f"{wait.load:<24}{wait.seconds * 1000:>8.0f}{wait.steps:>7.0f}"
        f"{wait.seconds / waits[0].seconds:>13.1f}"
        for wait in waits
    ]
    return "\n".join(lines)
