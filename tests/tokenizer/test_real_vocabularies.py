"""Real vocabularies: llama.cpp's recorded cases, and random text beside it and tokenizers."""

import unicodedata

import pytest
from tokenizers import Tokenizer

from support.llama_source import llama_models
from support.tokenizer_files import SCRIPTS, WORDS, from_gguf, random_texts, read_metadata

OURS = ["command-r", "gemma-4", "gpt-2", "llama-bpe", "llama-spm", "mpt", "phi-3", "qwen2"]
OURS += ["qwen35", "refact", "starcoder"]
LLAMA_CPPS = ["bert-bge", "deepseek-coder", "deepseek-llm", "falcon"]


@pytest.fixture(scope="module")
def vocabulary():
    folder = llama_models()
    return lambda name, ending="": folder / f"ggml-vocab-{name}.gguf{ending}"


@pytest.mark.parametrize(
    "name", OURS + [pytest.param(name, marks=pytest.mark.llamacpp) for name in LLAMA_CPPS]
)
def test_llama_cpps_own_cases(load, vocabulary, name):
    tokenizer = load(vocabulary(name))
    texts = vocabulary(name, ".inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = vocabulary(name, ".out").read_text().splitlines()
    assert len(lines) > 40
    for text, line in zip(texts[: len(lines)], lines, strict=True):
        assert tokenizer.encode(text) == list(map(int, line.split())), text


@pytest.mark.llamacpp
@pytest.mark.parametrize("name", [*OURS, "baichuan"])
def test_random_text_beside_llama_cpp(load, program, vocabulary, name):
    # llama.cpp folds only ASCII's case.
    words = [*WORDS[:-1], "<s>", "</s>", "<|endoftext|>", "<|user|>", "<|eot_id|>", "<turn|>"]
    if name in ("qwen2", "qwen35", "gemma-4"):
        words.remove("</s>")  # It is an ordinary token there, which llama.cpp takes for a marker.
    texts = random_texts(1, 400, SCRIPTS, words)
    stdin = "".join(text + "\0" for text in texts).encode()
    lines = program("llama_ids")(vocabulary(name), stdin=stdin, text=False).stdout.splitlines()
    tokenizer = load(vocabulary(name))
    for text, line in zip(texts, lines, strict=True):
        assert tokenizer.encode(text, parse_special=True) == list(map(int, line.split())), text


@pytest.mark.parametrize(
    ("name", "style"),
    [("llama-bpe", "llama3"), ("qwen2", "qwen"), ("qwen35", "qwen35"), ("gemma-4", "gemma")],
)
def test_random_text_beside_tokenizers_from_either_file(load, vocabulary, tmp_path, name, style):
    theirs = from_gguf(vocabulary(name), style)
    theirs.save(str(tmp_path / "tokenizer.json"))
    words = WORDS + [token.content for token in theirs.get_added_tokens_decoder().values()][:8]
    texts = random_texts(2, 1500, words=words)
    expected = [encoding.ids for encoding in theirs.encode_batch(texts)]
    ours, from_the_gguf = load(tmp_path / "tokenizer.json"), load(vocabulary(name))
    for text, ids in zip(texts, expected, strict=True):
        assert ours.encode(text, parse_special=True) == ids, text
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False)
        # These GGUF files do not say that their models normalize.
        normal = unicodedata.normalize("NFC", text) if style.startswith("qwen") else text
        assert from_the_gguf.encode(normal, parse_special=True) == ids, text


def test_smollm_drops_the_bytes_that_tokenizers_drops(load, real_checkpoint, real_model):
    theirs = Tokenizer.from_file(str(real_checkpoint / "tokenizer.json"))
    for ours in (load(real_checkpoint), load(real_model)):
        assert (len(ours), ours.bos, ours.eos) == (49152, 1, 2)
        for text in ["!\x04!", *random_texts(3, 1500, words=[*WORDS, "<|im_end|>"])]:
            assert ours.encode(text, parse_special=True) == theirs.encode(text).ids, text


@pytest.mark.parametrize("name", ["gemma-4", "llama-bpe", "llama-spm", "phi-3", "qwen2"])
def test_every_marker_can_be_written_as_text(load, vocabulary, name):
    types = read_metadata(vocabulary(name))["tokenizer.ggml.token_type"]
    tokenizer = load(vocabulary(name))
    added = {id: tokenizer.decode([id]) for id, kind in enumerate(types) if kind in (2, 3, 4)}
    markers = {id: text for id, text in added.items() if text.strip()}
    assert len(markers) >= 3
    for text in [*markers.values(), "".join(markers.values())]:
        ids = tokenizer.encode(text)
        assert not markers.keys() & ids
        assert tokenizer.decode(ids) == text
