"""Each family gives transformers' logits, from our import and from llama.cpp's converter."""

import pytest
from huggingface_hub import snapshot_download

from support.families import FAMILIES, make_family
from support.llama_converter import convert

TOLERANCE = 1e-4
GRANITE = "ibm-granite/granite-4.0-350m"


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family(largest_error, tmp_path, name):
    folder = make_family(tmp_path / "model", name)
    assert largest_error(folder) < TOLERANCE
    error = largest_error(folder, convert(folder, tmp_path / "model.gguf"))
    # Where the converter drops a setting, its file is another model, and this test must notice.
    assert error > 0.1 if FAMILIES[name].converter_loses else error < TOLERANCE


@pytest.mark.parametrize("name", ["gemma4", "qwen3_5_moe", "smollm3"])
def test_the_converters_joined_tensors(largest_error, tmp_path, name):
    folder = make_family(tmp_path / "model", name)
    joined = convert(folder, tmp_path / "model.gguf", "--fuse-qkv", "--fuse-gate-up-exps")
    assert largest_error(folder, joined) < TOLERANCE


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("qwen3_5", {"hidden_size": 72, "linear_key_head_dim": 10, "linear_value_head_dim": 41}),
        ("gemma4", {"hidden_size": 72, "hidden_size_per_layer_input": 10}),
        ("lfm2", {"conv_L_cache": 5, "hidden_size": 72}),
    ],
)
def test_sizes_that_fill_no_vector(largest_error, tmp_path, name, sizes):
    assert largest_error(make_family(tmp_path / "model", name, **sizes)) < TOLERANCE


def test_a_per_layer_embedding_that_ends_inside_a_quantized_block(largest_error, tmp_path):
    folder = make_family(tmp_path / "model", "gemma4", hidden_size_per_layer_input=16)
    assert largest_error(folder, weights="q8_0") < 0.3


def test_long_rope_takes_its_short_factors_in_a_short_context(largest_error, tmp_path):
    folder = make_family(tmp_path / "model", "phi3_longrope")
    assert largest_error(folder, prompt="The quick", flags=["--context", 16]) < TOLERANCE
    assert largest_error(folder, prompt="The quick") > 0.01


@pytest.mark.parametrize(
    "name", ["mistral_window", "qwen3_moe_unnormalized", "qwen3_yarn", "smollm3"]
)
def test_an_import_that_llama_cpp_would_misread_is_kept_from_it(nextok, tmp_path, name):
    unusual = {"no_rope_layers": [1, 0, 1, 1, 1]} if name == "smollm3" else {}
    generate = ["generate", "-m", make_family(tmp_path / "model", name, **unusual), "--raw", "The"]
    assert "would ignore the model's" in nextok.refuses(*generate, "--runtime", "llamacpp")
    assert "kv q8_0" in nextok.refuses(*generate, "--kv", "q8_0")


@pytest.mark.full
def test_a_published_granite(largest_error):
    folder = snapshot_download(GRANITE, allow_patterns=["*.json", "*.safetensors", "*.jinja"])
    assert largest_error(folder) < 1e-3
