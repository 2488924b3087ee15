"""Grammar, TokenIndex and Matcher, with a real tokenizer and no model."""

import json

import numpy as np
import pytest

import nextok

SCHEMA = {"properties": {"capital_city_name": {"enum": ["Paris", "Rome"]}, "size": {"const": 1}}}
SCHEMA |= {"required": ["capital_city_name"]}


@pytest.fixture(scope="module")
def tokenizer(real_checkpoint):
    return nextok.Tokenizer(real_checkpoint)


@pytest.fixture(scope="module")
def index(tokenizer):
    return nextok.TokenIndex(tokenizer.vocabulary(), tokenizer)


def test_each_kind_of_grammar():
    reordered = '{"size": 1, "more": 2, "capital_city_name": "Rome"}'
    assert not nextok.Grammar.from_json_schema(SCHEMA).accepts(reordered)
    assert nextok.Grammar.from_json_schema(json.dumps(SCHEMA), open_objects=True).accepts(reordered)
    assert nextok.Grammar.from_json_schema(True).accepts("[1]")
    assert nextok.Grammar.from_choices(("a", "é")).accepts("é")
    digits = nextok.Grammar.from_gbnf(nextok.Grammar.from_regex(r"\d+").gbnf())
    assert (digits.accepts("12"), digits.accepts("1a")) == (True, False)
    (warning,) = nextok.Grammar.from_json_schema({"pattern": r"\b"}, strict=False).warnings
    assert "pattern at # is not enforced" in warning


@pytest.mark.parametrize(
    ("kind", "given", "cause"),
    [
        ("json_schema", {"pattern": r"\b"}, "strict is on"),
        ("json_schema", {"const": float("nan")}, "schema must be JSON"),
        ("json_schema", object(), "schema must be JSON"),
        ("json_schema", "{", "json_schema: "),
        ("regex", None, "pattern must be"),
        ("choices", "ab", "choices must be a list"),
        ("choices", [1], "each choice must be"),
    ],
)
def test_a_fault_is_named(kind, given, cause):
    with pytest.raises(nextok.InputError, match=cause):
        getattr(nextok.Grammar, f"from_{kind}")(given)


def test_a_matcher_forces_a_key_in_the_tokenizer_s_tokens(tokenizer, index):
    matcher = nextok.Matcher(nextok.Grammar.from_json_schema(SCHEMA), index)
    for token in tokenizer.encode('{"'):
        matcher.advance(token)
    assert matcher.forced_bytes() == b'capital_city_name":'
    assert matcher.forced_tokens() == tokenizer.encode("capital_city_name")
    fork = matcher.fork()
    for token in tokenizer.encode('capital_city_name": "Rome"}'):
        fork.advance(token)
    masks = np.full((2, len(tokenizer) // 32 + 1), -1, np.int32)
    fork.fill_mask(masks[1])
    allowed = np.flatnonzero(np.unpackbits(masks[1].view(np.uint8), bitorder="little"))
    assert tokenizer.eos in allowed
    assert tokenizer.vocabulary().text(allowed.tolist()) == ""
    assert (fork.is_complete(), matcher.is_complete()) == (True, False)
    fork.rollback(len(matcher))
    assert fork.forced_bytes() == matcher.forced_bytes()
    for mask in [masks, masks[0, ::2], masks[0, :9], masks[0].astype(np.float32), None]:
        with pytest.raises(nextok.InputError, match="mask"):
            fork.fill_mask(mask)


def test_a_matcher_is_the_mask_of_a_loop(tokenizer, index):
    row = np.random.default_rng(1).standard_normal(len(tokenizer), np.float32)
    matcher = nextok.Matcher(nextok.Grammar.from_json_schema(SCHEMA), index)
    given = {"vocabulary": tokenizer.vocabulary(), "mask": matcher, "temperature": 1, "seed": 2}

    def forward(tokens):
        return np.tile(row, (len(tokens), 1))

    plain = nextok.decode(forward, [100], **given)
    assert json.loads(plain.text)["capital_city_name"] in {"Paris", "Rome"}
    drafted = nextok.decode_speculative(forward, lambda count: None, [100], **given)
    assert drafted.tokens == plain.tokens
    assert drafted.accepted >= 4
    matcher.advance(plain.tokens[0])
    with pytest.raises(nextok.InputError, match="no tokens"):
        nextok.decode(forward, [100], **given)
