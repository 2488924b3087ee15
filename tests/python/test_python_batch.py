"""Engine.batch and Engine.score, on a tiny model."""

import itertools
import pickle
import re
import signal
import time

import pytest

import nextok
from support.repository import ROOT

SHORT = {"seed": 7, "max_tokens": 12, "ignore_eos": True}
MESSAGES = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def engine(checkpoint):
    return nextok.Engine(checkpoint, threads=1, context=30_000, parallel=2)


def test_each_reply_is_that_of_generate(engine):
    prompts = ["Hello", MESSAGES, [5, 6, 7], *map(str, range(20))]
    for reply, prompt in zip(engine.batch(prompts, **SHORT), prompts, strict=True):
        alone = engine.generate(prompt, **SHORT)
        assert (reply.text, reply.message, reply.settings) == (
            alone.text,
            alone.message,
            alone.settings,
        )
    assert engine.batch([]) == []


def test_an_item_may_have_its_own_options(engine):
    items = [{"prompt": "Hi", "raw": True, "seed": None}, {"messages": MESSAGES, "seed": 8}]
    assert [reply.text for reply in engine.batch(items, **SHORT)] == [
        engine.generate("Hi", raw=True, **SHORT).text,
        engine.generate("Hi", **SHORT | {"seed": 8}).text,
    ]


def test_a_bad_item_has_its_error_in_its_place(engine):
    bad = [
        None,
        [999],
        {"prompt": "a", "top_p": 7},
        {"seed": 1},
        {"prompt": "a", "stop_token_ids": [999]},
    ]
    with pytest.warns(nextok.NextokWarning, match="prompt [1-5] failed"):
        first, *errors, last = engine.batch(["a", *bad, "a"], **SHORT)
    assert first.text == last.text
    assert [isinstance(error, nextok.InputError) for error in errors] == [True] * 5
    assert isinstance(errors[2], nextok.SettingError)


def test_what_would_fail_every_item_is_raised(engine):
    with pytest.raises(nextok.SettingError, match="temprature"):
        engine.batch(["a"], temprature=1)
    with pytest.raises(nextok.InputError, match="a list of prompts, not a str"):
        engine.batch("Hello")


def test_a_stream_reads_only_so_far_ahead(engine):
    numbers = itertools.count()
    replies = engine.batch(map(str, numbers), stream=True, **SHORT)
    assert [len(reply.tokens) for reply in itertools.islice(replies, 10)] == [12] * 10
    assert next(numbers) <= 10 + 4096


def test_closing_a_stream_stops_the_work(engine):
    replies = engine.batch(
        [{"prompt": "a", "max_tokens": 9}, "b", "c"], stream=True, ignore_eos=True
    )
    assert len(next(replies).tokens) == 9
    replies.close()
    stopped = engine.counters.generated_tokens
    time.sleep(0.1)
    assert engine.counters.generated_tokens == stopped


def test_a_signal_ends_the_wait_and_the_work(engine):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt) as kept:  # As a notebook keeps the traceback.
            engine.batch(["a", "b"], ignore_eos=True)
    finally:
        signal.signal(signal.SIGALRM, previous)
    stopped = engine.counters.generated_tokens
    time.sleep(0.1)
    assert engine.counters.generated_tokens == stopped
    assert kept.traceback


def test_scores_equal_the_prompts_logprobs(engine):
    scores = engine.score("The quick", [" brown fox", " dog"], raw=True)
    for each in scores.candidates:
        whole = engine.generate("The quick" + each.text, raw=True, max_tokens=0, prompt_logprobs=0)
        tail = whole.prompt_logprobs[scores.prompt_tokens - 1 :]
        assert each.token_logprobs == [token.logprob for token in tail]
    assert sum(each.probability for each in scores.candidates) == pytest.approx(1)
    assert scores.best.logprob == max(each.logprob for each in scores.candidates)
    assert pickle.loads(pickle.dumps(scores)) == scores
    assert (
        engine.score("Hi", ("a", "b")).candidates == engine.score(MESSAGES, ["a", "b"]).candidates
    )


def test_scores_name_what_they_refuse_or_ignore(engine):
    with pytest.raises(nextok.InputError, match="candidates must be a list of strings"):
        engine.score("Hi", "yes")
    with pytest.raises(nextok.InputError, match=r"candidates\[1\] is empty"):
        engine.score("Hi", ["a", ""])
    with pytest.warns(nextok.NextokWarning, match="temperature has no effect"):
        engine.score("Hi", ["a"], temperature=2)


@pytest.mark.filterwarnings("error::nextok.NextokWarning")
def test_the_guide_runs(real_model):
    guide = (ROOT / "docs/guides/batches.md").read_text()
    names = {"engine": nextok.Engine(real_model, threads=1), "nextok": nextok}
    exec("".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), names)
    assert "Paris" in names["replies"][0].text
    assert names["scores"].best.text == " Paris"
