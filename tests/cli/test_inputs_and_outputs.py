"""Standard input beside a prompt, huge inputs, and the files that `generate` writes."""

import json
import os
import pty
import subprocess

import pytest

TEMPLATE = {"tokenizer.chat_template": "{{ messages[0].content }}"}
NO_REPLY = ["--max-tokens=0", "--threads=1", "--json"]
LIMIT = 16 << 20


@pytest.fixture
def model(tiny):
    return tiny(TEMPLATE)


@pytest.fixture
def prompt_of(nextok, model):
    """The prompt's tokens, with standard input as the options of subprocess.run() give it."""

    def run(command, *args, **options):
        line = nextok.command(command, "-m", model, *NO_REPLY, *args)
        done = subprocess.run(line, capture_output=True, check=True, timeout=120, **options)
        return json.loads(done.stdout)["prompt_tokens"]

    return run


def test_piped_text_comes_before_the_prompt(prompt_of, tmp_path):
    file = tmp_path / "file"
    file.write_text("Summarise")
    joined = prompt_of("generate", input=b"text\n\nSummarise")
    assert prompt_of("generate", "Summarise", input=b"text\n") == joined
    assert prompt_of("generate", "--prompt-file", file, input=b"text") == joined
    with file.open() as opened:
        assert prompt_of("generate", "x", stdin=opened) == prompt_of(
            "generate", input=b"Summarise\n\nx"
        )
    for command in (["generate", "--raw"], ["complete"]):
        assert prompt_of(*command, "xt", input=b"te") == prompt_of(*command, input=b"text")


def test_input_that_has_no_text_or_another_use_adds_nothing(prompt_of, tmp_path):
    alone = prompt_of("generate", "x", stdin=subprocess.DEVNULL)
    assert prompt_of("generate", input=b"x") == alone
    assert prompt_of("generate", "x", input=b"") == alone
    assert prompt_of("generate", "x", preexec_fn=lambda: os.close(0)) == alone
    assert (
        prompt_of("generate", "x", "--json-schema=-", "--show-schema=false", input=b"{}") == alone
    )
    keys, terminal = pty.openpty()
    with os.fdopen(keys), os.fdopen(terminal) as opened:
        assert prompt_of("generate", "x", stdin=opened) == alone
    (tmp_path / "file").write_text("x")
    with (tmp_path / "file").open() as opened:
        assert prompt_of("generate", "--prompt-file=/dev/stdin", stdin=opened) == alone


def test_a_wait_for_the_pipe_is_announced(nextok, model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(nextok.command("generate", "-m", model, "x", *NO_REPLY), **pipes) as run:
        assert b"waiting for the end of standard input" in run.stderr.readline()
        run.communicate(b"late", timeout=60)
    assert run.returncode == 0


@pytest.mark.parametrize("flag", ["--prompt-file", "--json-schema", "--grammar", "--chat-template"])
def test_an_endless_file_is_refused(nextok, model, flag):
    assert "limit of 16 MiB" in nextok.refuses("generate", "-m", model, flag, "/dev/zero")


@pytest.mark.parametrize("command", ["generate", "chat", "complete"])
def test_a_huge_text_is_refused_before_it_is_all_tokenized(nextok, model, command):
    assert "limit of 16 MiB" in nextok.refuses(command, "-m", model, stdin="x" * (LIMIT + 1))
    assert "has at least" in nextok.refuses(command, "-m", model, stdin="x" * LIMIT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_keep_end_takes_the_same_end_of_a_huge_file_and_pipe(nextok, model, tmp_path, encoding):
    data = ("x" + "😀" * (LIMIT // 2 + 9) + "end").encode(encoding)
    if encoding == "utf-16":
        data = data[:2] + data[4:]  # After the mark alone, each stride cuts a pair of surrogates.
    (tmp_path / "text").write_bytes(data)
    args = ["complete", "-m", model, "--keep-end", "--context=64", *NO_REPLY]
    piped = json.loads(nextok(*args, stdin=data, text=False).stdout)
    named = json.loads(nextok(*args, "--text-file", tmp_path / "text").stdout)
    assert piped["prompt_tokens"] == named["prompt_tokens"]
    assert bytes(token - 3 for token in named["prompt_tokens"][-11:]).decode() == "😀😀end"
    assert "skipped" in named["warnings"][0]


@pytest.mark.parametrize("output", ["--dump-logits", "--dump-masks", "--save-state"])
@pytest.mark.parametrize("flag", ["--json-schema", "--grammar", "--chat-template", "--prompt-file"])
def test_no_output_overwrites_an_input(nextok, model, tmp_path, flag, output):
    (tmp_path / "file").write_text("{}")
    (tmp_path / "soft").symlink_to("file")
    (tmp_path / "hard").hardlink_to(tmp_path / "file")
    for name in ("file", "soft", "hard"):
        args = ["generate", "-m", model, flag, "file", output, name]
        line = nextok.refuses(*args, stdin="a", cwd=tmp_path)
        assert line.startswith(f"error: {output} cannot write {name}")
        assert line.endswith(flag)
    assert (tmp_path / "file").read_text() == "{}"


def test_outputs_are_kept_apart_from_each_other_and_from_models(nextok, model, tmp_path):
    args = ["generate", "-m", model, "a", *NO_REPLY]
    (tmp_path / "link").symlink_to("new")
    (tmp_path / "draft.gguf").write_bytes(model.read_bytes())
    for flags, words in [
        (["--dump-logits=link", "--save-state=new"], "for --save-state"),
        (["--draft=draft.gguf", "--dump-masks=draft.gguf"], "it is a model"),
    ]:
        assert words in nextok.refuses(*args, *flags, cwd=tmp_path)
    with (tmp_path / "out").open("w") as out:
        line = nextok.command(*args, "--dump-logits", tmp_path / "out")
        done = subprocess.run(line, stdout=out, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, b"for standard output" in done.stderr) == (2, True)


def test_only_a_state_may_replace_the_loaded_state(nextok, model, tmp_path):
    args, state = ["generate", "-m", model, "a", *NO_REPLY], tmp_path / "state"
    nextok(*args, "--save-state", state)
    before = state.read_bytes()
    assert "for --load-state" in nextok.refuses(*args, "--load-state", state, "--dump-masks", state)
    nextok(*args, "--load-state", state, "--save-state", state, stdin="more")
    assert len(state.read_bytes()) > len(before)


def test_dumps_are_private(nextok, model, tmp_path):
    old, new = tmp_path / "old.npy", tmp_path / "new.npy"
    old.touch()
    old.chmod(0o644)
    nextok("generate", "-m", model, "a", *NO_REPLY, "--dump-logits", old, "--dump-masks", new)
    assert [path.stat().st_mode & 0o777 for path in (old, new)] == [0o600, 0o600]
