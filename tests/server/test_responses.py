"""/v1/responses. The small model is steered by its template, by bias and by tool_choice."""

import json
import re

import openai
import pytest

PATH = "/v1/responses"
B = 260
HELLO = {"input": "a", "reasoning": {"effort": "none"}}
SAMPLED = {"input": "a", "temperature": 1, "seed": 7, "ignore_eos": True, "max_output_tokens": 24}
FUNCTION = {"type": "function", "name": "f", "parameters": {"type": "object"}}
FORCED = HELLO | {
    "seed": 1,  # The id of a call depends on it.
    "tools": [FUNCTION],
    "tool_choice": {"type": "function", "name": "f"},
    "logit_bias": {3 + ord("}"): 100},
}
LOGPROBS = {"include": ["message.output_text.logprobs"]}
# The order of a stream's events, less the prefix `response.`.
ITEM = (
    r"output_item.added (content_part.added ((output|reasoning)_text.delta )*"
    r"(output|reasoning)_text.done content_part.done |"
    r"(function_call_arguments.delta )*function_call_arguments.done )output_item.done "
)
SEQUENCE = rf"created (in_progress )+({ITEM})+(completed|incomplete)"


def without_ids(output):
    return [{key: value for key, value in item.items() if key != "id"} for item in output]


def both_ways(server, body):
    """The plain response, after checking that the stream's events add up to the same."""
    plain = server.ok(PATH, body)
    events = server.call(PATH, body | {"stream": True}).named_events
    assert re.fullmatch(SEQUENCE, " ".join(e["type"].removeprefix("response.") for e in events))
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    last = events[-1]["response"]
    assert (events[-1]["type"], last["status"]) == ("response." + plain["status"], plain["status"])
    assert without_ids(last["output"]) == without_ids(plain["output"])
    assert last["nextok"]["warnings"] == plain["nextok"]["warnings"]
    for index, item in enumerate(last["output"]):
        own = [event for event in events if event.get("output_index") == index]
        assert own[-1]["item"] == item
        assert {event["item_id"] for event in own[1:-1]} == {item["id"]}
        part = item["content"][0] if "content" in item else {"text": item["arguments"]}
        deltas = [event for event in own if "delta" in event]
        assert "".join(event["delta"] for event in deltas) == part["text"]
        listed = [token for event in deltas for token in event.get("logprobs", [])]
        assert listed == part.get("logprobs", [])
    return plain


def test_reasoning_and_the_answer_are_items(agent_server):
    body = {"input": "a", "logit_bias": {B: 100}, "reasoning_budget": 3, "max_output_tokens": 20}
    response = both_ways(agent_server, body | LOGPROBS | {"top_logprobs": 2})
    reasoning, message = response["output"]
    assert reasoning["content"] == [{"type": "reasoning_text", "text": "bbb"}]
    assert (reasoning["status"], message["status"]) == ("completed", "incomplete")
    assert response["incomplete_details"] == {"reason": "max_output_tokens"}
    (part,) = message["content"]
    assert re.fullmatch("b+", part["text"])
    assert "".join(token["token"] for token in part["logprobs"]) == part["text"]
    assert {len(token["top_logprobs"]) for token in part["logprobs"]} == {2}
    usage = response["usage"]
    assert usage["output_tokens"] == 20 > usage["output_tokens_details"]["reasoning_tokens"] >= 3
    assert response["nextok"]["warnings"] == []


@pytest.mark.parametrize("seed", range(4))
def test_logprobs_are_those_of_a_chat(agent_server, seed):
    fields = {"temperature": 1, "seed": seed, "max_tokens": 40, "top_logprobs": 3}
    (part,) = both_ways(agent_server, HELLO | fields)["output"][0]["content"]
    chat = {"messages": [{"role": "user", "content": "a"}], "reasoning_effort": "none"}
    choice = agent_server.ok("/v1/chat/completions", chat | fields | {"logprobs": True})["choices"][
        0
    ]
    assert part["logprobs"] == choice["logprobs"]["content"] != []


def test_an_empty_answer_is_a_message(agent_server):
    response = both_ways(agent_server, HELLO | {"logit_bias": {2: 100}})
    assert response["status"] == "completed"
    assert [item["content"][0]["text"] for item in response["output"]] == [""]


def test_a_call_and_one_that_is_cut_short(agent_server):
    whole = both_ways(agent_server, FORCED)
    (call,) = whole["output"]
    assert (call["type"], call["name"], call["status"]) == ("function_call", "f", "completed")
    assert json.loads(call["arguments"]) == {}
    assert (whole["tools"], whole["tool_choice"]) == (FORCED["tools"], FORCED["tool_choice"])

    endless = FORCED | {"logit_bias": {3 + ord("}"): -100, B: 100}, "max_output_tokens": 70}
    call, text = both_ways(agent_server, endless)["output"]
    assert (call["status"], text["type"]) == ("incomplete", "message")


def test_a_function_keeps_its_namespace(agent_server):
    tools = [{"type": "namespace", "name": name, "tools": [FUNCTION]} for name in ("a", "b")]
    allowed = [{"type": "function", "namespace": "b", "name": "f"}]
    choice = {"type": "allowed_tools", "mode": "required", "tools": allowed}
    body = FORCED | {"tools": tools, "tool_choice": choice, "parallel_tool_calls": False}
    first = both_ways(agent_server, body)
    (call,) = first["output"]
    assert (call["namespace"], call["name"]) == ("b", "f")
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "c"}
    history = [{"role": "user", "content": "a"}, call, result]
    answer = agent_server.ok(PATH, body | {"input": history, "seed": None})
    assert answer["nextok"]["warnings"] == []


def test_a_choice_names_a_namespace_or_a_function_that_only_one_has(agent_server):
    tools = [
        {"type": "namespace", "name": space, "tools": [FUNCTION | {"name": name}]}
        for space, name in (("a", "g"), ("b", "f"))
    ]
    body = FORCED | {"tools": tools, "parallel_tool_calls": False}

    def allowing(**tool):
        return {"tool_choice": {"type": "allowed_tools", "mode": "required", "tools": [tool]}}

    by_name = {"tool_choice": {"type": "function", "name": "f"}}
    for choice in (by_name, allowing(type="namespace", name="b")):
        (call,) = agent_server.ok(PATH, body | choice)["output"]
        assert (call["namespace"], call["name"]) == ("b", "f")

    for kind in ("namespace", "function"):
        error = agent_server.refuses(PATH, body | allowing(type=kind, name="c"))
        assert error["message"].startswith("tool_choice.tools[0].name must be")
    twice = {"tools": [*tools, tools[1] | {"name": "c"}]}
    assert "several namespaces" in agent_server.refuses(PATH, body | by_name | twice)["message"]


def test_text_format_holds_the_answer(agent_server):
    schema = {"type": "json_schema", "name": "n", "strict": True, "schema": {"const": [1]}}
    response = both_ways(agent_server, HELLO | {"text": {"format": schema}})
    assert json.loads(response["output"][0]["content"][0]["text"]) == [1]


def test_truncation_auto_cuts_a_long_input(agent_server):
    body = HELLO | {"input": "b" * 3000, "max_output_tokens": 1}
    assert agent_server.refuses(PATH, body)["code"] == "context_length_exceeded"
    assert (
        "left out" in agent_server.ok(PATH, body | {"truncation": "auto"})["nextok"]["warnings"][0]
    )


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"tools": [FUNCTION, {"type": "web_search"}]}, "tools[1] has no effect"),
        ({"store": True}, "store has no effect"),
        ({"include": ["reasoning.encrypted_content"]}, "include[0] has no effect"),
        ({"text": {"verbosity": "low"}}, 'text has the unknown key "verbosity"'),
        ({"reasoning": {"summary": "auto"}}, "reasoning.summary has no effect"),
        ({"reasoning": {"effort": "low"}}, "reasoning.effort turns thinking on, but its level"),
        ({"max_output_tokens": 5000, "ignore_eos": False}, "max_output_tokens 5000 is cut"),
        ({"input": [{"type": "web_search_call"}, {"role": "user"}]}, "input[0] has no effect"),
        ({"service_tier": "flex"}, 'the field "service_tier"'),
    ],
)
def test_what_is_left_out_is_named(agent_server, fields, start):
    assert agent_server.ok(PATH, SAMPLED | fields)["nextok"]["warnings"][0].startswith(start)


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"background": True}, "background"),
        ({"input": None}, "input"),
        ({"input": []}, "input"),
        ({"input": [{"type": "item_reference", "id": "1"}]}, "input[0]"),
        ({"input": [{"type": "compaction"}]}, "input[0].type"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
            "input[0].content[0].type",
        ),
        ({"input": [{}] * 40_000}, "input"),
        ({"input": [{"role": "user"}] * 20_000}, "input"),
        ({"max_output_tokens": -5}, "max_output_tokens"),
        ({"tools": [{"type": "web_search"}, FUNCTION | {"name": "a b"}]}, "tools[1].name"),
        ({"tool_choice": {"type": "function", "name": "g"}}, "tool_choice.name"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice.type"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
        ({"reasoning": {"effort": "some"}}, "reasoning.effort"),
    ],
)
def test_a_refusal_names_the_clients_own_field(agent_server, fields, path):
    error = agent_server.refuses(PATH, HELLO | fields | {"stream": True})
    assert error["message"].startswith(path + " ")
    assert error["param"] == re.match(r"\w+", path)[0]


def test_a_failure_ends_the_stream_and_raises_in_the_client(agent_server):
    nothing_left = {"banned_tokens": list(range(262))}
    events = agent_server.call(PATH, HELLO | nothing_left | {"stream": True}).named_events
    assert [event["type"] for event in events[2:]] == ["error", "response.failed"]
    assert "candidate" in events[-1]["response"]["error"]["message"]
    with (
        openai.OpenAI(base_url=f"{agent_server.url}/v1", api_key="none") as client,
        pytest.raises(openai.APIError, match="candidate"),
    ):
        list(client.responses.create(input="a", stream=True, extra_body=nothing_left))
