"""Holds a transformers model to a JSON schema, with llguidance's bit mask.

usage: python llguidance_json.py MODEL
"""

import json
import sys
from typing import Any

import llguidance
import llguidance.hf
import llguidance.numpy
import torch
import transformers

import nextok

SCHEMA = {
    "type": "object",
    "properties": {
        "animal": {"type": "string", "pattern": "^[a-z]{3,12}$"},
        "legs": {"type": "integer", "minimum": 0, "maximum": 8},
    },
    "required": ["animal", "legs"],
    "additionalProperties": False,
    "x-guidance": {"whitespace_flexible": False},
}


def generate(model: Any, tokenizer: Any, prompt: str) -> str:
    tokens = llguidance.hf.from_tokenizer(tokenizer, n_vocab=model.config.vocab_size)
    matcher = llguidance.LLMatcher(tokens, llguidance.LLMatcher.grammar_from_json_schema(SCHEMA))
    mask = llguidance.numpy.allocate_token_bitmask(1, tokens.vocab_size)

    sampler = nextok.Sampler(temperature=0.8, top_k=40, seed=7)
    history = sampler.history(tokenizer.encode(prompt))
    cache, unseen = None, history.tokens
    while not matcher.is_stopped():
        output = model(torch.tensor([unseen]), past_key_values=cache)
        llguidance.numpy.fill_next_token_bitmask(matcher, mask)
        token = sampler.sample(output.logits[0, -1], history=history, mask=mask)
        history.push(token)
        matcher.consume_token(token)
        cache, unseen = output.past_key_values, [token]
    if matcher.is_error():
        raise RuntimeError(matcher.get_error())
    return str(tokenizer.decode(history.reply, skip_special_tokens=True))


if __name__ == "__main__":
    with torch.inference_mode():
        text = generate(
            transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1]),
            transformers.AutoTokenizer.from_pretrained(sys.argv[1]),
            "A pet, in JSON: ",
        )
    print(json.dumps(json.loads(text)))
