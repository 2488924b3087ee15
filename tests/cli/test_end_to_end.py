"""The real model, through the command, against the definition."""

import json

import numpy as np
import pytest

from reference_sampler import allowed_picks, uniform

ROW = [1, 3, 3, -2, 2.5, 0]


def test_the_reference_gives_the_documented_answers():
    assert uniform(42, 7, 0, 0) == 0.3583605106473168
    for settings, picks in [
        ({}, "254411122121"),
        ({"top_p": 0.6}, "222211112121"),
        ({"min_p": 0.1, "temperature": 2, "temperature_first": True}, "450422122122"),
        ({"draw": "gumbel"}, "224404154212"),
    ]:
        full = {"temperature": 1, "seed": 42} | settings
        drawn = [allowed_picks(ROW, full, [0] * position, []) for position in range(12)]
        assert drawn == [[int(pick)] for pick in picks]


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 0.9, "seed": -5},
        {
            "temperature": 1.3,
            "top_k": 60,
            "top_p": 0.97,
            "min_p": 0.01,
            "repetition_penalty": 1.15,
            "presence_penalty": 0.4,
            "frequency_penalty": 0.1,
            "seed": 7,
        },
        {"temperature": 0.8, "top_p": 0.9, "draw": "gumbel", "seed": 2**63 + 1},
    ],
    ids=["temperature", "filters", "gumbel"],
)
def test_200_tokens_are_redrawn_from_the_dumps(nextok, generate, real_model, tmp_path, settings):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    logits, masks = tmp_path / "logits.npy", tmp_path / "masks.npy"
    dumps = ["--dump-logits", logits, "--dump-masks", masks]
    result = generate(
        real_model, "Tell a story.", "--max-tokens=200", "--ignore-eos", *dumps, *flags
    )
    prompt, tokens, rows = result["prompt_tokens"], result["tokens"], np.load(logits)
    assert (len(tokens), rows.shape, rows.dtype) == (200, (200, 49152), np.float32)
    allowed = np.unpackbits(np.load(masks).view(np.uint8), axis=1, bitorder="little").astype(bool)
    assert np.flatnonzero(~allowed.all(axis=0)).tolist() == [1, 3, *range(5, 17)], "control tokens"
    rows[~allowed] = -np.inf

    picks = [allowed_picks(row, settings, prompt, tokens[:i]) for i, row in enumerate(rows)]
    assert [i for i, token in enumerate(tokens) if token not in picks[i]] == []
    assert sum(len(open_picks) == 1 for open_picks in picks) >= 170
    assert (rows.argmax(axis=1) != tokens).sum() > 20, "the draw must matter"

    history = "--prompt-tokens=" + ",".join(map(str, prompt))
    replay = nextok("sample", logits, "--masks", masks, history, *flags).stdout
    assert [json.loads(line)["token"] for line in replay.splitlines()] == tokens


def test_a_question_is_answered_and_the_reply_ends(nextok, generate, real_model):
    args = ["What is the capital of France?", "--system", "Answer in one sentence."]
    result = generate(real_model, *args)
    assert "Paris" in result["text"]
    assert (result["finish_reason"], result["warnings"]) == ("stop", [])
    assert 2 not in result["tokens"]
    assert "<|im_end|>" not in result["text"]
    streamed = nextok("generate", "-m", real_model, "--threads", 1, *args)
    assert streamed.stdout == result["text"] + "\n"
    (closing,) = streamed.stderr.splitlines()
    assert closing.startswith("seed ")
    assert "tokens/s" in closing


def test_a_byte_that_the_vocabulary_lacks_is_warned_of(generate, real_model):
    (warning,) = generate(real_model, "a\x04b é😀", "--max-tokens", 0)["warnings"]
    assert "0x04" in warning
