"""The engine on the test model: the C++ checks that need it, the example, and the command."""

import json
import os
import subprocess

import pytest

PROMPT = "Repeat this line: the quick brown fox jumps over the lazy dog by the river bank."


@pytest.fixture
def check(bin_dir, real_model):
    def run(name, **variables):
        command = [bin_dir / "real_engine_check", f"--gtest_filter=RealEngine.{name}"]
        env = os.environ | variables | {"NEXTOK_TEST_GGUF": str(real_model)}
        result = subprocess.run(command, env=env, text=True, capture_output=True, check=False)
        assert "[  PASSED  ] 1 test." in result.stdout, result.stdout + result.stderr

    return run


@pytest.fixture
def generate(nextok, real_model):
    def run(*args, prompt=PROMPT):
        command = ["generate", prompt, "-m", real_model, "--temperature", 0.5, "--seed", 1]
        return json.loads(nextok(*command, "--max-tokens", 16, "--json", *args).stdout)

    return run


def test_interleaved_replies_are_those_given_alone(check):
    check("InterleavedRepliesAreThoseGivenAlone")


@pytest.mark.parametrize("prompts", [2, pytest.param(20, marks=pytest.mark.full)])
def test_drafts_change_no_token_or_logprob(check, nextok, real_checkpoint, prompts):
    draft = nextok("pull", real_checkpoint, "--weights", "f16").stdout.strip()
    variables = {"NEXTOK_TEST_DRAFT": draft, "NEXTOK_TEST_PROMPTS": str(prompts)}
    check("DraftsLeaveTokensAndLogprobsAsTheyWere", **variables)


def test_the_example_completes_a_word(bin_dir, real_model):
    lines = subprocess.check_output([bin_dir / "keystrokes", real_model], text=True).splitlines()
    assert lines[2].startswith("Paris is the capital of Franc[e")
    assert not any(line.endswith(" 0 cached") for line in lines[1:])
    assert any(line.startswith("Once upon a time") and len(line) > 30 for line in lines)


def test_the_events_example_answers_as_the_command_does(nextok, bin_dir, real_model):
    question = "What is the capital of France?"
    answer = subprocess.check_output([bin_dir / "events", real_model, question], text=True)
    assert "Paris" in answer
    flags = ["-m", real_model, "--system", "Answer in one sentence.", "--max-tokens", 64]
    assert nextok("generate", question, *flags).stdout == answer + "\n"


def test_the_command_drafts_without_changing_the_text(generate, real_model):
    plain = generate("--draft", "none", "--draft-tokens", 2)
    assert plain["speculation"] == {"drafted": 0, "accepted": 0}
    assert "no effect" in plain["warnings"][0]
    assert generate("--draft", "lookup")["tokens"] == plain["tokens"]
    assert generate("--draft", real_model, "--draft-mode", "coupled")["tokens"] == plain["tokens"]
    # A model that drafts for itself is always right: after the first token, 5 windows of 3.
    fixed = ["--draft-mode", "rejection", "--draft-tokens", 2, "--ignore-eos"]
    assert generate("--draft", real_model, *fixed)["speculation"] == {"drafted": 10, "accepted": 10}


def test_a_draft_model_with_another_vocabulary_is_refused(nextok, real_model, tiny_model):
    error = nextok.refuses("generate", "Hi", "-m", real_model, "--draft", tiny_model)
    assert "another vocabulary" in error
    assert "49152" in error


@pytest.mark.parametrize("runtime", ["native", "llamacpp"])
def test_a_saved_state_spares_another_process_the_prompt(generate, tmp_path, runtime):
    state = tmp_path / "state"
    cold = generate("--runtime", runtime, "--save-state", state)
    warm = generate("--runtime", runtime, "--load-state", state)
    assert cold["usage"]["cached_tokens"] == 0
    assert warm["usage"]["cached_tokens"] == warm["usage"]["prompt_tokens"] - 1
    other = generate("--runtime", runtime, "--load-state", state, prompt=PROMPT + " Twice.")
    assert 15 < other["usage"]["cached_tokens"] < warm["usage"]["prompt_tokens"]
    if runtime == "native":
        assert warm["tokens"] == cold["tokens"]
        assert other["tokens"] == generate(prompt=PROMPT + " Twice.")["tokens"]


def test_the_command_refuses_a_bad_state_with_the_cause(nextok, tiny_model, real_model, tmp_path):
    state = tmp_path / "state"
    command = ["generate", "Hi", "--max-tokens", 2, "-m"]
    nextok(*command, tiny_model, "--save-state", state)
    assert "another model" in nextok.refuses(*command, real_model, "--load-state", state)
    state.write_bytes(state.read_bytes()[:-1])
    assert "cut short" in nextok.refuses(*command, tiny_model, "--load-state", state)
    assert "folder" in nextok.refuses(*command, tiny_model, "--save-state", tmp_path / "no/state")
    assert "already" in nextok.refuses(*command, tiny_model, "--save-state", tiny_model)
    twice = ["--save-state", f"{tmp_path}/./new", "--dump-logits", tmp_path / "new"]
    assert "already" in nextok.refuses(*command, tiny_model, *twice)
