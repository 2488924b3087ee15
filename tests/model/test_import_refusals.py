"""What cannot be mapped exactly is refused by name, and a damaged checkpoint gets one line."""

import json
import struct

import numpy as np
import pytest

from support.tiny_models import edit_json, make_checkpoint, pack_safetensors

NORM = "model.norm.weight"
ADVICE = "use a GGUF"


@pytest.fixture
def refusal(nextok, tmp_path):
    def refuse(folder, *options):
        cache = tmp_path / "cache"
        line = nextok.refuses("pull", folder, *options, env={"NEXTOK_CACHE": cache})
        assert not [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]
        return line

    return refuse


@pytest.fixture
def folder(tmp_path):
    return make_checkpoint(tmp_path / "model")


@pytest.mark.parametrize(
    ("model_type", "config", "named"),
    [
        ("llama", {"model_type": "gemma2", "architectures": ["Gemma2ForCausalLM"]}, "gemma2"),
        ("llama", {"architectures": ["LlamaForSequenceClassification"]}, "SequenceClassification"),
        ("llama", {"hidden_act": "gelu"}, "gelu"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "awq"),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        ("llama", {"rope_scaling": {"factor": 2}}, "rope scaling"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"rope_interleaved": True}, "rope_interleaved"),
        ("llama", {"head_dim": 15}, "size 15"),
        ("qwen2", {"rope_scaling": {"rope_type": "llama3"}}, "llama3"),
        ("qwen2", {"head_dim": 32}, "head_dim"),
        ("qwen3", {"rope_parameters": {"rope_type": "longrope"}}, "longrope"),
        ("qwen3", {"layer_types": ["full_attention", "sliding_attention"]}, "sliding_attention"),
        ("qwen3", {"attention_bias": True}, "attention_bias"),
    ],
)
def test_unmapped_configs(refusal, tmp_path, model_type, config, named):
    folder = make_checkpoint(tmp_path / "model", model_type)
    edit_json(folder / "config.json", config)
    line = refusal(folder)
    assert named in line
    assert ADVICE in line


def append_end_token(tokenizer):
    tokenizer["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "end"}}],
        "special_tokens": {"end": {"ids": [498]}},
    }


def fall_back_on_unknown(tokenizer):
    del tokenizer["model"]["vocab"]["Ā"]
    tokenizer["model"]["unk_token"] = "<|endoftext|>"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda t: t["model"].update(type="Unigram"), "Unigram"),
        (lambda t: t["model"].update(byte_fallback=True), "Digits"),
        (lambda t: t["model"].update(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (lambda t: t["model"].update(dropout=0.1), "dropout"),
        (lambda t: t["pre_tokenizer"]["pretokenizers"][1].update(add_prefix_space=True), "pre-tok"),
        (lambda t: t["added_tokens"][0].update(single_word=True), "single_word"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "Metaspace"),
        ({"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ({"post_processor": {"type": "BertProcessing"}}, "BertProcessing"),
        ({"decoder": {"type": "WordPiece"}}, "WordPiece"),
        (append_end_token, "post-processor"),
        (fall_back_on_unknown, "unk_token"),
    ],
)
def test_unmapped_tokenizers(refusal, folder, change, named):
    edit_json(folder / "tokenizer.json", change)
    line = refusal(folder)
    assert named in line
    assert ADVICE in line


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("config.json", {"model_type": None}, "model_type must be a string, but is missing"),
        ("config.json", {"hidden_size": "64"}, "hidden_size must be"),
        ("config.json", {"num_attention_heads": 0}, "num_attention_heads must be"),
        ("config.json", {"num_key_value_heads": 3}, "num_key_value_heads must be"),
        ("config.json", {"num_hidden_layers": 2**31 - 1}, "num_hidden_layers must be"),
        ("config.json", {"num_hidden_layers": 3}, "lacks the tensor model.layers.2."),
        ("config.json", {"num_hidden_layers": 1}, "model.layers.1."),
        ("config.json", {"vocab_size": 10**6}, "[512,64], but config.json calls for [1000000,64]"),
        ("config.json", {"rope_theta": -1}, "rope_theta must be"),
        ("config.json", {"rope_scaling": {"type": "linear"}}, "factor must be"),
        ("config.json", {"eos_token_id": [1, 512]}, "eos_token_id must be"),
        ("tokenizer.json", lambda t: t["model"]["vocab"].update(zebra=512), "vocab_size is 512"),
        ("tokenizer.json", lambda t: t["model"]["vocab"].update(zebra=-1), "the id -1"),
        ("tokenizer.json", lambda t: t["model"]["vocab"].update(zebra=7), "share the id 7"),
        ("tokenizer.json", lambda t: t["added_tokens"][0].update(content="a"), "two ids"),
        ("tokenizer.json", lambda t: t["model"]["merges"].append(["z", "z"]), "the merge"),
        ("tokenizer.json", lambda t: t["model"].update(vocab=[]), "vocab must be"),
        ("tokenizer_config.json", {"chat_template": 7}, "chat_template must be"),
    ],
)
def test_bad_values(refusal, folder, name, change, named):
    edit_json(folder / name, change)
    assert named in refusal(folder)


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "tokenizer.json"])
@pytest.mark.parametrize(
    "content",
    [b"", b'{"a": ', b"[]", b'{"a": 1e999}', b'{"a": "\xff"}', b"[" * 10**6, b"{\0}\0"],
    ids=["empty", "cut", "list", "huge_number", "not_utf8", "deep", "utf16_without_a_mark"],
)
def test_bad_json(refusal, folder, name, content):
    (folder / name).write_bytes(content)
    assert name in refusal(folder)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_missing_files(refusal, folder, name):
    (folder / name).unlink()
    assert name in refusal(folder)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda data: b"", "only 0 bytes"),
        (lambda data: data[:100], "header claims"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"xx", "2 bytes follow"),
        (lambda data: struct.pack("<Q", 2**64 - 1) + data[8:], "header claims"),
        (lambda data: struct.pack("<Q", 50) + data[8:], "not valid JSON"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "header claims"),
    ],
)
def test_damaged_weights(refusal, folder, damage, named):
    path = folder / "model.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    line = refusal(folder)
    assert named in line
    assert str(path) in line


@pytest.mark.parametrize(
    ("lie", "named"),
    [
        ({"shape": [65]}, "not the size of its shape"),
        ({"shape": [2**62 + 64]}, "not the size of its shape"),  # The right size, modulo 2^64.
        ({"shape": [-64]}, "the entry of"),
        ({"shape": [8, 8]}, "calls for [64]"),
        ({"dtype": "F16"}, "not the size of its shape"),
        ({"dtype": "F8_E4M3"}, "F8_E4M3"),
        ({"data_offsets": [0, 256]}, "overlaps"),
        ({"data_offsets": [256, 0]}, "the entry of"),
        ({"data_offsets": [2**63, 2**63 + 256]}, "cut short"),
        ({"data_offsets": None}, "the entry of"),
    ],
)
def test_lying_headers(refusal, folder, lie, named):
    path = folder / "model.safetensors"
    data = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", data)[0]
    header = json.loads(data[8:end])
    header[NORM] |= lie
    path.write_bytes(pack_safetensors(header, data[end:]))
    assert named in refusal(folder)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda t: t.pop("lm_head.weight"), "lacks the tensor lm_head.weight"),
        (lambda t: t.update({"score.weight": t[NORM]}), "score.weight"),
        (lambda t: t[NORM].put(3, np.nan), f"{NORM} holds nan"),
        (lambda t: t["lm_head.weight"].put(3, 1e5), "too large for f16"),
    ],
)
def test_bad_tensors(refusal, tmp_path, edit, named):
    folder = make_checkpoint(tmp_path / "model", edit_tensors=edit)
    assert named in refusal(folder, "--weights", "f16")


@pytest.mark.parametrize("shard", ["absent.safetensors", "../other/model.safetensors", 7])
def test_bad_shards(refusal, tmp_path, shard):
    folder = make_checkpoint(tmp_path / "model", shards=2)
    index = folder / "model.safetensors.index.json"
    edit_json(index, lambda value: value["weight_map"].update({NORM: shard}))
    assert str(shard) in refusal(folder)


def test_a_model_needs_an_end_token(refusal, folder):
    edit_json(folder / "config.json", {"eos_token_id": None})
    edit_json(folder / "tokenizer_config.json", {"eos_token": None})
    assert "no end token" in refusal(folder)


def test_weights_that_need_a_hadamard_transform_are_refused(nextok, tmp_path):
    folder = make_checkpoint(tmp_path / "model")
    (folder / "hadamard_packing.json").write_text("{}")
    assert "Hadamard" in nextok.refuses("pull", folder)
