"""Structured output through the server and the command. Python's jsonschema is the judge."""

import json
import re
from contextlib import closing
from pathlib import Path
from typing import Annotated

import jsonschema
import openai
import pydantic
import pytest

from grammar_schemas import MODELS, SCHEMAS, SHORT, XML_SCHEMAS, Person, Short, record
from support.served import Served, strict_json

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
ASK = {"messages": [{"role": "user", "content": "Make up a short example, in JSON."}]}
THINK, END = 261, 2
# The small model's weights are random, so it tries everything. This helps it to come to an end.
CLOSERS = {3 + ord(byte): 4 for byte in '"]}'} | {END: 4, THINK: -100, 3 + ord("<"): -100}
RANDOM = ASK | {"temperature": 1.5, "seed": 1, "n": 8, "max_tokens": 500, "logit_bias": CLOSERS}
RANDOM |= {"show_schema": False}  # The small model has a token for each byte, and a short context.
CALLS = {
    "hermes": '<tool_call>\n{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
    "\n</tool_call>",
    "llama3": '<|end_header_id|>{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}',
    "xml": "<tool_call>\n<function={{ f.name }}>\n{% for k, v in f.arguments.items() %}"
    "<parameter={{ k }}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</tool_call>",
}
BOUNDARY = {
    "type": "string",
    "maxLength": 2,
    "pattern": "\\b",
}  # No automaton here has that escape.


def template(call):
    return (
        "{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}"
        "{% for message in messages %}{{ message.role }}: {{ message.content }}"
        "{% for call in message.tool_calls or [] %}{% set f = call.function %}"
        + call
        + "{% endfor %}</s>{% endfor %}assistant: {% if thinks %}<think>{% endif %}"
    )


def held_to(schema, strict=True):
    named = {"name": "answer", "schema": schema, "strict": strict}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def tool(name, schema, **more):
    return {"type": "function", "function": {"name": name, "parameters": schema, **more}}


def check(text, schema):
    formats = jsonschema.Draft202012Validator.FORMAT_CHECKER
    jsonschema.validate(strict_json(text), schema, format_checker=formats)


def finished(response, reason="stop"):
    messages = [c["message"] for c in response["choices"] if c["finish_reason"] == reason]
    assert messages, response["choices"]
    return messages


def start(nextok, tmp_path_factory, model, *flags):
    log = tmp_path_factory.mktemp("server") / "log"
    return closing(Served(nextok, log, "-m", model, "--threads", 1, *flags))


@pytest.fixture(scope="module")
def small_model(program, tmp_path_factory):
    def make(call):
        path = tmp_path_factory.mktemp("model") / "small.gguf"
        card = {"tokenizer.chat_template": template(CALLS[call])}
        program("make_tiny_model")(path, "llama", json.dumps(card))
        return path

    return make


@pytest.fixture(scope="module")
def small(nextok, small_model, tmp_path_factory):
    with start(nextok, tmp_path_factory, small_model("hermes")) as server:
        yield server


@pytest.fixture(scope="module", params=list(CALLS))
def caller(request, nextok, small_model, tmp_path_factory):
    with start(nextok, tmp_path_factory, small_model(request.param)) as server:
        yield server


@pytest.fixture(scope="module")
def xml(nextok, small_model, tmp_path_factory):
    with start(nextok, tmp_path_factory, small_model("xml")) as server:
        yield server


@pytest.fixture(scope="module")
def real(nextok, real_model, tmp_path_factory):
    with start(nextok, tmp_path_factory, real_model) as server:
        yield server


@pytest.mark.parametrize("name", SCHEMAS)
def test_random_replies_are_valid(small, name):
    bias = CLOSERS | {3 + ord(byte): 3 for byte in "@."}
    response = small.ok(CHAT, RANDOM | held_to(SCHEMAS[name]) | {"logit_bias": bias})
    assert response["nextok"]["warnings"] == []
    for message in finished(response):
        check(message["content"], SCHEMAS[name])
        if name in MODELS:
            MODELS[name].model_validate_json(message["content"])


@pytest.mark.parametrize(
    "name",
    [
        name
        if name in {"Team", "pet", "odd_values"}
        else pytest.param(name, marks=pytest.mark.full)
        for name in SCHEMAS
    ],
)
def test_the_real_model_s_replies_are_valid(real, name):
    sampled = {"temperature": 0.9, "top_k": 40, "seed": 1, "n": 3, "max_tokens": 200}
    sampled["show_schema"] = False  # Shown a recursive schema, so small a model nests on and on.
    for message in finished(real.ok(CHAT, ASK | sampled | held_to(SCHEMAS[name]))):
        check(message["content"], SCHEMAS[name])


class Account(pydantic.BaseModel):
    tags: Annotated[set[Short], pydantic.Field(min_length=2, max_length=3)]
    minutes: Annotated[int, pydantic.Field(multiple_of=15, le=1000)]
    identifier: pydantic.UUID4
    password: Annotated[pydantic.SecretStr, pydantic.Field(max_length=12)]
    home: Path
    address: pydantic.IPvAnyAddress


@pytest.mark.parametrize("model", [Person, Account])
def test_the_parse_helper_of_openai(real, model):
    with openai.OpenAI(base_url=real.url + "/v1", api_key="none", max_retries=0) as client:
        reply = client.chat.completions.parse(model="any", response_format=model, seed=1, **ASK)
    assert isinstance(reply.choices[0].message.parsed, model)


def test_forced_text_is_drafted_and_leaves_the_reply_as_it_was(nextok, real_model, tmp_path):
    schema = record(has_a_valid_driving_licence={"type": "boolean"}, name=SHORT)
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    command = ["generate", "Invent a person.", "-m", real_model, "--threads", 1, "--seed", 3]
    command += ["--temperature", 1, "--json", "--json-schema", tmp_path / "schema.json"]
    drafted = strict_json(nextok(*command, "--show-schema=false").stdout)
    plain = strict_json(nextok(*command, "--show-schema=false", "--draft", "none").stdout)
    check(drafted["text"], schema)
    assert drafted["tokens"] == plain["tokens"]
    assert drafted["speculation"]["accepted"] >= 7
    assert plain["speculation"]["drafted"] == 0


def test_the_model_sees_the_schema_unless_it_is_told_not_to(nextok, small_model, small):
    schema = {"const": 1, "description": "é"}
    described = held_to(schema)
    described["response_format"]["json_schema"]["description"] = "Only one."
    command = ["generate", "-m", small_model("hermes"), "--max-tokens=0", "--json"]

    def prompt(text, fields, *flags):
        flags += ("--response-format", json.dumps(fields["response_format"])) if fields else ()
        return strict_json(nextok(*command, text, *flags).stdout)["prompt_tokens"]

    shown = 'Answer in JSON that matches this schema:\n{"const":1,"description":"é"}'
    assert prompt("b", held_to(schema)) == prompt(f"{shown}\n\nb", {})
    assert prompt("b", described) == prompt(f"{shown}\nOnly one.\n\nb", {})
    assert prompt("b", described, "--show-schema=false") == prompt("b", {})
    assert prompt("b", {"response_format": {"type": "json_object"}}) == prompt("b", {})
    for fields, cause in [
        (described | {"show_schema": False}, "description has no effect: show_schema is false"),
        ({"show_schema": True}, "show_schema has no effect"),
        ({"open_objects": True}, "open_objects has no effect"),
    ]:
        (warning,) = small.ok(CHAT, ASK | fields | {"max_tokens": 0})["nextok"]["warnings"]
        assert cause in warning


def test_the_command_takes_a_grammar_and_names_a_fault(nextok, small_model, tmp_path):
    file = tmp_path / "rules"
    command = ["generate", "a", "--raw", "-m", small_model("hermes"), "--threads", 1]
    command += ["--banned-tokens", f"{THINK},{3 + ord('<')}"]
    file.write_text('root ::= " é" [0-9]{3}')
    assert re.fullmatch(r" é\d{3}\n?", nextok(*command, "--grammar", file).stdout)
    assert "--json-schema: " in nextok.refuses(*command, "--json-schema", file)
    file.write_text("root ::= root")
    assert "grammar: no text can meet it" in nextok.refuses(*command, "--grammar", file)
    file.write_text(json.dumps(BOUNDARY))
    command += ["--json-schema", file]
    assert "--allow-unenforced" in nextok.refuses(*command)
    assert "pattern at # is not enforced" in nextok(*command, "--allow-unenforced").stderr


def test_each_field_on_both_routes(small):
    raw = {key: value for key, value in RANDOM.items() if key not in {"messages", "show_schema"}}
    for fields, schema in [
        ({"response_format": {"type": "json_object"}}, {"type": "object"}),
        ({"response_format": {"type": "json_object", "schema": {"const": 1}}}, {"const": 1}),
        ({"json_schema": {"const": "é"}, "grammar": ""}, {"const": "é"}),
        ({"grammar": 'root ::= "[" [1-9] "]"'}, {"type": "array"}),
        ({"regex": "[1-3]0"}, {"enum": [10, 20, 30]}),
        ({"choices": ["1", "true"]}, {"enum": [1, True]}),
        ({"structured_outputs": {"regex": "[1-3]", "json": None}}, {"enum": [1, 2, 3]}),
        ({"structured_outputs": {"choice": ["7"], "disable_fallback": False}}, {"const": 7}),
        ({"structured_outputs": {"json": {"const": 2}}}, {"const": 2}),
        ({"structured_outputs": {"json": '{"const": 3}'}}, {"const": 3}),
        ({"structured_outputs": {"grammar": 'root ::= "4"'}}, {"const": 4}),
        ({"structured_outputs": {"json_object": True}}, {"type": "object"}),
    ]:
        for message in finished(small.ok(CHAT, RANDOM | fields)):
            check(message["content"], schema)
        response = small.complete("a", **raw, **fields)
        assert response["nextok"]["warnings"] == []
        texts = [c["text"] for c in response["choices"] if c["finish_reason"] == "stop"]
        assert texts
        for text in texts:
            check(text, schema)


@pytest.mark.parametrize("thinks", [True, False])
def test_reasoning_is_free_whoever_opens_it(small, thinks):
    fields = {"chat_template_kwargs": {"thinks": thinks}, "reasoning_budget": 9, "n": 2}
    fields["logit_bias"] = {3 + ord('"'): 4, END: 100, THINK: -100 if thinks else 100}
    schema = record(a={"type": "string", "maxLength": 20})
    for message in finished(small.ok(CHAT, RANDOM | fields | held_to(schema))):
        assert message["reasoning_content"]
        check(message["content"], schema)


def test_a_marker_in_a_grammar_is_no_dead_end(small):
    schema = record(**{"<think>": {"const": "a <think>"}})
    for message in finished(small.ok(CHAT, RANDOM | held_to(schema))):
        check(message["content"], schema)
    assert "holds <think>" in small.refuses(CHAT, ASK | {"choices": ["<think>"]})["message"]
    raw = small.complete("a", regex="<think>[a-z]{3}</think>ok", max_tokens=50)
    assert re.fullmatch("<think>[a-z]{3}</think>ok", raw["choices"][0]["text"])


def test_a_schema_that_the_context_cannot_hold_is_not_shown(small):
    schema = {"oneOf": [{"const": index, "title": "x" * 100} for index in range(700)]}
    body = ASK | held_to(schema) | {"logit_bias": CLOSERS}
    response = small.ok(CHAT, body)
    check(finished(response)[0]["content"], schema)
    assert "the schema is not shown" in response["nextok"]["warnings"][0]
    assert small.refuses(CHAT, body | {"show_schema": True})["code"] == "context_length_exceeded"


def test_a_stop_cannot_cut_json_but_applies_to_a_grammar(small):
    response = small.ok(CHAT, RANDOM | {"stop": ["b"], "json_schema": {"const": "abc"}})
    assert {message["content"] for message in finished(response)} == {'"abc"'}
    assert "stop has no effect" in response["nextok"]["warnings"][0]
    response = small.ok(CHAT, RANDOM | {"stop": ["b"], "grammar": 'root ::= "abc"'})
    assert {message["content"] for message in finished(response)} == {"a"}


def test_what_is_not_enforced_is_an_error_or_a_warning(small):
    assert "pattern" in small.refuses(CHAT, RANDOM | held_to(BOUNDARY))["message"]
    allowed = {"allow_unenforced": True}
    assert "strict is on" in small.refuses(CHAT, RANDOM | held_to(BOUNDARY) | allowed)["message"]
    (warning,) = small.ok(CHAT, RANDOM | held_to(BOUNDARY, False) | allowed)["nextok"]["warnings"]
    assert warning.startswith("response_format.json_schema.schema: pattern at # is not enforced: ")
    text = {"response_format": held_to(BOUNDARY)["response_format"] | {"type": "text"}}
    (warning,) = small.ok(CHAT, ASK | text | {"max_tokens": 1})["nextok"]["warnings"]
    assert "json_schema" in warning


@pytest.mark.parametrize(
    "fields",
    [
        held_to(BOUNDARY, False),
        {"json_schema": BOUNDARY},
        {"response_format": {"type": "json_object", "schema": BOUNDARY}},
    ],
)
def test_an_answer_that_could_break_its_schema_needs_consent(small, fields):
    for path, body in [(CHAT, ASK), (COMPLETIONS, {"prompt": "a"})]:
        message = small.refuses(path, body | fields)["message"]
        assert "pattern" in message
        assert "allow_unenforced" in message
        allowed = small.ok(path, body | fields | {"allow_unenforced": True, "max_tokens": 1})
        (warning,) = allowed["nextok"]["warnings"]
        assert "pattern" in warning


@pytest.mark.parametrize(
    "broken",
    [
        record(a={"type": "str"}),
        record(a={"$ref": "#/nowhere"}),
        record(a={"type": "integer", "minimum": 2, "maximum": 1}),
        {"type": "string"},
        {"type": "object", "properties": [], "required": "a"},
        [],
    ],
)
@pytest.mark.parametrize("copies", [1, 5])
def test_a_tool_that_is_not_strict_refuses_no_request(caller, broken, copies):
    tools = [tool("good", SCHEMAS["Cat"], strict=True)]
    tools += [tool(f"f{index}", broken) for index in range(copies)]
    body = ASK | {"tools": tools, "max_tokens": 0}
    caller.ok(CHAT, body)
    warnings = caller.ok(CHAT, body | {"tool_choice": "required"})["nextok"]["warnings"]
    assert warnings[0].startswith("tools[1].function.parameters")
    strict = {"tools": [tool("f", broken, strict=True)]}
    assert caller.refuses(CHAT, body | strict)["message"].startswith("tools[0].function.parameters")


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"grammar": "root ::= ("}, "grammar: line 1"),
        ({"grammar": 1}, "grammar must be"),
        ({"grammar": "root ::= [a]", "json_schema": {}}, "grammar cannot go with json_schema"),
        ({"regex": "("}, "regex: a group is not closed"),
        ({"regex": "a", "choices": ["a"]}, "choices cannot go with regex"),
        ({"choices": []}, "choices: no text"),
        ({"choices": ["a", 1]}, "choices[1] must be"),
        (
            {"structured_outputs": {"regex": "a", "choice": ["a"]}},
            "structured_outputs.choice cannot",
        ),
        ({"structured_outputs": {"whitespace_pattern": " "}}, 'structured_outputs has "white'),
        ({"json_schema": "{}"}, "json_schema must be"),
        ({"response_format": "json"}, "response_format must be"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema must be"),
        (held_to({"type": 1}), "response_format.json_schema.schema: #/type"),
    ],
)
def test_a_fault_is_a_400_and_prints_nothing(small, fields, start):
    log = small.log.read_text()
    for path, body in [(CHAT, ASK), (COMPLETIONS, {"prompt": "a"})]:
        assert small.refuses(path, body | fields)["message"].startswith(start)
    assert small.log.read_text() == log


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "g"}}])
def test_the_arguments_of_a_required_call_are_valid(caller, choice):
    schemas = {"g": SCHEMAS["Team"], "f": SCHEMAS["pet"], "h": record()}
    tools = [tool(name, schema) for name, schema in schemas.items()]
    # A random model would reason for most of its tokens.
    fields = {"tools": tools, "tool_choice": choice, "logit_bias": {}, "reasoning_budget": 8}
    response = caller.ok(CHAT, RANDOM | fields)
    for message in finished(response, "tool_calls"):
        for call in message["tool_calls"]:
            check(call["function"]["arguments"], schemas[call["function"]["name"]])


def test_the_arguments_of_a_call_come_in_any_order(caller):
    schema = {"properties": {key: {"const": 1} for key in ["path", "offset", "limit"]}}
    fields = {"tools": [tool("f", schema | {"required": ["path"]})], "tool_choice": "required"}
    fields |= {"logit_bias": {END: 9}, "reasoning_budget": 0, "n": 48, "temperature": 5}
    messages = finished(
        caller.ok(CHAT, RANDOM | fields | {"parallel_tool_calls": False}), "tool_calls"
    )
    orders = {
        tuple(json.loads(each["tool_calls"][0]["function"]["arguments"])) for each in messages
    }
    assert any(keys[0] == "limit" and "offset" in keys for keys in orders)
    assert all("path" in keys for keys in orders)


def test_a_reply_is_an_answer_or_calls_to_strict_tools(caller):
    answer, arguments = {"enum": [1, 2]}, SCHEMAS["Cat"]
    body = RANDOM | held_to(answer) | {"tools": [tool("f", arguments, strict=True)], "n": 24}
    response = caller.ok(CHAT, body | {"logit_bias": {END: 100}, "reasoning_budget": 0})
    assert response["nextok"]["warnings"] == []
    for message in finished(response):
        check(message["content"], answer)
    for message in finished(response, "tool_calls"):
        assert message["content"] is None
        check(message["tool_calls"][0]["function"]["arguments"], arguments)


@pytest.mark.parametrize("name", XML_SCHEMAS)
def test_random_xml_arguments_are_valid(xml, name):
    schema = XML_SCHEMAS[name]
    named = {"type": "function", "function": {"name": "f"}}
    body = RANDOM | {"tools": [tool("f", schema, strict=True)], "tool_choice": named}
    bias = CLOSERS | {3 + ord(byte): 3 for byte in "@."} | {3 + ord("<"): 0}
    response = xml.ok(CHAT, body | {"logit_bias": bias, "reasoning_budget": 0, "max_tokens": 700})
    assert all("cut short" in warning for warning in response["nextok"]["warnings"])
    assert {choice["finish_reason"] for choice in response["choices"]} <= {"tool_calls", "length"}
    for message in finished(response, "tool_calls"):
        (call,) = message["tool_calls"]
        check(call["function"]["arguments"], schema)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (record(a=BOUNDARY), "pattern at #/properties/a is not enforced"),
        (record(a={"enum": ["1", 2]}), 'the value "1" cannot come'),
        (record(a={"enum": ["</parameter>", "b"]}), 'the value "</parameter>" cannot come'),
        ({"properties": {"a>b": {}}}, 'the key "a>b" cannot come'),
    ],
)
def test_what_xml_cannot_hold_is_an_error_or_a_warning(xml, schema, cause):
    body = ASK | {"max_tokens": 0, "tool_choice": "required"}
    error = xml.refuses(CHAT, body | {"tools": [tool("f", schema, strict=True)]})
    assert error["message"].startswith(f"tools[0].function.parameters: strict is on, and {cause}")
    (warning,) = xml.ok(CHAT, body | {"tools": [tool("f", schema)]})["nextok"]["warnings"]
    assert warning.startswith(f"tools[0].function.parameters: {cause}")


def test_a_required_key_that_xml_cannot_write_is_an_error(xml):
    body = ASK | {
        "tool_choice": "required",
        "tools": [tool("f", record(**{"a\nb": {}}), strict=True)],
    }
    assert 'requires the key "a\\nb"' in xml.refuses(CHAT, body)["message"]


def test_bench_grammar_gives_both_rates_of_each_case(nextok, small_model):
    result = nextok("bench", "grammar", "-m", small_model("hermes"), "--threads", 1, "--json")
    figures = {figure["name"]: figure["value"] for figure in strict_json(result.stdout)}
    for case in ["greedy", "top_k_40", "top_k_off", "max_length", "pattern", "long_keys"]:
        share = figures[f"{case}_schema"] / figures[f"{case}_free"]
        assert figures[f"{case}_share"] == pytest.approx(share)
        assert figures[f"{case}_pick"] > 0
