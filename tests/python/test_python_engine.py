"""Engine, on a tiny model."""

import json
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nextok

SHORT = {"seed": 7, "max_tokens": 24, "ignore_eos": True}
CONTEXT = 30_000  # A reply that fills it takes minutes, so a test that fails to stop one shows.


@pytest.fixture(scope="module")
def engine(checkpoint):
    return nextok.Engine(checkpoint, threads=1, context=CONTEXT, parallel=2)


def test_a_cache_serves_its_own_scope(checkpoint):
    engine = nextok.Engine(checkpoint, threads=1, cache_memory=2**24)
    prompt = list(range(10, 60))

    def cached(**options):
        return engine.generate(prompt, max_tokens=1, **options).cached_tokens

    assert [cached(cache_scope="a"), cached(cache_scope="b"), cached(cache_scope="a")] == [0, 0, 49]
    assert [cached(cache_prompt=False), cached()] == [0, 0]
    engine.sequence().restore(engine.sequence(prompt).snapshot(), cache_scope="c")
    assert cached(cache_scope="c") == 49
    typed = (engine.complete("one two three four", max_tokens=1, cache_scope=s) for s in "dde")
    assert [each.candidates[0].reply.cached_tokens > 0 for each in typed] == [False, True, False]
    with pytest.raises(nextok.SettingError, match="cache_memory"):
        nextok.Engine(checkpoint, cache_memory=1)


@pytest.mark.parametrize("raw", [False, True])
def test_generates_what_the_command_does(engine, checkpoint, bin_dir, raw):
    command = [bin_dir / "nextok", "generate", "-m", checkpoint, "Hello", "--json", "--threads=1"]
    command += ["--seed=7", "--max-tokens=24", "--ignore-eos", *["--raw"] * raw]
    expected = json.loads(subprocess.check_output(command))
    reply = engine.generate("Hello", raw=raw, **SHORT)
    assert (reply.text, reply.tokens) == (expected["text"], expected["tokens"])
    assert reply.prompt_tokens == len(expected["prompt_tokens"])
    assert reply.settings == {name: each["value"] for name, each in expected["settings"].items()}
    assert engine.generate(expected["prompt_tokens"], **SHORT).tokens == reply.tokens
    assert pickle.loads(pickle.dumps(reply)) == reply


def test_unset_settings_come_from_the_card(engine):
    settings = engine.generate("Hello", top_p=0.5, max_tokens=1).settings
    assert (settings["temperature"], settings["top_p"]) == (pytest.approx(0.7), 0.5)
    assert engine.defaults["top_p"] == pytest.approx(0.9)
    with pytest.warns(nextok.NextokWarning, match="seed has no effect"):
        assert len(engine.generate("Hello", temperature=0, **SHORT).warnings) == 1


def test_a_conversation_takes_the_reply_back(engine):
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]
    reply = engine.generate(messages, **SHORT)
    assert reply.tokens == engine.generate("Hello", system="Be brief", **SHORT).tokens
    assert reply.message["role"] == "assistant"
    longer = engine.generate([*messages, reply.message, messages[1]], **SHORT)
    assert longer.prompt_tokens > longer.cached_tokens >= reply.prompt_tokens - 1


def test_a_stream_is_the_reply_in_pieces(engine):
    stream = engine.generate("Hello", stream=True, **SHORT)
    pieces = list(stream)
    assert len(pieces) > 1
    assert "".join(pieces) == stream.reply.text == engine.generate("Hello", **SHORT).text
    stream = engine.generate("Hello", stream=True, logprob_level="tokens", top_logprobs=2, **SHORT)
    assert [step.record for step in stream.steps()] == stream.reply.logprobs.tokens
    assert len(stream.reply.logprobs.tokens[0].raw.alternatives) == 2


def test_choices_and_prompt_scores(engine):
    replies = engine.choices("Hello", 3, prompt_logprobs=1, **SHORT)
    assert len({reply.text for reply in replies}) == 3
    assert replies[0].text == engine.generate("Hello", **SHORT).text
    assert len(replies[2].prompt_logprobs) == replies[2].prompt_tokens - 1


@pytest.mark.parametrize(("prompt", "raw"), [("Hello", False), ("Hello", True), ([5, 6], False)])
def test_a_schema_or_a_grammar_holds_the_answer(engine, prompt, raw):
    # Reasoning is free, and a random model never ends it.
    given = {"raw": raw, "seed": 7, "max_tokens": 200}
    given["banned_tokens"] = [
        *engine.tokenize("<think>", parse_special=True),
        *engine.tokenize("<"),
    ]

    def answer(**options):
        return engine.generate(prompt, **given, **options).text

    schema = {"properties": {"b": {"const": 1}, "a": {"const": "é"}}, "required": ["b", "a"]}
    response_format = {"type": "json_schema", "json_schema": {"schema": schema, "strict": True}}
    for text in (answer(json_schema=schema), answer(response_format=response_format)):
        assert list(json.loads(text).items()) == [("b", 1), ("a", "é")]
    with pytest.warns(nextok.NextokWarning, match="stop has no effect"):
        assert answer(json_schema=schema, stop=",") == answer(json_schema=schema)
    assert answer(grammar='root ::= "yes" | "no"') in {"yes", "no"}
    assert answer(choices=["yes", "no"]) in {"yes", "no"}
    assert answer(regex=r"\d{3}").isdigit()
    assert engine.sequence(prompt, **given, grammar='root ::= "yes"').run().text == "yes"
    loose = {"const": "a", "pattern": r"\b"}
    with pytest.raises(nextok.InputError, match="allow_unenforced"):
        answer(json_schema=loose)
    with pytest.warns(nextok.NextokWarning, match="pattern"):
        assert answer(json_schema=loose, allow_unenforced=True)
    with pytest.raises(nextok.InputError, match="grammar cannot go with json_schema"):
        answer(json_schema=schema, grammar='root ::= "yes"')


@pytest.mark.parametrize(
    "options",
    [
        {"dry_multiplier": 100, "dry_allowed_length": 1},
        {"top_n_sigma": 0.1},
        {"typical_p": 0.2},
        {"xtc_probability": 1, "xtc_threshold": 0.001},
        {"dynatemp_range": 0.6},
    ],
)
def test_the_other_samplers_change_the_reply(engine, options):
    plain = SHORT | {"logit_bias": {300: 5}}
    reply = engine.generate("Hello", **plain, **options)
    assert reply.tokens != engine.generate("Hello", **plain).tokens


def test_a_step_says_whether_the_end_was_best(real_model):
    engine = nextok.Engine(real_model, threads=1, context=256)
    steps = list(engine.sequence("What is the capital of France?", temperature=0, max_tokens=200))
    assert [step.end_was_best for step in steps] == [False] * (len(steps) - 1) + [True]


def test_tokenize_and_complete(engine):
    assert engine.detokenize(engine.tokenize("café <|im_end|>")) == "café <|im_end|>"
    [end] = engine.tokenize("<|im_end|>", parse_special=True)
    assert engine.vocabulary[end] == b"<|im_end|>"
    completion = engine.complete("The quick bro", candidates=2, temperature=0, max_tokens=5)
    assert completion.text == completion.candidates[0].text != completion.candidates[1].text
    assert engine.complete("The quick bro", min_confidence=1, max_tokens=5).candidates == []


def test_a_completion_streams_and_is_cancelled_from_another_thread(engine):
    whole = engine.complete("The quick bro", temperature=0)
    stream = engine.complete("The quick bro", temperature=0, stream=True)
    assert "".join(stream) == whole.text == "".join(each.text for each in whole.candidates[0].words)
    assert stream.completion.candidates[0].words == whole.candidates[0].words

    before = engine.counters.evaluated_tokens
    stale = engine.complete("x " * 14000, stream=True)
    threading.Timer(0.05, stale.close).start()
    assert (list(stale), stale.completion) == ([], None)
    assert engine.counters.evaluated_tokens < before + 14000


def test_a_sequence_forks_trims_and_resumes(engine, tmp_path):
    whole = engine.generate("Hello", **SHORT)
    sequence = engine.sequence("Hello", **SHORT)
    assert [next(sequence).token for _ in range(5)] == whole.tokens[:5] == sequence.tokens[-5:]
    sequence.save(tmp_path / "state")
    for snapshot in (sequence.snapshot(), tmp_path / "state"):
        restored = engine.sequence()
        restored.restore(snapshot)
        assert [step.token for step in restored] == whole.tokens[5:]
    with pytest.raises(nextok.SnapshotError):
        sequence.restore(sequence.snapshot()[:-1])
    assert sequence.fork().run().text == whole.text != sequence.fork(1).run().text
    sequence.trim(whole.prompt_tokens + 2)
    assert sequence.finish().tokens == whole.tokens[:2]


def test_threads_get_the_replies_that_they_would_alone(engine):
    def ask(seed):
        return "".join(engine.generate("Hello", stream=True, **SHORT | {"seed": seed}))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(12))) == list(map(ask, range(12)))


@pytest.mark.parametrize("how", ["drop", "close"])
def test_an_abandoned_stream_stops_the_work(engine, how):
    before = engine.counters.generated_tokens
    stream = engine.generate("Hello", stream=True, ignore_eos=True)
    next(stream)
    if how == "drop":
        del stream
    else:
        stream.close()
        assert list(stream) == []
    stopped = engine.counters.generated_tokens
    assert stopped - before < CONTEXT / 2
    engine.generate("Hello", **SHORT)
    assert engine.counters.generated_tokens == stopped + 24


def test_another_thread_cancels_a_sequence(engine):
    sequence = engine.sequence("Hello", ignore_eos=True)
    finished = threading.Event()

    def cancel():
        while not finished.wait(0.01):
            sequence.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    with pytest.raises(nextok.Cancelled):
        sequence.run()
    finished.set()
    thread.join()
    assert next(sequence).finish_reason is None


SCRIPT = """
import os, signal, sys, threading, time, nextok
signal.signal(signal.SIGINT, signal.default_int_handler)
engine = nextok.Engine(sys.argv[1], threads=1, context=30000)

def when_busy():
    while engine.counters.steps < 3:
        time.sleep(0.001)
"""


def run_script(checkpoint, code):
    command = [sys.executable, "-c", SCRIPT + code, checkpoint]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize(
    "call",
    [
        "engine.generate('Hello', ignore_eos=True)",
        "list(engine.generate('Hello', ignore_eos=True, stream=True))",
        "engine.sequence([5] * 29000)",
        "engine.complete('x ' * 14000)",
    ],
)
def test_ctrl_c_stops_a_call_and_leaves_the_engine_usable(checkpoint, call):
    code = f"""
threading.Thread(target=lambda: (when_busy(), os.kill(os.getpid(), signal.SIGINT))).start()
try:
    {call}
except KeyboardInterrupt:
    reply = engine.generate("Hello", max_tokens=3, ignore_eos=True)
    print(len(reply.tokens), engine.counters.evaluated_tokens < 14000)
    raise
"""
    result = run_script(checkpoint, code)
    assert (result.stdout, result.returncode) == ("3 True\n", -signal.SIGINT), result.stderr


def test_exits_quietly_with_work_under_way(checkpoint):
    code = """
stream = engine.generate("Hello", ignore_eos=True, stream=True)
def loop():
    list(engine.generate("Hi", ignore_eos=True, stream=True))
threading.Thread(target=loop, daemon=True).start()
threading.Thread(target=lambda: engine.generate("Hi", ignore_eos=True), daemon=True).start()
when_busy()
"""
    result = run_script(checkpoint, code)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_forked_process_gets_errors_and_can_make_its_own_engine(checkpoint):
    code = """
sequence = engine.sequence("Hello")
stream = engine.generate("Hello", ignore_eos=True, stream=True)
if os.fork() == 0:
    signal.alarm(60)
    for call in (lambda: engine.generate("Hello"), sequence.run, lambda: list(stream)):
        try:
            call()
        except nextok.Error as error:
            print(error)
    engine = nextok.Engine(sys.argv[1], threads=1, context=64)
    del call, sequence, stream
    print(len(engine.generate("Hello", max_tokens=3, ignore_eos=True).tokens))
    sys.exit(5)
stream.close()
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    result = run_script(checkpoint, code)
    assert result.returncode == 5, result.stderr
    assert result.stdout.count("does not survive a fork") == 3
    assert result.stdout.endswith("\n3\n")


@pytest.mark.parametrize(
    ("prompt", "options", "cause"),
    [
        ("Hi", {"max_new_tokens": 3}, "unknown setting 'max_new_tokens'"),
        ("Hi", {"logit_bias": {9999999: 1}}, "9999999"),
        ("Hi", {"raw": True, "system": "x"}, "system needs the chat template"),
        ("Hi", {"tool_choice": "required"}, "tool"),
        ("\ud800", {"raw": True}, "lone surrogates"),
        ([{"role": "king", "content": "x"}], {}, "role"),
        ([{"role": "user", "content": {1}}], {}, "must be JSON values"),
        (["Hi", "there"], {}, "'Hi', which is not a token id"),
        ([], {}, "the prompt is empty"),
        ([1] * CONTEXT, {}, f"context of {CONTEXT}"),
    ],
)
def test_refuses_bad_input_before_a_stream_starts(engine, prompt, options, cause):
    with pytest.raises(nextok.InputError, match=cause):
        engine.generate(prompt, stream=True, **options)


def test_refuses_a_bad_model_or_option(checkpoint, tmp_path):
    with pytest.raises(nextok.InputError, match=r"absent\.gguf"):
        nextok.Engine(tmp_path / "absent.gguf")
    with pytest.raises(nextok.SettingError, match="threads must be an integer, 0 or more, not -1"):
        nextok.Engine(checkpoint, threads=-1)


def test_keep_end_drops_the_start_of_a_long_prompt(checkpoint):
    engine, prompt = nextok.Engine(checkpoint, threads=1, context=64), list(range(100))
    with pytest.warns(nextok.NextokWarning):
        reply = engine.generate(prompt, keep_end=True, keep_start=2, **SHORT)
    kept = prompt[:2] + prompt[2 + reply.dropped_tokens :]
    assert reply.tokens == engine.generate(kept, **SHORT).tokens


@pytest.mark.llamacpp
def test_runs_on_llama_cpp_too(checkpoint):
    engine = nextok.Engine(checkpoint, runtime="llamacpp", threads=1, context=256)
    assert engine.info.runtime == "llamacpp"
    assert len(engine.generate("Hello", **SHORT).tokens) == 24
