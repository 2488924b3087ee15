"""nextok complete: the command on a tiny model, and healing on the real one."""

import json
import math
import re

import pytest

# Random weights then write only small letters; the token of a byte is 3 more than the byte.
LETTERS = [f"--logit-bias={3 + letter}=50" for letter in b"cdefghijklmnopqrstuvwxyz"]


@pytest.fixture
def complete(nextok):
    def run(model, *args, **options):
        command = ["complete", "-m", model, "--threads", 1, "--json", *args]
        return json.loads(nextok(*command, **options).stdout)

    return run


def test_the_object_has_the_keys_of_generate_and_its_own_defaults(complete, generate, tiny):
    model = tiny()
    result = complete(model, "x", *LETTERS)
    assert set(result) - set(generate(model, "x", "--max-tokens", 1)) == {
        "candidates",
        "confidence",
        "replaced_bytes",
        "withheld",
        "words",
    }
    for name, value in {
        "token_healing": True,
        "stop_at_line_break": True,
        "stop_at_sentence_end": True,
        "max_tokens": 32,
    }.items():
        assert result["settings"][name] == {"value": value, "source": "default"}
    assert (len(result["text"]), result["finish_reason"]) == (32, "length")
    off = complete(model, "x", "--token-healing=false")["settings"]["token_healing"]
    assert off == {"value": False, "source": "request"}


def test_each_candidate_is_a_line(nextok, complete, tiny):
    flags = [tiny(), "x", "--candidates", 3, "--max-tokens", 5, *LETTERS]
    result = complete(*flags)
    texts = [candidate["text"] for candidate in result["candidates"]]
    assert (len(set(texts)), result["text"]) == (3, texts[0])
    assert nextok("complete", "-m", *flags).stdout.splitlines() == texts


def test_it_ends_at_a_line_break(complete, tiny):
    flags = [tiny(), "x", "--logit-bias=13=100", "--max-tokens", 3]
    result = complete(*flags)
    assert (result["text"], result["finish_reason"], result["confidence"]) == ("", "stop", 0)
    assert complete(*flags, "--stop-at-line-break=false")["text"] == "\n\n\n"


def test_a_doubtful_completion_is_withheld(nextok, complete, tiny):
    flags = [tiny(), "x", "--max-tokens", 4, *LETTERS]
    shown = complete(*flags, "--logprobs", 0)
    confidence = shown["confidence"]
    assert confidence == pytest.approx(math.exp(4 * shown["logprobs"]["raw"]["mean"]), rel=1e-4)
    assert shown["words"] == [{"text": shown["text"], "confidence": confidence}]
    assert complete(*flags, "--min-confidence", confidence * 0.99)["text"] == shown["text"] != ""
    hidden = complete(*flags, "--min-confidence", confidence * 1.01)
    assert [hidden[key] for key in ("text", "tokens", "candidates", "withheld")] == ["", [], [], 1]
    plain = nextok("complete", "-m", *flags, "--min-confidence", 1)
    assert plain.stdout == ""
    assert "1 withheld" in plain.stderr


def test_a_cut_character(nextok, complete, tiny):
    flags = [tiny(), f"--logit-bias={3 + 0xA9}=100", "--max-tokens", 1]
    assert nextok("complete", "-m", *flags, stdin=b"caf\xc3", text=False).stdout == b"\xa9\n"
    result = complete(*flags, stdin=b"caf\xc3", text=False)
    assert (result["text"], result["replaced_bytes"]) == ("é", 1)
    assert result["words"][0]["text"] == "é"


def test_a_suffix(nextok, complete, tiny):
    assert "fill-in-the-middle" in nextok.refuses("complete", "-m", tiny(), "a", "--suffix", "b")
    markers = {"pre": 3, "suf": 4, "mid": 5}
    model = tiny({f"tokenizer.ggml.fim_{name}_token_id": token for name, token in markers.items()})
    assert complete(model, "a", "--suffix", "b")["prompt_tokens"] == [1, 3, 4, 260, 5, 259]


def test_a_long_text(nextok, complete, tiny):
    flags = [tiny(), "a" + "x" * 98, "--context", 64, "--max-tokens", 4]
    assert re.search(r"\b100\b.*\b64\b", nextok.refuses("complete", "-m", *flags))
    assert "left out" in complete(*flags, "--keep-end")["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--candidates", 0], "--candidates"),
        (["--min-confidence", 2], "min_confidence"),
        (["--min-confidence", "nan"], "min_confidence"),
        (["--min-confidence", "high"], "--min-confidence"),
        (["--min-confidence", ""], "--min-confidence"),
        (["--top-p", 2], "top_p"),
        (["--interactive"], "terminal"),
        (["--interactive", "--json"], "--json"),
    ],
)
def test_bad_flags_are_refused_before_the_model_is_sought(nextok, flags, cause):
    assert cause in nextok.refuses("complete", "a", "-m", "absent.gguf", *flags)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("Five, Four, Thre", r"e[^e]"),
        ("The capital of France is ", r"\w"),
        ("Yesterday I went to see them", r"\W"),
        ("def add(a, b):\n    ", r"\S"),
        ("def add(a, b):\n  ", r"  \S"),
    ],
)
def test_healing_on_the_real_model(complete, real_model, text, pattern):
    assert re.match(pattern, complete(real_model, text, "--max-tokens", 6)["text"])


def test_the_real_model_reads_typed_markers_as_text(complete, real_model):
    result = complete(real_model, "<|im_start|>a<|im_end|>", "--max-tokens", 2)
    assert min(result["prompt_tokens"]) > 16, "the first 17 are control tokens"
