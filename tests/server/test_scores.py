"""POST /score, and a batch's lines beside the server's answers."""

import json
import math
from contextlib import closing

import pytest

from support.served import eventually

PATH = "/score"


def echo(server, text):
    choice = server.complete(text, echo=True, logprobs=0, max_tokens=0)["choices"][0]
    return choice["logprobs"]["token_logprobs"][1:]


def check_equals_echo(server, answer, prompt):
    totals = []
    for candidate in answer["candidates"]:
        logprobs = echo(server, prompt + candidate["text"])
        assert candidate["token_logprobs"] == logprobs[-len(candidate["tokens"]) :]
        assert candidate["logprob"] == pytest.approx(sum(candidate["token_logprobs"]))
        totals.append(sum(logprobs))
    weights = [math.exp(total - max(totals)) for total in totals]
    expected = [weight / sum(weights) for weight in weights]
    assert [each["probability"] for each in answer["candidates"]] == pytest.approx(expected)


@pytest.mark.parametrize("prompt", ["It is", "It is ", ""])
def test_equals_echo(server, prompt):
    candidates = ["a", "ab", " a", "no", "né"]
    answer = server.ok(PATH, {"prompt": prompt, "candidates": candidates})
    assert [each["text"] for each in answer["candidates"]] == candidates
    check_equals_echo(server, answer, prompt)


def test_a_real_model_picks_the_label(real_server):
    prompt = "The capital of France is "  # The space merges with two of the candidates.
    body = {"prompt": prompt, "candidates": ["Berlin", "Paris", "7 hills"]}
    answer = real_server.ok(PATH, body)
    check_equals_echo(real_server, answer, prompt)
    assert answer["candidates"][1]["probability"] > 0.9
    assert "compare them by probability" in answer["nextok"]["warnings"][0]


def test_messages_equal_the_echo_of_their_template(serve, tiny_model):
    server = serve(model=tiny_model)
    messages = [{"role": "user", "content": "Is it?"}]
    answer = server.ok(PATH, {"messages": messages, "system": "S", "candidates": ["yes", "no"]})
    turns = "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nIs it?<|im_end|>\n"
    check_equals_echo(server, answer, turns + "<|im_start|>assistant\n")
    assert answer["nextok"]["warnings"] == []


def test_token_ids_stay_as_they_are(server):
    answer = server.ok(PATH, {"prompt": [1, 260], "candidates": ["b", " a"]})
    assert [each["tokens"] for each in answer["candidates"]] == [[260], [259]]
    assert answer["candidates"][1]["token_logprobs"] == echo(server, [1, 260, 259])[1:]


def test_names_what_it_ignores(server):
    body = {"prompt": "a", "candidates": ["b"], "temperature": 0.5, "n": 2, "model": "any"}
    assert server.ok(PATH, body)["nextok"]["warnings"] == [
        "temperature has no effect: it cannot apply to scores",
        'the field "n" has no effect',
    ]


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"candidates": None}, "candidates", "is missing"),
        ({"candidates": "yes"}, "candidates", "must be a list of strings"),
        ({"candidates": ["b", 1]}, "candidates", "must be a list of strings"),
        ({"candidates": []}, "candidates", "from 1 to 1024"),
        ({"candidates": list(map(str, range(1025)))}, "candidates", "not 1025"),
        ({"candidates": ["b", "b"]}, "candidates", "candidates[1] repeats"),
        ({"candidates": ["b" * 300]}, "candidates", "the context of 256"),
        ({"prompt": "b" * 300}, "prompt", "context"),
        ({"prompt": [1, 999]}, "prompt", "999"),
        ({"messages": []}, "prompt", "either prompt or messages"),
        ({"system": "s"}, "system", "needs the chat template"),
        ({"stream": True}, "stream", "not supported"),
    ],
)
def test_refuses_by_name(server, fields, param, words):
    error = server.refuses(PATH, {"prompt": "a", "candidates": ["b"], **fields})
    assert words in error["message"]
    assert error["param"] == param


def test_needs_a_key_and_keeps_callers_apart(serve):
    server = serve("--api-key", "one", "--api-key", "two")
    body = {"prompt": "The code is 4711. " * 9, "candidates": ["yes", "no"]}
    server.refuses(PATH, body, 401)

    def is_cached(key, **fields):
        answer = server.ok(PATH, body | fields, headers={"Authorization": f"Bearer {key}"})
        return answer["usage"]["cached_tokens"] != 0

    assert [is_cached("one"), is_cached("two"), is_cached("one", user="u")] == [False] * 3
    assert is_cached("one")


def test_a_disconnect_stops_the_work(serve, small_model):
    server = serve(model=small_model({"llama.context_length": 400_000}))
    with closing(server.send(PATH, {"prompt": [260] * 300_000, "candidates": ["cd", "ef"]})):
        eventually(lambda: server.metrics()["steps_total"] > 1)
    idle = server.wait_for(requests_in_flight=0, sequences_running=0, sequences_waiting=0)
    assert idle["evaluated_tokens_total"] < 300_000


def test_a_batch_reads_a_line_as_the_server_reads_a_body(serve, nextok, tiny_model):
    server = serve(model=tiny_model)
    sampled = {"temperature": 1, "seed": 3}
    bodies = [
        {"prompt": "<|im_start|>The fox", "ignore_eos": True, **sampled},
        {"prompt": [5, 6], "max_tokens": 4, "logit_bias": {"7": 3}, **sampled},
        {"prompt": ["a", "b"], "n": 2, "stop": "e", **sampled},
        {"messages": [{"role": "user", "content": "Hi"}], "max_completion_tokens": 9, **sampled},
    ]
    lines = "".join(json.dumps(body) + "\n" for body in bodies)
    printed = nextok("batch", "-", "-m", tiny_model, "--threads", 1, stdin=lines).stdout
    for body, line in zip(bodies, map(json.loads, printed.split("\n")[:-1]), strict=True):
        answer = server.ok("/v1/completions" if "prompt" in body else "/v1/chat/completions", body)
        choices = answer["choices"]
        texts = [each["text"] if "text" in each else each["message"]["content"] for each in choices]
        assert [each.get("content", each["text"]) for each in line.get("choices", [line])] == texts
        assert line["usage"]["completion_tokens"] == answer["usage"]["completion_tokens"]
