"""Tiny checkpoints with random weights, in the layout that the hub's models have."""

import json
import struct

import numpy as np
from tokenizers import (
    AddedToken,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from support.tokenizer_files import byte_level_steps

BOS, EOS = "<|im_start|>", "<|im_end|>"
SPECIAL_TOKENS = ["<|endoftext|>", BOS, EOS, "<|pause|>"]
PLAIN_ADDED_TOKENS = ["<think>", "</think>"]
PADDING_ROWS = 10
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Text on which the pre-tokenizers disagree with each other.
CORPUS = (
    "The quick brown fox jumps over the lazy dog. It's here, IT'S there; we'll see, THEY'VE left.\n"
    "In 2024, 1234567 people paid $3.14159 for   12 items.\r\n\r\n\tdef f(x):\n        return x**2"
    "  \n\n(hello) [world] --flag café naïve Ångström"
    " 한국어 日本語のテキスト Привет, мир! ½ ٣٤ 🙂🙂 end"
)
MODEL_CLASSES = {
    "llama": "LlamaForCausalLM",
    "qwen2": "Qwen2ForCausalLM",
    "qwen3": "Qwen3ForCausalLM",
}


def make_tokenizer(style):
    """A byte-level BPE tokenizer in the style of gpt2, smollm, llama3 or qwen."""
    tokenizer = Tokenizer(models.BPE())
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    # Merges are learned across word boundaries, so that a wrong split changes the ids.
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(vocab_size=496, initial_alphabet=alphabet, show_progress=False)
    windows = [CORPUS[i : i + 4] for i in range(len(CORPUS))]
    tokenizer.train_from_iterator(windows, trainer)
    tokenizer.pre_tokenizer = byte_level_steps(style)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in PLAIN_ADDED_TOKENS])
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    if style == "llama3":
        tokenizer.model.ignore_merges = True
        begin = processors.TemplateProcessing(
            single=f"{BOS} $A", special_tokens=[(BOS, tokenizer.token_to_id(BOS))]
        )
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), begin])
    return tokenizer


def tensor_shapes(config):
    family, hidden, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim", hidden // config["num_attention_heads"])
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    attention_bias, mlp_bias = config.get("attention_bias"), config.get("mlp_bias")
    qkv_bias = attention_bias or family == "qwen2"
    layer = {"input_layernorm.weight": [hidden], "post_attention_layernorm.weight": [hidden]}
    if family == "qwen3":
        layer |= {"self_attn.q_norm.weight": [head], "self_attn.k_norm.weight": [head]}
    for name, shape, bias in [
        ("self_attn.q_proj", [queries, hidden], qkv_bias),
        ("self_attn.k_proj", [keys, hidden], qkv_bias),
        ("self_attn.v_proj", [keys, hidden], qkv_bias),
        ("self_attn.o_proj", [hidden, queries], attention_bias),
        ("mlp.gate_proj", [inner, hidden], mlp_bias),
        ("mlp.up_proj", [inner, hidden], mlp_bias),
        ("mlp.down_proj", [hidden, inner], mlp_bias),
    ]:
        layer[f"{name}.weight"] = shape
        if bias:
            layer[f"{name}.bias"] = shape[:1]
    shapes = {"model.embed_tokens.weight": [config["vocab_size"], hidden]}
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    shapes["model.norm.weight"] = [hidden]
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = [config["vocab_size"], hidden]
    return shapes


def random_tensors(config, seed):
    """Large enough that attention is uneven, and that every tensor shows in the logits."""
    random = np.random.default_rng(seed)
    tensors = {}
    for name, shape in tensor_shapes(config).items():
        deviation = shape[1] ** -0.5 if len(shape) == 2 else 0.3
        tensors[name] = random.normal("norm" in name, deviation, shape).astype(np.float32)
    return tensors


def pack_safetensors(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_safetensors(path, tensors, dtype):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        stored = values.astype("<f2" if dtype == "F16" else "<f4")
        if dtype == "BF16":
            stored = (stored.view("<u4") >> 16).astype("<u2")
        offsets = [len(data), len(data) + stored.nbytes]
        header[name] = {"dtype": dtype, "shape": list(values.shape), "data_offsets": offsets}
        data += stored.tobytes()
    path.write_bytes(pack_safetensors(header, data))


def write_weights(folder, tensors, dtype, shards):
    if shards == 1:
        write_safetensors(folder / "model.safetensors", tensors, dtype)
        return
    weight_map = {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        part = dict(list(tensors.items())[shard::shards])
        write_safetensors(folder / name, part, dtype)
        weight_map |= dict.fromkeys(part, name)
    write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": weight_map})


def write_json(path, value):
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")


def edit_json(path, change):
    """`change` is a dict of keys to set, or a function that edits the value in place."""
    value = json.loads(path.read_text(encoding="utf-8"))
    if callable(change):
        change(value)
    else:
        value.update(change)
    write_json(path, value)


def make_checkpoint(
    folder,
    model_type="llama",
    *,
    style="smollm",
    dtype="F32",
    shards=1,
    card=None,
    edit_tensors=None,
    seed=0,
    **config,
):
    """Writes a checkpoint with 512 rows of logits, the last PADDING_ROWS without a token.

    `card` is generation_config.json, `edit_tensors` may change the dict of arrays before it is
    stored, and other keywords go into config.json. Returns `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = make_tokenizer(style)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": BOS, "eos_token": EOS, "chat_template": CHAT_TEMPLATE}
    write_json(folder / "tokenizer_config.json", settings)
    defaults = {
        "architectures": [MODEL_CLASSES[model_type]],
        "model_type": model_type,
        "vocab_size": tokenizer.get_vocab_size() + PADDING_ROWS,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": False,
        "bos_token_id": tokenizer.token_to_id(BOS),
        "eos_token_id": tokenizer.token_to_id(EOS),
    }
    config = defaults | ({"head_dim": 32} if model_type == "qwen3" else {}) | config
    write_json(folder / "config.json", config)
    if card is not None:
        write_json(folder / "generation_config.json", card)
    tensors = random_tensors(config, seed)
    if edit_tensors:
        edit_tensors(tensors)
    write_weights(folder, tensors, dtype, shards)
    return folder
