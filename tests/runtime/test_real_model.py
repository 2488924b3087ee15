"""Finds the test model for the C++ checks that need it."""

import os
import subprocess
from pathlib import Path

import pytest

TEXT = Path(__file__).with_name("prose.txt")


@pytest.fixture
def check(bin_dir, real_model):
    def run(name):
        files = {"NEXTOK_TEST_GGUF": str(real_model), "NEXTOK_TEST_TEXT": str(TEXT)}
        command = [bin_dir / "real_model_check", f"--gtest_filter={name}"]
        report = subprocess.run(
            command, env=os.environ | files, text=True, capture_output=True, check=False
        ).stdout
        print(report)
        assert "[  PASSED  ] 1 test." in report

    return run


@pytest.mark.parametrize("kv", ["f32", "f16", "bf16", "affine8", "affine4"])
def test_logits_are_the_same_to_the_bit_on_any_route(check, kv):
    check(f"*.LogitsDoNotDependOnTheRoute/{kv}")


def test_perplexity_is_that_of_llama_cpp(check):
    check("Perplexity.*")
