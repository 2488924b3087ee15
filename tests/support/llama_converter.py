"""Runs llama.cpp's converter in this process, on checkpoints that have the tests' tokenizer."""

import functools
import importlib
import json
import logging
import sys
from unittest import mock

from support.llama_source import llama_source


@functools.cache
def gguf_package():
    """llama.cpp's Python package `gguf`."""
    sys.path.insert(0, str(llama_source() / "gguf-py"))
    return importlib.import_module("gguf")


@functools.cache
def converter_script():
    gguf_package()
    with mock.patch.object(sys, "path", [str(llama_source()), *sys.path]):
        return importlib.import_module("convert_hf_to_gguf")


def write_vocabulary(model):
    """Replaces the converter's step, which knows a tokenizer only by a hash of its output."""
    gguf, writer = gguf_package(), model.gguf_writer
    tokenizer = json.loads((model.dir_model / "tokenizer.json").read_text(encoding="utf-8"))
    types = gguf.TokenType
    tokens = [(f"[PAD{i}]", types.UNUSED) for i in range(model.hparams["vocab_size"])]
    for text, token in tokenizer["model"]["vocab"].items():
        tokens[token] = text, types.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = types.CONTROL if added["special"] else types.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(model.dir_model, load_merges=True).add_to_gguf(writer)


def lacks_mtp_head(folder):
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    text = config.get("text_config", config)
    return config["model_type"].startswith("qwen3_5") and not text.get("mtp_num_hidden_layers")


def convert(folder, gguf_path, *flags):
    """Converts a checkpoint to f32, and returns `gguf_path`. `flags` are the converter's.

    For Qwen3.5, "--mtp" writes only the multi-token prediction head, and "--no-mtp" all but that.
    """
    script = converter_script()
    text_model = importlib.import_module("conversion.base").TextModel
    prepare_metadata = text_model.prepare_metadata
    get_model_class = script.get_model_class

    def prepare_with_our_vocabulary(model, vocab_only):
        model.set_vocab = functools.partial(write_vocabulary, model)
        prepare_metadata(model, vocab_only=vocab_only)

    def get_subclass(*args, **kwargs):
        # The script stores flags in the model's class, where they would outlive this call.
        base = get_model_class(*args, **kwargs)
        return type(base.__name__, (base,), {"model_arch": base.model_arch})

    if lacks_mtp_head(folder):
        flags = (*flags, "--no-mtp")  # The converter insists on a head otherwise.
    # The name would be the folder's, and one with "phi3" in it changes how markers are tokenized.
    arguments = [folder, "--outfile", gguf_path, "--outtype", "f32", "--model-name", "tiny", *flags]
    with (
        mock.patch.object(sys, "argv", [script.__file__, *map(str, arguments)]),
        mock.patch.object(text_model, "prepare_metadata", prepare_with_our_vocabulary),
        mock.patch.object(script, "get_model_class", get_subclass),
        mock.patch.object(logging, "basicConfig"),
        # This would import every family's module, to look for checkpoints with no config.json.
        mock.patch.object(script.ModelBase, "load_hparams_guess", return_value=None),
    ):
        script.main()
    return gguf_path
