"""The requests of load_budget.py: at and just past the limits of docs/reference/http-api.md."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice

from load_client import PATH, WORDS, Body

CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
MESSAGES = "/v1/messages"
CONTEXT = 131_072
MIB = 1 << 20
ONE_TOKEN = {"prompt": "Once", "max_tokens": 1}
GREETING = {"role": "user", "content": "Hello"}
HELLO = {"messages": [GREETING], "max_tokens": 1}
SAMPLED = {"temperature": 1, "seed": 1, "ignore_eos": True}
# The engine refuses this once the request has been read, rendered and tokenized.
LAST_CHECK = {"stop_token_ids": [2**30]}


@dataclass
class Vocabulary:
    size: int
    short: int  # The id of a short token.
    long: int
    long_bytes: int
    angle: int  # The id of "<".

    def ids(self, count: int) -> list[int]:
        """Ids from the vocabulary's upper half, which has no token that a reply needs."""
        return list(islice(cycle(range(self.size // 2, self.size)), count))


@dataclass
class Case:
    name: str
    body: Body
    path: str = PATH
    status: int = 200
    copies: int = 1  # Sent at once.
    reads_late: bool = False


@dataclass
class Growth:
    name: str
    usual: int
    body: Callable[[int], Body]
    path: str = PATH
    status: int = 200


def prose(size: int) -> str:
    return " ".join(islice(cycle(WORDS), size // 3)).encode()[:size].decode(errors="ignore")


def messages(count: int) -> Body:
    roles = islice(cycle(["user", "assistant"]), count | 1)
    return {"messages": [{"role": role, "content": "word"} for role in roles]}


def dry(count: int) -> Body:
    """Many tokens end with the letters that these start with."""
    breakers = [f"{'es'[index % 2]}{index:03}".ljust(40, "7") for index in range(count)]
    return {"dry_multiplier": 0.8, "dry_sequence_breakers": breakers}


def schema(keys: int) -> Body:
    """Each property is an object of its own, so that none shares a rule."""
    properties = {
        f"key{index}": {"type": "object", "properties": {f"own{index}": {"type": "string"}}}
        for index in range(keys)
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def every_list(vocabulary: Vocabulary) -> Body:
    return dry(256) | {
        "logit_bias": dict.fromkeys(range(min(vocabulary.size, 2**17)), 0.5),
        "banned_tokens": vocabulary.ids(2**18),
        "dry_breaker_tokens": vocabulary.ids(2**18),
        "stop_token_ids": vocabulary.ids(4096),
        "stop": [f"{index:02}".ljust(1024, "x") for index in range(64)],
    }


def served_cases(vocabulary: Vocabulary) -> Iterator[Case]:
    two_tokens = ONE_TOKEN | SAMPLED | {"max_tokens": 2}
    yield Case("DRY, 256 breakers of 40 bytes, n 16", two_tokens | dry(256) | {"n": 16})
    lists = two_tokens | every_list(vocabulary)
    yield Case("every list at its limit, n 128", lists | {"n": 128})
    yield Case("every list at its limit, 128 prompts", lists | {"prompt": ["Once"] * 128})
    yield Case(
        "299,000 objects, 1,200,000 numbers", ONE_TOKEN | {"x": [[{}] * 299_000, [1] * 1_200_000]}
    )
    yield Case("299,000 keys", ONE_TOKEN | {"x": dict.fromkeys(range(299_000), 1)})
    yield Case("a string of 16 MB", ONE_TOKEN | {"model": "x" * 16_000_000})
    echo = {"echo": True, "max_tokens": 0, "n": 128}
    yield Case("echo, 524,288 logprobs", echo | {"prompt": vocabulary.ids(195), "logprobs": 20})
    wide = HELLO | SAMPLED | {"logprobs": True, "top_logprobs": 20, "n": 128, "max_tokens": 2}
    yield Case("top_logprobs 20, n 128, 2 tokens", wide, CHAT)
    yield Case(
        "a schema of 1,024 objects, n 128", two_tokens | {"json_schema": schema(1024), "n": 128}
    )
    hidden = {"role": "assistant", "content": "word", "reasoning_content": "x" * 16_000_000}
    past = [GREETING, hidden, GREETING]
    yield Case("16 MB of past reasoning", HELLO | {"messages": past}, CHAT)
    state = {"name": "state", "prompt": vocabulary.ids(2048)}
    yield Case("/state/save, 2,048 tokens", state, "/state/save")
    pieces = {"with_pieces": True}
    yield Case("/tokenize, 1 MiB of prose", pieces | {"content": prose(MIB)}, "/tokenize")
    yield Case("/tokenize, 1 MiB of digits", pieces | {"content": "7" * MIB}, "/tokenize")
    yield Case("/tokenize, 1 MiB of one letter", pieces | {"content": "z" * MIB}, "/tokenize")
    yield Case("/detokenize, 2^20 ids", {"tokens": [vocabulary.short] * MIB}, "/detokenize")
    long = [vocabulary.long] * min(MIB, 8 * MIB // vocabulary.long_bytes)
    yield Case("/detokenize, the longest text", {"tokens": long}, "/detokenize")


def dialect_cases(vocabulary: Vocabulary) -> Iterator[Case]:
    """A dialect holds a conversation twice while it translates it."""
    thought = {"type": "thinking", "thinking": "x" * 16_000_000}
    hidden = {"role": "assistant", "content": [thought, {"type": "text", "text": "word"}]}
    past = HELLO | {"messages": [GREETING, hidden, GREETING]}
    yield Case("/v1/messages, 16 MB of past thinking", past, MESSAGES)
    many = [message | {"content": prose(900)} for message in messages(16_383)["messages"]]
    yield Case("/v1/messages, 16,383 of 900 bytes", {"messages": many}, MESSAGES, 400)
    counted = {"messages": many[:2001]}
    yield Case("/v1/messages/count_tokens, 2 MB", counted, MESSAGES + "/count_tokens")

    hello = {"input": "Hello", "max_output_tokens": 1, "stream": True}
    echoed: Body = {"metadata": {"key": "x" * 16_000_000}}
    yield Case("/v1/responses, 16 MB that events repeat", hello | echoed, RESPONSES)
    echoed = {"metadata": {"key": [[{}] * 299_000, [1] * 1_200_000]}}
    yield Case("/v1/responses, 1,499,000 values that events repeat", hello | echoed, RESPONSES)
    yield Case("/v1/responses, 16,383 items of 900 bytes", {"input": many}, RESPONSES, 400)
    long = {"instructions": prose(15_000_000)}
    yield Case("/v1/responses, instructions of 15 MB", hello | long, RESPONSES, 400)
    tool = {"type": "function", "name": "f", "parameters": {"x": [[{}] * 299_000, [1] * 1_200_000]}}
    wide = hello | {"tools": [tool]} | LAST_CHECK
    yield Case("/v1/responses, a tool of 1,499,000 values", wide, RESPONSES, 400)

    biased = ONE_TOKEN | {"logit_bias": [["a", 0.5]] * 2**17}
    yield Case("/completion, 131,072 texts in logit_bias", biased, "/completion")
    labels = [f" {index}" for index in range(1024)]
    yield Case("/score, 1,024 candidates", {"prompt": "Once", "candidates": labels}, "/score")
    labels = [prose(15_000) + label for label in labels]
    wide = {"prompt": vocabulary.ids(16), "candidates": labels}
    yield Case("/score, 1,024 candidates of 15 KB", wide, "/score", 400)


def long_cases(vocabulary: Vocabulary) -> Iterator[Case]:
    """These decode or evaluate 100,000 tokens and more, which takes a real model hours."""
    endless = HELLO | SAMPLED | {"max_tokens": None, "logprobs": True, "top_logprobs": 20}
    endless["reveal_reasoning"] = True  # Otherwise reasoning tokens have no logprobs.
    yield Case("top_logprobs 20, ignore_eos, n 128", endless | {"n": 128}, CHAT)
    yield Case("top_logprobs 20, ignore_eos, n 1", endless, CHAT)
    repeated = {"input": "Hello", "top_logprobs": 20, "reveal_reasoning": True, "stream": True}
    yield Case("/v1/responses, top_logprobs 20, ignore_eos", SAMPLED | repeated, RESPONSES)
    streamed = endless | {"n": 128, "stream": True, "max_tokens": 1024}
    yield Case("top_logprobs 20, n 128, read late", streamed, CHAT, reads_late=True)
    yield Case("ignore_eos, n 128", ONE_TOKEN | SAMPLED | {"max_tokens": -1, "n": 128})
    string = {"type": "string", "minLength": 9990, "maxLength": 10_000}
    masked: Body = {"temperature": 1, "top_k": 0, "max_tokens": -1, "seed": 1}
    # Or else a random model may open its reasoning, and never close it.
    masked |= {"banned_tokens": [vocabulary.angle, *vocabulary.ids(vocabulary.size)]}
    yield Case(
        "a string of 10,000 characters, n 4", ONE_TOKEN | masked | {"json_schema": string, "n": 4}
    )
    rules = " | ".join(f'[a-z]{{300}} "{index}"' for index in range(600))
    ambiguous = {"grammar": f"root ::= {rules}", "n": 128, "max_tokens": 150, "logprobs": 20}
    late = ONE_TOKEN | masked | ambiguous | {"stream": True}
    yield Case("a grammar of 600 readings, n 128, read late", late, reads_late=True)
    penalised = SAMPLED | {"repetition_penalty": 1.1, "repetition_window": -1, "max_tokens": 4}
    prompt = {"prompt": vocabulary.ids(CONTEXT - 4), "n": 32}
    yield Case("a prompt that fills the context, n 32", penalised | prompt)
    # These use what the lists and the prompt leave of the limit on JSON values.
    rest = {"x": [[{}] * 150_000, [1] * 500_000], "logprobs": 20, "max_tokens": 500}
    prompt = {"prompt": vocabulary.ids(32_768), "n": 128}
    lists = every_list(vocabulary) | {"stop_token_ids": [vocabulary.size - 1] * 4096}
    yield Case("all limits at once", penalised | lists | prompt | rest)


def refused_cases(vocabulary: Vocabulary) -> Iterator[Case]:
    def refused(name: str, fields: Body, path: str = PATH, status: int = 400) -> Case:
        base = {PATH: ONE_TOKEN, CHAT: HELLO}.get(path, {})
        return Case(name, base | fields, path, status)

    yield refused("3 million stop_token_ids, n 128", {"stop_token_ids": [1] * 3_000_000, "n": 128})
    objects = ONE_TOKEN | {"x": [{}] * 5_500_000}
    yield Case("eight bodies of 16 MB of [{},{},...]", objects, status=400, copies=8)
    yield refused("a body over 16 MiB", {"model": "x" * 16 * MIB}, status=413)
    yield refused("4,097 stop_token_ids", {"stop_token_ids": [1] * 4097})
    yield refused("262,145 banned_tokens", {"banned_tokens": [1] * (2**18 + 1)})
    yield refused("131,073 of logit_bias", {"logit_bias": dict.fromkeys(range(2**17 + 1), 1)})
    yield refused("a temperature of 16 MB", {"temperature": "é" * 8_000_000})
    yield refused("ignore_eos, n 128, max_tokens 4,097", SAMPLED | {"n": 128, "max_tokens": 4097})
    yield refused("9 prompts of 131,000 ids", {"prompt": [vocabulary.ids(131_000)] * 9})
    echo = {"echo": True, "n": 128}
    yield refused("echo, 526,848 logprobs", echo | {"prompt": vocabulary.ids(196), "logprobs": 20})
    yield refused("a prompt of 4 MB of prose", {"prompt": prose(4_000_000)})
    yield refused("128 prompts of 100 KB", {"prompt": [prose(100_000)] * 128})
    yield refused("a prompt of 16 MB of one letter", {"prompt": "z" * 16_000_000})
    yield refused("50,000 messages of one word", messages(50_000), CHAT)
    long = [{"role": "user", "content": prose(15_000_000)}]
    yield refused("a message of 15 MB of prose", {"messages": long}, CHAT)
    many = [message | {"content": prose(900)} for message in messages(16_383)["messages"]]
    yield refused("16,383 messages of 900 bytes", {"messages": many}, CHAT)
    values = [f"{index:06}".ljust(60, "x") for index in range(240_000)]
    yield refused("a schema of 15 MB", {"json_schema": {"enum": values}})
    yield refused(
        "a grammar of 15 MB", {"grammar": "root ::= " + " | ".join(map(json.dumps, values))}
    )
    yield refused("/tokenize, over 1 MiB", {"content": "z" * (MIB + 1)}, "/tokenize", 413)
    yield refused("/detokenize, over 2^20 ids", {"tokens": [1] * (MIB + 1)}, "/detokenize", 413)


def all_cases(vocabulary: Vocabulary, long: bool) -> Iterator[Case]:
    yield from served_cases(vocabulary)
    yield from dialect_cases(vocabulary)
    if long:
        yield from long_cases(vocabulary)
    yield from refused_cases(vocabulary)


def growths(vocabulary: Vocabulary) -> Iterator[Growth]:
    """The model reads a token or none for these, since its own cost is not linear."""

    def unrun(name: str, usual: int, fields: Callable[[int], Body], path: str = PATH) -> Growth:
        base = ONE_TOKEN if path == PATH else HELLO
        return Growth(name, usual, lambda size: base | fields(size) | LAST_CHECK, path, 400)

    def text(name: str, usual: int, content: Callable[[int], str]) -> Growth:
        return Growth(name, usual, lambda size: {"content": content(size)}, "/tokenize")

    yield unrun("500 messages of one word", 500, messages, CHAT)
    yield unrun("a prompt of 13,000 ids", 13_000, lambda size: {"prompt": vocabulary.ids(size)})
    yield unrun("a prompt of 30 KB of prose", 30_000, lambda size: {"prompt": prose(size)})
    yield unrun(
        "26,000 banned_tokens", 26_000, lambda size: {"banned_tokens": vocabulary.ids(size)}
    )
    yield unrun("10,000 keys", 10_000, lambda size: {"x": dict.fromkeys(range(size), 1)})
    compiled_anew = ONE_TOKEN | {"cache_prompt": False}
    yield Growth(
        "a schema of 100 objects", 100, lambda size: compiled_anew | {"json_schema": schema(size)}
    )
    yield Growth("DRY, 25 breakers", 25, lambda size: ONE_TOKEN | dry(size))
    yield Growth("n 12", 12, lambda size: ONE_TOKEN | SAMPLED | {"n": size})
    yield text("/tokenize, 30 KB of one letter", 30_000, lambda size: "z" * size)
    yield text("/tokenize, 30 KB of spaces", 30_000, lambda size: " " * size)
    yield text("/tokenize, 4,000 pairs of accents", 4000, lambda size: "a" + "\u0301\u0316" * size)
