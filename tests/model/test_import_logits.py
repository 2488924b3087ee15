"""An imported model computes what transformers computes from the same checkpoint."""

import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from support.tiny_models import CORPUS, make_checkpoint

LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# Bounds on the error's root mean square, as a share of the logits' own deviation. Even with f32
# weights, llama.cpp computes attention in f16, which costs up to 0.006; in f32 the error is 4e-6.
TOLERANCE = {"f32": 0.012, "f16": 0.012, "q8_0": 0.2}


def add_head(scale):
    return lambda t: t.update({"lm_head.weight": scale * t["model.embed_tokens.weight"]})


SHAPES = {
    "llama": {},
    "llama_tied_bf16": {"tie_word_embeddings": True, "dtype": "BF16"},
    "llama_f16_sharded": {"dtype": "F16", "shards": 3},
    "llama_biases": {"attention_bias": True, "mlp_bias": True},
    "llama_wide_heads": {"head_dim": 32, "num_key_value_heads": 4},
    "llama_large_epsilon": {"rms_norm_eps": 0.1},
    "llama_theta": {"rope_theta": 50.0},
    "llama_theta_in_parameters": {"rope_parameters": {"rope_type": "default", "rope_theta": 50.0}},
    "llama_linear": {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "llama3_scaling": {"style": "llama3", "rope_theta": 500.0, "rope_scaling": LLAMA3_SCALING},
    "llama3_parameters": {"rope_parameters": LLAMA3_SCALING | {"rope_theta": 500.0}},
    "tied_with_a_copy": {"tie_word_embeddings": True, "edit_tensors": add_head(1)},
    "tied_with_another_head": {"tie_word_embeddings": True, "edit_tensors": add_head(-2)},
    "qwen2": {"model_type": "qwen2", "style": "qwen", "sliding_window": 8, "dtype": "BF16"},
    "qwen2_tied_linear": {
        "model_type": "qwen2",
        "tie_word_embeddings": True,
        "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e6},
    },
    "qwen3": {"model_type": "qwen3", "style": "qwen", "shards": 2},
    "qwen3_tied": {"model_type": "qwen3", "tie_word_embeddings": True, "rope_theta": 1e6},
}


def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture
def error_of(nextok, runtimes, tmp_path):
    """Generates from a checkpoint, and gives the worst row's distance from transformers'."""

    def measure(folder, weights, prompt=CORPUS, reference=None):
        dump = tmp_path / "logits.npy"
        options = ["--raw", "--json", "--ignore-eos", "--max-tokens", 6, "--dump-logits", dump]
        # llama.cpp where there is one, since it shares no code with the import.
        model = ["-m", folder, "--weights", weights, "--runtime", runtimes[-1]]
        result = nextok("generate", *model, *options, prompt)
        reply = json.loads(result.stdout)
        tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        assert reply["prompt_tokens"] == tokenizer.encode(prompt)
        ids = torch.tensor([reply["prompt_tokens"] + reply["tokens"][:-1]])
        with torch.no_grad():
            expected = load(reference or folder)(ids).logits[0, -6:].numpy()
        actual = np.load(dump)
        assert actual.shape == expected.shape
        return np.max(np.sqrt(np.mean((actual - expected) ** 2, axis=1)) / expected.std(axis=1))

    return measure


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_matches(error_of, tmp_path, shape):
    folder = make_checkpoint(tmp_path / "model", **SHAPES[shape])
    assert error_of(folder, "f32") < TOLERANCE["f32"]


def test_the_tolerance_tells_one_rope_scaling_from_another(error_of, tmp_path):
    folder = make_checkpoint(tmp_path / "model", rope_scaling=LLAMA3_SCALING)
    other = make_checkpoint(tmp_path / "other", rope_scaling=LLAMA3_SCALING | {"factor": 7.0})
    assert error_of(folder, "f32", reference=other) > TOLERANCE["f32"]


@pytest.mark.parametrize("weights", ["f16", "q8_0"])
@pytest.mark.parametrize("inner", [96, 100], ids=["whole_blocks", "ragged_rows"])
def test_smaller_weights_stay_close(error_of, tmp_path, weights, inner):
    folder = make_checkpoint(tmp_path / "model", intermediate_size=inner)
    assert error_of(folder, weights) < TOLERANCE[weights]


@pytest.mark.parametrize("shape", ["llama3_scaling", "qwen2", "qwen3_tied"])
def test_shards_that_transformers_saved_match(error_of, tmp_path, shape):
    source, saved = make_checkpoint(tmp_path / "source", **SHAPES[shape]), tmp_path / "saved"
    load(source).to(torch.bfloat16).save_pretrained(saved, max_shard_size="70KB")
    PreTrainedTokenizerFast.from_pretrained(source).save_pretrained(saved)
    assert len(list(saved.glob("*.safetensors"))) > 1
    assert error_of(saved, "f32") < TOLERANCE["f32"]


@pytest.mark.parametrize("weights", ["f32", "q8_0"])
def test_the_real_model_matches(error_of, real_checkpoint, weights):
    prompt = "In 1969, the first people to walk on the Moon were"
    assert error_of(real_checkpoint, weights, prompt) < TOLERANCE[weights]
