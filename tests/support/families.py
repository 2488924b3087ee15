"""A tiny checkpoint with random weights for each model family, built and saved by transformers."""

import copy
import functools
from dataclasses import dataclass, field

import torch
import transformers
from safetensors.torch import load_file, save_file

from support.tiny_models import BOS, CHAT_TEMPLATE, EOS, edit_json, make_tokenizer, write_json

VOCABULARY = 512
WINDOW = 24
SLIDING, FULL, LINEAR = "sliding_attention", "full_attention", "linear_attention"


@dataclass(frozen=True)
class Family:
    model_type: str
    # Keywords of the text model's configuration, over SIZES.
    config: dict = field(default_factory=dict)
    # The model_type of a multimodal model around the text model.
    wrapper: str | None = None
    # False saves tensors under the names that transformers 5 gives them in memory: experts are
    # stacked, and a wrapper's text model is `model.language_model`.
    original_names: bool = True
    # What llama.cpp's converter leaves out, so that its file cannot give transformers' logits.
    converter_loses: str | None = None


SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
}
# Heads that are wider in all than the model, in two groups.
WIDE_HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32}
# The same heads, for families that derive their size from the model's.
WIDE_MODEL = {"num_attention_heads": 4, "num_key_value_heads": 2, "hidden_size": 128}


def rope(rope_type="default", theta=10000.0, **parameters):
    return {"rope_type": rope_type, "rope_theta": theta, **parameters}


def yarn(**parameters):
    return rope("yarn", **{"factor": 32.0, "original_max_position_embeddings": 64} | parameters)


GEMMA3 = WIDE_HEADS | {
    "num_hidden_layers": 7,
    "sliding_window": WINDOW,
    "query_pre_attn_scalar": 32,
    "rope_parameters": {SLIDING: rope(theta=1000.0), FULL: rope(theta=50000.0)},
}
GEMMA3_LINEAR = GEMMA3 | {
    "rope_parameters": {SLIDING: rope(theta=1000.0), FULL: rope("linear", 50000.0, factor=8.0)}
}
GEMMA4 = WIDE_HEADS | {
    "num_hidden_layers": 6,
    "layer_types": [SLIDING, SLIDING, FULL, SLIDING, SLIDING, FULL],
    "sliding_window": WINDOW,
    "global_head_dim": 64,
    "num_kv_shared_layers": 3,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 32,
    "vocab_size_per_layer_input": VOCABULARY,
    "final_logit_softcapping": 3.0,
}
GEMMA4_K_EQ_V = GEMMA4 | {
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "num_kv_shared_layers": 0,
    "use_double_wide_mlp": False,
    "hidden_size_per_layer_input": 0,
}
GEMMA4_UNIFIED = {key: value for key, value in GEMMA4_K_EQ_V.items() if "per_layer" not in key}
QWEN3_5 = WIDE_HEADS | {
    "num_hidden_layers": 4,
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "rope_parameters": rope(
        partial_rotary_factor=0.25, mrope_section=[3, 3, 2], mrope_interleaved=True
    ),
}
EXPERTS = {"num_experts": 8, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
QWEN3_5_MOE = QWEN3_5 | EXPERTS | {"shared_expert_intermediate_size": 64}
MTP = {"mtp_num_hidden_layers": 1}
LFM2 = WIDE_MODEL | {
    "num_hidden_layers": 4,
    "layer_types": ["conv", "conv", FULL, "conv"],
    "intermediate_size": 200,
    "block_multiple_of": 32,
}
QWEN3_MOE = WIDE_HEADS | EXPERTS | {"norm_topk_prob": True}
MINISTRAL3 = WIDE_HEADS | {
    "rope_parameters": yarn(
        factor=128.0,
        original_max_position_embeddings=16,
        beta_fast=32.0,
        beta_slow=1.0,
        mscale=1.0,
        mscale_all_dim=1.0,
        llama_4_scaling_beta=0.1,
    )
}
# transformers takes the long factors once a sequence outgrows the original context, which here is
# shorter than any test's prompt.
PHI4_MINI = WIDE_MODEL | {
    "tie_word_embeddings": True,
    "original_max_position_embeddings": 16,
    "rope_parameters": rope(
        "longrope",
        partial_rotary_factor=0.75,
        short_factor=[1 + i / 16 for i in range(12)],
        long_factor=[1.0 + i for i in range(12)],
    ),
}
GRANITE = WIDE_MODEL | {
    "attention_multiplier": 0.125,
    "embedding_multiplier": 6.0,
    "residual_multiplier": 0.4,
    "logits_scaling": 2.0,
}
GRANITE4 = GRANITE | {
    "tie_word_embeddings": True,
    "layer_types": ["attention"] * 2,
    "position_embedding_type": "rope",
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 96,
    "mamba_n_heads": 8,
}
SOME_WINDOWS = {"use_sliding_window": True, "sliding_window": WINDOW, "max_window_layers": 1}

FAMILIES = {
    "gemma3": Family("gemma3_text", GEMMA3),
    "gemma3_multimodal": Family("gemma3_text", GEMMA3_LINEAR, "gemma3"),
    "gemma3_unusual": Family(
        "gemma3_text",
        GEMMA3
        | {"num_hidden_layers": 3, "layer_types": [SLIDING, FULL, SLIDING]}
        | {"query_pre_attn_scalar": 20, "final_logit_softcapping": 3.0},
        converter_loses="the attention scale, and which layers have a window",
    ),
    "gemma4": Family("gemma4_text", GEMMA4),
    "gemma4_k_eq_v": Family("gemma4_text", GEMMA4_K_EQ_V),
    "gemma4_multimodal": Family("gemma4_text", GEMMA4, "gemma4"),
    "gemma4_unified": Family("gemma4_unified_text", GEMMA4_UNIFIED, "gemma4_unified"),
    "qwen3_5": Family("qwen3_5_text", QWEN3_5),
    "qwen3_5_multimodal": Family(
        "qwen3_5_text",
        QWEN3_5 | {"linear_num_value_heads": 2, "tie_word_embeddings": True},
        "qwen3_5",
    ),
    "qwen3_5_mtp": Family("qwen3_5_text", QWEN3_5 | MTP),
    "qwen3_5_moe": Family("qwen3_5_moe_text", QWEN3_5_MOE),
    "qwen3_5_moe_mtp": Family(
        "qwen3_5_moe_text", QWEN3_5_MOE | MTP, "qwen3_5_moe", original_names=False
    ),
    "lfm2": Family("lfm2", LFM2),
    "lfm2_vl": Family("lfm2", LFM2 | {"architectures": ["Lfm2ForCausalLM"]}, "lfm2_vl"),
    "qwen3_moe": Family("qwen3_moe", QWEN3_MOE),
    "qwen3_moe_unnormalized": Family(
        "qwen3_moe",
        QWEN3_MOE | {"norm_topk_prob": False},
        original_names=False,
        converter_loses="that the experts' weights are not normalized",
    ),
    "mistral": Family("mistral", WIDE_HEADS | {"sliding_window": None}),
    "mistral_window": Family(
        "mistral", WIDE_HEADS | {"sliding_window": WINDOW}, converter_loses="the window"
    ),
    "ministral3": Family("ministral3", MINISTRAL3),
    "ministral3_multimodal": Family(
        "ministral3", MINISTRAL3 | {"tie_word_embeddings": True}, "mistral3"
    ),
    "smollm3": Family("smollm3", WIDE_MODEL | {"num_hidden_layers": 5}),
    "phi3": Family("phi3", WIDE_MODEL | {"sliding_window": WINDOW}),
    "phi3_longrope": Family("phi3", PHI4_MINI),
    "granite": Family("granite", GRANITE),
    "granite4": Family("granitemoehybrid", GRANITE4),
    "llama_yarn": Family("llama", WIDE_HEADS | {"rope_parameters": yarn()}),
    "qwen3_yarn": Family(
        "qwen3", WIDE_HEADS | {"rope_parameters": yarn(beta_fast=8.0, attention_factor=1.2)}
    ),
    "qwen3_window": Family("qwen3", WIDE_HEADS | SOME_WINDOWS, converter_loses="the window"),
}

TOWER = {"hidden_size": 16, "intermediate_size": 16}
LAYERED_TOWER = TOWER | {"num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 4}
QWEN_TOWER = TOWER | {"depth": 1, "num_heads": 1, "patch_size": 4, "out_hidden_size": 64}
VISION_CONFIGS = {
    "gemma3": LAYERED_TOWER | {"image_size": 64},
    "gemma4": LAYERED_TOWER
    | {"num_key_value_heads": 1, "head_dim": 16, "position_embedding_size": 16},
    "gemma4_unified": {"mm_embed_dim": 16, "mm_posemb_size": 16, "output_proj_dims": 16},
    "lfm2_vl": LAYERED_TOWER,
    "qwen3_5": QWEN_TOWER,
    "qwen3_5_moe": QWEN_TOWER,
    "mistral3": LAYERED_TOWER | {"image_size": 16},
}


def model_class(config):
    if hasattr(config, "vision_config"):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def load_reference(folder):
    """transformers' model of a checkpoint, in f32: `load_reference(folder)(ids).logits`."""
    config = transformers.AutoConfig.from_pretrained(folder)
    return model_class(config).from_pretrained(folder, dtype=torch.float32)


@functools.cache
def tokenizer_for(model_type):
    tokenizer = make_tokenizer("smollm")
    if model_type.startswith("gemma"):
        # The converter drops Gemma's rows that have no token.
        spare = VOCABULARY - tokenizer.get_vocab_size()
        tokenizer.add_special_tokens([f"<unused{i}>" for i in range(spare)])
    return tokenizer


def random_like(name, initial, model_type):
    """Large enough that attention is uneven, and that every tensor shows in the logits."""
    noise = torch.randn(initial.shape)
    if name.endswith("A_log"):
        return noise - 1.5  # Some heads forget within a token or two, and some remember long.
    if name.endswith("layer_scalar"):
        return 0.6 + 0.6 * torch.rand(initial.shape)
    if name.endswith("q_norm.weight") and model_type == "gemma4_text":
        return 0.25 + 0.05 * noise  # Gemma 4 has no other scale on its attention scores.
    if initial.ndim >= 2:
        return noise * initial.shape[-1] ** -0.5
    # A norm starts as ones, or as zeros in the families that add one to it.
    return 0.3 * noise + (initial if "norm" in name else 0)


def add_mtp_head(folder, config):
    """transformers has no multi-token prediction. The names are those of Qwen's checkpoints."""
    path = folder / "model.safetensors"
    tensors = load_file(path)
    layer = f".layers.{config.layer_types.index(FULL)}."
    shapes = {
        f"mtp.layers.0.{name.partition(layer)[2]}": tensor.shape
        for name, tensor in tensors.items()
        if layer in name
    }
    hidden = config.hidden_size
    shapes["mtp.fc.weight"] = (hidden, 2 * hidden)
    for norm in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"):
        shapes[f"mtp.{norm}.weight"] = (hidden,)
    for name, shape in shapes.items():
        tensors[name] = random_like(name, torch.zeros(shape), config.model_type)
    save_file(tensors, path, {"format": "pt"})


def make_config(family, tokenizer, overrides):
    tokens = {"bos_token_id": BOS, "eos_token_id": EOS, "pad_token_id": "<|endoftext|>"}
    ids = {key: tokenizer.token_to_id(token) for key, token in tokens.items()}
    settings = copy.deepcopy(SIZES | ids | family.config | overrides)
    if family.model_type == "qwen3_5_moe_text":
        del settings["intermediate_size"]  # Qwen's own have none, so their GGUFs lack that key.
    text = transformers.AutoConfig.for_model(family.model_type, **settings)
    if not family.wrapper:
        return text
    return transformers.AutoConfig.for_model(
        family.wrapper,
        text_config=text,
        vision_config=dict(VISION_CONFIGS[family.wrapper]),
        tie_word_embeddings=text.tie_word_embeddings,
    )


def make_family(folder, name, *, seed=0, **config_overrides):
    """Writes FAMILIES[name] with f32 weights, and returns `folder`.

    The keywords go to the text model's configuration.
    """
    family = FAMILIES[name]
    tokenizer = tokenizer_for(family.model_type)
    config = make_config(family, tokenizer, config_overrides)
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng(), torch.no_grad():
        model = model_class(config).from_config(config, dtype=torch.float32)
        torch.manual_seed(seed)
        for tensor_name, tensor in model.state_dict().items():
            tensor.copy_(random_like(tensor_name, tensor, family.model_type))
        model.save_pretrained(folder, save_original_format=family.original_names)
        if getattr(config.get_text_config(), "mtp_num_hidden_layers", 0):
            add_mtp_head(folder, config.get_text_config())
    if family.model_type == "granitemoehybrid":
        # transformers renames the layer types, and the converter knows only IBM's own names.
        layer_types = (family.config | config_overrides)["layer_types"]
        edit_json(folder / "config.json", {"layer_types": layer_types})
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": BOS, "eos_token": EOS, "chat_template": CHAT_TEMPLATE}
    write_json(folder / "tokenizer_config.json", settings)
    return folder
