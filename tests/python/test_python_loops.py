"""The loops over a Python callback, and the caches."""

import numpy as np
import pytest
import torch

import nextok

WORDS = [b"</s>", b"a", b" b", b"\n", b"\xf0\x9f", b"\x99\x82", b" Thre", b" Three", b"e"]
VOCABULARY = nextok.Vocabulary(WORDS, end=[0])
TABLE = np.random.default_rng(3).normal(size=(9, 9)).astype(np.float32)
RANDOM = {"temperature": 1, "seed": 5, "max_tokens": 40, "ignore_eos": True}


class Script:
    """A model that says these tokens, and keeps what it was given."""

    def __init__(self, *tokens):
        self.tokens, self.calls = iter(tokens), []

    def __call__(self, tokens):
        self.calls.append(tokens)
        return np.eye(9, dtype=np.float32)[next(self.tokens, 0)]


def bigram(tokens):
    return TABLE[tokens]


def test_every_loop_gives_the_tokens_of_the_sampler():
    sampler = nextok.Sampler(temperature=1, seed=5)
    history = sampler.history([1, 2])
    for _ in range(40):
        history.push(sampler.sample(TABLE[history.tokens[-1]], history=history))
    assert nextok.decode(bigram, [1, 2], **RANDOM).tokens == history.reply
    assert nextok.decode(bigram, [1, 2], threaded=True, **RANDOM).tokens == history.reply
    assert nextok.decode_stateful(bigram, [1, 2], **RANDOM) == history.reply
    drops = []
    drafted = nextok.decode_speculative(bigram, drops.append, [1, 2], draft_adapts=False, **RANDOM)
    assert drafted.tokens == history.reply
    assert sum(drops) == drafted.drafted - drafted.accepted > 0
    generation, token = nextok.Generation([1, 2], **RANDOM), 2
    while not generation.finished:
        token = generation.step(TABLE[token])
    assert generation.finish().tokens == generation.finish().tokens == history.reply


def test_banned_strings_take_tokens_back_in_the_loops_that_can():
    settings = RANDOM | {"vocabulary": VOCABULARY, "bad_words": ["ee", "Three"]}
    reply = nextok.decode_speculative(bigram, abs, [1, 2], **settings)
    assert "ee" in nextok.decode(bigram, [1, 2], vocabulary=VOCABULARY, **RANDOM).text
    assert "ee" not in reply.text
    generation, cache = nextok.Generation([1, 2], **settings), [1, 2]
    while not generation.finished:
        token = generation.step(TABLE[cache[-1]])
        cache[len(cache) - generation.rewind() :] = [token]
    assert generation.finish().tokens == reply.tokens == cache[2:]
    with pytest.raises(nextok.SettingError, match="banned_strings needs a loop that can go back"):
        nextok.decode(bigram, [1, 2], **settings)


def test_the_speculative_loop_refuses_trim_and_names_drop_last():
    with pytest.raises(TypeError, match="takes drop_last, not trim"):
        nextok.decode_speculative(bigram, trim=print, prompt=[1, 2], **RANDOM)
    assert nextok.decode_speculative(bigram, drop_last=abs, prompt=[1, 2], **RANDOM).tokens


def test_text_is_whole_characters_up_to_the_stop():
    pieces, tokens = [], []
    reply = nextok.decode(
        Script(1, 4, 5, 2, 3, 1),
        [1],
        vocabulary=VOCABULARY,
        stop="\n",
        on_text=pieces.append,
        on_token=tokens.append,
        logprob_level="tokens",
    )
    assert pieces == ["a", "🙂", " b"]
    assert (reply.text, reply.tokens, reply.finish_reason) == ("a🙂 b", tokens, "stop_string")
    assert reply.logprobs.tokens[1].bytes == b"\xf0\x9f"


def test_the_model_is_given_the_healed_prompt():
    model = Script(7)
    assert nextok.decode(model, [1, 6], vocabulary=VOCABULARY, token_healing=True).text == "e"
    assert model.calls == [[1], [7]]


@pytest.mark.parametrize("threaded", [False, True])
def test_a_mask_sees_the_reply_so_far(threaded):
    def count(reply):
        return np.array([1 << len(reply)], np.int32)

    reply = nextok.decode(bigram, [1], mask=count, max_tokens=5, threaded=threaded)
    assert reply.tokens == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("culprit", ["forward", "mask", "on_token", "should_continue"])
def test_what_a_callback_raises_reaches_the_caller(culprit, threaded):
    callbacks = {"forward": bigram, "mask": lambda _: None, "on_token": int}
    callbacks["should_continue"] = lambda: True
    calls, plain = iter(range(3)), callbacks[culprit]

    def fail(*args):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return plain(*args)

    with pytest.raises(KeyboardInterrupt):
        nextok.decode(prompt=[1], threaded=threaded, **callbacks | {culprit: fail})


def test_refuses_bad_input():
    assert nextok.decode(bigram, [1], should_continue=lambda: False).finish_reason == "caller"
    with pytest.raises(nextok.InputError, match="given 1 tokens, and returned 9 rows"):
        nextok.decode(lambda _: TABLE, [1])
    with pytest.raises(nextok.InputError, match=r"the result of forward must be .* not None"):
        nextok.decode(lambda _: None, [1])
    with pytest.raises(nextok.InputError, match="prompt must be a list of token ids"):
        nextok.decode(bigram, "text")
    with pytest.raises(nextok.SettingError, match="stop needs a vocabulary"):
        nextok.decode(bigram, [1], stop="x")
    with pytest.raises(nextok.InputError, match="end has the id 9"):
        nextok.Vocabulary(WORDS, end=[9])
    generation = nextok.Generation([1], mask=lambda _: generation.step(TABLE[0]))
    with pytest.raises(nextok.Error, match="in use by another call"):
        generation.step(TABLE[0])


def tokens(count, heads=2, seed=0):
    return np.random.default_rng(seed).normal(size=(count, heads, 64)).astype(np.float32)


@pytest.mark.parametrize(("kind", "tolerance"), [("f32", 1e-5), ("f16", 2e-3), ("affine8", 3e-2)])
def test_attention_agrees_with_torch(kind, tolerance):
    queries, keys, values = tokens(70, 4, 1), tokens(70, 2, 2), tokens(70, 2, 3)
    by_head = [
        torch.tensor(array).transpose(0, 1).contiguous() for array in (queries, keys, values)
    ]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *by_head, is_causal=True, enable_gqa=True
    ).transpose(0, 1)
    cache = nextok.Cache(2, 64, type=kind)
    cache.append(by_head[1].transpose(0, 1), values[::-1].copy()[::-1])
    np.testing.assert_allclose(cache.attend(queries), expected, atol=tolerance)
    out = torch.empty(3, 4, 64)
    assert cache.attend(queries[-3:], out=out) is out
    np.testing.assert_allclose(out, expected[-3:], atol=tolerance)


def test_a_cache_forks_batches_and_is_saved():
    cache = nextok.Cache(2, 64)
    cache.append(tokens(5), tokens(5, seed=1))
    fork = cache.fork()
    fork.trim(3)
    loaded = nextok.Cache(2, 64)
    loaded.load(nextok.Cache.batch([cache, fork]).save())
    assert (loaded.rows, loaded.offset(), loaded.offset(1)) == (2, 5, 3)
    assert loaded.causal_mask(1).tolist() == [[[1, 1, 1, 1, 1]], [[1, 1, 1, 0, 0]]]
    keys, values = loaded.split()[1].read(1)
    assert np.array_equal(keys, tokens(5)[1:3])
    assert np.array_equal(values, tokens(5, seed=1)[1:3])
    assert nextok.Cache(2, 64).read()[0].shape == (0, 2, 64)


def test_a_cache_with_a_window_sees_and_keeps_only_recent_tokens():
    cache = nextok.Cache(1, 8, window=3, rollback=0)
    for position in range(200):
        token = np.full((1, 1, 8), position, np.float32)
        cache.append(0 * token, token)
    assert cache.attend(np.ones((1, 1, 8), np.float32)) == pytest.approx(198)
    assert (cache.first_stored(), cache.shortest_trim()) == (192, 194)
    with pytest.raises(nextok.InputError, match="194"):
        cache.trim(100)


def test_a_cache_refuses_what_does_not_fit():
    cache = nextok.Cache(2, 64, context=4)
    cache.append(tokens(4), tokens(4))
    with pytest.raises(nextok.ContextFull):
        cache.append(tokens(1), tokens(1))
    with pytest.raises(nextok.InputError, match=r"keys must be .* not an array of float64"):
        cache.append(tokens(1).astype(float), tokens(1))
    with pytest.raises(nextok.InputError, match="out must be a writable array"):
        cache.attend(tokens(1), out=np.broadcast_to(np.float32(0), (1, 2, 64)))
    with pytest.raises(nextok.InputError, match="do not overlap"):
        cache.attend(tokens(1), out=torch.zeros(1).expand(1, 2, 64))
    with pytest.raises(nextok.InputError, match="followed by other data"):
        cache.load(nextok.Cache(2, 64).save() + b"!")
    assert cache.offset() == 4


def test_a_text_callback_needs_a_vocabulary():
    with pytest.raises(nextok.InputError, match="on_text needs a vocabulary"):
        nextok.decode(lambda _: np.zeros(4, np.float32), [1], max_tokens=2, on_text=print)
