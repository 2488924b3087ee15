"""--runtime and --kv take effect, or are refused by name."""

import json

import numpy as np
import pytest

from support.tiny_models import make_checkpoint

REPLY = [
    "--raw",
    "--max-tokens",
    4,
    "--ignore-eos",
    "--seed",
    1,
    "--gpu-layers",
    0,
    "The quick fox",
]


def test_the_closing_line_names_the_runtime(nextok, tiny_model, runtimes):
    def closing(*flags):
        return nextok("generate", "-m", tiny_model, "--threads", 1, *REPLY, *flags).stderr

    assert "| native (" in closing()
    if "llamacpp" in runtimes:
        assert closing("--runtime", "llamacpp").endswith("| llamacpp (threads 1, kv f16)\n")
    assert closing("--kv", "f32").endswith("threads 1, kv f32)\n")


def test_each_cache_type_gives_its_own_logits(nextok, runtimes, tmp_path):
    model = make_checkpoint(tmp_path / "model", head_dim=32)
    rows = set()
    types = ["f32", "f16", "bf16", "affine8", "affine4"]
    types += ["q8_0", "q4_0"] if "llamacpp" in runtimes else []
    for kv in types:
        dump = tmp_path / f"{kv}.npy"
        result = nextok(
            "generate", "-m", model, "--kv", kv, "--dump-logits", dump, "--json", *REPLY
        )
        assert json.loads(result.stdout)["runtime"] == ("llamacpp" if "_0" in kv else "native")
        rows.add(np.load(dump)[0].tobytes())
    assert len(rows) == len(types)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--kv", "f8"], ["--kv", "f8"]),
        pytest.param(
            ["--kv", "affine8", "--runtime", "llamacpp"],
            ["affine8", "native"],
            marks=pytest.mark.llamacpp,
        ),
        (["--kv", "affine4", "--gpu-layers", 0], ["16"]),
        (["--kv", "q8_0", "--runtime", "native"], ["q8_0"]),
        (["--gpu-layers", 3, "--runtime", "native"], ["gpu_layers", "3"]),
    ],
)
def test_what_cannot_be_served_is_refused(nextok, tiny_model, flags, words):
    error = nextok.refuses("generate", "-m", tiny_model, "Hello", *flags)
    assert all(word in error for word in words), error
