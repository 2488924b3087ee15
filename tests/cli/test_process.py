"""The command as a process: help, exit statuses, signals, pipes and terminals."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.tiny_models import make_checkpoint

MANUAL = Path(__file__).parents[2] / "docs/reference/command.md"
SETTINGS_PAGE = MANUAL.with_name("settings.md")


@pytest.fixture
def talking(nextok, tiny, tmp_path):
    """A generation that has begun to print, and would go on for a long time."""
    model = tiny({"llama.context_length": 200000})
    args = ["a", "--raw", "--max-tokens=199000", "--logit-bias=259=100", "--threads=1"]
    command = nextok.command("generate", "-m", model, *args, "--dump-logits", tmp_path / "l.npy")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(4) == b" a a"
            yield process
        finally:
            process.kill()


def test_version_and_a_missing_or_unknown_command(nextok):
    assert re.fullmatch(r"nextok \d+\.\d+\.\d+\n", nextok("--version").stdout)
    assert "--help" in nextok.refuses()
    assert "generat" in nextok.refuses("generat")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["serve", "-hff", "a.gguf"], "-hff is not a flag"),
        (["-hf", "owner/name"], "-hf is not a flag"),
        (["generate", "-hm", "owner/name"], "-hm is not a flag"),
        (["serve", "-h", "127.0.0.1"], "127.0.0.1 was not expected"),
        (["complete", "-ihf"], "-ihf is not a flag"),
    ],
)
def test_a_line_that_only_looks_like_a_call_for_help_is_refused(nextok, args, words):
    assert words in nextok.refuses(*args)


def test_help_has_a_short_flag(nextok):
    assert nextok("serve", "--port=1", "-h").stdout == nextok("serve", "--help").stdout


@pytest.mark.parametrize("command", ["generate", "chat", "complete", "sample", "pull", "rm"])
def test_the_manual_has_every_flag_of_the_help(nextok, command):
    own_part = re.split("Reply:|Sampling:", nextok(command, "--help").stdout)[0]
    flags = set(re.findall(r"--[a-z][a-z-]+", own_part))
    assert len(flags) >= 3
    options = re.findall(
        r"^\| `(\w+)` \|", MANUAL.with_name("options.md").read_text(), re.MULTILINE
    )
    flags -= {"--" + name.replace("_", "-") for name in options}
    assert flags - set(re.findall(r"--[a-z][a-z-]+", MANUAL.read_text())) == set()


def test_every_setting_has_a_flag(nextok, generate, tiny):
    settings = generate(tiny(), "a", "--max-tokens", 0)["settings"]
    shown = re.sub(r"\(also\s[^)]+\)", "", nextok("generate", "--help").stdout)
    flags = re.findall(r"--([a-z-]+)", shown.split("Reply:")[1])
    assert {flag.replace("-", "_") for flag in flags} == {*settings, "repeat_penalty", "bad_words"}


def test_the_settings_page_lists_every_setting_with_its_default(generate, tiny):
    tables = "".join(re.findall(r"\| Setting \| Default (?:.+\n)+", SETTINGS_PAGE.read_text()))
    documented = dict(re.findall(r"^\| `(\w+)` \| `?([^|`]+)`? \|", tables, re.MULTILINE))
    settings = generate(tiny(), "a", "--max-tokens", 0)["settings"]
    assert set(documented) == set(settings)
    assert (
        json.loads(documented["dry_sequence_breakers"])
        == settings["dry_sequence_breakers"]["value"]
    )
    for name in set(settings) - {"seed", "max_tokens", "dry_sequence_breakers"}:
        value = settings[name]["value"]
        text = "none" if value in ([], {}) else str(value).lower().removesuffix(".0")
        assert documented[name] == text.replace("-", "\N{MINUS SIGN}"), name


def test_ctrl_c_exits_130_and_leaves_a_whole_dump(talking, tmp_path):
    talking.send_signal(signal.SIGINT)
    _, errors = talking.communicate(timeout=60)
    assert (talking.returncode, errors) == (130, b"interrupted\n")
    assert len(np.load(tmp_path / "l.npy")) >= 2


def test_ctrl_c_ends_a_wait_for_input(nextok, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    process = subprocess.Popen(nextok.command("generate", "--prompt-file", tmp_path / "fifo"))
    with (tmp_path / "fifo").open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130


def test_a_closed_pipe_ends_the_work_quietly(talking):
    talking.stdout.close()
    assert (talking.wait(timeout=60), talking.stderr.read()) == (1, b"")


def test_output_that_cannot_be_written_is_an_error(nextok):
    with Path(os.devnull).open("rb") as read_only:
        result = subprocess.run(
            nextok.command("--version"), stdout=read_only, stderr=subprocess.PIPE, check=False
        )
    assert (result.returncode, b"cannot write" in result.stderr) == (1, True)


def test_a_terminal_is_not_waited_on_for_a_prompt(nextok):
    ends = pty.openpty()
    result = subprocess.run(
        nextok.command("generate"), stdin=ends[1], capture_output=True, timeout=60, check=False
    )
    for end in ends:
        os.close(end)
    assert (result.returncode, b"give a prompt" in result.stderr) == (2, True)


def test_an_error_stays_on_one_line(nextok):
    assert "two\\x0alines" in nextok.refuses("sample", "two\nlines.npy")


def test_pull_prints_an_absolute_path(nextok, tiny):
    model = tiny()
    assert nextok("pull", model.name, cwd=model.parent).stdout == f"{model.resolve()}\n"


def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(nextok, tmp_path):
    folder = make_checkpoint(tmp_path / "model")
    plain = nextok("pull", folder, env={"NEXTOK_CACHE": tmp_path / "one"}).stderr.splitlines()
    (line,) = plain  # A log gets steps only for a large file.
    assert re.fullmatch(r"importing: 100% of [\d.]+ [kM]B", line)

    screen, terminal = pty.openpty()
    env = os.environ | {"NEXTOK_CACHE": str(tmp_path / "two"), "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(nextok.command("pull", folder), stderr=terminal, env=env):
        os.close(terminal)
        while b"\n" not in shown:
            shown += os.read(screen, 65536) or pytest.fail("the line was never ended")
    os.close(screen)
    assert b"\r\x1b[K[####" in shown
    assert shown.endswith(plain[-1].encode() + b"\r\n")
