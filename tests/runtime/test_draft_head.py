"""Qwen3.5's head for multi-token prediction, against a PyTorch reference and once it is trained."""

import copy
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import PreTrainedTokenizerFast

from support.families import FULL, LINEAR, VOCABULARY, load_reference, make_family
from support.llama_converter import convert


class Head(torch.nn.Module):
    """transformers has no such head, so this builds one from the model's own parts."""

    def __init__(self, text_model):
        super().__init__()
        width = text_model.config.hidden_size
        attention_layer = text_model.layers[text_model.config.layer_types.index(FULL)]
        self.pre_fc_norm_embedding = copy.deepcopy(text_model.norm)
        self.pre_fc_norm_hidden = copy.deepcopy(text_model.norm)
        self.fc = torch.nn.Linear(2 * width, width, bias=False)
        self.layers = torch.nn.ModuleList([copy.deepcopy(attention_layer)])
        self.norm = copy.deepcopy(text_model.norm)

    def forward(self, text_model, hidden, next_tokens):
        """Row i of the result predicts what follows next_tokens[i], which followed hidden[i]."""
        token = self.pre_fc_norm_embedding(text_model.embed_tokens(next_tokens))
        stream = self.fc(torch.cat([token, self.pre_fc_norm_hidden(hidden)], dim=-1))
        count = stream.shape[1]
        angles = text_model.rotary_emb(stream, torch.arange(count).expand(3, 1, count))
        mask = torch.full((1, 1, count, count), -torch.inf).triu(1)
        return self.norm(self.layers[0](stream, position_embeddings=angles, attention_mask=mask))


def load_with_head(folder):
    model = load_reference(folder)
    text_model = getattr(model.model, "language_model", model.model)
    head = Head(text_model)
    tensors = load_file(folder / "model.safetensors").items()
    head.load_state_dict({name[4:]: tensor for name, tensor in tensors if name.startswith("mtp.")})
    return model, text_model, head


@pytest.mark.parametrize("name", ["qwen3_5_mtp", "qwen3_5_moe_mtp"])
def test_its_logits_are_those_of_the_reference(program, nextok, tmp_path, name):
    folder = make_family(tmp_path / "model", name)
    model, text_model, head = load_with_head(folder)
    evaluated = 300
    tokens = torch.randint(VOCABULARY, (1, evaluated + 3), generator=torch.manual_seed(1))
    with torch.no_grad():
        hidden = text_model(tokens[:, :evaluated]).last_hidden_state
        while hidden.shape[1] < tokens.shape[1]:
            # Beyond the model's rows, the head goes on from its own.
            rows = head(text_model, hidden, tokens[:, 1 : hidden.shape[1] + 1])
            hidden = torch.cat([hidden, rows[:, -1:]], dim=1)
        expected = model.lm_head(hidden[0, evaluated:]).numpy()

    imported = nextok("pull", folder, "--weights", "f32").stdout.strip()
    whole = convert(folder, tmp_path / "whole.gguf")
    trunk = convert(folder, tmp_path / "trunk.gguf", "--no-mtp")
    apart = convert(folder, tmp_path / "head.gguf", "--mtp")
    for files in [(imported, ""), (whole, ""), (trunk, apart)]:
        output = program("draft_logits")(*files, evaluated, *tokens[0].tolist(), text=False).stdout
        actual = np.frombuffer(output, np.float32).reshape(expected.shape)
        assert np.abs(actual - expected).max() < 1e-4


SYMBOLS = 61


def chains(first, second, length):
    """Each symbol follows from the one before the last, so a head needs the model's hidden row."""
    symbols = [first, second]
    while len(symbols) < length:
        symbols.append((symbols[-2] + 1) % SYMBOLS)
    return torch.stack(symbols, dim=-1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A checkpoint that has learned those chains, and the start of one as text."""
    sizes = {"num_hidden_layers": 2, "layer_types": [LINEAR, FULL], "linear_num_value_heads": 2}
    folder = make_family(tmp_path_factory.mktemp("trained"), "qwen3_5_mtp", **sizes)
    model, text_model, head = load_with_head(folder)
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    ids = torch.tensor(tokenizer.convert_tokens_to_ids([chr(0x30 + i) for i in range(SYMBOLS)]))
    optimizer = torch.optim.Adam([*model.parameters(), *head.parameters()], lr=0.005)
    torch.manual_seed(0)
    for _ in range(120):
        tokens = ids[chains(*torch.randint(SYMBOLS, (2, 12)), length=24)]
        hidden = text_model(tokens[:, :-1]).last_hidden_state
        ahead = head(text_model, hidden[:, :-1], tokens[:, 1:-1])
        logits = model.lm_head(torch.cat([hidden[:, 1:], ahead], dim=1))
        wanted = torch.cat([tokens[:, 2:], tokens[:, 2:]], dim=1)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), wanted).backward()
        optimizer.step()
    tensors = model.state_dict() | {f"mtp.{name}": each for name, each in head.state_dict().items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder, tokenizer.decode(ids[chains(torch.tensor(0), torch.tensor(30), 4)])


@pytest.mark.parametrize("mode", ["match", "coupled", "rejection"])
def test_a_trained_head_has_its_drafts_accepted(nextok, trained, mode):
    folder, prompt = trained

    def reply(*flags):
        sampling = ["--raw", "--json", "--seed", 1, "--temperature", 0.5, "--max-tokens", 16]
        return json.loads(nextok("generate", "-m", folder, *sampling, *flags, prompt).stdout)

    fixed = ["--draft-mode", mode, "--draft-tokens", 1, "--draft-adapts=false"]
    drafted = reply(*fixed)
    assert mode == "rejection" or drafted["text"] == reply("--draft", "none")["text"]
    assert drafted["speculation"]["accepted"] >= 6  # Of the 7 that 16 tokens have room for.
    # No token comes twice, so a lookup has nothing to offer.
    assert reply("--draft", "lookup", *fixed)["speculation"]["accepted"] == 0
