"""An imported tokenizer gives the ids that transformers gives from the same tokenizer.json."""

import json
import random
import unicodedata

import pytest
from transformers import PreTrainedTokenizerFast

from support.tiny_models import CORPUS, edit_json, make_checkpoint

STYLES = ["gpt2", "smollm", "llama3", "qwen"]
MARKERS = "a<|im_end|>\n<|im_start|> b <think>c</think> <|pause|><|im_end <|endoftext|> [PAD505]"
# Not in NFC. The overlay after the marker would turn its ">" into another character.
DECOMPOSED = unicodedata.normalize("NFD", CORPUS) + " \u212b q\u0307\u0323<|im_end|>\u0338e\u0301"


def shuffled_text():
    generator = random.Random(1)
    pieces = [CORPUS[i : i + generator.randint(1, 6)] for i in range(len(CORPUS))]
    pieces += [" ", "  ", "\n", "\r", "\t", "\u00a0", "\u3000", "'", "7"] * 8
    return "." + "".join(generator.choices(pieces, k=350))


@pytest.fixture
def check_ids(nextok):
    def check(folder, *texts):
        tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        for text in texts:
            result = nextok("generate", "-m", folder, "--raw", "--json", "--max-tokens", 1, text)
            ids = json.loads(result.stdout)["prompt_tokens"]
            assert ids == tokenizer.encode(text)
        return ids

    return check


@pytest.mark.parametrize("style", STYLES)
def test_each_style_matches(check_ids, tmp_path, style):
    check_ids(make_checkpoint(tmp_path, style=style), CORPUS, MARKERS, DECOMPOSED, shuffled_text())


def test_the_styles_differ_on_the_corpus(check_ids, tmp_path):
    ids = [check_ids(make_checkpoint(tmp_path / s, style=s), CORPUS)[1:] for s in STYLES]
    assert len({tuple(each) for each in ids}) == len(STYLES)


def test_the_real_tokenizer_matches(check_ids, real_checkpoint):
    check_ids(real_checkpoint, CORPUS + MARKERS + DECOMPOSED)


@pytest.mark.parametrize("ignore_merges", [True, False])
def test_a_word_that_is_a_token_skips_the_merges_only_if_asked(check_ids, tmp_path, ignore_merges):
    def add_word(tokenizer):
        vocabulary = tokenizer["model"]["vocab"]
        vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        vocabulary["zebra"] = len(vocabulary)
        tokenizer["model"]["ignore_merges"] = ignore_merges

    folder = make_checkpoint(tmp_path, style="llama3")
    edit_json(folder / "tokenizer.json", add_word)
    assert (len(check_ids(folder, "zebra")) == 2) == ignore_merges


def test_merges_may_be_strings(check_ids, tmp_path):
    def join_merges(tokenizer):
        tokenizer["model"]["merges"] = [" ".join(pair) for pair in tokenizer["model"]["merges"]]

    edit_json(make_checkpoint(tmp_path) / "tokenizer.json", join_merges)
    check_ids(tmp_path, CORPUS)


def test_tokens_that_only_the_settings_add_are_known(check_ids, tmp_path):
    added = {"502": {"content": "<tool_call>", "special": False, "normalized": False}}
    edit_json(make_checkpoint(tmp_path) / "tokenizer_config.json", {"added_tokens_decoder": added})
    assert 502 in check_ids(tmp_path, "a<tool_call>b")


def test_the_post_processor_decides_on_bos(check_ids, tmp_path):
    edit_json(make_checkpoint(tmp_path) / "tokenizer_config.json", {"add_bos_token": True})
    assert len(check_ids(tmp_path, "a")) == 1
