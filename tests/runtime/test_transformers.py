"""With f32 weights and cache, the native runtime computes what transformers computes."""

import pytest

from support.tiny_models import make_checkpoint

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


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape(largest_error, tmp_path, shape):
    folder = make_checkpoint(tmp_path / "model", **SHAPES[shape])
    assert largest_error(folder) < 1e-4


def test_the_real_model(largest_error, real_checkpoint):
    assert largest_error(real_checkpoint) < 1e-3
