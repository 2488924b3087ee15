"""A terminal shows a model's control characters as text, and a pipe gets them as they are."""

import contextlib
import json
import os
import pty
import subprocess

import pytest

# The tiny model has a token for each byte, so each sequence is split in every place.
HOSTILE = "a\x1b]52;c;eA==\x07\x9b2J\rb\x7f\tc\r\né"
SHOWN = r"a\x1b]52;c;eA==\x07\u009b2J\x0db\u007f" + "\tc\né"


@pytest.fixture
def on_terminal(nextok):
    def run(*args, stdin=b""):
        ours, theirs = pty.openpty()
        env = os.environ | {"NO_COLOR": "1"}
        streams = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
        shown = b""
        with subprocess.Popen(nextok.command(*args), env=env, **streams) as process:
            os.close(theirs)
            process.stdin.write(stdin)
            process.stdin.close()
            with os.fdopen(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
                while more := screen.read(4096):
                    shown += more
        text = shown.decode().replace("\r\n", "\n")
        assert set(text) & set("\x1b\x07\x9b\r\x7f") == set()
        return text

    return run


@pytest.fixture
def model(tiny):
    return tiny({"tokenizer.chat_template": "{{ messages[0].content }}"})


@pytest.fixture
def hostile(model, tmp_path):
    """The arguments of a `generate` that writes HOSTILE."""
    spelled = "".join(f"\\u{ord(character):04x}" for character in HOSTILE)
    (tmp_path / "grammar").write_text(f'root ::= "{spelled}"')
    return [
        "generate",
        "-m",
        model,
        "x",
        "--reasoning-effort=none",
        "--grammar",
        tmp_path / "grammar",
    ]


def test_a_reply(nextok, on_terminal, hostile):
    assert nextok(*hostile, text=False).stdout.decode() == HOSTILE + "\n"
    assert SHOWN + "\n" in on_terminal(*hostile, "--logprobs=2")


def test_json_keeps_its_values(on_terminal, hostile):
    [line] = [line for line in on_terminal(*hostile, "--json").split("\n") if line.startswith("{")]
    assert json.loads(line)["text"] == HOSTILE


def test_reasoning_and_content_of_a_chat(on_terminal, model, tmp_path):
    args = ["chat", "-m", model, "--threads=1", f"--logit-bias={3 + 0x1B}=100", "--max-tokens=11"]
    (tmp_path / "template").write_text("{{ messages[0].content }}<think>")
    thinking = ["--chat-template", tmp_path / "template", "--reasoning-budget=2"]
    assert "(thinking) \\x1b\\x1b\n\\x1b\n" in on_terminal(*args, *thinking, stdin=b"a\n")


def test_the_rest_of_a_character_that_was_typed(on_terminal, model):
    args = ["complete", "-m", model, "--threads=1", f"--logit-bias={3 + 0x9B}=100"]
    assert on_terminal(*args, "--max-tokens=1", stdin=b"a\xc2").startswith("\\x9b\n")


def test_an_error_that_quotes_its_input(on_terminal):
    assert r"a\u009b\x1b" in on_terminal("sample", "a\x9b\x1b")
