"""The request limits of docs/reference/http-api.md. bench/load.py measures what they cost."""

import json
import re
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from support.served import Response, eventually

PATH, CHAT = "/v1/completions", "/v1/chat/completions"
B, THINK = 260, 261
BODY = {"prompt": "a", "max_tokens": 1}
ENDLESS = {"max_tokens": -1, "ignore_eos": True, "temperature": 1, "seed": 7}
TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}{{ tools is none }}"
LONG_TOKEN = "x" * (len("<think>") + 4000)  # The tensors of a GGUF stay aligned to 32 bytes.


@pytest.fixture(scope="module")
def roomy(servers, small_model):
    """Its context is long, and so is the token that is `<think>` elsewhere."""

    def stored(text):
        return len(text).to_bytes(8, "little") + text.encode()

    model = small_model({"tokenizer.chat_template": TEMPLATE})
    model.write_bytes(model.read_bytes().replace(stored("<think>"), stored(LONG_TOKEN)))
    with servers() as start:
        yield start("--context", 200_000, "--runtime", "native", model=model)


def early_ends(response):
    return [text for text in response["nextok"]["warnings"] if "ends early" in text]


@pytest.mark.parametrize(
    ("field", "limit"),
    [("stop_token_ids", 4096), ("banned_tokens", 2**18), ("dry_breaker_tokens", 2**18)],
)
def test_a_list_of_ids(server, field, limit):
    server.ok(PATH, BODY | {field: [B] * limit, "n": 128})
    error = server.refuses(PATH, BODY | {field: [B] * (limit + 1), "n": 128})
    assert (error["param"], error["message"].split()[-1]) == (field, str(limit))


def test_logit_bias(server):
    biases = dict.fromkeys(range(2**17 + 1), 1)
    assert "more than 131072" in server.refuses(PATH, BODY | {"logit_bias": biases})["message"]


@pytest.mark.parametrize(
    ("item", "count", "limit"),
    [(1, 3_000_000, 1_500_000), ({}, 4_000_000, 300_000), ("", 300_000, 300_000)],
)
def test_the_values_of_a_body_are_counted(server, item, count, limit):
    message = server.refuses(PATH, BODY | {"stop_token_ids": [item] * count})["message"]
    assert re.match(rf"stop_token_ids .*\b{limit}\b", message)


def test_thousands_of_messages_and_hundreds_of_tools_pass(roomy):
    properties = {f"p{index}": {"type": "string", "description": "b"} for index in range(20)}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    tools = [
        {"type": "function", "function": {"name": f"f{index}", "parameters": schema}}
        for index in range(500)
    ]
    messages = [{"role": "user", "content": [{"type": "text", "text": "b"}]}] * 5000
    body = {"messages": messages, "tools": tools, "tool_choice": "none", "max_tokens": 1}
    assert roomy.ok(CHAT, body)["usage"]["prompt_tokens"] > 5000


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": [[B] * 131_072] * 9}, "prompt .* 1048576"),
        ({"prompt": [B] * 32_769, "n": 128}, "n 128 .* 4194304"),
        ({"prompt": [B] * 196, "n": 128, "echo": True, "logprobs": 20}, "echo .* 524288"),
        ({"prompt": [THINK] * 33, "n": 128, "echo": True}, "echo .* 16 MiB"),
        (ENDLESS | {"n": 128, "max_tokens": 4097}, "max_tokens 4097 .* 524288"),
        ({"n": 128, "max_tokens": -1, "min_tokens": 4097}, "min_tokens 4097 .* 524288"),
    ],
)
def test_what_is_sure_to_be_too_large_is_refused_before_any_work(roomy, fields, cause):
    steps = roomy.metrics()["steps_total"]
    assert re.match(cause, roomy.refuses(PATH, BODY | fields | {"stream": True})["message"])
    assert roomy.metrics()["steps_total"] == steps


def test_a_choice_ends_at_its_share_of_the_tokens(roomy):
    # Most choices end at their first token. The others write "b", and then nothing else.
    banned = [token for token in range(263) if token not in (B, 2)]
    fields = {"banned_tokens": banned, "logit_bias": {2: 3}, "temperature": 1, "seed": 7}
    fields |= {"frequency_penalty": -100, "n": 128, "max_tokens": 100_000}
    response = roomy.complete("a", **fields)
    ends = {(len(choice["text"]), choice["finish_reason"]) for choice in response["choices"]}
    assert ends == {(0, "stop"), (4096, "length")}
    assert early_ends(response) == [
        "the reply ends early: the choices of a request share 524288 tokens"
    ]


def test_a_generous_max_tokens_is_no_fault(roomy):
    response = roomy.complete("a", n=128, max_tokens=100_000, logprobs=20, logit_bias={2: 100})
    assert {choice["finish_reason"] for choice in response["choices"]} == {"stop"}
    assert early_ends(response) == []


@pytest.mark.parametrize("stream", [False, True])
def test_a_choice_ends_at_its_share_of_the_text(roomy, stream):
    body = BODY | ENDLESS | {"n": 16, "logit_bias": {THINK: 100}}
    parts = roomy.chunks(PATH, body) if stream else [roomy.ok(PATH, body)]
    entries = [choice for part in parts for choice in part["choices"] if choice["index"] == 15]
    tokens = (8 << 20) // 16 // len(LONG_TOKEN) + 1
    assert "".join(entry["text"] for entry in entries) == LONG_TOKEN * tokens
    assert entries[-1]["finish_reason"] == "length"
    assert "8 MiB of text" in early_ends(parts[-1])[0]


def test_logprobs_end_a_plain_response_but_not_a_stream(roomy):
    body = {"messages": [{"role": "user", "content": "a"}], "logprobs": True, "top_logprobs": 20}
    body |= ENDLESS | {"max_tokens": 32, "logit_bias": {THINK: 100}, "n": 64}
    body |= {"logprobs_mode": "policy"}
    plain = roomy.ok(CHAT, body)
    assert "32 MiB of logprobs" in early_ends(plain)[0]
    choice = plain["choices"][-1]
    entries = choice["logprobs"]["content"]
    assert (choice["finish_reason"], len(entries) < 32) == ("length", True)
    assert choice["message"]["content"] == "".join(entry["token"] for entry in entries)
    assert plain["nextok"]["logprobs"][-1]["count"] == len(entries)

    streamed = roomy.call(CHAT, body | {"stream": True, "stream_options": {"include_usage": True}})
    assert f'"completion_tokens":{64 * 32}' in streamed.text[-20_000:]


def test_decoding_waits_for_a_client_that_is_far_behind(roomy):
    def generated():
        return roomy.metrics()["generated_tokens_total"] - before

    before = roomy.metrics()["generated_tokens_total"]
    body = BODY | ENDLESS | {"max_tokens": 250, "n": 128, "logprobs": 20, "stream": True}
    with closing(roomy.send(PATH, body | {"banned_tokens": [THINK]})) as slow:
        eventually(lambda: generated() > 128 and roomy.metrics()["sequences_running"] == 0)
        assert generated() < 128 * 250
        roomy.complete("b", max_tokens=0)
        assert Response.read(slow.getresponse()).text.endswith("data: [DONE]\n\n")
    assert generated() == 128 * 250


def test_a_long_echo_is_whole(roomy):
    body = {"prompt": [B] * 2500, "echo": True, "logprobs": 1, "max_tokens": 0}
    scores = roomy.ok(PATH, body)["choices"][0]["logprobs"]
    assert (scores["tokens"], scores["text_offset"]) == (["b"] * 2500, list(range(2500)))
    parts = [chunk["choices"][0]["logprobs"] for chunk in roomy.chunks(PATH, body)]
    assert [top for part in parts for top in part["top_logprobs"]] == scores["top_logprobs"]


def test_the_text_of_detokenize(roomy):
    count = (8 << 20) // len(LONG_TOKEN)
    assert roomy.ok("/detokenize", {"tokens": [THINK] * count})["content"] == LONG_TOKEN * count
    error = roomy.refuses("/detokenize", {"tokens": [THINK] * (count + 1)}, 413)
    assert re.match(r"tokens .* 8388608", error["message"])


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's memory")
@pytest.mark.parametrize("spare_mb", [5, 30, 60])
def test_running_out_of_memory_fails_requests_and_not_the_server(serve, spare_mb):
    server = serve("--runtime", "native")
    wanted = server.ok(PATH, BODY)["choices"]
    # Each would be a 400. To free a long list, nlohmann_json asks for as much memory again.
    large = [{"prompt": [[{"a": [1] * 10}] * 90_000]}, {"temperature": [1] * 1_400_000}]
    bodies = [json.dumps(BODY | fields).encode() for fields in large] * 4
    with ThreadPoolExecutor(8) as pool:
        # The connections come first, since each needs a thread.
        connections = [server.send("/health") for _ in range(8)]
        for connection in connections:
            Response.read(connection.getresponse())
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        cap = (int(re.search(r"VmData:\s*(\d+)", status)[1]) << 10) + (spare_mb << 20)
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, resource.RLIM_INFINITY))

        def post(connection, body):
            with closing(connection):
                connection.request("POST", PATH, body)
                return Response.read(connection.getresponse())

        responses = list(pool.map(post, connections, bodies))
    failed = [response for response in responses if response.status != 400]
    assert {response.status for response in failed} == {503}
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    assert server.ok(PATH, BODY)["choices"] == wanted
