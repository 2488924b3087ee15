import os
import subprocess
from pathlib import Path

import pytest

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
