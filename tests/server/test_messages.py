"""/v1/messages. The small model is steered by its template, by bias and by tool_choice."""

import json
import re

import pytest

PATH = "/v1/messages"
COUNT = PATH + "/count_tokens"
B = 260
USER = {"role": "user", "content": "a"}
HELLO = {"messages": [USER], "max_tokens": 20, "thinking": {"type": "disabled"}}
TOOL = {"name": "f", "input_schema": {"type": "object"}}
FORCED = HELLO | {
    "seed": 1,  # The id of a call depends on it.
    "tools": [TOOL],
    "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
    "logit_bias": {3 + ord("}"): 100},
    "max_tokens": 200,
}
SEQUENCE = (
    r"message_start (content_block_start (content_block_delta )*content_block_stop )+"
    r"message_delta message_stop"
)


def streamed(server, body):
    """The message that a client builds from a stream. The input of a call stays text."""
    events = server.call(PATH, body | {"stream": True}).named_events
    assert re.fullmatch(SEQUENCE, " ".join(e["type"] for e in events if e["type"] != "ping"))
    message = events[0]["message"]
    for event in events:
        if event["type"] == "content_block_start":
            assert event["index"] == len(message["content"])
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = message["content"][event["index"]]
            (key,) = event["delta"].keys() - {"type"}
            block[key] = block.get(key, "") + event["delta"][key]
    return message | events[-2]["delta"] | {"usage": events[-2]["usage"]}


def both_ways(server, body):
    """The plain response, after checking that the stream has the same."""
    plain, built = server.ok(PATH, body), streamed(server, body)
    for block in built["content"]:
        if "partial_json" in block:
            block["input"] = json.loads(block.pop("partial_json"))
    for key in ("content", "stop_reason", "stop_sequence", "role", "type"):
        assert plain[key] == built[key]
    assert plain["usage"]["output_tokens"] == built["usage"]["output_tokens"]
    return plain


def prompt_tokens(message):
    return message["usage"]["input_tokens"] + message["usage"]["cache_read_input_tokens"]


def test_thinking_keeps_to_its_budget(agent_server):
    thinks = {"thinking": {"type": "enabled", "budget_tokens": 3}, "logit_bias": {B: 100}}
    message = both_ways(agent_server, HELLO | thinks)
    thinking, text = message["content"]
    assert (thinking["type"], thinking["thinking"], text["type"]) == ("thinking", "bbb", "text")
    assert thinking["signature"]
    assert (message["stop_reason"], message["nextok"]["warnings"]) == ("max_tokens", [])


def test_thinking_overrides_the_servers_default(serve, small_model):
    template = "a{% if enable_thinking %}<think>{% endif %}{# </think> #}"
    model = small_model({"tokenizer.chat_template": template})
    for flags in ((), ("--reasoning-effort", "none")):
        server = serve(*flags, model=model)
        for thinking, first in ((None, "text"), ({"type": "adaptive"}, "thinking")):
            body = HELLO | {"thinking": thinking, "logit_bias": {B: 100}}
            assert server.ok(PATH, body)["content"][0]["type"] == first


def test_the_stop_sequence_that_matched_is_named(agent_server):
    body = HELLO | {"grammar": 'root ::= "one, two; three"', "stop_sequences": ["three", "; "]}
    message = both_ways(agent_server, body)
    assert message["content"] == [{"type": "text", "text": "one, two"}]
    assert (message["stop_reason"], message["stop_sequence"]) == ("stop_sequence", "; ")
    unstopped = both_ways(agent_server, body | {"stop_sequences": ["four"]})
    assert (unstopped["stop_reason"], unstopped["stop_sequence"]) == ("end_turn", None)


def test_an_empty_answer_has_a_block(agent_server):
    message = both_ways(agent_server, HELLO | {"logit_bias": {2: 100}})
    assert message["content"] == [{"type": "text", "text": ""}]


def test_a_call_and_one_that_is_cut_short(agent_server):
    message = both_ways(agent_server, FORCED)
    (call,) = message["content"]
    assert (call["type"], call["name"], call["input"]) == ("tool_use", "f", {})
    assert message["stop_reason"] == "tool_use"

    cut = agent_server.ok(PATH, FORCED | {"logit_bias": {3 + ord("}"): -100, B: 100}})
    assert ([block["type"] for block in cut["content"]], cut["stop_reason"]) == (
        ["text"],
        "max_tokens",
    )
    assert "cut short" in cut["nextok"]["warnings"][-1]


def test_the_reply_goes_on_from_the_assistants_last_message(agent_server):
    messages = [USER, {"role": "assistant", "content": [{"type": "text", "text": "b"}]}]
    fields = {"messages": messages, "max_tokens": 9, "temperature": 1, "seed": 3}
    chat = agent_server.ok("/v1/chat/completions", fields | {"continue_final_message": True})
    message = both_ways(agent_server, fields)
    assert message["content"][0]["text"] == chat["choices"][0]["message"]["content"]
    assert prompt_tokens(message) == chat["usage"]["prompt_tokens"]


def test_an_output_format_holds_the_answer(agent_server):
    schema = {"type": "json_schema", "schema": {"const": [1]}}
    for fields in ({"output_config": {"format": schema}}, {"output_format": schema}):
        assert json.loads(both_ways(agent_server, HELLO | fields)["content"][0]["text"]) == [1]
    started = {"messages": [USER, {"role": "assistant", "content": "["}], "output_format": schema}
    error = agent_server.call(PATH, HELLO | started).json["error"]
    assert error["message"].startswith("output_format cannot go with a last message")


def test_count_tokens_counts_the_prompt_however_long(agent_server):
    body = {"system": "b", "messages": [USER], "tools": [TOOL], "model": "any"}
    counted = agent_server.ok(COUNT + "?beta=true", body)
    assert counted["input_tokens"] == prompt_tokens(agent_server.ok(PATH, body | {"max_tokens": 1}))
    assert counted["nextok"]["warnings"] == []
    long = body | {"system": "b" * 5001}
    assert agent_server.ok(COUNT, long)["input_tokens"] == counted["input_tokens"] + 5000
    assert agent_server.call(PATH, long).json["error"]["message"].startswith("prompt is too long")


def test_a_coding_agents_prefix_stays_cached(agent_server):
    def ask(stamp, *texts, user="one"):
        blocks = [{"type": "text", "text": text} for text in texts]
        mark = {"cache_control": {"type": "ephemeral"}}
        header = f"x-anthropic-billing-header: cc_version=2.1; cch={stamp};"
        body = HELLO | {
            "system": [
                {"type": "text", "text": header},
                {"type": "text", "text": "c" * 900} | mark,
            ],
            "messages": [{"role": "user", "content": [*blocks[:-1], blocks[-1] | mark]}],
            "tools": [TOOL | mark],
            "metadata": {"user_id": user},
        }
        message = agent_server.ok(PATH + "?beta=true", body)
        assert [warning[:18] for warning in message["nextok"]["warnings"]] == ["the billing header"]
        return message["usage"]["cache_read_input_tokens"]

    assert ask("11111", "b") == 0
    assert ask("22222", "b", "d") > 900
    assert ask("22222", "b", "d", user="two") == 0


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        (
            {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
            "tools[0] has no effect",
        ),
        ({"tools": [TOOL | {"defer_loading": True}]}, "tools[0] has the unknown key"),
        ({"output_config": {"effort": "low"}}, "output_config.effort has no effect"),
        ({"context_management": {}}, 'the field "context_management"'),
        ({"logprob_level": "tokens"}, "logprob_level tokens has no effect"),
    ],
)
def test_what_is_left_out_is_named(agent_server, fields, start):
    (warning,) = agent_server.ok(PATH, HELLO | fields)["nextok"]["warnings"]
    assert warning.startswith(start)


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"messages": None}, "messages"),
        ({"messages": [{"role": "tool", "content": "a"}]}, "messages[0].role"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [USER | {"content": [{"type": "image"}]}]}, "messages[0].content[0].type"),
        ({"system": 5}, "system"),
        ({"stop_sequences": ["a"] * 65}, "stop_sequences"),
        ({"thinking": {"type": "enabled"}}, "thinking.budget_tokens"),
        ({"tools": [TOOL, TOOL]}, "tools[1].name"),
        ({"tools": [TOOL], "tool_choice": {"type": "tool", "name": "g"}}, "tool_choice.name"),
        ({"output_config": {"format": {"type": "json_schema"}}}, "output_config.format.schema"),
    ],
)
def test_a_refusal_has_this_apis_shape_and_names(agent_server, fields, path):
    response = agent_server.call(PATH, HELLO | fields | {"stream": True})
    assert (response.status, response.json["type"]) == (400, "error")
    assert response.json["error"]["type"] == "invalid_request_error"
    assert response.json["error"]["message"].startswith(path + " ")


def test_a_failure_in_a_stream_is_an_error_event(agent_server):
    body = HELLO | {"banned_tokens": list(range(262)), "stream": True}
    start, error = agent_server.call(PATH, body).named_events
    assert (start["type"], error["type"]) == ("message_start", "error")
    assert "candidate" in error["error"]["message"]
