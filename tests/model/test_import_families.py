"""An import of each family has the keys and tensors that llama.cpp's converter writes."""

import functools
import math
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from support.families import FAMILIES, FULL, SLIDING, WINDOW, make_family, rope, yarn
from support.llama_converter import convert, gguf_package
from support.tiny_models import CHAT_TEMPLATE, edit_json, write_json

# The converter writes these tensors of a dense Qwen3.5 as one, and the import apart.
FUSED = {"attn_qkv_gate": ("attn_qkv", "attn_gate"), "ssm_beta_alpha": ("ssm_beta", "ssm_alpha")}
# What the import says where the converter does not.
ADDED_KEYS = {
    "gemma3_unusual": {
        "attention.scale": 20**-0.5,
        "attention.sliding_window_pattern": [True, False, True],
    },
    "mistral_window": {"attention.sliding_window": WINDOW},
    "qwen3_moe_unnormalized": {"expert_weights_norm": False},
    "qwen3_window": {
        "attention.sliding_window": WINDOW,
        "attention.sliding_window_pattern": [False, True],
    },
}
# The starts of the converter's keys that the import leaves out.
DROPPED_KEYS = {
    "granite4": ("expert_", "ssm.", "rope.scaling.finetuned"),  # For layers that it does not have.
}


@dataclass
class Contents:
    keys: dict  # The architecture's own are without its name.
    tensors: dict
    types: dict

    def model_keys(self):
        """Those of the architecture, with the values that llama.cpp assumes for absent ones."""
        keys = {
            key: value
            for key, value in self.keys.items()
            if not key.startswith(("GGUF.", "general.", "nextok.", "tokenizer."))
        }
        head = keys["embedding_length"] // keys["attention.head_count"]
        head = keys.setdefault("attention.key_length", head)
        keys.setdefault("attention.value_length", head)
        keys.setdefault("rope.dimension_count", head)
        keys.setdefault("vocab_size", len(self.tensors["token_embd.weight"]))
        if isinstance(keys["attention.head_count_kv"], int):
            keys["attention.head_count_kv"] = [keys["attention.head_count_kv"]] * keys[
                "block_count"
            ]
        return keys


def read_gguf(path):
    reader = gguf_package().GGUFReader(path)
    prefix = reader.fields["general.architecture"].contents() + "."
    keys = {key.removeprefix(prefix): field.contents() for key, field in reader.fields.items()}
    contents = Contents(keys, {}, {})
    for tensor in reader.tensors:
        parts = {tensor.name: tensor.data}
        for fused, (first, second) in FUSED.items():
            if fused in tensor.name:
                last = keys["ssm.inner_size" if second == "attn_gate" else "ssm.time_step_rank"]
                parts = {
                    tensor.name.replace(fused, first): tensor.data[:-last],
                    tensor.name.replace(fused, second): tensor.data[-last:],
                }
        contents.tensors |= {name: np.squeeze(values) for name, values in parts.items()}
        contents.types |= dict.fromkeys(parts, tensor.tensor_type.name)
    return contents


def assert_same_tensors(ours, theirs):
    assert ours.types == theirs.types
    for name, values in theirs.tensors.items():
        # PyTorch's exp may be a unit in the last place off.
        tolerance = 2e-7 if name.endswith("ssm_a") else 0
        np.testing.assert_allclose(ours.tensors[name], values, tolerance, err_msg=name, strict=True)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A family's folder, which the tests share."""
    return functools.cache(lambda name: make_family(tmp_path_factory.mktemp(name), name))


@pytest.fixture
def copy_of(checkpoint, tmp_path):
    return lambda name: shutil.copytree(checkpoint(name), tmp_path / name)


@pytest.fixture
def imported(nextok):
    def pull(folder, weights="f32"):
        return read_gguf(nextok("pull", folder, "--weights", weights).stdout.strip())

    return pull


@pytest.fixture
def assert_imports_as(imported, checkpoint):
    def check(folder, name):
        ours, expected = imported(folder), imported(checkpoint(name))
        assert ours.keys == expected.keys
        assert_same_tensors(ours, expected)

    return check


def edit_text_config(folder, changes=None, without=()):
    def edit(config):
        text = config.get("text_config", config)
        for key in without:
            del text[key]
        text.update(changes or {})

    edit_json(folder / "config.json", edit)


def edit_tensors(folder, edit):
    path = folder / "model.safetensors"
    save_file(edit(load_file(path)), path)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_matches_the_converter(checkpoint, imported, tmp_path, name):
    ours = imported(checkpoint(name))
    theirs = read_gguf(convert(checkpoint(name), tmp_path / "converted.gguf"))
    for key in ("general.architecture", "tokenizer.ggml.tokens", "tokenizer.ggml.eos_token_id"):
        assert ours.keys[key] == theirs.keys[key]
    dropped = DROPPED_KEYS.get(name, ())
    expected = {k: v for k, v in theirs.model_keys().items() if not k.startswith(dropped)}
    expected |= {key: pytest.approx(value) for key, value in ADDED_KEYS.get(name, {}).items()}
    assert ours.model_keys() == expected
    assert_same_tensors(ours, theirs)


@pytest.mark.parametrize(
    ("name", "weights"), [("qwen3_5_moe_mtp", "q8_0"), ("gemma4", "q8_0"), ("lfm2", "f16")]
)
def test_smaller_weights_match_the_converter(checkpoint, imported, tmp_path, name, weights):
    theirs = convert(checkpoint(name), tmp_path / "converted.gguf", "--outtype", weights)
    assert_same_tensors(imported(checkpoint(name), weights), read_gguf(theirs))


def test_a_reordered_tensor_may_span_many_chunks(imported, tmp_path):
    sizes = {"hidden_size": 1568, "num_hidden_layers": 1, "layer_types": ["linear_attention"]}
    folder = make_family(tmp_path / "model", "qwen3_5", **sizes)
    assert_same_tensors(imported(folder), read_gguf(convert(folder, tmp_path / "converted.gguf")))


# For each family, the keys that its published checkpoints have in place of those that transformers
# 5 writes, and the keys that they lack.
OLDER_SPELLINGS = {
    "gemma3_multimodal": (
        {
            "rope_theta": 50000.0,
            "rope_local_base_freq": 1000.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
        ["rope_parameters", "layer_types", "hidden_activation", "tie_word_embeddings"],
    ),
    "gemma3_unusual": ({"sliding_window_pattern": 2}, ["layer_types"]),
    "gemma4_multimodal": (
        {"global_head_dim": 64, "num_global_key_value_heads": 1},
        ["per_layer_config", "rope_parameters"],
    ),
    "gemma4_k_eq_v": (
        {"global_head_dim": 64, "num_global_key_value_heads": 1},
        ["per_layer_config"],
    ),
    "qwen3_5_multimodal": (
        {"full_attention_interval": 4, "mtp_num_hidden_layers": 1, "attn_output_gate": True},
        ["layer_types", "partial_rotary_factor", "tie_word_embeddings"],
    ),
    "lfm2": (
        {"full_attn_idxs": [2], "block_ff_dim": 200, "tie_embedding": True},
        ["layer_types", "intermediate_size", "rope_parameters", "tie_word_embeddings"],
    ),
    "qwen3_moe": ({"num_experts": 8}, ["num_local_experts", "rope_parameters"]),
    "qwen3_window": ({}, ["layer_types"]),
    "smollm3": ({"rope_scaling": None}, ["layer_types", "no_rope_layers", "rope_parameters"]),
    "phi3_longrope": (
        {
            "partial_rotary_factor": 0.75,
            "rope_scaling": {
                "type": "su",
                "short_factor": [1 + i / 16 for i in range(12)],
                "long_factor": list(range(1, 13)),
            },
        },
        ["rope_parameters"],
    ),
    "granite4": ({"layer_types": [FULL, FULL]}, ["rope_parameters"]),
    "llama_yarn": (
        {"rope_scaling": {"type": "yarn", "original_max_position_embeddings": 64}},
        ["rope_parameters"],
    ),
}


@pytest.mark.parametrize("name", OLDER_SPELLINGS)
def test_other_spellings_of_the_config(copy_of, assert_imports_as, name):
    folder = copy_of(name)
    edit_text_config(folder, *OLDER_SPELLINGS[name])
    assert_imports_as(folder, name)


def test_the_newer_prefix_of_the_text_model(copy_of, assert_imports_as):
    def rename(name):
        return "model." + name.replace("language_model.model.", "language_model.")

    folder = copy_of("gemma3_multimodal")
    edit_tensors(folder, lambda tensors: {rename(name): each for name, each in tensors.items()})
    assert_imports_as(folder, "gemma3_multimodal")


def test_audio_and_unused_key_matrices_are_left_out(copy_of, assert_imports_as):
    names = [
        "model.audio_tower.layers.0.lconv1d.linear_end.input_max",
        "model.embed_audio.embedding_projection.weight",
        "model.language_model.layers.5.self_attn.k_proj.weight",
        "model.language_model.layers.5.self_attn.v_proj.weight",
    ]
    folder = copy_of("gemma4_multimodal")
    edit_tensors(folder, lambda tensors: tensors | {n: np.ones((), np.float32) for n in names})
    assert_imports_as(folder, "gemma4_multimodal")


def test_the_template_and_end_tokens_of_a_multimodal_checkpoint(copy_of, imported):
    folder = copy_of("ministral3_multimodal")
    (folder / "generation_config.json").unlink()
    edit_text_config(folder, {"eos_token_id": 499})
    write_json(folder / "chat_template.json", {"chat_template": "the processor's"})
    assert imported(folder).keys["tokenizer.chat_template"] == CHAT_TEMPLATE
    edit_json(folder / "tokenizer_config.json", {"chat_template": None})
    keys = imported(folder).keys
    assert keys["tokenizer.chat_template"] == "the processor's"
    assert keys["nextok.tokenizer.end_token_ids"] == [498, 499]


def test_only_the_image_token_may_lack_a_row(copy_of, imported, nextok):
    folder = copy_of("gemma3")
    token = {"id": 512, "content": "<image_soft_token>", "special": True}
    edit_json(folder / "tokenizer.json", lambda tokenizer: tokenizer["added_tokens"].append(token))
    assert "vocab_size is 512" in nextok.refuses("pull", folder)
    edit_json(folder / "tokenizer_config.json", {"image_token": token["content"]})
    assert len(imported(folder).keys["tokenizer.ggml.tokens"]) == 512


WINDOWED = {"use_sliding_window": True, "sliding_window": 8}
PATTERN = "attention.sliding_window_pattern"


@pytest.mark.parametrize(
    ("name", "changes", "without", "keys"),
    [
        ("mistral", {}, ["sliding_window"], {"attention.sliding_window": 4096, PATTERN: None}),
        ("mistral_window", {"layer_types": [FULL, SLIDING]}, [], {PATTERN: [False, True]}),
        ("ministral3", {"sliding_window": 8}, [], {"attention.sliding_window": 8, PATTERN: None}),
        ("qwen3_moe", WINDOWED, [], {"attention.sliding_window": 8, PATTERN: None}),
        ("smollm3", WINDOWED, ["layer_types"], {PATTERN: [False, False, False, True, False]}),
        ("gemma3", {"layer_types": [FULL] * 7}, [], {"attention.sliding_window": None}),
        ("gemma3", {"layer_types": [SLIDING] * 7}, [], {PATTERN: [True] * 7}),
        (
            "ministral3",
            {"rope_parameters": yarn(mscale=3, mscale_all_dim=3, llama_4_scaling_beta=0.1)},
            [],
            {"rope.scaling.yarn_attn_factor": 1, "rope.scaling.yarn_log_multiplier": None},
        ),
        (
            "llama_yarn",
            {"rope_parameters": yarn(mscale=2, mscale_all_dim=1)},
            [],
            {"rope.scaling.yarn_attn_factor": (1 + 0.2 * math.log(32)) / (1 + 0.1 * math.log(32))},
        ),
    ],
)
def test_keys_of_rarer_configs(copy_of, imported, name, changes, without, keys):
    folder = copy_of(name)
    edit_text_config(folder, changes, without)
    written = imported(folder).keys
    assert {key: written.get(key) for key in keys} == {k: pytest.approx(v) for k, v in keys.items()}


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ("gemma3", {"hidden_activation": "gelu"}, '"gelu"'),
        ("gemma3", {"rope_parameters": {SLIDING: rope("linear", factor=2)}}, "have a window"),
        ("gemma3", {"rope_parameters": rope()}, "no layer type"),
        ("gemma4_multimodal", {"enable_moe_block": True}, "enable_moe_block"),
        ("gemma4", {"use_bidirectional_attention": "all"}, "use_bidirectional_attention"),
        ("gemma4", {"layer_types": [FULL] * 6}, "per_layer_config"),
        ("gemma4", {"per_layer_config": {"05": {"sliding_window": 8}}}, "sliding_window"),
        ("gemma4", {"vocab_size_per_layer_input": 256}, "vocab_size_per_layer_input"),
        ("qwen3_5", {"attn_output_gate": False}, "attn_output_gate"),
        ("qwen3_5", {"layer_types": [SLIDING] * 4}, SLIDING),
        ("qwen3_5_mtp", {"mtp_num_hidden_layers": 2}, "mtp_num_hidden_layers"),
        ("qwen3_moe", {"mlp_only_layers": [0]}, "mlp_only_layers"),
        ("qwen3_moe", {"decoder_sparse_step": 2}, "decoder_sparse_step"),
        ("lfm2", {"conv_bias": True}, "conv_bias"),
        ("ministral3_multimodal", {"is_causal": False}, "is_causal"),
        ("ministral3_multimodal", {"model_type": "mistral4"}, "mistral4"),
        ("ministral3", {"layer_types": [FULL, SLIDING]}, "layer_types"),
        ("phi3", {"rope_parameters": rope("linear", factor=2)}, "linear"),
        ("granite4", {"layer_types": ["mamba", "attention"]}, "mamba"),
        ("granite4", {"num_local_experts": 4}, "num_local_experts"),
        ("granite4", {"position_embedding_type": "nope"}, "nope"),
        ("llama_yarn", {"rope_parameters": yarn(truncate=False)}, "truncate"),
    ],
)
def test_unmapped_features(copy_of, nextok, name, changes, named):
    folder = copy_of(name)
    edit_text_config(folder, changes)
    line = nextok.refuses("pull", folder)
    assert named in line
    assert "use a GGUF" in line


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("gemma3_multimodal", {"head_dim": "32"}, "text_config: head_dim must be"),
        ("gemma3", {"layer_types": [SLIDING]}, "layer_types must be a list of 7"),
        ("gemma4", {"num_kv_shared_layers": 4}, "num_kv_shared_layers must be"),
        ("gemma4", {"num_kv_shared_layers": 7}, "num_kv_shared_layers must be"),
        ("qwen3_5", {"linear_num_value_heads": 3}, "linear_num_value_heads must be"),
        ("qwen3_moe", {"num_experts_per_tok": 9}, "num_experts_per_tok must be at most 8"),
        ("qwen3_moe", {"moe_intermediate_size": 64}, "experts.0.gate_proj.weight has the shape"),
        ("qwen3_moe_unnormalized", {"moe_intermediate_size": 64}, "calls for [8,128,64]"),
        ("phi3", {"rope_parameters": rope("longrope", long_factor=[1])}, "list of 16 positive"),
        ("smollm3", {"no_rope_layers": [1]}, "no_rope_layers must be"),
    ],
)
def test_bad_values(copy_of, nextok, name, changes, named):
    folder = copy_of(name)
    edit_text_config(folder, changes)
    assert named in nextok.refuses("pull", folder)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("gemma4_multimodal", "model.language_model.layers.0.router.scale"),
        ("gemma3_multimodal", "model.language_model.norm.weight"),  # It has both prefixes.
        ("gemma3", "vision_tower.post_layernorm.weight"),
        ("qwen3_5_mtp", "mtp.embed_tokens.weight"),
        ("qwen3_moe", "model.layers.0.mlp.experts.8.up_proj.weight"),
    ],
)
def test_unknown_tensors(copy_of, nextok, name, tensor):
    folder = copy_of(name)
    edit_tensors(folder, lambda tensors: tensors | {tensor: np.ones(64, np.float32)})
    assert f'the tensor "{tensor}"' in nextok.refuses("pull", folder)
