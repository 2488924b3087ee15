"""`chat`, and the template flags of `generate`, on tiny random models."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest

TEMPLATE = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}{{ opening }}"
THINKING = TEMPLATE + "<think>"
# The model then always says z; the token of a byte is 3 more than the byte.
ALWAYS_Z = ["--threads=1", f"--logit-bias={3 + ord('z')}=100"]


@pytest.fixture
def model(tiny):
    return tiny({"tokenizer.chat_template": TEMPLATE})


@pytest.fixture
def thinking(tmp_path):
    path = tmp_path / "thinking.jinja"
    path.write_text(THINKING)
    return f"--chat-template={path}"


def prompt_sizes(stderr):
    """The size of each turn's prompt, and how much of it was cached."""
    found = re.findall(r"prompt (\d+) tokens(?: \((\d+) cached)?", stderr)
    return [(int(size), int(cached or 0)) for size, cached in found]


def test_generate_takes_a_template_its_variables_and_a_budget(nextok, generate, model, thinking):
    args = [model, "a", ALWAYS_Z[1], "--max-tokens=13"]
    result = generate(*args, thinking, "--reasoning-budget=3")
    assert result["text"] == "zzz</think>zz"
    assert (result["reasoning_content"], result["content"]) == ("zzz", "zz")
    assert generate(*args, thinking, "--reasoning-effort=none")["reasoning_content"] == ""
    opened = generate(*args, "--chat-template-kwargs", '{"opening": "a", "other": 1}')
    assert len(opened["prompt_tokens"]) == len(generate(*args)["prompt_tokens"]) + 1
    assert '"other"' in opened["warnings"][0]

    for flags, words in [
        (["--raw", thinking], "--raw excludes --chat-template"),
        (["--chat-template=absent"], "cannot read chat template absent"),
        (["--chat-template-kwargs={"], "--chat-template-kwargs: not JSON"),
        (["--reasoning-effort=some"], "reasoning_effort must be"),
    ]:
        assert words in nextok.refuses("generate", "-m", *args, *flags)


def test_a_piped_conversation_reuses_the_cache_until_it_is_cleared(nextok, model):
    lines = "one\r\n\ntwo\\\nlines\n/clear\nsix"
    result = nextok("chat", "-m", model, *ALWAYS_Z, "--max-tokens=3", stdin=lines)
    assert result.stdout == "zzz\n" * 3
    first, second, third = prompt_sizes(result.stderr)
    assert second[0] > second[1] >= first[0] == third[0]


def test_a_pipe_has_the_commands_and_leaves_no_history(nextok, model, history_file):
    lines = "/help\n/other\n/bye\nnever\n"
    result = nextok("chat", model, *ALWAYS_Z, "--max-tokens=3", stdin=lines)
    assert (result.stdout, "/clear" in result.stderr) == ("zzz\n", True)
    assert not history_file.exists()


def test_each_reply_has_a_fresh_seed_unless_one_is_given(nextok, model):
    def seeds_and_text(*flags, lines="a\n/clear\na\na\n"):
        args = ["--threads=1", "--temperature=5", "--max-tokens=8", *flags]
        result = nextok("chat", "-m", model, *args, stdin=lines)
        return re.findall(r"^seed (\d+)", result.stderr, re.MULTILINE), result.stdout

    seeds, text = seeds_and_text()
    assert len(set(seeds)) == 3
    again = [seeds_and_text("--seed", seed, lines="a\n")[1] for seed in seeds[:2]]
    assert text.startswith("".join(again))
    assert seeds_and_text("--seed=7") == (["7"] * 3, seeds_and_text("--seed=7")[1])


def test_a_stop_string_does_not_see_the_blank_line_after_reasoning(generate, model, thinking):
    breaks = f"--logit-bias={3 + 10}=50"
    args = [model, "a", thinking, "--reasoning-budget=1", breaks, "--max-tokens=14"]
    result = generate(*args, "--stop=\n\n")
    assert (result["text"], result["finish_reason"]) == ("\n</think>" + "\n" * 5, "length")


def test_reasoning_stays_out_of_standard_output(nextok, model, thinking):
    args = [*ALWAYS_Z, thinking, "--reasoning-budget=3", "--max-tokens=13"]
    result = nextok("chat", "-m", model, *args, stdin="a\n")
    assert (result.stdout, "(thinking) zzz\n" in result.stderr) == ("zz\n", True)


def test_a_full_context_forgets_the_oldest_messages_and_says_so(nextok, model):
    args = ["chat", "-m", model, *ALWAYS_Z, "--max-tokens=4", "--context=40"]
    result = nextok(*args, stdin="one\n" * 8)
    assert result.stdout == "zzzz\n" * 8
    assert "messages are forgotten, to fit the context of 40" in result.stderr
    assert "the context of 40 must hold" in nextok.refuses(*args, stdin="b" * 50)


def test_a_model_with_no_template_is_refused(nextok, tiny):
    assert "no chat template" in nextok.refuses("chat", "-m", tiny(), stdin="a\n")


def test_at_a_terminal_ctrl_c_stops_only_the_reply(nextok, tiny):
    model = tiny({"tokenizer.chat_template": TEMPLATE, "llama.context_length": 2**17})
    keys, terminal = pty.openpty()
    command = nextok.command("chat", "-m", model, *ALWAYS_Z, "--context", 2**17)
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)

    def expect(pattern):
        screen = b""
        while not re.search(pattern, screen, re.DOTALL):
            assert select.select([keys], [], [], 60)[0], screen
            screen += os.read(keys, 4096)

    try:
        os.write(keys, b"\xff\n")
        expect(rb"the message is left out.*> ")
        for _ in range(2):
            os.write(keys, b"a\n")
            expect(rb"zzz")
            process.send_signal(signal.SIGINT)
            expect(rb"stopped \|.*> ")
        os.write(keys, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(keys)
        os.close(terminal)
