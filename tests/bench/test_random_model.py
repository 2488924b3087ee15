"""bench/random_model.py, whose files stand in for real models in the runtime's benchmark."""

import importlib.util
import math

import numpy as np
import pytest

from support.llama_converter import gguf_package
from support.repository import ROOT


@pytest.fixture(scope="module")
def script():
    spec = importlib.util.spec_from_file_location("random_model", ROOT / "bench/random_model.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


# The sizes are those that `llama-quantize --dry-run` gives for Q4_K_M.
@pytest.mark.parametrize(
    ("name", "mebibytes"), [("gemma3-1b", 762.49), ("gemma4-e2b", 3253.99), ("qwen35-0.8b", 499.48)]
)
def test_the_tensors_have_the_size_that_llama_quantize_gives(script, name, mebibytes):
    tensors = script.MODELS[name]().tensors
    script.choose_formats(tensors)
    size = sum(math.prod(t.shape) // t.format.weights * t.format.size for t in tensors)
    assert round(size / 2**20, 2) == mebibytes


def test_llama_cpp_reads_centred_weights_that_keep_the_activations_size(script, tmp_path):
    model = script.Model("llama", 8192, {"attention.sliding_window_pattern": [True, False]})
    for columns in (256, 288):
        model.matrix(f"token_embd_{columns}", 256, columns)
        model.matrix(f"ffn_up_{columns}", 256, columns)
    model.matrix("per_layer_model_proj", 256, 256)
    script.write_model(model, tmp_path / "model.gguf")

    gguf = gguf_package()
    reader = gguf.GGUFReader(tmp_path / "model.gguf")
    assert reader.fields["llama.attention.sliding_window_pattern"].contents() == [True, False]
    assert len(set(reader.fields["tokenizer.ggml.tokens"].contents())) == 8192
    types = [tensor.tensor_type.name for tensor in reader.tensors]
    assert types == ["Q6_K", "Q4_K", "Q8_0", "Q5_0", "BF16"]
    for tensor in reader.tensors:
        weights = gguf.dequantize(tensor.data, tensor.tensor_type)
        weights *= np.sqrt(weights.shape[-1])
        assert (weights.mean(), weights.std()) == pytest.approx((0, 1), abs=0.05), tensor.name
