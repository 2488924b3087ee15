"""What holds alike for every HTTP dialect: the text, the keys, the scopes and cancellation."""

import json
from contextlib import closing

import pytest

from support.templates import WHOLE_HISTORY

SCHEMA = {"type": "object", "properties": {"x": {"type": "integer"}}}
ARGUMENTS = {"x": 1}
# One conversation, with reasoning, two calls and an instruction in its middle.
CHAT = {
    "tools": [
        {"type": "function", "function": {"name": "f", "description": "d", "parameters": SCHEMA}}
    ],
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "One"},
        {
            "role": "assistant",
            "reasoning_content": "Hm",
            "content": "Wait",
            "tool_calls": [
                {"id": id_, "function": {"name": "f", "arguments": json.dumps(ARGUMENTS)}}
                for id_ in "12"
            ],
        },
        *({"role": "tool", "tool_call_id": id_, "content": "r" + id_} for id_ in "12"),
        {"role": "user", "content": "Two"},
        {"role": "assistant", "content": "Done"},
        {"role": "developer", "content": "Be kind."},
        {"role": "user", "content": "Three"},
    ],
}
RESPONSES = {
    "tools": [
        {"parameters": SCHEMA, "strict": False, "name": "f", "type": "function", "description": "d"}
    ],
    "instructions": "Be brief.",
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "One"}]},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Wait"}]},
        *(
            {
                "type": "function_call",
                "call_id": id_,
                "name": "f",
                "arguments": json.dumps(ARGUMENTS),
            }
            for id_ in "12"
        ),
        *({"type": "function_call_output", "call_id": id_, "output": "r" + id_} for id_ in "12"),
        *CHAT["messages"][-4:],
    ],
}
MESSAGES = {
    "tools": [{"name": "f", "description": "d", "input_schema": SCHEMA}],
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {"role": "user", "content": "One"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "s"},
                {"type": "text", "text": "Wait"},
                *({"type": "tool_use", "id": id_, "name": "f", "input": ARGUMENTS} for id_ in "12"),
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "1", "content": "r1"},
                {
                    "type": "tool_result",
                    "tool_use_id": "2",
                    "content": [{"type": "text", "text": "r2"}],
                },
                {"type": "text", "text": "Two"},
            ],
        },
        {"role": "assistant", "content": "Done"},
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Three"},
    ],
}
LONG = "b" * 200
BODIES = {
    "/v1/responses": lambda text: {"input": text},
    "/v1/messages": lambda text: {"messages": [{"role": "user", "content": text}]},
    "/completion": lambda text: {"prompt": text},
}
each_route = pytest.mark.parametrize("route", BODIES)


@pytest.fixture(scope="module")
def model(small_model):
    return small_model({"tokenizer.chat_template": WHOLE_HISTORY})


@pytest.mark.parametrize("seed", range(3))
def test_one_conversation_and_seed_give_one_text(agent_server, seed):
    fields = {"temperature": 1, "seed": seed, "reasoning_budget": 9, "max_tokens": 50}
    fields |= {"ignore_eos": True, "user": str(seed)}
    chat = agent_server.ok("/v1/chat/completions", CHAT | fields)
    wanted = [chat["choices"][0]["message"][key] for key in ("reasoning_content", "content")]
    tokens = chat["usage"]["prompt_tokens"]

    response = agent_server.ok("/v1/responses", RESPONSES | fields)
    assert [item["content"][0]["text"] for item in response["output"]] == wanted
    assert response["usage"]["input_tokens"] == tokens
    assert response["usage"]["input_tokens_details"]["cached_tokens"] == tokens - 1

    message = agent_server.ok("/v1/messages", MESSAGES | fields)
    assert [block[block["type"]] for block in message["content"]] == wanted
    assert (message["usage"]["input_tokens"], message["usage"]["cache_read_input_tokens"]) == (
        1,
        tokens - 1,
    )
    assert response["nextok"]["warnings"] == message["nextok"]["warnings"] == []


@each_route
def test_each_key_is_a_scope_in_either_header(serve, model, route):
    server = serve("--api-key", "one", "--api-key", "two", model=model)
    body = BODIES[route](LONG) | {"max_tokens": 1}

    def cached(headers, **fields):
        before = server.metrics(headers)["cached_tokens_total"]
        server.ok(route, body | fields, headers=headers)
        return server.metrics(headers)["cached_tokens_total"] - before

    assert cached({"x-api-key": "one"}) == cached({"x-api-key": "two"}) == 0
    assert cached({"Authorization": "Bearer one", "x-api-key": "none"}) > 200
    assert cached({"Authorization": "Bearer none", "x-api-key": "two"}) > 200
    assert cached({"x-api-key": "one"}, user="a") == 0
    for path in (route, "/v1/messages/count_tokens"):
        refused = server.call(path, body, headers={"x-api-key": "three"})
        assert (refused.status, refused.json["error"]["type"]) == (401, "authentication_error")
    server.refuses("/props", status=401)


@each_route
@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_stops_the_work(serve, model, route, stream):
    server = serve("--context", 1_000_000, model=model)
    with closing(server.send(route, BODIES[route]("a") | {"ignore_eos": True, "stream": stream})):
        server.wait_for(sequences_running=1)
    left = f'requests_total{{route="{route}",status="499"}}'
    server.wait_for(requests_in_flight=0, sequences_running=0, **{left: 1})


@each_route
def test_the_limits_of_a_request_hold(agent_server, route):
    error = agent_server.call(route, BODIES[route]("a") | {"stop": ["a" * 1025]}).json["error"]
    assert error["message"].startswith("stop ")
    assert agent_server.call(route, BODIES[route]("b" * (17 << 20))).status == 413


@pytest.mark.full
@pytest.mark.parametrize(
    ("route", "beat"), [("/v1/responses", "response.in_progress"), ("/v1/messages", "ping")]
)
def test_a_stream_is_not_silent_through_a_long_prefill(serve, model, route, beat):
    server = serve("--context", 1_000_000, model=model)
    with closing(server.send(route, BODIES[route]("b" * 900_000) | {"stream": True})) as connection:
        names = (
            line.split()[1].decode()
            for line in connection.getresponse()
            if line.startswith(b"event")
        )
        assert [next(names) for _ in range(3)][1:] == [beat, beat]
