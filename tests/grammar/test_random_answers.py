"""Answers that are drawn at random under a schema's masks. Python's jsonschema is the judge."""

import ipaddress
import json
import re
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Annotated

import jsonschema
import numpy as np
import pydantic
import pytest

import nextok
from grammar_schemas import SCHEMAS
from random_schemas import random_schema, random_value, small_domain

WORDS = [
    '":',
    '",',
    '"}',
    '"]',
    '","',
    '":"',
    '{"',
    '["',
    "],",
    "},",
    '},{"',
    "],[",
    "true",
    "null",
]
WORDS += ["ab", "aa", 'a"', 'a",', 'a","a', 'b":', '"a":', "1,", "10", "1,1", "é", "\\n", '", "']
TOKENS = [b""] + [bytes([byte]) for byte in range(256)] + [word.encode() for word in WORDS]
END = 0
CLOSES = np.array([len(set(token) & set(b'"]},@.:/')) != 0 for token in TOKENS])
IS_COMMON = np.array([set(token) <= set('ab01"[]{},:-.é'.encode()) for token in TOKENS])


@pytest.fixture(scope="module")
def index():
    return nextok.TokenIndex(nextok.Vocabulary(TOKENS, end=[END]))


def draw(grammar, index, random, limit=150, ends=None):
    """A whole answer, or None if it is too long. It fails at a dead end."""
    matcher, text = nextok.Matcher(grammar, index), b""
    mask = np.zeros((len(TOKENS) + 31) // 32, np.uint32)
    for step in range(limit):
        matcher.fill_mask(mask)
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
        assert len(allowed), text
        weights = (1 + 40 * IS_COMMON + step * CLOSES)[allowed].astype(float)
        if ends is not None:
            weights *= [ends if b"]" in TOKENS[token] else 1 for token in allowed]
        (token,) = random.choices(allowed, weights)
        if token == END:
            return text.decode()
        matcher.advance(int(token))
        text += TOKENS[token]
    return None


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def exact(text):
    """With decimals, multipleOf has no rounding errors."""

    def number(digits):
        value = Decimal(digits)
        return int(value) if value == value.to_integral_value() else value

    return json.loads(text, parse_float=number, object_pairs_hook=without_repeats)


def judge(schema):
    kind = jsonschema.validators.validator_for(schema)
    validator = kind(exact(json.dumps(schema)), format_checker=kind.FORMAT_CHECKER)
    return lambda text: validator.is_valid(exact(text))


def compiled(schema, open_objects):
    """None for a schema that is refused as too hard, and False for one that has no value."""
    try:
        return nextok.Grammar.from_json_schema(schema, open_objects=open_objects)
    except nextok.InputError as error:
        cause = str(error)
    assert re.search("no text can|not enforced|too complex", cause), schema
    return False if "no text can" in cause else None


@pytest.mark.parametrize("open_objects", [False, True])
def test_answers_to_random_schemas_are_valid(index, open_objects):
    random, answers = Random(1), 0
    for _ in range(1000):
        schema = random_schema(random)
        if grammar := compiled(schema, open_objects):
            is_valid = judge(schema)
            for text in filter(None, (draw(grammar, index, random, 60) for _ in range(6))):
                assert is_valid(text), (schema, text)
                assert grammar.accepts(text)
                answers += 1
    assert answers > 3500


def test_random_values_are_accepted_if_and_only_if_they_are_valid():
    random, judged, left_out = Random(2), 0, 0
    for _ in range(1500):
        schema = random_schema(random)
        grammar, is_valid = compiled(schema, True), judge(schema)
        for _ in range(0 if grammar is None else 40):
            text = json.dumps(random_value(random), ensure_ascii=False)
            accepted, valid = bool(grammar) and grammar.accepts(text), is_valid(text)
            # The guide says which valid values a negation or unevaluated keyword leaves out.
            is_narrowed = re.search("unevaluated|oneOf|not|if|Contains", json.dumps(schema))
            assert accepted == valid or (valid and is_narrowed), (schema, text)
            judged += 1
            left_out += accepted != valid
    assert judged > 50_000
    assert left_out < judged / 2000


@pytest.mark.parametrize("open_objects", [False, True])
def test_unique_items_that_run_out_are_no_dead_end(index, open_objects):
    random, items = Random(3), 0
    for _ in range(150):
        schema = {"type": "array", "items": small_domain(random), "uniqueItems": True}
        grammar = nextok.Grammar.from_json_schema(schema, open_objects=open_objects)
        if text := draw(grammar, index, random, 400, ends=0.02):
            assert judge(schema)(text), (schema, text)
            items += len(json.loads(text))
    assert items > 300


@pytest.mark.parametrize("name", SCHEMAS)
def test_answers_to_the_schemas_of_libraries_are_valid(index, name):
    random, is_valid = Random(4), judge(SCHEMAS[name])
    grammar = nextok.Grammar.from_json_schema(SCHEMAS[name])
    texts = list(filter(None, (draw(grammar, index, random, 600) for _ in range(20))))
    assert texts
    assert [text for text in texts if not is_valid(text)] == []


PYDANTIC_TYPES = {
    "set": Annotated[set[str], pydantic.Field(min_length=3)],
    "floats": frozenset[float],
    "multiple_of": Annotated[int, pydantic.Field(multiple_of=15, gt=0)],
    "uuid4": pydantic.UUID4,
    "uuid1": pydantic.UUID1,
    "secret": pydantic.SecretStr,
    "path": Path,
    "address": pydantic.IPvAnyAddress,
    "interface": pydantic.IPvAnyInterface,
    "network": pydantic.IPvAnyNetwork,
    "network4": ipaddress.IPv4Network,
    "url": pydantic.AnyUrl,
    "base64": pydantic.Base64Bytes,
    "base64url": pydantic.Base64UrlBytes,
    "pairs": Annotated[set[tuple[bool, int]], pydantic.Field(min_length=3)],
    "pattern": re.Pattern,
    "keys": dict[Annotated[str, pydantic.Field(pattern="^[ab]$")], int],
}


@pytest.mark.filterwarnings("ignore::FutureWarning")  # Of what a random pattern may mean one day.
@pytest.mark.parametrize("name", PYDANTIC_TYPES)
def test_pydantic_takes_every_answer(index, name):
    random, adapter = Random(5), pydantic.TypeAdapter(PYDANTIC_TYPES[name])
    grammar = nextok.Grammar.from_json_schema(adapter.json_schema())
    texts = list(filter(None, (draw(grammar, index, random, 400) for _ in range(40))))
    assert len(texts) > 10
    for text in texts:
        adapter.validate_json(text)
