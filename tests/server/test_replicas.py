"""deploy/nginx.conf in front of two replicas that share a folder of states."""

import http.client
import json
import socket
from contextlib import ExitStack, closing

import openai
import pytest

from support.nginx import Balancer
from support.served import eventually

pytestmark = pytest.mark.full

PATH = "/v1/completions"
TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}</s>{% endfor %}"
SEEDED = {"prompt": "ab" * 40, "temperature": 1, "seed": 7, "max_tokens": 40, "ignore_eos": True}
ENDLESS = {"prompt": "a", "max_tokens": -1, "ignore_eos": True}


class Cluster:
    def __init__(self, front, replicas):
        self.front, self.replicas = front, replicas

    def who_answers(self, ask):
        """The index of the one replica that `ask()` puts to work."""
        before = [replica.metrics()["steps_total"] for replica in self.replicas]
        ask()
        after = [replica.metrics()["steps_total"] for replica in self.replicas]
        (index,) = (index for index in (0, 1) if after[index] != before[index])
        return index

    def session_on(self, index):
        """Headers that lead to this replica."""
        for number in range(100):
            headers = {"X-Session-Id": f"session-{number}"}
            if index == self.who_answers(
                lambda headers=headers: self.front.ok(PATH, {"prompt": "b"}, headers=headers)
            ):
                return headers
        raise AssertionError(f"no session leads to replica {index}")


@pytest.fixture
def cluster(serve, small_model, tmp_path):
    model = small_model({"tokenizer.chat_template": TEMPLATE})
    flags = ("--state-dir", tmp_path / "states", "--allowed-host", "llm.test", "--grace", 600)
    replicas = [serve(*flags, "--context", 1_000_000, model=model) for _ in range(2)]
    with closing(Balancer(tmp_path, replicas)) as front:
        yield Cluster(front, replicas)


def test_replicas_take_turns_and_give_the_same_seeded_text(cluster):
    texts = []

    def ask():
        texts.append(cluster.front.ok(PATH, SEEDED)["choices"][0]["text"])

    assert sorted(cluster.who_answers(ask) for _ in range(4)) == [0, 0, 1, 1]
    assert len(set(texts)) == 1
    assert texts[0] != cluster.front.ok(PATH, SEEDED | {"seed": 8})["choices"][0]["text"]


@pytest.mark.parametrize("key", ["header", "prompt_cache_key", "role first", "content first"])
def test_a_conversation_stays_on_one_replica(cluster, key):
    client = openai.OpenAI(base_url=cluster.front.url + "/v1", api_key="none", max_retries=0)

    def replicas_of(name):
        messages, seen = [{"role": "system", "content": "The same for all."}], set()
        options = {
            "header": {"extra_headers": {"X-Session-Id": name}},
            "prompt_cache_key": {"prompt_cache_key": name},
        }.get(key, {})
        for turn in range(4):
            message = {"role": "user", "content": f'Say "{turn}" \\ to {name}'}
            if key == "content first":
                message = dict(reversed(message.items()))
            # Where a key is given, the messages have nothing in common.
            messages = [message] if options else [*messages, message]
            request = {"model": "any", "messages": messages, "max_tokens": 1} | options
            seen.add(cluster.who_answers(lambda r=request: client.chat.completions.create(**r)))
            messages.append({"role": "assistant", "content": "a"})
        return seen

    places = [replicas_of(f"conversation-{number}") for number in range(24)]
    assert {len(place) for place in places} == {1}
    assert set().union(*places) == {0, 1}


@pytest.mark.parametrize("key", ["user_id", "first message"])
def test_anthropics_conversation_stays_on_one_replica(cluster, key):
    def replicas_of(name):
        history, seen = [], set()
        for turn in range(3):
            text = f"Say {turn} to {name}"
            block = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
            last = {"role": "user", "content": [block]}
            request = {"messages": [*history, last], "max_tokens": 1}
            if key == "user_id":
                request |= {"messages": [last], "metadata": {"user_id": f'{{"id": "{name}"}}'}}
            seen.add(cluster.who_answers(lambda r=request: cluster.front.ok("/v1/messages", r)))
            history += [{"role": "user", "content": text}, {"role": "assistant", "content": "a"}]
        return seen

    places = [replicas_of(f"conversation-{number}") for number in range(24)]
    assert {len(place) for place in places} == {1}
    assert set().union(*places) == {0, 1}


def test_a_state_saved_by_one_loads_in_the_other(cluster):
    front, first, second = cluster.front, cluster.session_on(0), cluster.session_on(1)
    saved = front.ok("/state/save", {"name": "s", "prompt": SEEDED["prompt"]}, headers=first)
    assert front.ok("/state/restore", {"name": "s"}, headers=second)["tokens"] == saved["tokens"]
    restored = front.ok(PATH, SEEDED, headers=second)
    assert restored["usage"]["prompt_tokens_details"]["cached_tokens"] == saved["tokens"] - 1
    assert restored["choices"] == front.ok(PATH, SEEDED, headers=first)["choices"]
    assert cluster.replicas[1].metrics()['requests_total{route="/state/restore",status="200"}'] == 1


def test_a_stream_is_not_buffered(cluster):
    # One small event, and then silence for the hours that the second prompt takes.
    body = {"prompt": [[260], [260] * 900_000], "max_tokens": 1, "logit_bias": {260: 100}}
    with closing(cluster.front.send(PATH, body | {"stream": True})) as connection:
        event = connection.getresponse().readline()
    assert json.loads(event.removeprefix(b"data: "))["choices"][0]["text"] == "b"


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_reaches_the_replica(cluster, stream):
    headers = cluster.session_on(0)
    with closing(cluster.front.send(PATH, ENDLESS | {"stream": stream}, headers=headers)):
        cluster.replicas[0].wait_for(sequences_running=1)
    left = {f'requests_total{{route="{PATH}",status="499"}}': 1}
    cluster.replicas[0].wait_for(sequences_running=0, requests_in_flight=0, **left)
    assert cluster.replicas[1].metrics()["requests_in_flight"] == 0


def test_the_checks_of_host_and_origin_still_work(cluster):
    front, body = cluster.front, {"prompt": "a"}
    front.ok(PATH, body, headers={"Host": "llm.test:8443", "Origin": "https://llm.test:8443"})
    error = front.refuses(PATH, body, 403, headers={"Host": "other.test"})
    assert error["code"] == "host_not_allowed"
    error = front.refuses(PATH, body, 403, headers={"Origin": "http://other.test"})
    assert error["code"] == "origin_not_allowed"
    assert "each replica" in front.refuses("/metrics", status=404)["message"]


def test_the_limit_on_a_body_is_that_of_the_replicas(cluster):
    body = b'{"prompt": "a"}'
    cluster.front.ok(PATH, body.ljust(16 << 20))
    assert "16 MiB" in cluster.front.refuses(PATH, body.ljust((16 << 20) + 1), 413)["message"]


def kill(replica, stack):
    """Its port stays bound, and refuses connections, so that nothing else can take it."""
    replica.close()
    port = stack.enter_context(socket.socket())
    port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    port.bind(("127.0.0.1", replica.port))


def test_killing_a_replica_fails_only_its_own_streams(cluster):
    front, (doomed, survivor) = cluster.front, cluster.replicas
    sessions = [cluster.session_on(0), cluster.session_on(1)]
    expected = front.ok(PATH, SEEDED, headers=sessions[0])["choices"]
    with ExitStack() as stack:

        def send(body, session):
            return stack.enter_context(closing(front.send(PATH, body, headers=session)))

        streams = [send(ENDLESS | {"stream": True}, session) for session in sessions]
        broken, going_on = (stream.getresponse() for stream in streams)
        unanswered = send(ENDLESS, sessions[0])
        doomed.wait_for(sequences_running=2)
        survivor.wait_for(sequences_running=1)

        kill(doomed, stack)
        with pytest.raises(http.client.IncompleteRead):
            broken.read()
        survivor.wait_for(sequences_running=2)
        assert going_on.readline().startswith(b"data: {")
        unanswered.close()
        survivor.wait_for(sequences_running=1)
        for headers in (*sessions, {}, {}):
            assert front.ok(PATH, SEEDED, headers=headers)["choices"] == expected

        kill(survivor, stack)
        assert front.refuses(PATH, SEEDED, 502)["code"] == "no_replica"


def test_a_replica_that_shuts_down_hands_new_requests_on(cluster):
    headers, leaving = cluster.session_on(0), cluster.replicas[0]
    with closing(leaving.send(PATH, ENDLESS)):
        leaving.wait_for(sequences_running=1)
        leaving.process.terminate()
        eventually(lambda: leaving.call("/health").status == 503)
        cluster.front.ok(PATH, SEEDED, headers=headers)
        assert leaving.metrics()[f'requests_total{{route="{PATH}",status="503"}}'] == 1
