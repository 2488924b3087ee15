import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.tiny_models import CORPUS

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def check(bin_dir, real_model):
    """Runs one of the C++ checks that need a trained model."""

    def run(name, model=real_model, text="tests/runtime/prose.txt"):
        files = {"NEXTOK_TEST_GGUF": str(model), "NEXTOK_TEST_TEXT": str(ROOT / text)}
        command = [bin_dir / "real_model_check", f"--gtest_filter={name}"]
        report = subprocess.run(
            command, env=os.environ | files, text=True, capture_output=True, check=False
        ).stdout
        print(report)
        assert "[  PASSED  ] 1 test." in report

    return run


@pytest.fixture
def largest_error(nextok, tmp_path):
    """The distance from transformers of a checkpoint's logits, or of those of a GGUF of it."""
    import torch

    from support.families import load_reference

    def measure(folder, gguf=None, *, prompt=CORPUS * 3, weights="f32", flags=()):
        rows, dump = 8, tmp_path / "logits.npy"
        model = ["-m", gguf] if gguf else ["-m", folder, "--weights", weights]
        runtime = ["--kv", "f32", "--runtime", "native", "--seed", 1, *flags]
        options = ["--raw", "--json", "--ignore-eos", "--max-tokens", rows, "--dump-logits", dump]
        reply = json.loads(nextok("generate", *model, *runtime, *options, stdin=prompt).stdout)
        with torch.no_grad():
            ids = torch.tensor([reply["prompt_tokens"] + reply["tokens"][:-1]])
            expected = load_reference(folder)(ids).logits[0, -rows:].numpy()
        error = np.abs(np.load(dump) - expected).max()
        print(f"largest error {error:.2g} after {len(reply['prompt_tokens'])} tokens")
        return error

    return measure
