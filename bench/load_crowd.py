"""Whether a server stays right under a crowd: its replies, its slots and its memory."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from load_client import FAILURES, Body, Reply, ask, make_body, stream
from load_servers import Server

REPEATS = 2  # Copies of each request in a round, so that some find their prompt in a busy slot.
LEAVING = 5  # One request in this many disconnects.
SECONDS_TO_SETTLE = 20
MEGABYTE = 1e6


@dataclass
class Crowd:
    clients: int
    requests: int = 0
    disconnected: int = 0
    cut_short: int = 0  # The disconnects that the server counted.
    errors: list[str] = field(default_factory=list)
    equal: int = 0
    different: int = 0
    leaked_slots: int = 0
    resident_mb: list[float] = field(default_factory=list)  # After each round.
    idle_cache_mb: list[float] = field(default_factory=list)

    def passed(self) -> bool:
        return not (self.errors or self.different or self.leaked_slots)

    def table(self) -> str:
        def series(values: list[float]) -> str:
            stride = -(-len(values) // 10)
            return " ".join(f"{value:.1f}" for value in values[::-stride][::-1])

        rows = {
            "requests": f"{self.requests} from {self.clients} clients",
            "disconnected": f"{self.disconnected}, {self.cut_short} of them before the reply ended",
            "errors": " ".join([str(len(self.errors)), *self.errors[:1]]),
            "equal to alone": f"{self.equal} of {self.equal + self.different}",
            "leaked slots": str(self.leaked_slots),
            "resident MB": series(self.resident_mb),
            "idle caches MB": series(self.idle_cache_mb),
        }
        return "\n".join(f"{name:<16}{value}" for name, value in rows.items())


@dataclass
class Visit:
    body: Body
    alone: Reply
    streams: bool
    leave_after: int | None

    def agrees(self, server: Server) -> bool:
        if self.leave_after is not None:
            return self.alone.text.startswith(stream(server, self.body, self.leave_after).text)
        return (stream if self.streams else ask)(server, self.body) == self.alone


def settled(server: Server) -> tuple[dict[str, float], int]:
    """Waits a while for the server to be idle. Gives its metrics, and what is still in use."""
    gauges = ("requests_in_flight", "sequences_running", "sequences_waiting")
    deadline = time.monotonic() + SECONDS_TO_SETTLE
    while True:
        metrics = server.metrics()
        held = int(max(metrics[name] for name in gauges))
        if held == 0 or time.monotonic() > deadline:
            return metrics, held
        time.sleep(0.02)


def plan_round(chance: random.Random, known: list[tuple[Body, Reply]]) -> list[Visit]:
    visits = [Visit(body, alone, chance.random() < 0.5, None) for body, alone in known * REPEATS]
    chance.shuffle(visits)
    for visit in visits[::LEAVING]:
        in_decode = chance.randint(1, visit.body["max_tokens"] // 2)
        visit.leave_after = chance.choice([0, in_decode, in_decode])
    return visits


def run_crowd(server: Server, clients: int, rounds: int) -> Crowd:
    chance = random.Random(0)
    # Prompts of 2 to 128 words and replies of 4 to 64 tokens, the short ones more often.
    bodies = [
        make_body(chance, round(2 ** chance.uniform(1, 7)), round(2 ** chance.uniform(2, 6)))
        for _ in range(clients)
    ]
    known = [(body, ask(server, body)) for body in bodies]
    crowd = Crowd(clients)
    with ThreadPoolExecutor(clients) as pool:
        for _ in range(rounds):
            visits = plan_round(chance, known)
            for visit, outcome in [(one, pool.submit(one.agrees, server)) for one in visits]:
                crowd.requests += 1
                crowd.disconnected += visit.leave_after is not None
                try:
                    crowd.equal += outcome.result()
                    crowd.different += not outcome.result()
                except FAILURES as error:
                    crowd.errors.append(repr(error))
            metrics, crowd.leaked_slots = settled(server)
            crowd.resident_mb.append(server.resident_bytes() / MEGABYTE)
            crowd.idle_cache_mb.append(metrics["idle_cache_bytes"] / MEGABYTE)
            crowd.cut_short = int(sum(metrics[name] for name in metrics if '"499"' in name))
            if crowd.leaked_slots:
                break
    return crowd
