"""The published pipelines of tokenizer.json, around any vocabulary, and texts to try them on."""

import random
import struct

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
)

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
SPACES = [r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"]
CASED = [f"{LEAD}{UPPER}*{LOWER}+", f"{LEAD}{UPPER}+{LOWER}*"]
# Each is the patterns of its Split steps, and each pattern a list of alternatives.
SPLITS = {
    "llama3": [[CONTRACTION, LEAD + r"\p{L}+", r"\p{N}{1,3}", SYMBOLS + r"[\r\n]*", *SPACES]],
    "qwen": [[CONTRACTION, LEAD + r"\p{L}+", r"\p{N}", SYMBOLS + r"[\r\n]*", *SPACES]],
    "qwen35": [
        [CONTRACTION, LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", *SPACES]
    ],
    "gpt4o": [
        [
            *(f"{word}{CONTRACTION}?" for word in CASED),
            r"\p{N}{1,3}",
            SYMBOLS + r"[\r\n/]*",
            *SPACES,
        ]
    ],
    "tekken": [[*CASED, r"\p{N}", SYMBOLS + r"[\r\n/]*", *SPACES]],
    # Its file has real line breaks in the pattern.
    "deepseek3": [
        [r"\p{N}{1,3}"],
        ["[一-龥\u3040-ゟ゠-ヿ]+"],
        [
            r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""",
            "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+",
            " ?[\\p{P}\\p{S}]+[\r\n]*",
            "\\s*[\r\n]+",
            *SPACES[1:],
        ],
    ],
}
BYTE_LEVEL_STYLES = ["gpt2", "smollm", *SPLITS]
# How spaces are escaped: as in Llama 2, in Mistral, with a Metaspace for each run, and in Gemma.
SENTENCEPIECE_STYLES = ["prepend", "first", "always", "gemma"]


def byte_level_steps(style):
    if style in ("gpt2", "smollm"):
        words = pre_tokenizers.ByteLevel(add_prefix_space=False)
        digits = pre_tokenizers.Digits(individual_digits=True)
        return words if style == "gpt2" else pre_tokenizers.Sequence([digits, words])
    splits = [pre_tokenizers.Split(Regex("|".join(each)), "isolated") for each in SPLITS[style]]
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence([*splits, as_bytes])


def assemble(style, vocabulary, merges, ignore_merges=False):
    if style in BYTE_LEVEL_STYLES:
        tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=ignore_merges))
        tokenizer.pre_tokenizer = byte_level_steps(style)
        tokenizer.decoder = decoders.ByteLevel()
        if style.startswith("qwen"):
            tokenizer.normalizer = normalizers.NFC()
        return tokenizer
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    escape = normalizers.Replace(" ", "▁")
    if style == "prepend":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), escape])
    elif style == "gemma":
        tokenizer.normalizer = escape
        tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=style, split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1, 0)] * (style != "gemma"))
    return tokenizer


def read_metadata(path):
    """The keys of a GGUF file."""
    data, at = path.read_bytes(), 16

    def take(code):
        nonlocal at
        at += struct.calcsize(code)
        return struct.unpack_from("<" + code, data, at - struct.calcsize(code))[0]

    def value(kind):
        if kind == 8:
            return take(f"{take('Q')}s").decode()
        if kind == 9:
            item = take("I")
            return [value(item) for _ in range(take("Q"))]
        return take("BbHhIif?..Qqd"[kind])

    return {value(8): value(take("I")) for _ in range(take("Q"))}


def from_gguf(path, style):
    """The tokenizer.json that a GGUF with merges was converted from."""
    metadata = read_metadata(path)
    tokens, types = metadata["tokenizer.ggml.tokens"], metadata["tokenizer.ggml.token_type"]
    merges = [tuple(merge.split(" ")) for merge in metadata["tokenizer.ggml.merges"]]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = assemble(style, vocabulary, merges, ignore_merges=style == "llama3")
    added = [(token, kind) for token, kind in zip(tokens, types, strict=True) if kind in (3, 4)]
    tokenizer.add_tokens([AddedToken(t, special=kind == 3, normalized=False) for t, kind in added])
    return tokenizer


# All of these were in Unicode 14, so every build of PCRE2 and of tokenizers classes them alike.
SCRIPTS = [
    (0x61, 0x7A), (0x41, 0x5A), (0x21, 0x7E), (0x30, 0x39), (0xC0, 0x17F), (0x3B1, 0x3C9),
    (0x410, 0x44F), (0x5D0, 0x5EA), (0x621, 0x64A), (0x660, 0x669), (0x905, 0x94D),
    (0xE01, 0xE3A), (0x3041, 0x30FF), (0x4E00, 0x4FFF), (0xAC00, 0xADFF), (0x1F600, 0x1F64F),
]  # fmt: skip
RARE = [(0x1, 0x1F), (0x80, 0xBF), (0x1C4, 0x1CC), (0x300, 0x36F), (0x1100, 0x1112),
        (0x1161, 0x1175), (0x180B, 0x180E), (0x2000, 0x206F), (0x2150, 0x2189),
        (0x3000, 0x303F), (0xFF01, 0xFF5E), (0x1D400, 0x1D454)]  # fmt: skip
WORDS = ["the", "The", "quick", "HTTPServer", "naïve", "Привет", "日本語", "it's", "WE'LL", "'ſ"]
GLUE = [
    "",
    "",
    " ",
    " ",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\r\n",
    " \n ",
    "\t",
    ", ",
    ".",
    "/",
    "'",
    "1234",
]


def random_texts(seed, count, scripts=SCRIPTS + RARE, words=WORDS):
    generator = random.Random(seed)

    def part():
        if generator.random() < 0.4:
            return generator.choice(words)
        letters = range(generator.randint(1, 6))
        first, last = generator.choice(scripts)
        text = "".join(chr(generator.randint(first, last)) for _ in letters)
        return text * (generator.randint(2, 150) if generator.random() < 0.02 else 1)

    def glue():
        return generator.choice(GLUE) * (
            generator.randint(2, 40) if generator.random() < 0.03 else 1
        )

    sizes = (generator.randint(1, 20) for _ in range(count))
    return [glue() + "".join(part() + glue() for _ in range(size)) for size in sizes]
