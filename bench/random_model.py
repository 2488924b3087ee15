"""Writes a Q4_K_M GGUF of random weights in the shape of a real model, for timing runtimes.

The keys and tensors are those that llama.cpp's converter writes, and the types those that
llama-quantize chooses. The blocks are drawn directly, so nothing is quantised or held in memory.
"""

import argparse
import math
import re
import string
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Value = bool | int | float | str | list[bool] | list[int] | list[float] | list[str]
Bytes = NDArray[np.uint8]

PROSE = Path(__file__).parent / "data/prose.txt"
ALIGNMENT = 32
CHUNK_WEIGHTS = 1 << 24
Q4_K_M = 15  # As general.file_type.


@dataclass(frozen=True)
class Format:
    """A tensor type. The last two fields describe a block whose other bytes are random."""

    number: int
    weights: int
    size: int
    scale_at: int = 0  # Where the f16 scale lies.
    rms: float = 1  # Of the weights, if that scale is 1.


F32 = Format(0, 1, 4)
BF16 = Format(30, 1, 2)
Q5_0 = Format(6, 32, 22, 0, 9.2)
Q8_0 = Format(8, 32, 34, 0, 74)
Q4_K = Format(12, 256, 144, 0, 169)
Q6_K = Format(14, 256, 210, 208, 1367)


@dataclass
class Tensor:
    name: str
    shape: tuple[int, ...]  # Outermost first.
    values: list[float] | None = None  # Of a vector. A matrix is random.
    format: Format = F32


@dataclass
class Model:
    architecture: str
    vocabulary: int
    keys: dict[str, Value]
    tensors: list[Tensor] = field(default_factory=list)

    def matrix(self, name: str, rows: int, columns: int) -> None:
        self.tensors.append(Tensor(f"{name}.weight", (rows, columns)))

    def vector(self, name: str, values: list[float]) -> None:
        self.tensors.append(Tensor(name, (len(values),), values))

    def norm(self, name: str, size: int, value: float = 1) -> None:
        self.vector(f"{name}.weight", [value] * size)

    def attention(self, layer: str, hidden: int, head: int, heads: int, kv_heads: int) -> None:
        # Qwen3.5 has a gate beside each query head, and Gemma 4 scales its scores in the norms.
        gates = 2 if self.architecture == "qwen35" else 1
        scale = head**-0.5 if self.architecture == "gemma4" else 1
        self.matrix(layer + "attn_q", gates * heads * head, hidden)
        self.matrix(layer + "attn_k", kv_heads * head, hidden)
        self.matrix(layer + "attn_v", kv_heads * head, hidden)
        self.matrix(layer + "attn_output", hidden, heads * head)
        self.norm(layer + "attn_q_norm", head)
        self.norm(layer + "attn_k_norm", head, scale)

    def feed_forward(self, layer: str, hidden: int, width: int) -> None:
        self.matrix(layer + "ffn_gate", width, hidden)
        self.matrix(layer + "ffn_up", width, hidden)
        self.matrix(layer + "ffn_down", hidden, width)


def start_model(architecture: str, vocabulary: int, hidden: int, keys: dict[str, Value]) -> Model:
    """All three models tie their output matrix to the embedding."""
    shared: dict[str, Value] = {
        "embedding_length": hidden,
        "attention.layer_norm_rms_epsilon": 1e-6,
    }
    model = Model(architecture, vocabulary, shared | keys)
    model.matrix("token_embd", vocabulary, hidden)
    model.norm("output_norm", hidden)
    return model


GEMMA_NORMS = ("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")


def gemma3_1b() -> Model:
    layers, hidden, width, head = 26, 1152, 6912, 256
    keys: dict[str, Value] = {
        "block_count": layers,
        "context_length": 32768,
        "feed_forward_length": width,
        "attention.head_count": 4,
        "attention.head_count_kv": 1,
        "attention.key_length": head,
        "attention.value_length": head,
        "attention.sliding_window": 512,
        "rope.freq_base": 1e6,
        "rope.freq_base_swa": 1e4,
    }
    model = start_model("gemma3", 262144, hidden, keys)
    for index in range(layers):
        layer = f"blk.{index}."
        model.attention(layer, hidden, head, 4, 1)
        model.feed_forward(layer, hidden, width)
        for norm in GEMMA_NORMS:
            model.norm(layer + norm, hidden)
    return model


def gemma4_e2b() -> Model:
    layers, shared, hidden, per_layer = 35, 20, 1536, 256
    windowed = [(index + 1) % 5 != 0 for index in range(layers)]
    widths = [6144] * (layers - shared) + [12288] * shared
    keys: dict[str, Value] = {
        "block_count": layers,
        "context_length": 131072,
        "feed_forward_length": widths,
        "embedding_length_per_layer_input": per_layer,
        "final_logit_softcapping": 30.0,
        "attention.head_count": 8,
        "attention.head_count_kv": 1,
        "attention.key_length": 512,
        "attention.value_length": 512,
        "attention.key_length_swa": 256,
        "attention.value_length_swa": 256,
        "attention.sliding_window": 512,
        "attention.sliding_window_pattern": windowed,
        "attention.shared_kv_layers": shared,
        "rope.freq_base": 1e6,
        "rope.freq_base_swa": 1e4,
        "rope.dimension_count": 512,
        "rope.dimension_count_swa": 256,
    }
    model = start_model("gemma4", 262144, hidden, keys)
    model.vector("rope_freqs.weight", [1.0] * 64 + [1e30] * 192)
    model.matrix("per_layer_token_embd", model.vocabulary, layers * per_layer)
    model.matrix("per_layer_model_proj", layers * per_layer, hidden)
    model.norm("per_layer_proj_norm", per_layer)
    for index in range(layers):
        layer = f"blk.{index}."
        # Google's checkpoint has key and value matrices even in the layers that use none.
        model.attention(layer, hidden, 256 if windowed[index] else 512, 8, 1)
        model.feed_forward(layer, hidden, widths[index])
        model.matrix(layer + "inp_gate", per_layer, hidden)
        model.matrix(layer + "proj", hidden, per_layer)
        for norm in (*GEMMA_NORMS, "post_norm"):
            model.norm(layer + norm, hidden)
        model.vector(layer + "layer_output_scale.weight", [0.7])
    return model


def qwen35_08b() -> Model:
    """Without its multi-token prediction head, which plain decoding does not run."""
    layers, hidden, width, heads, state = 24, 1024, 3584, 16, 128
    inner = heads * state
    recurrent = [(index + 1) % 4 != 0 for index in range(layers)]
    keys: dict[str, Value] = {
        "block_count": layers,
        "context_length": 262144,
        "feed_forward_length": width,
        "full_attention_interval": 4,
        "attention.head_count": 8,
        "attention.head_count_kv": 2,
        "attention.key_length": 256,
        "attention.value_length": 256,
        "attention.recurrent_layers": recurrent,
        "rope.freq_base": 1e7,
        "rope.dimension_count": 64,
        "rope.dimension_sections": [11, 11, 10, 0],
        "ssm.conv_kernel": 4,
        "ssm.state_size": state,
        "ssm.group_count": heads,
        "ssm.time_step_rank": heads,
        "ssm.inner_size": inner,
    }
    model = start_model("qwen35", 248320, hidden, keys)
    for index in range(layers):
        layer = f"blk.{index}."
        if recurrent[index]:
            model.matrix(layer + "attn_qkv_gate", 4 * inner, hidden)
            model.matrix(layer + "ssm_beta_alpha", 2 * heads, hidden)
            model.matrix(layer + "ssm_conv1d", 3 * inner, 4)
            model.matrix(layer + "ssm_out", hidden, inner)
            model.vector(layer + "ssm_a", [-(0.7**head) for head in range(heads)])
            model.vector(layer + "ssm_dt.bias", [-1.0] * heads)
            model.norm(layer + "ssm_norm", state)
        else:
            model.attention(layer, hidden, 256, 8, 2)
        model.feed_forward(layer, hidden, width)
        model.norm(layer + "attn_norm", hidden)
        model.norm(layer + "post_attention_norm", hidden)
    return model


MODELS: dict[str, Callable[[], Model]] = {
    "gemma3-1b": gemma3_1b,
    "gemma4-e2b": gemma4_e2b,
    "qwen35-0.8b": qwen35_08b,
}


def choose_formats(tensors: list[Tensor]) -> None:
    """Q4_K_M gives six bits to the embeddings, and to about half of two kinds of matrix."""
    precise = {tensor.name for tensor in tensors if "token_embd" in tensor.name}
    for kind in ("attn_v|attn_qkv_gate", "ffn_down"):
        names = [tensor.name for tensor in tensors if re.search(kind, tensor.name)]
        first, last = len(names) // 8, 7 * len(names) // 8
        precise |= {n for i, n in enumerate(names) if not first <= i < last or (i - first) % 3 == 2}
    for tensor in tensors:
        if tensor.values or "conv1d" in tensor.name:
            tensor.format = F32
        elif "per_layer_model_proj" in tensor.name:
            tensor.format = BF16  # It stays as the converter wrote it.
        elif tensor.shape[-1] % Q4_K.weights == 0:
            tensor.format = Q6_K if tensor.name in precise else Q4_K
        else:
            tensor.format = Q8_0 if tensor.name in precise else Q5_0


def random_blocks(random: np.random.Generator, kind: Format, count: int, rms: float) -> Bytes:
    """`count` weights with a mean of 0."""
    if kind.weights == 1:
        values = (rms * random.standard_normal(count, np.float32)).astype("<f4")
        return values.view(np.uint8).reshape(count, 4)[:, 4 - kind.size :]
    count //= kind.weights
    blocks = random.integers(0, 256, (count, kind.size), np.uint8)
    scales = random.choice([-1, 1], (count, 1)) * rms / kind.rms
    blocks[:, kind.scale_at : kind.scale_at + 2] = scales.astype("<f2").view(np.uint8)
    if kind == Q4_K:
        # Each group's minimum is made 7.5 times its scale, which centres the codes from 0 to 15.
        blocks[:, 2:4] = (7.5 * scales).astype("<f2").view(np.uint8)
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks


def tensor_data(random: np.random.Generator, tensor: Tensor) -> Iterator[bytes]:
    if tensor.values:
        yield np.array(tensor.values, "<f4").tobytes()
        return
    total = math.prod(tensor.shape)
    for start in range(0, total, CHUNK_WEIGHTS):
        count = min(CHUNK_WEIGHTS, total - start)
        # With this size, a matrix keeps the size of the activations.
        yield random_blocks(random, tensor.format, count, tensor.shape[-1] ** -0.5).tobytes()


def vocabulary_keys(size: int) -> dict[str, Value]:
    """A SentencePiece vocabulary with a token for each word of the benchmarks' prose."""
    text = PROSE.read_text(encoding="utf-8")
    words = {"▁" + word for word in re.findall(r"\w+", text)}
    starts = {word[:end] for word in words for end in range(1, len(word) + 1)}
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    types = [2, 3, 3] + [6] * 256  # Unknown, control and byte; the rest are normal.
    tokens += sorted(starts | set("".join(text.split())))
    # Autocomplete weighs every token that starts like the picked one, so these start in 52 ways.
    letters = cycle(string.ascii_letters)
    tokens += [f"▁{next(letters)}_{token}" for token in range(len(tokens), size)]
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * size,
        "tokenizer.ggml.token_type": types + [1] * (size - len(types)),
    }


def encode_string(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<Q", len(data)) + data


def encode_value(value: Value) -> bytes:
    """The type, and then the value. As in the converter, only a list's integers are signed."""
    items = value if isinstance(value, list) else [value]
    integer = (5, "i") if isinstance(value, list) else (4, "I")
    number, code = {int: integer, float: (6, "f"), bool: (7, "?"), str: (8, "")}[type(items[0])]
    if code:
        data = struct.pack(f"<{len(items)}{code}", *items)
    else:
        data = b"".join(encode_string(str(item)) for item in items)
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, number, len(items)) + data
    return struct.pack("<I", number) + data


def encode_header(model: Model) -> bytes:
    keys: dict[str, Value] = {
        "general.architecture": model.architecture,
        "general.file_type": Q4_K_M,
        "general.quantization_version": 2,
    }
    keys |= {f"{model.architecture}.{key}": value for key, value in model.keys.items()}
    keys |= vocabulary_keys(model.vocabulary)
    parts = [b"GGUF", struct.pack("<IQQ", 3, len(model.tensors), len(keys))]
    parts += [encode_string(key) + encode_value(value) for key, value in keys.items()]
    offset = 0
    for tensor in model.tensors:
        axes, kind = len(tensor.shape), tensor.format
        entry = struct.pack(f"<I{axes}QIQ", axes, *reversed(tensor.shape), kind.number, offset)
        parts.append(encode_string(tensor.name) + entry)
        offset += math.prod(tensor.shape) // kind.weights * kind.size
        offset += -offset % ALIGNMENT
    return b"".join(parts)


def write_model(model: Model, path: Path) -> None:
    choose_formats(model.tensors)
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(encode_header(model))
        for tensor in model.tensors:
            file.write(bytes(-file.tell() % ALIGNMENT))
            file.writelines(tensor_data(random, tensor))
        file.write(bytes(-file.tell() % ALIGNMENT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("file", type=Path, help="the GGUF to write")
    given = parser.parse_args()
    write_model(MODELS[given.model](), given.file)


if __name__ == "__main__":
    main()
