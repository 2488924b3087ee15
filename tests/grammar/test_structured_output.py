"""Structured output through the server and the command. Python's jsonschema is the judge."""

import json
import re
from contextlib import closing

import jsonschema
import openai
import pytest

from grammar_schemas import MODELS, SCHEMAS, XML_SCHEMAS, Person, record
from support.served import Served, strict_json

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
ASK = {"messages": [{"role": "user", "content": "Make up a short example, in JSON."}]}
THINK, END = 261, 2
# The small model's weights are random, so it tries everything. This helps it to come to an end.
CLOSERS = {3 + ord(byte): 4 for byte in '"]}'} | {END: 4, THINK: -100, 3 + ord("<"): -100}
RANDOM = ASK | {"temperature": 1.5, "seed": 1, "n": 8, "max_tokens": 500, "logit_bias": CLOSERS}
CALLS = {
    "hermes": '<tool_call>\n{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
    "\n</tool_call>",
    "llama3": '<|end_header_id|>{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}',
    "xml": "<tool_call>\n<function={{ f.name }}>\n{% for k, v in f.arguments.items() %}"
    "<parameter={{ k }}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</tool_call>",
}
UNIQUE = {"type": "array", "items": {"const": 1}, "maxItems": 2, "uniqueItems": True}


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
    for message in finished(real.ok(CHAT, ASK | sampled | held_to(SCHEMAS[name]))):
        check(message["content"], SCHEMAS[name])


def test_the_parse_helper_of_openai(real):
    with openai.OpenAI(base_url=real.url + "/v1", api_key="none", max_retries=0) as client:
        reply = client.chat.completions.parse(model="any", response_format=Person, **ASK)
    assert isinstance(reply.choices[0].message.parsed, Person)


def test_the_whole_mask_gives_the_same_reply(nextok, real_model, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMAS["Person"]))
    command = ["generate", "Invent a person.", "-m", real_model, "--threads", 1, "--seed", 3]
    command += ["--temperature", 1, "--top-k", 40, "--json-schema", tmp_path / "schema.json"]
    text = nextok(*command).stdout
    check(text, SCHEMAS["Person"])
    assert nextok(*command, "--dump-masks", tmp_path / "masks.npy").stdout == text


def test_the_command_takes_a_grammar_and_names_a_fault(nextok, small_model, tmp_path):
    file = tmp_path / "rules"
    command = ["generate", "a", "--raw", "-m", small_model("hermes"), "--threads", 1]
    command += ["--banned-tokens", f"{THINK},{3 + ord('<')}"]
    file.write_text('root ::= " é" [0-9]{3}')
    assert re.fullmatch(r" é\d{3}\n?", nextok(*command, "--grammar", file).stdout)
    assert "--json-schema: " in nextok.refuses(*command, "--json-schema", file)
    file.write_text("root ::= root")
    assert "grammar: no text can meet it" in nextok.refuses(*command, "--grammar", file)
    file.write_text(json.dumps(UNIQUE))
    command += ["--json-schema", file]
    assert "--allow-unenforced" in nextok.refuses(*command)
    assert "uniqueItems at # is not enforced" in nextok(*command, "--allow-unenforced").stderr


def test_each_field_on_both_routes(small):
    raw = {key: value for key, value in RANDOM.items() if key != "messages"}
    for fields, schema in [
        ({"response_format": {"type": "json_object"}}, {"type": "object"}),
        ({"response_format": {"type": "json_object", "schema": {"const": 1}}}, {"const": 1}),
        ({"json_schema": {"const": "é"}, "grammar": ""}, {"const": "é"}),
        ({"grammar": 'root ::= "[" [1-9] "]"'}, {"type": "array"}),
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


def test_a_stop_cannot_cut_json_but_applies_to_a_grammar(small):
    response = small.ok(CHAT, RANDOM | {"stop": ["b"], "json_schema": {"const": "abc"}})
    assert {message["content"] for message in finished(response)} == {'"abc"'}
    assert "stop has no effect" in response["nextok"]["warnings"][0]
    response = small.ok(CHAT, RANDOM | {"stop": ["b"], "grammar": 'root ::= "abc"'})
    assert {message["content"] for message in finished(response)} == {"a"}


def test_what_is_not_enforced_is_an_error_or_a_warning(small):
    assert "uniqueItems" in small.refuses(CHAT, RANDOM | held_to(UNIQUE))["message"]
    allowed = {"allow_unenforced": True}
    assert "strict is on" in small.refuses(CHAT, RANDOM | held_to(UNIQUE) | allowed)["message"]
    (warning,) = small.ok(CHAT, RANDOM | held_to(UNIQUE, False) | allowed)["nextok"]["warnings"]
    assert warning == "response_format.json_schema.schema: uniqueItems at # is not enforced"
    text = {"response_format": held_to(UNIQUE)["response_format"] | {"type": "text"}}
    (warning,) = small.ok(CHAT, ASK | text | {"max_tokens": 1})["nextok"]["warnings"]
    assert "json_schema" in warning


@pytest.mark.parametrize(
    "fields",
    [
        held_to(UNIQUE, False),
        {"json_schema": UNIQUE},
        {"response_format": {"type": "json_object", "schema": UNIQUE}},
    ],
)
def test_an_answer_that_could_break_its_schema_needs_consent(small, fields):
    for path, body in [(CHAT, ASK), (COMPLETIONS, {"prompt": "a"})]:
        message = small.refuses(path, body | fields)["message"]
        assert "uniqueItems" in message
        assert "allow_unenforced" in message
        allowed = small.ok(path, body | fields | {"allow_unenforced": True, "max_tokens": 1})
        (warning,) = allowed["nextok"]["warnings"]
        assert "uniqueItems" in warning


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
        (record(a=UNIQUE), "uniqueItems at #/properties/a is not enforced"),
        (record(a={"enum": ["1", 2]}), 'the value "1" cannot come'),
        (record(a={"enum": ["</parameter>", "b"]}), 'the value "</parameter>" cannot come'),
        ({"properties": {"a>b": {}}}, 'the key "a>b" cannot come'),
        ({"const": {"a": 1}}, "const at # is not enforced: Qwen XML"),
        (
            record(a={"type": ["string", "number"], "maxLength": 9000}),
            "maxLength at #/properties/a is not enforced",
        ),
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
    for case in ["greedy", "top_k_40", "top_k_off"]:
        share = figures[f"{case}_schema"] / figures[f"{case}_free"]
        assert figures[f"{case}_share"] == pytest.approx(share)
        assert figures[f"{case}_pick"] > 0
