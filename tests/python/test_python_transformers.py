"""model.generate(custom_generate=...), against transformers' own loop."""

import pytest
import tokenizers
import torch
import transformers

import nextok
from nextok.transformers import generate, vocabulary_of

PROMPTS = ["The quick brown fox jumps", "In 2024"]


@pytest.fixture(scope="module")
def model(checkpoint):
    torch.set_num_threads(1)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint)
    model.generation_config = transformers.GenerationConfig(eos_token_id=498, pad_token_id=496)
    return model


@pytest.fixture(scope="module")
def tokenizer(checkpoint):
    return transformers.AutoTokenizer.from_pretrained(
        checkpoint, padding_side="left", pad_token="<|endoftext|>"
    )


@pytest.fixture
def run(model, tokenizer):
    def call(prompts=PROMPTS, ours=True, **options):
        inputs = tokenizer(prompts, return_tensors="pt", padding=True)
        options = {"max_new_tokens": 16, "custom_generate": generate if ours else None} | options
        return model.generate(**inputs, **options)

    return call


class Recorder:
    def __init__(self):
        self.events = []

    def put(self, tokens):
        self.events.append(tokens.tolist())

    def end(self):
        self.events.append("end")


@pytest.mark.parametrize("prompts", [PROMPTS[:1], PROMPTS])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"repetition_penalty": 0.7},
        {"repetition_penalty": 1.3, "no_repeat_ngram_size": 1, "renormalize_logits": True},
        {"use_cache": False},
        {"eos_token_id": list(range(60)), "min_new_tokens": 3},
        {"stopping_criteria": [lambda ids, _: ids[:, -1] % 5 == 0]},
    ],
)
def test_greedy_equals_transformers(run, prompts, options):
    ours, theirs = Recorder(), Recorder()
    sequences = run(prompts, streamer=ours, **options)
    assert sequences.tolist() == run(prompts, False, streamer=theirs, **options).tolist()
    assert ours.events == theirs.events


def test_stop_strings_work_as_in_transformers(run, tokenizer):
    whole = run()
    stop = next(text for t in whole[0, -12:] if (text := tokenizer.decode(t)).isascii())
    options = {"stop_strings": [stop], "tokenizer": tokenizer}
    assert run(**options).tolist() == run(ours=False, **options).tolist() != whole.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.5, "top_k": 0, "top_p": 0.6},
        {"temperature": 1.7, "top_k": 30, "min_p": 0.4, "repetition_penalty": 0.6},
        {"temperature": 0.6, "top_k": 9, "typical_p": 0.5},
        {"temperature": 0.6, "top_h": 0.6, "top_p": 0.9},
        {"top_k": 0, "logits_processor": [transformers.TopPLogitsWarper(0.1, -3.0)]},
    ],
)
def test_each_setting_applies_once_and_in_the_order_of_transformers(run, options):
    options = options | {"do_sample": True, "max_new_tokens": 1, "return_dict_in_generate": True}
    theirs = run(PROMPTS[:1], False, output_scores=True, **options).scores[0][0]
    assert torch.equal(run(PROMPTS[:1], output_scores=True, **options).scores[0][0], theirs)
    [reply] = run(PROMPTS[:1], logprob_level="tokens", top_logprobs=20, **options).replies
    policy, expected = (
        reply.logprobs.tokens[0].policy,
        torch.distributions.Categorical(logits=theirs),
    )
    assert policy.entropy == pytest.approx(float(expected.entropy()), abs=1e-3)
    for each in policy.alternatives:
        assert each.logprob == pytest.approx(float(expected.logits[each.token]), abs=1e-3)


def test_a_seed_gives_one_text_whatever_the_batch(run):
    options = {"do_sample": True, "seed": 7, "ignore_eos": True, "num_return_sequences": 2}
    together = run(**options)[:, -16:].tolist()
    assert together[2:] == run(PROMPTS[1:], **options)[:, -16:].tolist()
    assert together[0] != together[1]


def test_with_no_seed_torch_provides_them(run):
    def sample():
        transformers.set_seed(1)
        return run(PROMPTS[:1] * 2, do_sample=True).tolist()

    first, second = sample()
    assert first != second
    assert sample() == [first, second]


def test_our_settings_in_a_generation_config_are_named(run):
    config = transformers.GenerationConfig(seed=7, logit_bias={300: 50}, do_sample=True)
    with pytest.warns(nextok.NextokWarning) as caught:
        assert run(generation_config=config, logit_bias={301: 50})[0, -1] == 301
    assert [str(each.message).split()[0] for each in caught] == ["seed"]


def test_masks_apply(run, tokenizer):
    [newline] = tokenizer.encode("\n")
    options = {"logit_bias": {newline: 50}, "tokenizer": tokenizer}
    assert run(**options)[0, -1] == newline
    assert newline not in run(single_line=True, **options)


def test_dry_gets_its_breakers_from_the_tokenizer(run, tokenizer):
    options = {"logit_bias": {300: 50}, "tokenizer": tokenizer}
    assert run(**options)[0, -16:].tolist() == [300] * 16
    assert run(dry_multiplier=100, **options)[0, -16:].tolist() != [300] * 16


def test_healing_continues_each_prompt_as_the_engine_does(run, tokenizer, checkpoint):
    prompts = ["The quick brown fox jum", "the la"]
    options = {"token_healing": True, "ignore_eos": True}
    output = run(prompts, tokenizer=tokenizer, return_dict_in_generate=True, **options)
    texts = tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
    assert texts == [p + reply.text for p, reply in zip(prompts, output.replies, strict=True)]
    engine = nextok.Engine(checkpoint, threads=1, context=256)
    for prompt, reply in zip(prompts, output.replies, strict=True):
        sequence = engine.sequence(prompt, raw=True, temperature=0, max_tokens=3, **options)
        assert len(sequence.tokens) < len(tokenizer.encode(prompt))
        tokens = sequence.run().tokens
        assert tokens == reply.tokens[: max(3, len(tokens))]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_beams": 2}, "num_beams"),
        ({"prompt_lookup_num_tokens": 2}, "prompt_lookup_num_tokens"),
        ({"banned_strings": ["a"]}, "does not support banned_strings"),
        ({"max_tokens": 2}, "max_new_tokens"),
        ({"single_line": True}, "single_line needs the tokens' text"),
        ({"logprob_level": "tokens"}, "needs return_dict_in_generate"),
        ({"do_sample": True, "top_h": 0.5, "banned_tokens": [1]}, "after TopHLogitsWarper"),
        ({"token_healing": True, "streamer": Recorder()}, "streamer"),
    ],
)
def test_refuses_by_name(run, options, cause):
    with pytest.raises(nextok.SettingError, match=cause):
        run(**options)


def test_refuses_an_assistant_that_transformers_would_drop(run, model):
    with pytest.raises(nextok.SettingError, match="assistant_model"):
        run(PROMPTS[:1], assistant_model=model)


def test_reads_the_bytes_of_both_kinds_of_tokenizer(tokenizer):
    text = "café 🙂\n\t<think>日本語"
    assert vocabulary_of(tokenizer).text(tokenizer.encode(text + "<|pause|>")) == text
    words = {"<unk>": 0, "</s>": 1, "▁Hello": 2, "▁world": 3, "<0x0A>": 4}
    backend, steps = tokenizers.Tokenizer(tokenizers.models.WordLevel(words)), tokenizers.decoders
    backend.decoder = steps.Sequence(
        [steps.Replace("▁", " "), steps.ByteFallback(), steps.Fuse(), steps.Strip(" ", 1, 0)]
    )
    pieces = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    assert vocabulary_of(pieces).text([2, 3, 4, 1]) == "Hello world\n"
