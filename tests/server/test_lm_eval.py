"""lm-evaluation-harness on a local task: the server, beside transformers on the same weights."""

import json
import os
import subprocess

import pytest

from support.pypi import python_with

pytestmark = pytest.mark.full

QUESTIONS = [
    ("The capital of France is", ["Paris", "Berlin", "a kind of cheese"]),
    ("Water freezes at zero degrees", ["Celsius", "of separation", "🙂 café"]),
    ("Two plus two equals", ["four", "seventeen", "Tuesday afternoon"]),
    ("Once upon a", ["time, there was", "table", "naïve 日本"]),
    ("The cat sat on the mat. " * 20 + "The cat sat on the", ["mat.", "roof.", "piano."]),
]


def write_tasks(folder):
    data = folder / "questions.jsonl"
    data.write_text("".join(json.dumps({"q": q, "a": a}) + "\n" for q, a in QUESTIONS))
    common = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "doc_to_text": "{{q}}",
    }
    tasks = {
        "choose": {"output_type": "multiple_choice", "doc_to_choice": "a", "doc_to_target": 0},
        "write": {
            "output_type": "generate_until",
            "doc_to_target": "{{a[0]}}",
            "generation_kwargs": {"until": ["."], "max_gen_toks": 8, "do_sample": False},
        },
    }
    for name, task in tasks.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"task": name} | common | task))


def evaluate(python, folder, model, arguments):
    """Each task's answers, in the order of the questions."""
    command = [python, "-m", "lm_eval", "--model", model, "--model_args", arguments]
    command += ["--tasks", "choose,write", "--include_path", folder, "--device", "cpu"]
    command += ["--batch_size", "6", "--log_samples", "--output_path", folder / model]
    env = os.environ | {"HF_HOME": str(folder / "home"), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]

    def answers(task):
        (file,) = (folder / model).rglob(f"samples_{task}_*.jsonl")
        samples = sorted(map(json.loads, file.read_text().splitlines()), key=lambda s: s["doc_id"])
        return [answer for sample in samples for answer in sample["filtered_resps"]]

    return answers("choose"), answers("write")


def test_local_completions_agrees_with_transformers(serve, real_checkpoint, tmp_path):
    python = python_with("lm-eval[api]==0.4.13", "accelerate==1.16.0")
    write_tasks(tmp_path)
    server = serve("--weights", "f32", "--kv", "f32", model=real_checkpoint)
    remote = f"model=smol,base_url={server.url}/v1/completions,tokenizer_backend=remote"
    scores, texts = evaluate(python, tmp_path, "local-completions", remote)
    local = f"pretrained={real_checkpoint},dtype=float32"
    wanted_scores, wanted_texts = evaluate(python, tmp_path, "hf", local)

    assert len(scores) == 15
    likelihoods = [float(likelihood) for likelihood, _ in scores]
    assert likelihoods == pytest.approx([float(wanted) for wanted, _ in wanted_scores], abs=1e-3)
    assert [greedy for _, greedy in scores] == [greedy for _, greedy in wanted_scores]
    assert {str(greedy) for _, greedy in scores} == {"True", "False"}
    assert texts == wanted_texts
