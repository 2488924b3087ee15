"""Every real template with tool calls in llama.cpp's source, with and without its marker tokens."""

import json
from collections import Counter

import jsonschema
import pytest
from real_formats import QUESTION, REASONING, Template, as_parts, drive

from support.llama_source import llama_models

# Their calls cannot be read back, so they get the built-in format.
BUILT_IN = {"MiniMax-M3"}
# It leaves a list of one call unclosed, and decoding does not.
LEAVES_CALLS_OPEN = "deepseek-ai-DeepSeek-R1-Distill-Llama-8B"

TYPES = {"text": "string", "digits": "string", "count": "integer", "share": "number"}
TYPES |= {"flag": "boolean", "nothing": "null", "list": "array", "map": "object"}
QUOTED = "QUOTED_MARKERS"
EVERY_TYPE = {
    "text": f'She said "it\'s {{é}}" < b\n\n  {QUOTED} and left',
    "digits": "12",
    "count": -3,
    "share": 0.25,
    "flag": True,
    "nothing": None,
    "list": [1, "two", False, [None]],
    "map": {"key": "value", "other": {"deep": 1}},
}
BOUNDED = {
    "type": "object",
    "properties": {
        "word": {"type": "string", "minLength": 1, "maxLength": 5},
        "code": {"type": "string", "pattern": "^[a-c]{2}\\d$"},
        "pick": {"enum": ["a b", 'q"', "5", 6, None, True]},
        "size": {"anyOf": [{"type": "integer", "maximum": 9}, {"type": "string", "maxLength": 2}]},
        "tags": {"items": {"enum": ["x", "y'", 1.5]}, "type": "array", "uniqueItems": True},
        "at": {"type": "object", "properties": {"x": {"type": "boolean"}}, "required": ["x"]},
    },
    "required": ["word", "code", "size", "tags"],
    "additionalProperties": False,
}


def tool(name, parameters, **fields):
    function = {"name": name, "description": "Does it", "parameters": parameters} | fields
    return {"type": "function", "function": function}


def described(types):
    properties = {key: {"type": kind, "description": "It"} for key, kind in types.items()}
    return {"type": "object", "properties": properties, "required": []}


TOOLS = [tool("look", described(TYPES)), tool("look_up", described({"text": "string"}))]


def calling(*calls, **fields):
    made = [
        {
            "id": f"abcdefgh{index}",
            "type": "function",
            "function": {"name": name, "arguments": given},
        }
        for index, (name, given) in enumerate(calls)
    ]
    return {"role": "assistant", "content": "", "tool_calls": made} | fields


REASONS = dict.fromkeys(["reasoning_content", "reasoning", "thinking"], REASONING)
MESSAGES = {
    "answer": {"role": "assistant", "content": "Nothing."},
    "reasoned answer": {"role": "assistant", "content": "Nothing."} | REASONS,
    "one call": calling(("look_up", {"text": "a"})),
    "no arguments": calling(("look", {})),
    "every type": calling(("look", EVERY_TYPE)),
    "parallel": calling(("look", {}), ("look_up", {"text": "b"})),
    "reasoned call": calling(("look_up", {"text": "a"}), **REASONS),
}


EITHER_WAY = pytest.mark.parametrize(
    "has_tokens", [True, False], ids=["own tokens", "other tokens"]
)


def check_all(check, has_tokens=True):
    files = sorted((llama_models() / "templates").glob("*.jinja"))
    templates = [Template(file.stem, file.read_text(), has_tokens) for file in files]
    templates = [each for each in templates if "tool_calls" in each.source]
    assert len(templates) == 69
    failures = []
    for template in templates:
        try:
            check(template)
        except AssertionError as error:
            failures.append(f"{template.name}: {str(error)[:500]!r}")
    assert not failures, "\n".join(failures)


def calls_of(result):
    return [(name, json.loads(arguments)) for name, arguments in result["calls"]]


def check_reply(kind, message, result, markers):
    text = result["text"]
    expected = [
        (
            call["function"]["name"],
            json.loads(json.dumps(call["function"]["arguments"]).replace(QUOTED, markers)),
        )
        for call in message.get("tool_calls", [])
    ]
    shown = {
        key: result[key] for key in ("content", "reasoning", "called_tools", "warnings", "calls")
    }
    assert result["bytewise"] == shown, (kind, text)
    assert (result["warnings"], calls_of(result)) == ([], expected), (kind, text, shown)
    assert result["content"].strip() == message["content"], (kind, text, shown)
    assert result["reasoning"] == (REASONING if REASONING in text else ""), (kind, text, shown)


def check_regions(kind, message, result):
    regions = {"visible": "", "reasoning": "", "tool_call": ""} | result["regions"]
    # The first tokens of a call that no marker token announces are picked before that is known.
    visible = regions["visible"].strip()
    if "tool_calls" in message:
        assert not [key for key in TYPES if key in visible], (kind, regions)
        assert "look" in regions["tool_call"] + visible, (kind, regions)
    else:
        assert visible.removeprefix("all\n") == message["content"], (kind, regions)
    assert result["reasoning"] in regions["reasoning"], (kind, regions)


@EITHER_WAY
def test_what_a_template_writes_is_allowed_and_read_back(bin_dir, has_tokens):
    def check(template):
        replies = {kind: template.reply(message, TOOLS) for kind, message in MESSAGES.items()}
        if replies["parallel"] is None:  # The template takes one call.
            del replies["parallel"]
        special = template.special_tokens(*(reply.text for reply in replies.values()))
        markers = "</tool_call><think>"
        if template.has_tokens:
            markers += "".join(token for token in special if '"' not in token and "\\" not in token)
        cases = [
            {
                "request": {
                    "messages": [QUESTION],
                    "tools": TOOLS,
                    "chat_template_kwargs": reply.variables,
                },
                "reply": [
                    [part.replace(QUOTED, markers), own]
                    for part, own in as_parts(reply.text, special)
                ],
            }
            for reply in replies.values()
        ]
        output = drive(bin_dir, template, special, cases)
        assert output["summary"].startswith("built in") == (template.name in BUILT_IN), output[
            "summary"
        ]
        if template.name in BUILT_IN:
            return
        for kind, result in zip(replies, output["cases"], strict=True):
            assert "error" not in result, (kind, result)
            refusals = {result["refused"], result["bytewise_refused"]}
            assert refusals <= {"", "(the end)" * (template.name == LEAVES_CALLS_OPEN)}, (
                kind,
                refusals,
                result["text"],
            )
            check_reply(kind, MESSAGES[kind], result, markers)
            if template.has_tokens:
                check_regions(kind, MESSAGES[kind], result)
        written = {part for case in cases for part, own in case["reply"] if own}
        assert written <= set(output["pickable"]), written - set(output["pickable"])

    check_all(check, has_tokens)


@EITHER_WAY
def test_a_random_model_obeys_tool_choice_and_the_schema(bin_dir, has_tokens):
    # Tagged values cannot tell the string "5" from a number, so `strict` refuses that enum.
    exact = BOUNDED | {"properties": BOUNDED["properties"] | {"pick": {"enum": ["a b", 'q"', 6]}}}
    tools = [
        tool("fill", BOUNDED),
        tool("fill_exactly", exact, strict=True),
        tool("fill_none", {"type": "object", "additionalProperties": False}),
    ]
    named, strict = (
        {"type": "function", "function": {"name": name}} for name in ("fill", "fill_exactly")
    )
    request = {"messages": [QUESTION], "tools": tools, "reasoning_budget": 3}

    def check(template):
        one_call = template.reply(MESSAGES["one call"], TOOLS)
        special = template.special_tokens(one_call.text)
        choices = [named, named, named, strict, strict, "required"]
        cases = [
            {
                "request": request | {"tool_choice": choice, "parallel_tool_calls": False},
                "seed": seed,
            }
            for seed, choice in enumerate(choices)
        ]
        forbidden = {"messages": [QUESTION], "tools": TOOLS, "tool_choice": "none"}
        forbidden["chat_template_kwargs"] = one_call.variables
        cases.append({"request": forbidden, "reply": as_parts(one_call.text, special)})
        *results, none = drive(bin_dir, template, special, cases)["cases"]
        for choice, result in zip(choices, results, strict=True):
            assert "error" not in result, result
            assert (result["called_tools"], result["content"]) == (True, ""), result["text"]
            ((name, arguments),) = calls_of(result)
            assert choice == "required" or name == choice["function"]["name"]
            schema = next(
                each["function"]["parameters"] for each in tools if each["function"]["name"] == name
            )
            assert jsonschema.Draft202012Validator(schema).is_valid(arguments), (
                arguments,
                result["text"],
            )
        assert none["calls"] == [], none
        assert none["refused"] != "" or template.name in BUILT_IN, none["text"]

    check_all(check, has_tokens)


@EITHER_WAY
def test_under_auto_an_opened_call_keeps_to_its_schema(bin_dir, has_tokens):
    def check(template):
        if template.name in BUILT_IN:
            return
        reply = template.reply(calling(("look_up", {"text": "aaaa"})), TOOLS)
        special = template.special_tokens(reply.text)
        cases = [
            {
                "request": {
                    "messages": [QUESTION],
                    "tools": [tool("look_up", {"type": "object", "properties": {"text": text}})],
                    "chat_template_kwargs": reply.variables,
                },
                "reply": as_parts(reply.text, special),
            }
            for text in ({"type": "string", "maxLength": longest} for longest in (4, 3))
        ]
        fits, too_long = drive(bin_dir, template, special, cases)["cases"]
        assert fits["bytewise_refused"] == "(the end)" * (template.name == LEAVES_CALLS_OPEN), fits
        assert too_long["bytewise_refused"] == too_long["text"].partition("aaa")[2], too_long

    check_all(check, has_tokens)


def test_an_agents_history_loses_nothing_and_spells_no_marker(bin_dir):
    def history(text):
        calls = calling(
            ("look", f'{{"text": "CUT {text}'), ("look_up", None), ("look", '["LISTED"]')
        )
        calls["content"] = None
        for index, call in enumerate(calls["tool_calls"]):
            call["id"] = f"call_{index:024}"
        results = [
            {"role": "tool", "tool_call_id": call["id"], "content": f"RESULT_{index} {text}"}
            for index, call in enumerate(calls["tool_calls"])
        ]
        return [
            {"role": "system", "content": "FIRST_RULE"},
            {"role": "developer", "content": "SECOND_RULE"},
            {"role": "user", "content": f"FIRST_QUESTION {text} \ud83d"},
            calls,
            {"role": "assistant", "content": "AN_ANSWER"},
            *reversed(results),
            {"role": "developer", "content": "THIRD_RULE"},
            {"role": "user", "content": "SECOND_QUESTION"},
            calling(("look", {})),
            {"role": "tool", "content": "RESULT_3"},
            {"role": "user", "content": "LAST_QUESTION"},
        ]

    def check(template):
        special = template.special_tokens()
        tools = [*TOOLS, {"type": "function", "function": {"name": "bare"}}]
        # gpt-oss refuses its own headers in a message, so the tokens stand apart.
        texts = ["plain", " ".join(special)]
        cases = [
            {"request": {"messages": history(text), "tools": tools}, "reply": []} for text in texts
        ]
        plain, marked = drive(bin_dir, template, special, cases)["cases"]
        assert "error" not in plain, plain
        assert "error" not in marked, marked
        prompt = "".join(text for text, _ in plain["prompt"])
        words = (
            "FIRST_RULE SECOND_RULE THIRD_RULE FIRST_QUESTION LAST_QUESTION AN_ANSWER CUT LISTED"
        )
        wanted = [*words.split(), "RESULT_0", "RESULT_1", "RESULT_2", "RESULT_3", "bare"]
        assert not [word for word in wanted if word not in prompt], (
            [word for word in wanted if word not in prompt],
            prompt[-400:],
        )

        def own_tokens(result):
            own = (text for text, is_data in result["prompt"] if not is_data)
            return Counter(
                part for text in own for part, is_token in as_parts(text, special) if is_token
            )

        assert own_tokens(marked) <= own_tokens(plain)

    check_all(check)
