"""With f32 weights and cache, the native runtime computes what transformers computes."""

import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from support.tiny_models import CORPUS, make_checkpoint

ROWS = 8
SHAPES = {
    "llama": {},
    "llama_tied_with_biases": {
        "tie_word_embeddings": True,
        "attention_bias": True,
        "mlp_bias": True,
    },
    "llama_ragged": {"hidden_size": 72, "head_dim": 10, "intermediate_size": 101},
    "llama_linear": {"rope_scaling": {"type": "linear", "factor": 4.0}, "rms_norm_eps": 0.1},
    "llama3": {
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 500.0,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        }
    },
    "qwen2": {"model_type": "qwen2", "style": "qwen"},
    "qwen3": {"model_type": "qwen3", "style": "qwen", "rope_theta": 1e6},
}


@pytest.fixture
def largest_error(nextok, tmp_path):
    def measure(folder, prompt):
        dump = tmp_path / "logits.npy"
        model = ["-m", folder, "--weights", "f32", "--kv", "f32", "--runtime", "native"]
        options = ["--raw", "--json", "--ignore-eos", "--max-tokens", ROWS, "--dump-logits", dump]
        reply = json.loads(nextok("generate", *model, *options, "--seed", 1, stdin=prompt).stdout)
        reference = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        with torch.no_grad():
            ids = torch.tensor([reply["prompt_tokens"] + reply["tokens"][:-1]])
            expected = reference(ids).logits[0, -ROWS:].numpy()
        error = np.abs(np.load(dump) - expected).max()
        print(f"largest error {error:.2g} after {len(reply['prompt_tokens'])} tokens")
        return error

    return measure


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape(largest_error, tmp_path, shape):
    folder = make_checkpoint(tmp_path / "model", **SHAPES[shape])
    assert largest_error(folder, CORPUS * 3) < 1e-4


def test_the_real_model(largest_error, real_checkpoint):
    assert largest_error(real_checkpoint, CORPUS * 3) < 1e-3
