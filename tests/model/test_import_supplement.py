"""What a checkpoint says beyond the standard GGUF keys: template variables and suppressed ids."""

import json
from pathlib import Path

import pytest
from transformers import PreTrainedTokenizerFast

from support.tiny_models import edit_json, make_checkpoint

NAMES = ["bos", "eos", "unk", "pad", "sep", "cls", "mask", "image", "think"]
TEMPLATE = "".join(f"{{{{ {name}_token | default('-') }}}}," for name in NAMES)


def generate(nextok, model, *args):
    return json.loads(nextok("generate", "-m", model, "--json", "--max-tokens", 4, *args).stdout)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"bos_token": None},
        {"bos_token": None, "eos_token": None},
        {"unk_token": "<|endoftext|>"},
        {"unk_token": {"__type": "AddedToken", "content": "<|pause|>"}, "cls_token": "<|pause|>"},
        {"sep_token": "<|pause|>", "mask_token": "<|endoftext|>", "image_token": "<|pause|>"},
        {"extra_special_tokens": {"think_token": "<think>"}},
    ],
)
def test_a_template_gets_the_tokens_that_transformers_gives_it(nextok, tmp_path, settings):
    make_checkpoint(tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", settings | {"chat_template": TEMPLATE})
    expected = PreTrainedTokenizerFast.from_pretrained(tmp_path).apply_chat_template(
        [{"role": "user", "content": "a"}], return_dict=False
    )
    assert generate(nextok, tmp_path, "a")["prompt_tokens"] == expected


@pytest.mark.parametrize(
    ("name", "asks", "adds"),
    [
        ("LlamaTokenizerFast", True, True),
        ("LlamaTokenizer", True, True),
        ("LlamaTokenizerFast", False, False),
        ("PreTrainedTokenizerFast", True, False),
    ],
)
def test_add_bos_token_counts_where_transformers_4_obeys_it(nextok, tmp_path, name, asks, adds):
    folder, state = make_checkpoint(tmp_path / "model"), tmp_path / "state"
    plain = generate(nextok, folder, "a", "--raw", "--save-state", state)["prompt_tokens"]
    bos = PreTrainedTokenizerFast.from_pretrained(folder).bos_token_id
    edit_json(folder / "tokenizer_config.json", {"tokenizer_class": name, "add_bos_token": asks})
    reply = generate(nextok, folder, "a", "--raw", "--load-state", state)
    assert reply["prompt_tokens"] == [bos] * adds + plain


def test_suppressed_tokens_are_never_picked(nextok, tmp_path):
    kept = [40, 41, 500, 501]  # The last two are <think> and </think>.
    card = {"suppress_tokens": [token for token in range(600) if token not in kept]}
    reply = generate(nextok, make_checkpoint(tmp_path, card=card), "a")
    assert len(reply["tokens"]) == 4
    assert set(reply["tokens"]) <= set(kept)
    assert reply["warnings"] == []


def test_a_suppressed_marker_warns(nextok, tmp_path):
    reply = generate(nextok, make_checkpoint(tmp_path, card={"suppress_tokens": [500]}), "a")
    assert "suppress_tokens has no effect on <think>" in reply["warnings"][0]


def test_an_import_that_lacks_its_supplement_is_redone(nextok, tmp_path):
    edit_json(make_checkpoint(tmp_path) / "tokenizer_config.json", {"bos_token": None})
    gguf = Path(nextok("pull", tmp_path).stdout.strip())
    first = gguf.stat().st_ino
    stamp = gguf.with_suffix(".stamp")
    stamp.write_text(stamp.read_text().replace("+supplement", ""))
    nextok("pull", tmp_path)
    assert gguf.stat().st_ino != first


# The larger model has several of the blocks in which a file is hashed.
@pytest.mark.parametrize("inner", [96, 8192])
def test_a_snapshot_opens_with_or_without_the_supplement(nextok, tmp_path, inner):
    folder = make_checkpoint(tmp_path / "model", intermediate_size=inner)
    state = tmp_path / "state"
    plain = Path(nextok("pull", folder, "--weights", "f32").stdout.strip())
    size = plain.stat().st_size
    whole = generate(nextok, plain, "a", "--save-state", state)
    edit_json(folder / "tokenizer_config.json", {"cls_token": "<|pause|>"})
    supplemented = Path(nextok("pull", folder, "--weights", "f32").stdout.strip())
    assert supplemented.stat().st_size > size
    resumed = generate(nextok, supplemented, "a", "--load-state", state)
    assert resumed["usage"]["cached_tokens"] > 0
    assert resumed["tokens"] == whole["tokens"]
