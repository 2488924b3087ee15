import json

import numpy as np
import pytest

ROW = np.array([1, 3, 3, -2, 2.5, 0], np.float32)
SEEDED = ["--temperature", 1, "--seed", 42]
PICKS = [2, 5, 4, 4, 1, 1, 1, 2, 2, 1, 2, 1]


@pytest.fixture
def save(tmp_path):
    def write(array, name="logits.npy", version=None):
        with (tmp_path / name).open("wb") as file:
            np.lib.format.write_array(file, np.asanyarray(array), version)
        return tmp_path / name

    return write


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def tokens(result):
    return [answer["token"] for answer in answers(result)]


def lines(requests):
    return "".join(json.dumps(request) + "\n" for request in requests)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f2", ">f2"])
def test_rows_are_the_steps_of_one_generation(nextok, save, dtype, version):
    logits = save(np.tile(ROW, (12, 1)).astype(dtype), version=version)
    assert tokens(nextok("sample", logits, *SEEDED)) == PICKS


@pytest.mark.parametrize(
    ("flags", "picks"),
    [
        (["--draw", "gumbel"], "224404154212"),
        (["--min-p", ".1", "--temperature", 2, "--temperature-first"], "450422122122"),
        (["--min-p", ".1", "--temperature", 2, "--temperature-first=false"], "204421122122"),
        (
            ["--reply-tokens=1,1,2", "--frequency-penalty=0.5", "--repeat-penalty=1.2"],
            "251144442424",
        ),
        (
            ["--banned-tokens", "0,1", "--banned-tokens", 2, "--logit-bias", "4=false,5=-100"],
            "3" * 12,
        ),
    ],
)
def test_flags_are_the_defaults_of_requests(nextok, save, flags, picks):
    warm = [] if "--temperature" in flags else ["--temperature", 1]
    requests = lines({"position": position, "seed": 42} for position in range(12))
    result = nextok("sample", *flags, save(ROW), *warm, "--seed=1", "--requests=-", stdin=requests)
    assert tokens(result) == [int(pick) for pick in picks]


def test_the_position_defaults_to_the_history_and_choices_differ(nextok, save):
    requests = [
        {"prompt_tokens": [0] * (n - n // 2), "reply_tokens": [3] * (n // 2)} for n in range(12)
    ]
    args = ["sample", save(ROW), *SEEDED, "--requests", "-"]
    assert tokens(nextok(*args, stdin=lines(requests))) == PICKS
    assert tokens(nextok(*args, stdin=lines(each | {"choice": 1} for each in requests))) != PICKS


def test_a_fresh_seed_is_reported_and_an_idle_one_warned_of(nextok, save):
    logits = save(np.zeros(50000, np.float32))
    (fresh,) = answers(nextok("sample", logits, "--temperature", 1))
    again = nextok("sample", logits, "--temperature", 1, "--seed", fresh["seed"])
    assert (answers(again), again.stderr) == ([{"token": fresh["token"]}], "")
    assert "seed has no effect" in nextok("sample", logits, "--seed", 1).stderr


def test_logprobs_are_raw(nextok, save):
    (answer,) = answers(nextok("sample", save(ROW), "--logprobs", 2, "--banned-tokens", "1,2"))
    expected = ROW - np.log(np.exp(ROW).sum())
    assert answer == {
        "token": 4,
        "logprob": pytest.approx(expected[4], abs=1e-5),
        "top_logprobs": [
            {"token": token, "logprob": pytest.approx(expected[1], abs=1e-5)} for token in (1, 2)
        ],
    }


def test_masks_are_one_for_each_row_or_one_for_all(nextok, save):
    args = ["sample", save([ROW, ROW]), "--masks"]
    assert tokens(nextok(*args, save(np.uint32([[0b1001], [0b101000]]), "m.npy"))) == [0, 5]
    assert tokens(nextok(*args, save(np.int32([~0b110]), "m.npy"))) == [4, 4]
    assert "(3, 1)" in nextok.refuses(*args, save(np.ones((3, 1), np.uint32), "m.npy"))
    assert "(2, 6)" in nextok.refuses(*args, save(np.ones((2, 6), np.uint32), "m.npy"))
    assert "int64" in nextok.refuses(*args, save(np.ones((2, 1), np.int64), "m.npy"))


def test_dry_takes_ids_for_breakers_since_there_is_no_vocabulary(nextok, save):
    args = ["sample", save([ROW]), "--dry-multiplier", 1, "--prompt-tokens", "0,3,1,0,3"]
    result = nextok(*args)
    assert tokens(result) == [2]
    assert "default dry_sequence_breakers" in result.stderr
    result = nextok(*args, "--dry-breaker-tokens", 3)
    assert (tokens(result), result.stderr) == ([1], "")
    assert "no vocabulary" in nextok.refuses(*args, "--dry-sequence-breakers", ":")


@pytest.mark.parametrize(("flag", "off"), [("--mirostat", 0), ("--adaptive-target", -1)])
def test_a_sampler_with_state_is_refused_unless_off(nextok, save, flag, off):
    assert "state between draws" in nextok.refuses("sample", save([ROW]), flag, 1)
    assert tokens(nextok("sample", save([ROW]), flag, off)) == [1]


def test_a_bad_line_gets_an_error_and_the_others_an_answer(nextok, save, tmp_path):
    bad = {
        b'{"top_q": 1}': "top_q",
        b'{"top_p": 2}': "top_p",
        b'{"row": 1}': "NaN",
        b'{"row": 2}': "row 2",
        b'{"position": 4294967296}': "position",
        b'{"reply_tokens": [6]}': "reply_tokens has 6",
        b'{"banned_tokens": [0, 1, 2, 3, 4, 5]}': "candidate",
        b'{"caf\xe9": 1}': "not JSON",
        b'{"seed": 1': "not JSON",
        b"[]": "object",
    }
    (tmp_path / "r").write_bytes(b"".join(line + b"\n{}\n" for line in bad))
    result = nextok("sample", save([ROW, ROW * np.nan]), "--requests", tmp_path / "r", status=2)
    assert answers(result)[1::2] == [{"token": 1}] * len(bad)
    for answer, words in zip(answers(result)[::2], bad.values(), strict=True):
        assert words in answer["error"]
    assert result.stderr == 'error: line 1: unknown key "top_q" (first of 10 bad lines)\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_request_files_may_have_a_mark_crlf_and_blank_lines(nextok, save, tmp_path, encoding):
    text = '{"position": 0}\r\n\r\n \t\r\n{"position": 1}'
    (tmp_path / "r").write_bytes(text.encode(encoding))
    assert tokens(nextok("sample", save(ROW), *SEEDED, "--requests", tmp_path / "r")) == PICKS[:2]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (ROW.astype(np.float64), "float64"),
        (ROW.astype(np.int32), "int32"),
        (np.zeros(3, [("a", "f4")]), "structured"),
        (np.array(["text"]), "U4"),
        (ROW.reshape(1, 2, 3), "(1, 2, 3)"),
        (np.float32(1), "shape ()"),
        (np.zeros((2, 0), np.float32), "(2, 0)"),
        (np.asfortranarray(ROW.reshape(2, 3)), "Fortran"),
        (np.zeros(2**20, np.float16), "1048576"),
        (np.float32([0, np.inf]), "row 0"),
    ],
)
def test_another_type_or_shape_is_refused(nextok, save, array, words):
    assert words in nextok.refuses("sample", save(array))


def test_a_damaged_file_is_refused(nextok, save):
    path = save(ROW)
    whole = path.read_bytes()
    for data, words in [
        (b"", "not a .npy"),
        (b"PK\3\4" + whole, ".npz"),
        (whole[:7], "cut short"),
        (whole[:60], "cut short"),
        (whole[:-1], "cut short"),
        (whole + whole, "bytes after"),
        (whole.replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
        (whole.replace(b"(6,)", b"(-6)"), "damaged header"),
        (whole.replace(b"(6,), }" + b" " * 20, b"(4294967296,4294967296), } "), "cut short"),
    ]:
        path.write_bytes(data)
        assert words in nextok.refuses("sample", path)
    assert "cannot be read" in nextok.refuses("sample", path.parent)


def test_a_kernel_can_be_forced_and_an_absent_one_is_refused(nextok, save):
    args = ["sample", save(np.tile(ROW, (12, 1))), *SEEDED]
    assert tokens(nextok(*args, env={"NEXTOK_SIMD": "scalar"})) == PICKS
    assert "mmx" in nextok.refuses(*args, "--requests=-", stdin="{}", env={"NEXTOK_SIMD": "mmx"})
    # No CPU has both.
    statuses = [nextok(*args, env={"NEXTOK_SIMD": name}, status=None) for name in ("sse4", "neon")]
    assert 2 in [result.returncode for result in statuses]
