import json
import math
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROSE = Path(__file__).resolve().parents[2] / "bench/data/prose.txt"
NATIVE = [("native", kv) for kv in ("f16", "f32", "bf16", "affine8", "affine4")]
LLAMA = [("llamacpp", kv) for kv in ("f16", "q8_0", "q4_0")]


def command(model, *args, text=PROSE):
    return ["bench", "kv", "-m", model, "--text", text, "--threads", 1, *args]


def rows_of(result):
    return {(row["runtime"], row["kv"]): row for row in json.loads(result.stdout)}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A model whose heads are wide enough for every cache type."""
    from support.tiny_models import make_checkpoint

    return make_checkpoint(tmp_path_factory.mktemp("wide"), head_dim=64)


@pytest.fixture(scope="module")
def wide(nextok, checkpoint):
    return nextok("pull", checkpoint, "--weights", "f32").stdout.strip()


@pytest.mark.llamacpp
def test_each_type_is_measured_against_f16_on_its_own_runtime(nextok, wide):
    rows = rows_of(nextok(*command(wide, "--tokens", 200, "--json")))
    assert list(rows) == NATIVE + LLAMA
    for (runtime, kv), row in rows.items():
        baseline = rows[runtime, "f16"]
        assert row["tokens"] == 200
        assert row["perplexity"] / baseline["perplexity"] - 1 == pytest.approx(
            row["perplexity_change"], abs=1e-9
        )
        share = {"f32": 2, "f16": 1, "bf16": 1, "affine8": 17 / 32, "q8_0": 17 / 32}.get(kv, 9 / 32)
        assert row["bytes_per_token"] / baseline["bytes_per_token"] == pytest.approx(
            share, abs=0.02
        )
        assert min(row["prefill_tokens_per_second"], row["decode_tokens_per_second"]) > 0
        assert (row["fork_us"] is None) == (row["copy_us"] is None) == (runtime == "llamacpp")
    for family in (NATIVE, LLAMA):
        exact, fine, coarse = (rows[key] for key in (family[0], *family[-2:]))
        assert 0 == exact["kl_divergence"] < 10 * fine["kl_divergence"] < coarse["kl_divergence"]
        assert 1 == exact["top1_agreement"] > coarse["top1_agreement"]

    table = nextok(*command(wide, "--tokens", 200)).stdout.splitlines()[1:]
    assert [line.split()[:2] for line in table] == [list(key) for key in rows]
    assert [line.split()[3] for line in table] == [f"{r['perplexity']:.3f}" for r in rows.values()]


def test_perplexity_over_several_windows_is_that_of_transformers(nextok, checkpoint, wide):
    import torch
    from transformers import AutoModelForCausalLM

    prompt = ["--raw", "--max-tokens", 0, "--json", PROSE.read_text()[:600]]
    tokens = json.loads(nextok("generate", "-m", wide, *prompt).stdout)["prompt_tokens"][:151]
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    losses = []
    for window in (tokens[:101], tokens[100:]):
        with torch.no_grad():
            logits = model(torch.tensor([window[:-1]])).logits[0]
        losses += (-logits.log_softmax(-1)[range(len(logits)), window[1:]]).tolist()
    flags = ["--tokens", 150, "--context", 100, "--runtime", "native", "--json"]
    rows = rows_of(nextok(*command(wide, *flags)))
    assert list(rows) == NATIVE
    assert rows["native", "f32"]["perplexity"] == pytest.approx(math.exp(np.mean(losses)), rel=1e-4)


@pytest.mark.llamacpp
def test_missing_rows_are_explained(nextok, tiny):
    result = nextok(*command(tiny(), "--tokens", 8, "--json"))
    assert list(rows_of(result)) == NATIVE[:3] + LLAMA[:1]
    assert "no row for native affine4: an affine4 cache needs a head_size" in result.stderr
    assert "no row for llamacpp q4_0: " in result.stderr

    gemma = tiny(architecture="gemma2")
    result = nextok(*command(gemma, "--tokens", 8, "--json"))
    assert list(rows_of(result)) == LLAMA[:1]
    assert "no rows for native: the native runtime does not support" in result.stderr
    assert "gemma2" in nextok.refuses(*command(gemma, "--runtime", "native"))


def test_a_short_text_is_used_whole(nextok, tiny):
    result = nextok(*command(tiny(), "--tokens", 50, "--json", text="-"), stdin="a")
    row = rows_of(result)["native", "f16"]
    assert (row["tokens"], row["prefill_tokens_per_second"]) == (1, None)
    assert "--tokens is 50, and the text has only 1" in result.stderr


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (None, [], "text.txt"),
        (b"", [], "is empty"),
        (b"a", [], "is one token"),
        (b"one\ncaf\xe9", [], "line 2"),
        (b"some text", ["--tokens", 0], "--tokens"),
        (b"some text", ["--context", 10**9], "--context must be at most"),
        (b"some text", ["--kv", "f16"], "--kv"),
    ],
)
def test_bad_input_is_refused(nextok, wide, tmp_path, content, flags, words):
    text = tmp_path / "text.txt"
    if content is not None:
        text.write_bytes(content)
    assert words in nextok.refuses(*command(wide, *flags, text=text))


def test_ctrl_c_exits_130_with_no_table(nextok, wide):
    arguments = nextok.command(*command(wide, "--tokens", 10**6, text="-"))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(arguments, **pipes) as process:
        process.stdin.write(PROSE.read_bytes() * 200)  # Far more than a pipe holds.
        process.stdin.close()
        process.send_signal(signal.SIGINT)
        assert (process.wait(timeout=60), process.stdout.read()) == (130, b"")


@pytest.mark.full
@pytest.mark.llamacpp
def test_the_affine_caches_meet_their_quality_targets(nextok, real_model):
    rows = rows_of(nextok("bench", "kv", "-m", real_model, "--text", PROSE, "--json"))
    assert rows["native", "affine8"]["tokens"] == 2048
    assert rows["native", "affine8"]["perplexity_change"] < 0.005
    assert rows["native", "affine4"]["kl_divergence"] <= rows["llamacpp", "q4_0"]["kl_divergence"]
