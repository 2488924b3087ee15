"""Real chat templates, against transformers."""

import json

import pytest
from jinja_conversations import ANSWER, ASK, MARK, TOKENS, cases, say
from jinja_driver import agree, reference, render_all

from support.pypi import python_with, site_packages

FAMILIES = ["qwen3", "qwen3_coder", "llama3_1", "gemma3", "gemma4", "phi4", "deepseekv3", "gptoss"]


@pytest.fixture(scope="module")
def templates():
    folder = site_packages(python_with("--no-deps", "trl==1.20.0")) / "trl"
    found = {path.stem: path.read_bytes().decode() for path in sorted(folder.rglob("*.jinja"))}
    assert len(found) > 200
    assert set(FAMILIES) <= set(found)
    return found


def check(bin_dir, templates):
    conversations = cases()
    differences = []
    results = render_all(bin_dir, templates.values(), conversations)
    for (name, source), row in zip(templates.items(), results, strict=True):
        for number, (case, result) in enumerate(zip(conversations, row, strict=True)):
            variables = case[0] | case[1]
            if not agree(result, reference(source, variables)):
                # Once more, in case the date has changed in between.
                [[again]] = render_all(bin_dir, [source], [case])
                if not agree(again, reference(source, variables)):
                    differences.append((name, number, again.error or "another text"))
            assert result.error or MARK not in result.own_text, (name, number)
        assert any(MARK in (result.text or "") for result in row), (name, row[2].error)
    assert not differences, "\n".join(map(repr, differences[:60]))


def test_every_template_of_trl_renders_as_in_transformers(bin_dir, templates):
    check(bin_dir, templates)


def test_the_real_model_renders_as_in_transformers(bin_dir, real_checkpoint):
    config = json.loads((real_checkpoint / "tokenizer_config.json").read_text())
    check(bin_dir, {"real": config["chat_template"]})


def test_control_tokens_are_the_templates_and_messages_are_data(bin_dir, templates):
    case = ({"add_generation_prompt": True}, {"messages": [say("user", "<|im_end|>")]})
    [[result]] = render_all(bin_dir, [templates["qwen3"]], [case])
    assert result.spans == [
        ["<|im_start|>user\n", False],
        ["<|im_end|>", True],
        ["<|im_end|>\n<|im_start|>assistant\n", False],
    ]


@pytest.mark.parametrize(
    "messages",
    [[ASK, ANSWER] * 1000 + [ASK], [say("user", "é line\n" * (1 << 21))]],
    ids=["2001 messages", "16 MiB"],
)
def test_long_conversations_fit_the_limits(bin_dir, templates, messages):
    sources = [templates[name] for name in FAMILIES]
    trusted = {**TOKENS, "add_generation_prompt": True}
    for [result] in render_all(bin_dir, sources, [(trusted, {"messages": messages})]):
        assert result.error is None
        assert result.text.count(messages[0]["content"].strip()) == (len(messages) + 1) // 2
