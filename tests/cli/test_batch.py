"""`nextok batch` and `nextok score`."""

import fcntl
import json
import os
import pty
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support.served import eventually

TEMPLATE = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}"
TEMPLATE += "{% if add_generation_prompt %}[assistant:{% endif %}"
MESSAGES = [{"role": "user", "content": "b é"}]


@pytest.fixture
def model(tiny):
    return tiny({"tokenizer.chat_template": TEMPLATE, "llama.context_length": 200_000})


@pytest.fixture
def flags(model):
    return ["-m", model, "--threads", 1, "--temperature", 1, "--seed", 7, "--ignore-eos"]


def jsonl(requests):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in requests)


def numbered(count):
    return [
        {"custom_id": f"r{i}", "prompt": f"é{i}", "max_tokens": i * 7 % 20} for i in range(count)
    ]


def parse(text):
    """The answers, without the count that depends on which request came first."""
    *lines, rest = text.split("\n")
    assert rest == ""
    answers = [json.loads(line) for line in lines]
    for answer in answers:
        answer.get("usage", {}).pop("cached_tokens", None)
    return answers


@pytest.fixture
def batch(nextok, flags, tmp_path):
    """Runs on a file with this text or these bytes."""

    def run(data, *args, **options):
        path = tmp_path / "in.jsonl"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return nextok("batch", path, *flags, *args, **options)

    return run


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_each_reply_is_that_of_generate(batch, generate, model):
    requests = [
        {"prompt": "b é", "max_tokens": 30, "seed": 1},
        {"prompt": "b é"},
        {"messages": MESSAGES, "max_tokens": 9, "temperature": 2, "logprobs": True},
    ]
    same = ["--ignore-eos", "b é"]
    expected = [
        generate(model, *same, "--raw", "--max-tokens=30", "--seed=1", "--temperature=1"),
        generate(model, *same, "--raw", "--max-tokens=16", "--seed=7", "--temperature=1"),
        generate(model, *same, "--max-tokens=9", "--seed=7", "--temperature=2", "--logprobs=0"),
    ]
    answers = parse(batch(jsonl(requests)).stdout)
    assert [answer["index"] for answer in answers] == [0, 1, 2]
    for answer, alone in zip(answers, expected, strict=True):
        for key in ("text", "tokens", "finish_reason", "content", "logprobs"):
            assert answer.get(key) == alone.get(key)
        assert answer["seed"] == alone["settings"]["seed"]["value"]


def test_takes_openais_batch_form(batch):
    body = {"model": "any", "messages": MESSAGES, "max_tokens": 5}
    line = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body}
    wrapped, plain = parse(batch(jsonl([line, body])).stdout)
    assert (wrapped["custom_id"], wrapped["warnings"]) == ("a", [])
    assert wrapped["text"] == plain["text"] != ""
    assert "custom_id" not in plain


def test_shares_prefixes(batch):
    printed = batch(
        jsonl({"prompt": "c" * 640 + str(i), "max_tokens": 1} for i in range(30))
    ).stdout
    usages = [json.loads(line)["usage"] for line in printed.split("\n")[:-1]]
    assert sum(usage["prompt_tokens"] - usage["cached_tokens"] for usage in usages) < 2 * 640


def test_a_bad_line_is_answered_and_the_rest_go_on(batch):
    bad = {
        b"{nope": "not JSON",
        b"[1]": "must be a JSON object",
        b'{"prompt": "\xe9"}': "not JSON",
        b'{"prompt": "\0"}': "0x00",
        b'{"custom_id": "x"}': "either prompt or messages",
        b'{"custom_id": [], "prompt": "a"}': "custom_id must be",
        b'{"prompt": "a", "top_p": 7}': "top_p must be",
        b'{"prompt": "a", "echo": true}': "echo is not supported",
        b'{"prompt": "a", "guided_regex": "a"}': "guided_regex",
        b'{"url": "/v1/embeddings", "body": {}}': "url must be",
        b'{"url": "/v1/completions", "body": {"messages": []}}': "prompt is missing",
        b'{"prompt": "' + b"a" * 2**24 + b'"}': "longer than the limit of 16 MiB",
    }
    result = batch(b"\n" + b"".join(line + b'\n{"prompt": "a"}\n' for line in bad), status=2)
    answers = parse(result.stdout)
    for answer, words in zip(answers[::2], bad.values(), strict=True):
        assert words in answer["error"]["message"]
    assert (answers[8]["custom_id"], answers[12]["error"]["param"]) == ("x", "top_p")
    assert [len(answer["tokens"]) for answer in answers[1::2]] == [16] * len(bad)
    assert result.stderr.startswith("line 2 failed: not JSON")
    assert result.stderr.splitlines()[-1].startswith("error: 12 of the requests failed")


def test_names_what_it_ignores(batch):
    result = batch(
        jsonl([{"prompt": "a", "temprature": 2}] * 3 + [{"body": {"prompt": "a"}, "x": 1}])
    )
    warning = 'the field "temprature" has no effect'
    assert [answer["warnings"] for answer in parse(result.stdout)][2:] == [
        [warning],
        ['the field "x" has no effect'],
    ]
    assert result.stderr.count(warning) == 1


def test_names_the_flags_that_it_ignores(nextok, model):
    text = jsonl([{"prompt": "a"}, {"messages": MESSAGES}])
    flags = ["-m", model, "--max-tokens=1", "--system=s", "--top-p=0.5"]
    result = nextok("batch", "-", *flags, stdin=text)
    assert [answer["warnings"] for answer in parse(result.stdout)] == [
        ["--system has no effect: it needs messages, and not a prompt"],
        [],
    ]
    assert result.stderr.startswith("warning: for a line with no settings, top_p")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \n \t\n\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.encode("utf-32"),
    ],
)
def test_reads_the_same_however_it_was_saved(batch, save):
    # In UTF-16, these characters hold the bytes of a line end.
    text = jsonl([*numbered(3), {"prompt": "\u010a\u0a00\u0100\u0d0a🙂" * 900, "max_tokens": 1}])
    assert parse(batch(save(text)).stdout) == parse(batch(text).stdout)


def test_refuses_what_would_fail_every_line(batch, nextok, flags, tmp_path):
    assert "byte order mark" in batch(jsonl(numbered(2)).encode("utf-16-le"), status=2).stderr
    assert "No such file" in nextok.refuses("batch", tmp_path / "absent", *flags)
    assert "Is a directory" in nextok.refuses("batch", tmp_path, *flags)
    assert "999" in nextok.refuses("batch", "-", *flags, "--logit-bias=999=1", stdin="{}")
    assert "has the requests" in nextok.refuses("batch", "-", *flags, "--grammar", "-")
    assert batch("").stdout == ""


def test_answers_a_pipe_without_waiting_for_more(nextok, flags):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(nextok.command("batch", "-", *flags), **pipes) as process:
        for request in numbered(3):
            process.stdin.write(jsonl([request]).encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["custom_id"] == request["custom_id"]
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_resumes_after_a_signal(batch, nextok, flags, tmp_path, number, status):
    requests, out = numbered(40), tmp_path / "out.jsonl"
    command = nextok.command("batch", "-", *flags, "--output", out)
    with running(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(jsonl([*requests[:15], {"prompt": "a", "max_tokens": -1}]).encode())
        process.stdin.flush()
        eventually(lambda: out.exists() and out.read_bytes().count(b"\n") == 15)
        process.send_signal(number)
        assert process.wait() == status
    result = batch(jsonl(requests), "--output", out)
    assert "40 answered, 15 by an earlier run" in result.stderr
    assert parse(out.read_text()) == parse(batch(jsonl(requests)).stdout)


def test_resumes_wherever_a_line_was_cut(batch, tmp_path):
    text, out = "oops\n" + jsonl(numbered(4)), tmp_path / "out.jsonl"
    batch(text, "--output", out, status=2)
    whole = out.read_bytes()
    second = whole.index(b"\n") + 1
    for size in (0, 1, second - 1, second, second + 15, second + 70, len(whole) - 1, len(whole)):
        out.write_bytes(whole[:size])
        assert batch(text, "--output", out, status=2).stdout == ""
        assert parse(out.read_text()) == parse(whole.decode())


def test_never_changes_a_file_that_is_not_its_own(batch, model, tmp_path):
    text, out = jsonl(numbered(3)), tmp_path / "out.jsonl"
    batch(text, "--output", out)
    (tmp_path / "link").symlink_to(tmp_path / "in.jsonl")
    (tmp_path / "note").write_text("no line end")
    (tmp_path / "damaged").write_bytes(out.read_bytes().replace(b"}\n", b"\n", 1))

    def refusal(data, path, *args):
        before = path.read_bytes()
        result = batch(data, "--output", path, *args, status=2)
        assert path.read_bytes() == before
        return result.stderr

    assert "is the file of requests" in refusal(text, tmp_path / "link")
    assert "line 1 does not answer" in refusal(text, tmp_path / "note")
    assert "line 1 does not answer" in refusal(text, model)
    assert "line 1 is damaged" in refusal(text, tmp_path / "damaged")
    assert "line 3 does not answer" in refusal(text.replace("é2", "e2"), out)
    assert "line 1 does not answer" in refusal(text, out, "--top-k", 2)
    assert "line 1 does not answer" in refusal(text, out, "--kv", "f32")
    assert "more lines than the 2 requests" in refusal(jsonl(numbered(2)), out)
    with out.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another run is writing it" in refusal(text, out)
    assert (
        "3 by an earlier run" in batch(jsonl(numbered(5)), "--output", out, "--parallel", 2).stderr
    )


def test_does_not_keep_what_another_context_has_cut(batch, tmp_path):
    out, requests = tmp_path / "out.jsonl", jsonl(numbered(2))
    batch(requests, "--output", out, "--context", 64)
    before = out.read_bytes()
    assert "flags" in batch(requests, "--output", out, "--context", 128, status=2).stderr
    assert out.read_bytes() == before


def test_a_full_disk_is_an_error(batch):
    assert "No space left" in batch(jsonl(numbered(1)), "--output", "/dev/full", status=1).stderr


def test_only_a_terminal_gets_a_bar(batch, nextok, flags, tmp_path):
    assert len(batch(jsonl(numbered(9))).stderr.splitlines()) == 1
    ours, theirs = pty.openpty()
    command = nextok.command("batch", tmp_path / "in.jsonl", *flags, "--output", os.devnull)
    subprocess.run(command, stderr=theirs, env={"TERM": "xterm"}, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert b"] 0%, 0 answered" in shown
    assert b"\r\x1b[K9 answered" in shown


def test_score_gives_a_line_or_an_object_for_each_candidate(nextok, generate, model):
    args = ["score", "-m", model, "--threads", 1, "--system", "s", "--candidate", "b"]
    args += ["--candidate", "x\ty"]
    report = json.loads(nextok(*args, "Hi", "--json").stdout)
    forced = generate(
        model, "Hi", "--system=s", "--max-tokens=1", "--logit-bias=260=100", "--logprobs=0"
    )
    assert report["candidates"][0]["logprob"] == forced["logprobs"]["tokens"][0]["raw"]["logprob"]
    assert nextok(*args, stdin="Hi").stdout == "".join(
        f"{each['probability']:.4f}\t{each['logprob']:.4f}\t{json.dumps(each['text'])}\n"
        for each in report["candidates"]
    )
    assert "--raw excludes --system" in nextok.refuses(*args, "Hi", "--raw")
    assert "--candidate is required" in nextok.refuses("score", "Hi", "-m", model)
