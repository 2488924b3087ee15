"""`generate` on tiny random models, whose picks --logit-bias scripts where a test needs that."""

import codecs
import os
import pty
import subprocess

import numpy as np
import pytest

BOS, EOS, SPACE_A, PADDING, VOCABULARY = 1, 2, 259, 262, 263
SHORT = ["--raw", "--ignore-eos", "--max-tokens", 12]


def only(token):
    return ["--logit-bias", f"{token}=100"]


def test_a_fresh_seed_is_reported_and_repeats_its_text(generate, tiny):
    args = [tiny(), "a", *SHORT, "--temperature", 1]
    one, two, fresh = generate(*args, "--seed", 1), generate(*args, "--seed", 2), generate(*args)
    assert len({tuple(result["tokens"]) for result in (one, two, fresh)}) == 3
    assert one["settings"]["seed"] == {"value": 1, "source": "request"}
    seed = fresh["settings"]["seed"]
    assert (seed["source"], seed["value"] < 2**53) == ("default", True)
    assert generate(*args, "--seed", seed["value"])["tokens"] == fresh["tokens"]


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "mamba"])
@pytest.mark.llamacpp
def test_each_kind_of_model_generates(generate, tiny, architecture):
    result = generate(tiny(architecture=architecture), "a", *SHORT, "--runtime", "llamacpp")
    assert result["prompt_tokens"] == [BOS, SPACE_A]
    assert result["usage"] == {"prompt_tokens": 2, "cached_tokens": 0, "completion_tokens": 12}
    assert (result["finish_reason"], result["runtime"]) == ("length", "llamacpp")


def test_the_card_gives_defaults_and_flags_override_them(generate, tiny):
    model = tiny({"general.sampling.top_p": 0.8, "general.sampling.top_k": 5})
    result = generate(model, "a", *SHORT, "--top-k", 9)
    assert result["settings"]["top_p"] == {"value": 0.8, "source": "model"}
    assert result["settings"]["top_k"] == {"value": 9, "source": "request"}
    assert [warning.split()[0] for warning in result["warnings"]] == ["top_k"]


def test_an_end_token_ends_the_reply_unless_ignored(generate, tiny):
    args = [tiny(), "a", "--raw", "--max-tokens", 3, *only(EOS)]
    ended, ignored = generate(*args), generate(*args, "--ignore-eos")
    assert (ended["tokens"], ended["text"], ended["finish_reason"]) == ([], "", "stop")
    assert (ignored["tokens"], ignored["finish_reason"]) == ([EOS] * 3, "length")


def test_padding_is_never_picked_and_the_dumped_mask_says_so(generate, tiny, tmp_path):
    result = generate(tiny(), "a", *SHORT, *only(PADDING), "--dump-masks", tmp_path / "m.npy")
    assert PADDING not in result["tokens"]
    bits = np.unpackbits(np.load(tmp_path / "m.npy").view(np.uint8), axis=1, bitorder="little")
    assert [np.flatnonzero(row).tolist() for row in bits] == [list(range(EOS, PADDING))] * 12


def test_a_leading_space_is_dropped_from_a_new_turn_only(generate, tiny):
    args = [
        tiny({"tokenizer.chat_template": "{{ messages[0].content }}"}),
        "b",
        "--max-tokens",
        2,
        *only(SPACE_A),
    ]
    assert generate(*args)["text"] == "a a"
    assert generate(*args, "--raw")["text"] == " a a"


def test_logprobs_are_those_of_the_untouched_row(nextok, generate, tiny, tmp_path):
    model, args = tiny(), ["a", *SHORT, *only(SPACE_A), "--logprobs", 3]
    result = generate(model, *args, "--dump-logits", tmp_path / "l.npy")
    for row, entry in zip(np.load(tmp_path / "l.npy"), result["logprobs"]["tokens"], strict=True):
        expected = row - np.log(np.exp(row.astype(float)).sum())
        assert entry["raw"]["logprob"] == pytest.approx(expected[SPACE_A], abs=1e-5)
        assert [top["token"] for top in entry["raw"]["top_logprobs"]] == np.argsort(-row)[
            :3
        ].tolist()
    table = nextok("generate", "-m", model, *args).stdout.splitlines()[1:]
    assert [len(line.split("\t")) for line in table] == [4] * 12


def test_a_terminal_gets_tokens_coloured_by_confidence(nextok, tiny):
    def on_terminal(**variables):
        ours, theirs = pty.openpty()
        command = nextok.command(
            "generate", "-m", tiny(), "a", *SHORT, *only(SPACE_A), "--logprobs=0"
        )
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
        subprocess.run(command, stdout=theirs, env=environment, check=True)
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            return terminal.read(4096).decode()

    assert on_terminal() == "\x1b[31m a\x1b[0m" * 12 + "\r\n"
    assert "\x1b" not in on_terminal(NO_COLOR="1")


def test_stops_are_text_whatever_they_look_like(nextok, generate, tiny):
    args = [tiny(), "a", *SHORT, *only(SPACE_A), "--stop", "1,2", "--stop", "true"]
    result = generate(*args, "--stop", "a a a", "--min-tokens", 4)
    assert (result["text"], result["finish_reason"]) == (" a a ", "stop")
    assert result["settings"]["stop"] == {"value": ["1,2", "true", "a a a"], "source": "request"}
    assert "stop has an empty" in nextok.refuses("generate", "-m", *args, "--stop", "")


@pytest.mark.parametrize("text", ["{}", "[a,b]", "++", "%%", "--a="])
def test_an_argument_is_taken_as_typed(generate, tiny, text):
    model = tiny()
    from_input = generate(model, *SHORT, "--stop", text, stdin=text)
    assert from_input["settings"]["stop"]["value"] == [text]
    last = ["--", text] if text.startswith("-") else [text]
    assert generate(model, *SHORT, *last)["prompt_tokens"] == from_input["prompt_tokens"]


def test_a_chat_template_that_is_absent_or_broken_is_named(nextok, generate, tiny):
    assert "no chat template" in generate(tiny(), "a", "--max-tokens", 0)["warnings"][0]
    assert "chat template" in nextok.refuses("generate", "-m", tiny(), "a", "--system", "b")
    broken = tiny({"tokenizer.chat_template": "{% include 'other' %}"})
    assert "include" in nextok.refuses("generate", "-m", broken, "a")


def test_the_context_bounds_prompt_and_reply(nextok, generate, tiny):
    args = [tiny(), "a a a", "--raw", "--ignore-eos"]
    assert "4 tokens, and the context of 3" in nextok.refuses(
        "generate", "-m", *args, "--context=3"
    )
    for more, words in [
        ([], "context of 10 tokens is full"),
        (["--max-tokens=7"], "7 is cut to 6"),
    ]:
        result = generate(*args, "--context", 10, *more)
        assert (len(result["tokens"]), result["finish_reason"]) == (6, "length")
        assert words in result["warnings"][0]
    assert "1024" in generate(*args, "--context", 2000, "--max-tokens", 1)["warnings"][0]


def test_a_huge_trained_context_is_not_allocated(generate, tiny):
    model = tiny({"llama.context_length": 2**31 - 1})
    result = generate(model, "a", "--raw", "--ignore-eos")
    assert len(result["tokens"]) == 4096 - 2
    assert len(generate(model, " a" * 5000, *SHORT)["tokens"]) == 12


@pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [
        (b"", "utf-8", "\r\n"),
        (b"", "utf-8", "\r"),
        (codecs.BOM_UTF8, "utf-8", "\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n"),
        (codecs.BOM_UTF32_LE, "utf-32-le", "\n"),
        (codecs.BOM_UTF32_BE, "utf-32-be", "\r\n"),
    ],
)
def test_prompt_files_read_as_the_clean_text(generate, tiny, tmp_path, mark, encoding, line_end):
    text, args = "a café\n\nab 天 😀 b\n", [tiny(), "--raw", "--max-tokens", 0]
    data = mark + text.replace("\n", line_end).encode(encoding)
    (tmp_path / "prompt").write_bytes(data)
    clean = generate(*args, text)["prompt_tokens"]
    assert generate(*args, "--prompt-file", tmp_path / "prompt")["prompt_tokens"] == clean
    assert generate(*args, stdin=data, text=False)["prompt_tokens"] == clean


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"a\ncaf\xe9 au lait", "line 2 has the byte 0xE9"),
        (b"\xc0\xaf", "0xC0"),
        (b"\xed\xa0\x80", "0xED"),
        (b"cut \xf0\x9f", "0xF0"),
        (b"some text\0", "0x00"),
        (b"\xff\xfea\0b", "UTF-16"),
        (b"\xff\xfe\x00\xd8a\0", "UTF-16"),
        (codecs.BOM_UTF32_BE + b"\0\x11\0\0", "broken UTF-32 at byte 4"),
        ("some text".encode("utf-16-le"), "needs a byte order mark"),
        ("été".encode("utf-16-le"), "needs a byte order mark"),
        ("some text".encode("utf-16-be"), "needs a byte order mark"),
        (codecs.BOM_UTF16_LE, "empty"),
        (codecs.BOM_UTF8, "empty"),
    ],
)
def test_a_prompt_that_is_not_text_is_refused(nextok, tiny, tmp_path, data, words):
    (tmp_path / "prompt").write_bytes(data)
    assert words in nextok.refuses("generate", "-m", tiny(), "--prompt-file", tmp_path / "prompt")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--top-p", "1.5"], ["top_p", "1.5"]),
        (["--temperature", "nan"], ["temperature", "nan"]),
        (["--temperature", "0,7"], ["temperature", "0,7"]),
        (["--seed", 2**64], ["seed", str(2**64)]),
        (["--top-k", 1, "--top-k", 2], ["top_k", "twice"]),
        (["--repeat-penalty", 2, "--repetition-penalty", 3], ["repeat_penalty", "2", "3"]),
        (["--logit-bias", "9999999=1"], ["9999999", str(VOCABULARY)]),
        (["--logit-bias", "5=1", "--logit-bias", "5=2"], ["logit_bias", "twice"]),
        (["--logit-bias", "5"], ["logit_bias", "ID=VALUE"]),
        (["--penalize-prompt=perhaps"], ["penalize_prompt", "perhaps"]),
        (["--max-tokens", -2], ["max_tokens", "-2"]),
        (["--logprobs", 1, "--top-logprobs", 2], ["--logprobs", "--top-logprobs"]),
        (["--threads=", "--json"], ["--threads", '""']),
        (["--threads", 0], ["--threads", "0"]),
        (["--runtime", "other"], ["--runtime", "other"]),
        (["--weights", "f16"], ["weights"]),
        (["--system", "b"], ["--system", "--raw"]),
        (["--prompt-file", "p"], ["--prompt-file"]),
        (["--dump-logits", "absent/l.npy"], ["absent/l.npy"]),
        (["--dump-logits", "tiny.gguf"], ["tiny.gguf", "uses that file"]),
        (["--dump-logits", "d.npy", "--dump-masks", "./d.npy"], ["d.npy", "uses that file"]),
        (["--unheard-of"], ["--unheard-of"]),
    ],
)
def test_a_bad_argument_is_named(nextok, tiny, tmp_path, args, words):
    line = nextok.refuses("generate", "-m", tiny(), "a", "--raw", *args, cwd=tmp_path)
    assert [word for word in words if word not in line] == []


@pytest.mark.parametrize("command", [["generate", "a", "-m"], ["pull"]])
def test_a_bad_model_file_is_named(nextok, tiny, command):
    model = tiny()
    whole = model.read_bytes()
    for data, words in [(whole[:-1], "cut short"), (whole[:99], "cut short"), (b"<html>", "GGUF")]:
        model.write_bytes(data)
        assert words in nextok.refuses(*command, model)
    model.unlink()
    assert str(model) in nextok.refuses(*command, model)
