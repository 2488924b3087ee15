"""The C tests and the examples that need a model, and the docs that quote the examples."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    ("name", "runtime"),
    [
        *((name, runtime) for name in ["engine", "unload"] for runtime in ["native", "llamacpp"]),
        ("tokenizer", "native"),
        ("grammar", "native"),
        ("llama", "llamacpp"),
    ],
)
def test_from_c(program, tmp_path, name, runtime):
    model = tmp_path / "tiny.gguf"
    card = {"general.sampling.temp": 1.5, "general.sampling.top_k": 3}
    card["tokenizer.chat_template"] = "{{ bos_token }}b{{ messages[0].content }}"
    program("make_tiny_model")(model, "llama", json.dumps(card))
    result = program(f"c_{name}_test")(model, runtime)
    assert name == "llama" or result.stdout + result.stderr == "", "the library printed"


def test_the_autocomplete_example_gives_the_commands_text(program, nextok, real_model):
    text = "Paris is the capital of Franc"
    lines = program("autocomplete")(real_model, text[:-1], text).stdout.splitlines()
    wanted = json.loads(nextok("complete", text, "-m", real_model, "--json").stdout)["text"]
    assert wanted.startswith("e")
    assert lines[1] == f"{text}[{wanted}]"
    assert "no.gguf" in program("autocomplete")("./no.gguf", text, status=1).stderr


def test_the_example_of_a_runtime_drafts_and_keeps_to_its_mask(program, real_checkpoint):
    run = program("own_runtime")
    lines = run(real_checkpoint, "so one two three four five one two").stdout.splitlines()
    assert lines == [
        " three four five one two" * 2 + " three four",
        "12 tokens in 4 passes, 19 cached",
    ]
    # Without the mask, a comma would be the favourite after "one".
    assert run(real_checkpoint, "one, one, one more one").stdout.startswith(" more one more")
    assert "no.json" in run("no.json", "text", status=1).stderr


@pytest.mark.llamacpp
def test_the_llama_example_gives_the_commands_text_both_ways(program, nextok, real_model):
    flags = ["--temperature", 0.8, "--top-k", 40, "--top-p", 0.95, "--seed", 7, "--max-tokens", 12]
    model = ["-m", real_model, "--runtime", "llamacpp", "--threads", 1]
    reply = nextok("generate", "Once upon a time", "--raw", "--json", *model, *flags)
    output = program("llama_app")(real_model, "Once upon a time").stdout
    assert output == 2 * (json.loads(reply.stdout)["text"] + "\n---\n")


@pytest.mark.parametrize("page", ["guides/c.md", "guides/llama-cpp.md", "guides/tokenizer.md"])
def test_the_docs_quote_only_code_that_is_run(page):
    sources = [*(ROOT / "examples").glob("*.c*"), *(ROOT / "tests/c").glob("*.c")]
    code = "".join("".join(file.read_text().split()) for file in sources)
    blocks = re.findall(r"```(?:c|cpp)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        assert "".join(block.split()) in code, block
