"""Each kind of tokenizer.json and tokenizer.model, read as it is and through an import."""

import codecs
import functools
import io
import json
import re
import subprocess

import pytest
import sentencepiece
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, processors, trainers

from support.pypi import python_with
from support.tiny_models import edit_json, make_checkpoint, write_json
from support.tokenizer_files import (
    BYTE_LEVEL_STYLES,
    SENTENCEPIECE_STYLES,
    WORDS,
    assemble,
    random_texts,
)

MARKERS = ["<s>", "</s>", "<think>", "<left>", "<right>", "<late>"]
# For these, tokenizers gives two BOS, or a token for white space that another has swallowed.
ODD = re.compile(r"^<s>|<right>\s*\t\t")
TEXTS = [text for text in random_texts(4, 1000, words=WORDS + MARKERS) if not ODD.search(text)]
SIZE = 9000
INFILL = ["▁<PRE>", "▁<SUF>", "▁<MID>"]


@functools.cache
def trained(is_byte_level):
    """Merges are learned across the ends of words, so that a wrong split changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    texts = random_texts(5, 1500)
    if is_byte_level:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        first = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    else:
        texts = [text.replace(" ", "▁") for text in texts]
        bytes_ = [f"<0x{byte:02X}>" for byte in range(256)]
        first = {"special_tokens": ["<unk>", *bytes_], "limit_alphabet": 800}
    trainer = trainers.BpeTrainer(vocab_size=SIZE - 20, show_progress=False, **first)
    windows = [text[at : at + 5] for text in texts for at in range(0, len(text), 3)]
    tokenizer.train_from_iterator(windows, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


def save(folder, style, ignore_merges=False):
    tokenizer = assemble(style, *trained(style in BYTE_LEVEL_STYLES), ignore_merges)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    raw = functools.partial(AddedToken, normalized=False)
    tokenizer.add_tokens([raw("<think>"), raw("<left>", lstrip=True), raw("<right>", rstrip=True)])
    tokenizer.add_tokens([raw("\t\t"), AddedToken("<late>", normalized=True)])
    begin = ("<s>", tokenizer.token_to_id("<s>"))
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[begin])
    make_checkpoint(folder, vocab_size=SIZE, bos_token_id=None, eos_token_id=None)
    write_json(folder / "tokenizer_config.json", {"bos_token": "<s>", "eos_token": "</s>"})
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


@pytest.fixture
def both(load, nextok):
    """A checkpoint's tokenizer, and that of its import."""
    return lambda folder: (load(folder), load(nextok("pull", folder).stdout.strip()))


@pytest.mark.parametrize(
    ("style", "ignore_merges"),
    [
        *((style, False) for style in BYTE_LEVEL_STYLES + SENTENCEPIECE_STYLES),
        *((style, True) for style in ["llama3", "qwen", "gpt4o", "tekken"]),
    ],
)
def test_ids_are_those_of_tokenizers(both, tmp_path, style, ignore_merges):
    theirs = save(tmp_path, style, ignore_merges)
    expected = [encoding.ids for encoding in theirs.encode_batch(TEXTS)]
    markers = {theirs.token_to_id(marker) for marker in MARKERS}
    for ours in both(tmp_path):
        for text, ids in zip(TEXTS, expected, strict=True):
            assert ours.encode(text, add_special=True, parse_special=True) == ids, text
            assert not markers.intersection(ours.encode(text))


@pytest.mark.parametrize("style", BYTE_LEVEL_STYLES + SENTENCEPIECE_STYLES)
def test_a_file_that_tokenizers_1_saves_gives_its_ids(load, tmp_path, style):
    save(tmp_path, style)
    code = """
import json, sys, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
tokenizer.save(sys.argv[1])
compiled = tokenizer.compile()
print(json.dumps([compiled.encode(text).ids for text in json.load(sys.stdin)]))
"""
    path = tmp_path / "tokenizer.json"
    command = [python_with("--no-deps", "tokenizers==1.0.1"), "-c", code, path]
    printed = subprocess.check_output(command, input=json.dumps(TEXTS).encode())
    assert json.loads(path.read_bytes())["version"] == "2.0"
    ours = load(tmp_path)
    for text, ids in zip(TEXTS, json.loads(printed), strict=True):
        assert ours.encode(text, add_special=True, parse_special=True) == ids, text


@pytest.mark.parametrize("style", ["gpt2", *SENTENCEPIECE_STYLES])
def test_words_and_letters_that_a_fine_tune_adds(both, tmp_path, style):
    theirs = save(tmp_path, style)
    # In a byte-level vocabulary, the first is the token of a byte of the Chinese text too.
    theirs.add_tokens(["ä", "zz", "▁xy"])
    theirs.save(str(tmp_path / "tokenizer.json"))
    for ours in both(tmp_path):
        for text in ["a zz b", "zz azz", "a xy b", "中文 你好", "a ä"]:
            ids = theirs.encode(text, add_special_tokens=False).ids
            assert ours.encode(text, parse_special=True) == ids, text
            assert ours.decode(ids) == theirs.decode(ids), text


def train_sentencepiece(folder, **options):
    make_checkpoint(folder, vocab_size=2010, bos_token_id=1, eos_token_id=2)
    (folder / "tokenizer.json").unlink()
    write_json(folder / "tokenizer_config.json", {"bos_token": "<s>", "eos_token": "</s>"})
    model = io.BytesIO()
    as_llama = {"model_type": "bpe", "byte_fallback": True, "remove_extra_whitespaces": False}
    as_llama |= {"normalization_rule_name": "identity", "allow_whitespace_only_pieces": True}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(random_texts(6, 600)),
        model_writer=model,
        vocab_size=2000,
        character_coverage=0.9801,
        minloglevel=2,
        num_threads=1,
        **as_llama | options,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


@pytest.mark.parametrize(
    "options",
    [{}, {"add_dummy_prefix": False}, {"user_defined_symbols": ["<think>", "▁▁▁", *INFILL]}],
)
def test_ids_are_those_of_sentencepiece(both, tmp_path, options):
    theirs = train_sentencepiece(tmp_path, **options)
    for ours in both(tmp_path):
        for text in random_texts(7, 1000, words=[*WORDS, "<think>", "<PRE>"]):
            ids = theirs.encode(text)
            assert ours.encode(text, add_special=True, parse_special=True) == [1, *ids], text
            assert ours.decode(ids) == text


def test_a_sentencepiece_checkpoint_generates_with_its_added_tokens(nextok, tmp_path):
    theirs = train_sentencepiece(tmp_path)
    write_json(tmp_path / "added_tokens.json", {"<|user|>": 2003})
    edit_json(tmp_path / "tokenizer_config.json", {"legacy": False})
    reply = nextok("generate", "-m", tmp_path, "--raw", "--json", "--max-tokens", 2, "the<|user|>.")
    expected = [1, *theirs.encode("the"), 2003, theirs.piece_to_id(".")]
    assert json.loads(reply.stdout)["prompt_tokens"] == expected


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"model_type": "unigram", "hard_vocab_limit": False}, "model_type"),
        ({"byte_fallback": False}, "byte_fallback"),
        ({"normalization_rule_name": "nfkc"}, "normalization"),
        ({"remove_extra_whitespaces": True}, "remove_extra_whitespaces"),
    ],
)
def test_other_sentencepiece_models_are_refused_by_name(nextok, tmp_path, options, named):
    train_sentencepiece(tmp_path, **options)
    assert named in nextok.refuses("pull", tmp_path)


def test_a_rule_that_is_not_in_the_table_is_refused_by_name(load, tmp_path):
    def change(tokenizer):
        tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = "[aeiou]+"

    save(tmp_path, "qwen")
    edit_json(tmp_path / "tokenizer.json", change)
    with pytest.raises(ValueError, match=r"does not support .*\[aeiou\]\+"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["a.json", "a.model", "a.gguf"])
@pytest.mark.parametrize("content", [None, b"", b"{}", b"version https://git-lfs.github.com/\n"])
def test_a_missing_or_wrong_file_gets_a_message(load, tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        load(tmp_path / name)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    ],
)
def test_a_file_saved_in_another_way_gives_the_same_ids(load, tmp_path, encode):
    theirs = save(tmp_path, "llama3")
    path = tmp_path / "tokenizer.json"
    path.write_bytes(encode(path.read_text(encoding="utf-8")))
    text = "".join(TEXTS[:20])
    assert load(path).encode(text, True, parse_special=True) == theirs.encode(text).ids


def test_the_tokens_around_a_whole_text_are_added_on_request(load, tmp_path):
    theirs = save(tmp_path, "gpt2")
    added = [(name, theirs.token_to_id(name)) for name in ("<s>", "<think>", "</s>")]
    template = "<s> <think> $A </s>"
    theirs.post_processor = processors.TemplateProcessing(template, special_tokens=added)
    theirs.save(str(tmp_path / "other.json"))
    ours = load(tmp_path / "other.json")
    assert ours.encode("a", add_special=True) == theirs.encode("a").ids
    assert len(ours.encode("a")) == 1


def test_its_vocabulary_drives_a_loop(load, tmp_path):
    import numpy as np

    import nextok

    save(tmp_path, "prepend")
    tokenizer = load(tmp_path)
    script = iter([*tokenizer.encode("The quick 🦊"), tokenizer.eos])

    def forward(_):
        return np.eye(1, len(tokenizer), next(script), dtype=np.float32)[0]

    reply = nextok.decode(forward, [tokenizer.bos], vocabulary=tokenizer.vocabulary())
    assert (reply.text, reply.finish_reason) == ("The quick 🦊", "end_token")
    with pytest.raises(nextok.InputError, match="text must be"):
        tokenizer.encode(b"bytes")
    with pytest.raises(nextok.InputError, match=str(len(tokenizer))):
        tokenizer.decode([len(tokenizer)])
