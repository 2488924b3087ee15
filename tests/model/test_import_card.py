"""A checkpoint's sampling defaults, end tokens and chat template reach a generation."""

import json
from pathlib import Path

import pytest

from support.tiny_models import CHAT_TEMPLATE, edit_json, make_checkpoint


@pytest.fixture
def generate(nextok):
    def run(folder, *options):
        result = nextok(
            "generate", "-m", folder, "--raw", "--json", "--max-tokens", 3, *options, "a"
        )
        return json.loads(result.stdout)

    return run


def from_model(reply):
    return {name: s["value"] for name, s in reply["settings"].items() if s["source"] == "model"}


def test_every_supported_key_applies(generate, tmp_path):
    card = {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "min_p": 0.05}
    card |= {"repetition_penalty": 1.05, "presence_penalty": 1.5, "frequency_penalty": 0.1}
    card |= {"typical_p": 0.9, "xtc_probability": 0.5, "xtc_threshold": 0.2}
    idle = {"_from_model_config": True, "pad_token_id": 0, "num_beams": 1, "top_h": None}
    reply = generate(make_checkpoint(tmp_path, card=card | idle | {"do_sample": True}))
    assert from_model(reply) == card
    assert reply["warnings"] == []


@pytest.mark.parametrize(
    ("card", "temperature"),
    [
        ({}, None),
        ({"do_sample": True}, 1),
        ({"do_sample": False, "temperature": 0.6}, 0),
        ({"temperature": 0.6}, 0.6),
    ],
)
def test_do_sample_decides_the_temperature(generate, tmp_path, card, temperature):
    reply = generate(make_checkpoint(tmp_path, card=card))
    assert from_model(reply).get("temperature") == temperature


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_json_files_may_have_a_byte_order_mark(generate, tmp_path, encoding):
    folder = make_checkpoint(tmp_path, card={"top_k": 7})
    for file in folder.glob("*.json"):
        file.write_bytes(("\ufeff" + file.read_text(encoding="utf-8")).encode(encoding))
    assert from_model(generate(folder)) == {"top_k": 7}


def test_bad_keys_warn_once_on_every_use(generate, tmp_path):
    bad = {"top_h": 0.9, "top_p": 7, "top_k": "many", "temperature": 1e300, "do_sample": "yes"}
    folder = make_checkpoint(tmp_path, card=bad | {"min_p": 0.1})
    for _ in ("imported", "cached"):
        reply = generate(folder)
        assert from_model(reply) == {"min_p": 0.1}
        for name in bad:
            assert sum(f"card's {name}" in warning for warning in reply["warnings"]) == 1


@pytest.mark.parametrize(("token", "ends"), [(498, True), (499, True), (70, True), (71, False)])
def test_each_end_token_ends_the_reply(generate, tmp_path, token, ends):
    folder = make_checkpoint(tmp_path, card={"eos_token_id": [499, 70]})  # 498 is the tokenizer's.
    reply = generate(folder, "--logit-bias", f"{token}=100")
    assert reply["finish_reason"] == ("stop" if ends else "length")


def test_padding_rows_are_never_emitted(generate, tmp_path):
    assert 505 not in generate(make_checkpoint(tmp_path), "--logit-bias", "505=100")["tokens"]


def test_the_chat_template_may_be_a_string_a_list_or_a_file(nextok, tmp_path):
    def imported():
        return Path(nextok("pull", tmp_path).stdout.strip()).read_bytes()

    settings = make_checkpoint(tmp_path) / "tokenizer_config.json"
    from_string = imported()
    assert CHAT_TEMPLATE.encode() in from_string
    edit_json(settings, {"chat_template": [{"name": "default", "template": CHAT_TEMPLATE}]})
    assert imported() == from_string
    edit_json(settings, {"chat_template": "overridden"})
    (tmp_path / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    assert imported() == from_string
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text("For tools")
    assert b"tokenizer.chat_template.tool_use" in imported()
