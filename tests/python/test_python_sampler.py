"""Sampler: its keywords, and the arrays that it reads."""

import ast
import json
import math
import pickle
import subprocess
import threading
import tomllib
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

import nextok
import python_settings
from nextok import _native
from support.pypi import python_with

ROOT = Path(__file__).resolve().parents[2]
# Sixteenths, which every type of logit holds exactly.
ROWS = (np.random.default_rng(1).integers(-64, 64, (3, 1000)) / 16).astype(np.float32)
SAMPLER = nextok.Sampler(temperature=1.5, seed=7)


def picks(logits, **context):
    return [SAMPLER.sample(logits, position=position, **context) for position in range(20)]


def test_picks_what_the_command_does(bin_dir, tmp_path):
    settings = {"temperature": 0.8, "top_k": 40, "seed": -7, "presence_penalty": 1.5}
    settings |= {"logit_bias": {3: 4.5, 8: False}, "repeat_penalty": 1.2, "draw": "gumbel"}
    sampler = nextok.Sampler(**settings)
    history, lines = sampler.history([1, 2]), ""
    for _ in range(30):
        request = settings | {"prompt_tokens": [1, 2], "reply_tokens": history.reply, "choice": 2}
        lines += json.dumps(request) + "\n"
        history.push(sampler.sample(ROWS[0], history=history, choice=2))
    np.save(tmp_path / "rows.npy", ROWS)
    (tmp_path / "requests").write_text(lines)
    command = [bin_dir / "nextok", "sample", "rows.npy", "--requests", "requests"]
    answers = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert [json.loads(answer)["token"] for answer in answers] == history.reply


def unaligned(row):
    return np.frombuffer(b"\0" + row.tobytes(), np.float32, offset=1)


def in_a_record(row):
    records = np.zeros(len(row), [("pad", "u1"), ("logit", "f4")])
    records["logit"] = row
    return records["logit"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda row: row.astype(np.float16),
        lambda row: row[::-1].copy()[::-1],
        lambda row: np.repeat(row, 3)[::3],
        lambda row: np.frombuffer(row.tobytes(), np.float32),
        unaligned,
        in_a_record,
        memoryview,
        np.ctypeslib.as_ctypes,
        torch.tensor,
        lambda row: torch.tensor(row).half(),
        lambda row: torch.tensor(row).bfloat16(),
        lambda row: torch.tensor(row, requires_grad=True) * 1,
        lambda row: torch.tensor(np.repeat(row, 2)).bfloat16()[1::2],
        lambda row: torch.complex(torch.zeros(len(row)), -torch.tensor(row)).conj().imag,
    ],
)
def test_every_form_of_a_row_gives_the_same_picks(convert):
    assert picks(convert(ROWS[0])) == picks(ROWS[0])


@pytest.mark.full
def test_reads_the_bfloat16_of_ml_dtypes():
    code = (
        "import ml_dtypes, nextok, numpy\n"
        "row = numpy.array([1, -9, 3.5, 2], ml_dtypes.bfloat16)\n"
        "print(nextok.Sampler().sample(row), nextok.Sampler().sample(row[::-1]))"
    )
    assert subprocess.check_output([python_with("ml_dtypes==0.5.4"), "-c", code]) == b"2 1\n"


@pytest.mark.parametrize(
    "batch", [ROWS, np.asfortranarray(ROWS), ROWS[::-1].copy()[::-1], torch.tensor(ROWS).half()]
)
def test_a_batch_gives_each_row_its_own_pick(batch):
    alone = [SAMPLER.sample(row, position=5 + i, choice=i) for i, row in enumerate(ROWS)]
    assert SAMPLER.sample(batch, position=np.arange(5, 8), choice=range(3)) == alone
    assert SAMPLER.sample(batch, position=5) == [SAMPLER.sample(row, position=5) for row in ROWS]
    assert SAMPLER.sample(batch[:0], position=5) == []


def test_a_row_is_not_copied_by_python():
    row = np.zeros(150_000, np.float16)
    tracemalloc.start()
    SAMPLER.sample(row, position=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000


def test_a_broken_row_leaves_the_others_their_picks():
    batch = ROWS.copy()
    batch[1, 4] = np.nan
    with pytest.raises(nextok.LogitsError, match="row 1: logit 4 is NaN") as caught:
        SAMPLER.sample(batch, position=0)
    first, _, last = SAMPLER.sample(ROWS, position=0)
    assert caught.value.tokens == [first, None, last]


@pytest.mark.parametrize(
    ("logits", "cause"),
    [
        (ROWS[0].astype(np.float64), "not an array of float64"),
        (ROWS[0].astype(">f4"), "byte order, not an array of >f4"),
        (ROWS[0].astype(np.int32), "not an array of int32"),
        (ROWS[0].astype(np.uint16), "not an array of uint16"),
        (torch.zeros(4, dtype=torch.float64), "torch.float64"),
        (torch.zeros(4, device="meta"), "host memory.* on meta"),
        (torch.zeros(4).to_sparse(), "host memory"),
        (ROWS[None], r"one row or a batch.*\(1, 3, 1000\)"),
        (ROWS[None, None], "fewer axes"),
        (np.float32(1), "one row or a batch"),
        (ROWS[0, :0], "each of 1 to"),
        ([1.0, 2.0], r"an array in host memory, not \[1.0, 2.0\]"),
    ],
)
def test_refuses_what_it_would_misread(logits, cause):
    with pytest.raises(nextok.InputError, match=f"logits must be .*{cause}"):
        SAMPLER.sample(logits, position=0)


def test_masks_are_packed_as_llguidance_packs_them():
    masks = np.zeros((3, 32), np.int32)
    masks[0, 0], masks[1, 1], masks[2, 31] = -(2**31), 2, 1 << 7
    assert SAMPLER.sample(ROWS, position=0, mask=masks) == [31, 33, 999]
    assert SAMPLER.sample(ROWS, position=0, mask=torch.tensor(masks)[1]) == [33] * 3
    assert SAMPLER.sample(ROWS[0], position=0, mask=masks.view(np.uint32)[2:]) == 999


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"mask": np.ones(1000, bool)}, "mask must be packed bits"),
        ({"mask": np.ones(16, np.int64)}, "mask must be packed bits"),
        ({"mask": np.ones(0, np.int32)}, "mask must be one row"),
        ({"mask": np.ones(31, np.int32)}, "must have 32 words, not 31"),
        ({"mask": np.ones((2, 32), np.int32)}, "mask has 2 rows"),
        ({"position": [1, 2]}, "position has 2 rows"),
        ({"position": -1}, "position must be an integer from 0"),
        ({"position": 1.5}, "position must be an integer from 0"),
        ({"position": None}, "needs a position or a history"),
        ({"history": [1, 2, 3]}, "history must be what Sampler.history"),
    ],
)
def test_refuses_a_bad_context(context, cause):
    with pytest.raises(nextok.InputError, match=cause):
        SAMPLER.sample(ROWS, **{"position": 0} | context)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"temprature": 1}, "unknown setting 'temprature'"),
        ({"max_tokens": 1}, "max_tokens is a setting of a whole reply"),
        ({"temperature": math.nan}, "temperature must be a finite number"),
        ({"temperature": "1"}, "temperature must be .*, not '1'"),
        ({"top_k": True}, "top_k must be .*, not True"),
        ({"top_k": 2.5}, "top_k must be .*, not 2.5"),
        ({"seed": 2**64}, "seed must be a 64-bit integer"),
        ({"draw": "dice"}, "draw must be cdf or gumbel"),
        ({"banned_tokens": [2**31]}, "banned_tokens must be a list of token ids"),
        ({"logit_bias": {1: True}}, "logit_bias must be"),
        ({"logit_bias": [(1, 2), (1, 3)]}, "the id 1 twice"),
        ({"repeat_penalty": 2, "repetition_penalty": 3}, "its other spelling"),
    ],
)
def test_refuses_a_bad_setting_by_name(settings, cause):
    with pytest.raises(nextok.SettingError, match=cause):
        nextok.Sampler(**settings)


def test_warns_the_caller_of_an_idle_setting():
    with pytest.warns(nextok.NextokWarning, match="top_k has no effect") as caught:
        nextok.Sampler(top_k=5, top_p=None)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_pickle_keeps_the_fresh_seed():
    sampler = nextok.Sampler(temperature=np.float32(2), top_k=np.int64(9), logit_bias={4: -100})
    assert pickle.loads(pickle.dumps(sampler)).settings == sampler.settings
    assert sampler.settings["seed"] == sampler.seed
    assert nextok.Sampler(temperature=1, seed=2**64 - 1).seed == 2**64 - 1


def test_scores_agree_with_torch():
    sampler = nextok.Sampler(temperature=2, top_k=5)
    row = np.random.default_rng(2).normal(size=100).astype(np.float32)
    best = torch.tensor(row).topk(5)
    token = int(best.indices[1])
    record = sampler.score(row, token, top_logprobs=3)
    policy = (best.values / 2).log_softmax(0).tolist()
    assert record.raw.logprob == pytest.approx(torch.tensor(row).log_softmax(0)[token], abs=1e-4)
    assert record.policy.logprob == pytest.approx(policy[1], abs=1e-4)
    assert [each.token for each in record.raw.alternatives] == best.indices[:3].tolist()
    assert [logprob for _, logprob in sampler.survivors(row)] == pytest.approx(policy, abs=1e-4)


def test_a_history_rolls_back_and_copies():
    sampler, row = nextok.Sampler(presence_penalty=5), np.array([2, 1, 0], np.float32)
    history = sampler.history([2])
    history.push(0)
    copy = history.copy()
    history.truncate(1)
    assert sampler.sample(np.stack([row, row]), history=[history, copy]) == [0, 1]
    assert (len(copy), copy.tokens, copy.reply) == (2, [2, 0], [0])


def test_a_pick_releases_the_gil_and_guards_its_history():
    history, finished = SAMPLER.history(), threading.Event()
    batch = np.broadcast_to(np.resize(ROWS, 100_000), (20, 100_000))

    def pick():
        while not finished.is_set():
            SAMPLER.sample(batch, history=history)

    def change():
        while thread.is_alive():
            history.truncate(0)

    thread = threading.Thread(target=pick)
    thread.start()
    try:
        # This thread can meet a pick in progress only if that has let go of the GIL.
        with pytest.raises(nextok.Error, match="in use by another call"):
            change()
    finally:
        finished.set()
        thread.join()


def test_the_typed_keywords_are_those_of_the_tables():
    expected = python_settings.render(_native.describe_settings())
    assert python_settings.FILE.read_text() == expected, "run scripts/python_settings.py"


def test_the_stub_has_the_names_of_the_module():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((ROOT / "bindings/python/nextok/_native.pyi").read_text())
    nodes = {n.name: n for n in stub.body if isinstance(n, ast.ClassDef | ast.FunctionDef)}
    assert nodes.keys() == public(vars(_native))
    for name, node in nodes.items():
        if isinstance(node, ast.ClassDef):
            methods = [each.name for each in node.body if isinstance(each, ast.FunctionDef)]
            assert public(methods) == public(vars(getattr(_native, name))), name


def test_the_package_has_the_version_of_the_library():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == nextok.__version__


def test_a_masked_array_is_not_read_without_its_mask():
    row = np.ma.masked_array(np.array([2, 1], np.float32), mask=[True, False])
    with pytest.raises(nextok.InputError, match="masked"):
        nextok.Sampler().sample(row)
    assert nextok.Sampler().sample(row.filled(-np.inf)) == 1
