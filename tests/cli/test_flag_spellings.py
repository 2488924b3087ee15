"""llama.cpp's flags, values that are given inline, and the advice for a misspelling."""

import json
import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs/reference/command.md"
TEMPLATE = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"


def test_the_flags_of_llama_cpp_give_what_ours_give(nextok, generate, tiny):
    theirs = ["-p", "-a b", "-n", 5, "-c", 32, "-t", 1, "-ngl", 0, "--temp=2", "-s", 7]
    result = json.loads(nextok("generate", "-hf", tiny(), "--raw", "--json", *theirs).stdout)
    ours = ["--max-tokens=5", "--context=32", "--gpu-layers=0", "--temperature=2", "--seed=7"]
    expected = generate(tiny(), "--raw", *ours, "--", "-a b")
    for key in ("prompt_tokens", "tokens", "settings", "warnings"):
        assert result[key] == expected[key]
    assert "context of 2 " in nextok.refuses("generate", "-m", tiny(), "aaaaaa", "--ctx-size", 2)
    assert "threads must be" in nextok.refuses("generate", "-t", 0, "a")


def test_values_with_a_meaning_of_their_own_keep_it(nextok, tiny):
    def run(*flags):
        command = ["generate", "-m", tiny(), "--raw", "--json", "-p", "a", "-n", 1, *flags]
        return json.loads(nextok(*command).stdout)

    result = run("-s", -1, "-t", -1, "-ngl", "auto", "-c", 0)
    assert (result["settings"]["seed"]["source"], result["warnings"]) == ("default", [])
    assert run("--seed", -1)["settings"]["seed"]["source"] == "request"
    assert "gpu_layers cannot be -1" in nextok.refuses(
        "generate", "-m", tiny(), "a", "-ngl", "all", "--runtime=native"
    )


def test_a_value_that_looks_like_a_flag_is_a_value(generate, tiny):
    result = generate(tiny(), "--stop", "-hf", "--stop", "--temp", "-n", 0, "-1 squared")
    assert result["settings"]["stop"]["value"] == ["-hf", "--temp"]


def test_the_manual_and_the_help_have_the_same_aliases(nextok):
    helps = " ".join(nextok(command, "--help").stdout for command in ("generate", "serve"))
    shown = set(re.findall(r"[\w-]+", " ".join(re.findall(r"\(also\s([^)]+)\)", helps))))
    table = MANUAL.read_text().split("| llama.cpp's |")[1].split("\n\n")[0]
    first_column = " ".join(row.split("|")[1] for row in table.splitlines()[2:])
    assert shown == set(re.findall(r"`([\w-]+)`", first_column)) >= {"-hf", "--ctx-size"}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["genrate"], "genrate is not a command of nextok; did you mean generate?"),
        (["server", "--port=1"], "did you mean serve?"),
        (["caht"], "did you mean chat?"),
        (["run", "llama3"], "did you mean chat?"),
        (["ls"], "did you mean list?"),
        (["xyzzy"], "xyzzy is not a command of nextok (see --help)"),
        (["generate", "--temprature", 1], "not a flag of generate; did you mean --temperature?"),
        (["generate", "--top_p=1"], "--top_p is not a flag of generate; did you mean --top-p?"),
        (["generate", "-temp", 1], "did you mean --temp?"),
        (["generate", "--schema", "{}"], "did you mean --json-schema?"),
        (["generate", "--hf", "a/b"], "did you mean -hf?"),
        (["generate", "-md", "a/b"], "did you mean --draft?"),
        (["generate", "--port", 1], "--port is not a flag of generate, but of serve"),
        (["generate", "-np", 4], "-np is not a flag of generate, but of "),
        (["generate", "-cnv"], "-cnv is not a flag of generate"),
        (["generate", "--xyzzy"], "--xyzzy is not a flag of generate (see --help)"),
        (["generate", "a", "-n"], "-n needs a value"),
        (["generate", "a", "-n", 1, "--max-tokens=2"], "max_tokens is given twice"),
        (["generate", "-p", "a", "b"], "not expected: b"),
        (["chat", "-m", "a/b", "c/d"], "not expected: c/d"),
        (["serve", "a/b"], "name a model with -m"),
    ],
)
def test_a_mistake_gets_the_nearest_right_word(nextok, args, words):
    assert words in nextok.refuses(*args)


def test_chat_takes_a_model_and_a_first_message(nextok, tiny):
    model = tiny({"tokenizer.chat_template": TEMPLATE})
    flags = ["-t", 1, "-n", 4, "--temp", 3, "-s", 1]
    piped = nextok("chat", f"-m{model}", *flags, stdin="a\nb\n").stdout
    assert nextok("chat", model, *flags, "-p", "a", stdin="b\n").stdout == piped != ""


def test_a_schema_or_a_grammar_may_be_inline_unless_a_file_has_that_name(
    nextok, generate, tiny, tmp_path
):
    def text(*flags):
        return generate(tiny(), "--raw", "a", *flags, cwd=tmp_path)["text"].strip()

    assert text("--json-schema", ' {"const": 42}') == text("-j", '{"const": 42}') == "42"
    assert text("--json-schema", json.dumps({"const": 7, "title": "x" * 5000})) == "7"
    assert text("--grammar", 'root ::= "yes"') == "yes"
    (tmp_path / "{}").write_text('{"const": 5}')
    assert text("--json-schema", "{}") == "5"
    assert "--json-schema: not JSON" in nextok.refuses("generate", "a", "--json-schema", "{a}")
