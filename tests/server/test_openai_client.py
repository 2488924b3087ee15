"""The official client, on the real model."""

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

PROMPT = "The capital of France is"


@pytest.fixture(scope="module")
def client(real_server):
    with openai.OpenAI(base_url=f"{real_server.url}/v1", api_key="none", max_retries=0) as client:
        yield client


def test_models(client):
    assert [model.id for model in client.models.list()] == ["smol"]
    assert client.models.retrieve("gpt-4o").id == "smol"


def test_a_completion_plain_and_streamed(client):
    ask = {"model": "any", "prompt": PROMPT, "max_tokens": 12, "stop": ".", "temperature": 0}
    plain = client.completions.create(**ask)
    assert (plain.choices[0].text, plain.choices[0].finish_reason) == (" Paris", "stop")
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = client.completions.create(**ask, **options)
    assert "".join(chunk.choices[0].text for chunk in chunks) == " Paris"
    assert last.usage.prompt_tokens_details.cached_tokens == plain.usage.prompt_tokens - 1
    assert last.nextok["settings"]["stop"] == {"value": ["."], "source": "request"}


def test_prompt_logprobs_agree_with_transformers(client, real_checkpoint):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    text = "It was a bright cold day in April, and the café was full of people. " * 5
    ids = AutoTokenizer.from_pretrained(real_checkpoint)(text, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(real_checkpoint, dtype=torch.float32)
    with torch.no_grad():
        wanted = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]
    response = client.completions.create(model="", prompt=text, echo=True, logprobs=0, max_tokens=0)
    scores = response.choices[0].logprobs
    # The server's weights have 8 bits.
    assert (torch.tensor(scores.token_logprobs[1:]) - wanted).abs().mean() < 0.05
    for token, offset in zip(scores.tokens, scores.text_offset, strict=True):
        assert text[offset:].startswith(token)


def test_errors_become_the_clients_own(client):
    with pytest.raises(openai.BadRequestError) as refused:
        client.completions.create(model="", prompt=PROMPT, top_p=2, stream=True)
    assert refused.value.param == "top_p"
    nothing_left = {"banned_tokens": list(range(49152))}
    stream = client.completions.create(
        model="", prompt=PROMPT, stream=True, extra_body=nothing_left
    )
    with pytest.raises(openai.APIError, match="candidate"):
        list(stream)


def test_a_chat_plain_and_streamed(client):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    ask = {"model": "gpt-4o", "messages": messages, "max_completion_tokens": 30}
    ask |= {"n": 2, "temperature": 0.3, "seed": 1, "logprobs": True, "top_logprobs": 2}
    raw = client.chat.completions.with_raw_response.create(**ask)
    plain = ChatCompletion.model_validate_json(raw.text, strict=True)
    with client.chat.completions.stream(**ask, stream_options={"include_usage": True}) as stream:
        for event in stream:
            if event.type == "chunk":
                ChatCompletionChunk.model_validate(event.chunk.to_dict(), strict=True)
        streamed = stream.current_completion_snapshot
    for one, other in zip(plain.choices, streamed.choices, strict=True):
        assert "Paris" in one.message.content
        assert (one.message.content, one.finish_reason) == (
            other.message.content,
            other.finish_reason,
        )
        assert "".join(token.token for token in one.logprobs.content) == one.message.content
        assert one.logprobs.content == other.logprobs.content
    assert streamed.usage.total_tokens == plain.usage.total_tokens

    messages += [plain.choices[0].message, {"role": "user", "content": "And of Italy?"}]
    second = client.chat.completions.create(model="", messages=messages, max_tokens=12)
    assert "Italy" in second.choices[0].message.content
    assert second.usage.prompt_tokens_details.cached_tokens > plain.usage.prompt_tokens
    assert second.nextok["warnings"] == []
