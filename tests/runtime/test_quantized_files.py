"""The test model as people download it: quantised by llama.cpp, and perhaps split."""

import functools
import json
import subprocess

import pytest

QUESTION = ["Why is the sky blue?", "--max-tokens", 12, "--temperature", 1, "--seed", 5]
KINDS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K_M", "Q5_K_M", "Q6_K", "IQ4_NL", "IQ4_XS"]


@pytest.fixture(scope="module")
def quantized(real_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantized")

    @functools.cache
    def make(kind):
        path = folder / f"model-{kind}.gguf"
        command = ["llama-quantize", "--allow-requantize", real_model, path, kind]
        subprocess.run(command, check=True, capture_output=True)
        return path

    return make


@pytest.fixture
def answer(nextok):
    def run(model, *flags, **options):
        command = ["generate", "-m", model, *QUESTION, "--json", *flags]
        result = json.loads(nextok(*command, **options).stdout)
        assert (result["runtime"], result["warnings"]) == ("native", [])
        return result["tokens"], result["system_fingerprint"]

    return run


def test_a_seed_gives_one_text_on_every_target(answer, quantized):
    model = quantized("Q4_K_M")
    usual = answer(model)
    assert len(usual[0]) == 12
    assert answer(model, "--threads", 1, "--draft", "none") == usual
    assert answer(model, env={"NEXTOK_SIMD": "scalar"}) == usual
    assert answer(model, "--kv", "affine8")[1] != usual[1]


def test_a_split_file_answers_as_the_whole_one(answer, quantized, tmp_path):
    whole = quantized("Q4_K_M")
    command = ["llama-gguf-split", "--split-max-tensors", "100", whole, tmp_path / "part"]
    subprocess.run(command, check=True, capture_output=True)
    assert answer(tmp_path / "part-00001-of-00003.gguf") == answer(whole)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["Q4_K_M", *KINDS])
@pytest.mark.llamacpp
def test_rounding_the_activations_costs_no_more_than_in_llama_cpp(check, quantized, kind):
    check("Divergence.*", quantized(kind), "bench/data/prose.txt")
