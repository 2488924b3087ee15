"""Clients that leave, wait or crowd, and the end of the server."""

import asyncio
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import openai
import pytest

from support.served import Response, eventually

PATH = "/v1/completions"
# Each would take hours, so a test ends only if the work is stopped.
ENDLESS = {"prompt": "a", "max_tokens": -1, "ignore_eos": True}
LONG_PROMPT = {"prompt": [260] * 900_000}
LEFT = f'requests_total{{route="{PATH}",status="499"}}'
streams = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def roomy(serve):
    return lambda *flags: serve("--context", 1_000_000, "--runtime", "native", *flags)


@streams
@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_a_disconnect_stops_the_work(roomy, phase, stream):
    server = roomy("--parallel", 1)
    body = LONG_PROMPT if phase == "prefill" else ENDLESS | {"n": 2}
    with closing(server.send(PATH, body | {"stream": stream})):
        eventually(lambda: server.metrics()["steps_total"] > 1)
    idle = server.wait_for(requests_in_flight=0, sequences_running=0, sequences_waiting=0)
    assert (idle["generated_tokens_total"] == 0) == (phase == "prefill")
    server.complete([1], max_tokens=1)
    assert server.wait_for(**{LEFT: 1})["steps_total"] == idle["steps_total"] + 1


def test_a_disconnect_stops_a_template(serve, small_model):
    loops = "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}"
    source = "a{% if messages[0].content == 'endless' %}" + loops + "{% endif %}"
    server = serve(model=small_model({"tokenizer.chat_template": source}))
    chat = "/v1/chat/completions"
    with closing(server.send(chat, {"messages": [{"role": "user", "content": "endless"}]})):
        server.wait_for(requests_in_flight=1)
    # A template that ran on would reach its limit of steps, which is a 400.
    server.wait_for(requests_in_flight=0, **{LEFT.replace(PATH, chat): 1})


@streams
def test_a_disconnect_leaves_the_queue(roomy, stream):
    server = roomy("--parallel", 1)
    with closing(server.send(PATH, ENDLESS)):
        server.wait_for(sequences_running=1)
        with closing(server.send(PATH, ENDLESS | {"stream": stream})):
            server.wait_for(sequences_waiting=1)
        server.wait_for(requests_in_flight=1, sequences_running=1, sequences_waiting=0, **{LEFT: 1})


def test_a_full_queue_is_a_429_and_empties_again(roomy):
    server = roomy("--parallel", 1, "--queue", 1)
    with closing(server.send(PATH, ENDLESS)) as running:
        server.wait_for(sequences_running=1)
        with closing(server.send(PATH, ENDLESS)):
            server.wait_for(sequences_waiting=1)
            refused = server.call(PATH, {"prompt": "a", "stream": True})
            assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
            assert refused.json["error"]["code"] == "queue_full"
            server.ok("/health")
            running.close()
            server.wait_for(requests_in_flight=1)
            server.complete("a")


def test_by_default_a_burst_is_answered_whole(serve):
    server = serve()
    fields = {"model": "", "prompt": "a", "max_tokens": 200, "temperature": 1}

    async def burst():
        async with openai.AsyncOpenAI(
            base_url=f"{server.url}/v1", api_key="none", max_retries=0
        ) as client:
            calls = (client.completions.create(**fields, seed=seed) for seed in range(200))
            return await asyncio.gather(*calls)

    texts = [response.choices[0].text for response in asyncio.run(burst())]
    for seed in (0, 100, 199):
        assert texts[seed] == server.ok(PATH, fields | {"seed": seed})["choices"][0]["text"]


def test_by_default_requests_beyond_the_queue_wait_in_line(roomy):
    server = roomy("--parallel", 1, "--grace", 600)
    with ExitStack() as stack:

        def send(body, in_flight):
            connection = stack.enter_context(closing(server.send(PATH, body)))
            server.wait_for(requests_in_flight=in_flight)
            return connection

        busy = [send(ENDLESS, count + 1) for count in range(65)]
        leaves, served = send(ENDLESS, 66), send({"prompt": "a"}, 67)
        send(ENDLESS, 68)
        last = send({"prompt": "a"}, 69)
        leaves.close()
        server.wait_for(requests_in_flight=68, sequences_waiting=64, **{LEFT: 1})
        busy[0].close()
        assert served.getresponse().status == 200
        server.wait_for(requests_in_flight=66, sequences_waiting=64)
        server.process.terminate()
        assert Response.read(last.getresponse()).json["error"]["code"] == "shutting_down"


@pytest.mark.parametrize("runtime", ["native", "llamacpp"])
def test_a_request_is_answered_while_others_have_every_slot(serve, runtime):
    server = serve("--runtime", runtime, "--context", 100_000, "--parallel", 2)
    body = {"max_tokens": 150, "ignore_eos": True}
    alone = server.complete("hello", **body)["choices"]
    with ExitStack() as stack:
        for choices in (32, 1, 1):
            stack.enter_context(closing(server.send(PATH, ENDLESS | {"n": choices})))
        server.wait_for(sequences_running=2, sequences_waiting=32)
        assert server.complete("hello", **body)["choices"] == alone
        assert server.metrics()["requests_in_flight"] == 3


def test_one_request_after_another_never_finds_the_queue_full(serve):
    server = serve("--parallel", 1, "--queue", 0)
    for _ in range(50):
        server.chunks(PATH, {"prompt": "a", "max_tokens": 1})
        server.complete("a", max_tokens=1)


def test_a_reader_that_reads_nothing_keeps_no_slot(roomy):
    server = roomy("--parallel", 1)
    body = ENDLESS | {"max_tokens": 1000, "n": 12, "logprobs": 20, "stream": True}  # 10 MB.
    with closing(server.send(PATH, body)) as slow:
        slow.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        server.wait_for(generated_tokens_total=12_000, sequences_running=0)
        server.complete("b")
        assert server.metrics()["requests_in_flight"] == 1
        assert Response.read(slow.getresponse()).events[-1] == "[DONE]"


def test_idle_connections_hold_up_nobody(server):
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(server.send("/health"))) for _ in range(100)]
        for connection in connections:
            assert Response.read(connection.getresponse()).status == 200
        for _ in range(100):
            stack.enter_context(server.socket()).sendall(b"POST /v1/completions HTTP/1.1\r\n")
        server.complete("a")
        for connection in connections:  # None was closed to make room.
            connection.request("GET", "/health")
            assert connection.getresponse().status == 200


def test_a_reply_is_the_same_in_a_crowd(server):
    def reply(seed):
        fields = {"temperature": 1, "seed": seed, "max_tokens": 10 + seed, "logprobs": 1}
        return server.complete("ab" * seed, **fields)["choices"]

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(reply, range(32))) == [reply(seed) for seed in range(32)]


def test_sigterm_lets_requests_finish(roomy):
    server = roomy("--parallel", 1, "--grace", 600)
    with closing(server.send(PATH, ENDLESS)) as running:
        server.wait_for(sequences_running=1)
        with closing(server.send(PATH, ENDLESS | {"max_tokens": 5000, "stream": True})) as queued:
            response = queued.getresponse()
            server.process.terminate()
            eventually(lambda: server.call("/health").status == 503)
            assert server.refuses(PATH, {"prompt": "a"}, 503)["code"] == "shutting_down"
            running.close()
            *_, last, done = Response.read(response).events
    assert (last["choices"][0]["finish_reason"], done) == ("length", "[DONE]")
    assert server.process.wait(120) == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_ends_what_cannot_finish_with_an_error(roomy, number, status):
    server = roomy("--grace", 0 if number == signal.SIGTERM else 600)
    with (
        closing(server.send(PATH, ENDLESS)) as plain,
        closing(server.send(PATH, LONG_PROMPT | {"stream": True})) as streamed,
        server.socket() as unfinished,
    ):
        unfinished.sendall(b"POST /tokenize HTTP/1.1\r\n")
        server.wait_for(sequences_running=2)
        server.process.send_signal(number)
        refused = Response.read(plain.getresponse())
        assert refused.status == 503
        assert Response.read(streamed.getresponse()).events == [json.loads(refused.text)]
        assert server.process.wait(120) == status
