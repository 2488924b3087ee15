"""bench/load.py on a tiny model. How fast the result is, is no test's business."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"


@pytest.fixture
def load(nextok, small_model):
    def run(*flags):
        command = [
            BENCH / "load.py",
            small_model(),
            "--nextok",
            nextok.path,
            "--threads",
            1,
            *flags,
        ]
        return subprocess.check_output([sys.executable, *map(str, command)], text=True)

    return run


def test_a_crowd_gets_the_replies_that_each_would_get_alone(load):
    crowd = json.loads(load("--only", "crowd", "--rounds", 2, "--json"))["crowd"]
    assert (crowd["clients"], crowd["requests"], crowd["disconnected"]) == (32, 128, 26)
    assert (crowd["errors"], crowd["equal"], crowd["leaked_slots"]) == ([], 128, 0)
    assert len(crowd["resident_mb"]) == 2


def test_the_engine_and_the_server_do_the_same_work(load):
    *_, engine, server = load("--only", "throughput", "--no-conda-peer", "--rounds", 1).splitlines()
    assert server.startswith("nextok serve")
    assert int(engine.split()[-4]) == int(server.split()[-4]) >= 16 * 16


def test_fairness_has_a_row_for_each_load(serve, monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    import load_fairness
    import load_servers

    served = serve("--context", 1_000_000)
    waits = load_fairness.run_fairness(load_servers.Server(served.process, served.port))
    assert [wait.load for wait in waits] == list(load_fairness.LOADS)
    assert all(wait.steps >= 1 for wait in waits)
    assert load_fairness.fairness_table(waits).splitlines()[1].endswith(" 1.0")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_budget_has_a_row_for_each_request(load):
    budget = json.loads(load("--only", "budget", "--rows", "DRY", "--json"))["budget"]
    assert [cost["statuses"] for cost in budget["costs"]] == [[200]]
    assert [ratio["name"] for ratio in budget["ratios"]] == ["DRY, 25 breakers"]
    *_, row, _, _ = load("--only", "budget", "--rows", "3 million").splitlines()
    assert row.split()[:6] == ["3", "million", "stop_token_ids,", "n", "128", "400"]


def test_a_crowd_notices_what_is_wrong(nextok, small_model, monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    import load_crowd
    import load_servers

    monkeypatch.setattr(load_crowd, "SECONDS_TO_SETTLE", 0)
    command = ["serve", "-m", small_model(), "--threads", 1, "--context", 1_000_000]
    with load_servers.serving(lambda port: nextok.command(*command, "--port", port)) as server:
        send, bodies = server.send, []

        def unreliable(path, body=None):
            bodies.append(body)
            if body and len(bodies) > 4:  # After the replies alone.
                body = body | ({"top_p": 9} if len(bodies) % 2 else {"seed": 0})
            return send(path, body)

        monkeypatch.setattr(server, "send", unreliable)
        with send("/v1/completions", {"prompt": "a", "max_tokens": -1, "ignore_eos": True}):
            crowd = load_crowd.run_crowd(server, clients=4, rounds=1)
    assert "top_p" in crowd.errors[0]
    assert min(crowd.different, crowd.leaked_slots) > 0
    assert not crowd.passed()


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "empty"),
        ('{"prompt": "a"}\n{"prompt": "a", "n": 2}', "request 2"),
        ('{"prompt": [1]}', "prompt must be a string"),
        ('{"prompt": "a", "top_p": 9}', "top_p"),
    ],
)
def test_the_engine_benchmark_refuses_a_bad_request(nextok, small_model, lines, cause):
    assert cause in nextok.refuses(
        "bench", "engine", "-m", small_model(), "--requests=-", stdin=lines
    )
