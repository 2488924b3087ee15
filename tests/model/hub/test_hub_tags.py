"""Quantisation tags, revisions and addresses in a model's name."""

import json
import shutil
from contextlib import closing

import pytest
from mock_hub import COMMIT, NAME, REPO, gguf

from support.served import Served

OLD = "b" * 40
QUANTS = [
    "m-BF16.gguf",
    "m-F16.gguf",
    "m-IQ4_XS.gguf",
    "m-Q4_K.gguf",
    "m-Q4_K_M.gguf",
    "m-UD-Q4_K_M.gguf",
    "m-UD-Q4_K_XL.gguf",
    "m.q5_0.gguf",
    "m_q6_k.gguf",
    "mmproj-Q8_0.gguf",
    "Q8_0/m-00001-of-00002.gguf",
    "Q8_0/m-00002-of-00002.gguf",
]


def offer(hub, names):
    hub.files = {name: gguf(seed, 100) for seed, name in enumerate(names)}


@pytest.mark.parametrize(
    ("tag", "files"),
    [
        ("", QUANTS[4:5]),
        (":latest", QUANTS[4:5]),
        (":q4_k_m", QUANTS[4:5]),
        (":F16", QUANTS[1:2]),
        (":Q4_K", QUANTS[3:4]),
        (":UD-Q4_K_M", QUANTS[5:6]),
        (":Q4_K_XL", QUANTS[6:7]),
        (":Q5_0", QUANTS[7:8]),
        (":Q6_K", QUANTS[8:9]),
        (":Q8_0", QUANTS[10:]),
    ],
)
def test_a_tag_chooses_one_model_and_then_needs_no_network(hub, pull, tag, files):
    offer(hub, QUANTS)
    path = pull(REPO + tag)
    assert (path, hub.downloaded()) == (pull.repo / "snapshots" / COMMIT / files[0], files)
    hub.seen.clear()
    again = pull.run(REPO + tag)
    assert (again.stdout, again.stderr, hub.seen) == (f"{path}\n", "", [])


def test_a_tag_wins_over_a_checkpoint_and_a_bare_name_falls_back_on_q8_0(hub, pull):
    offer(hub, ["m-F16.gguf", "m-Q8_0.gguf"])
    assert pull(REPO).name == "m-Q8_0.gguf"
    hub.files["model.safetensors"] = b""
    assert pull(f"{REPO}:f16").name == "m-F16.gguf"


def test_a_tag_that_means_none_or_several_lists_what_there_is(hub, pull):
    offer(hub, ["1b-Q4_0.gguf", "3b-Q4_0.gguf", "3b-Q6_K.gguf", "mmproj-F16.gguf"])
    error = pull.refuses(f"{REPO}:F16")
    assert "no GGUF for 'F16'" in error
    assert "(it has 1b-Q4_0.gguf, 3b-Q4_0.gguf, 3b-Q6_K.gguf)" in error
    error = pull.refuses(f"{REPO}:Q4_0")
    assert "more than one" in error
    assert "(it has 1b-Q4_0.gguf, 3b-Q4_0.gguf)" in error
    hub.files = {"model.safetensors": b""}
    assert "leave out the tag" in pull.refuses(f"{REPO}:Q4_0")
    assert hub.downloads() == []


@pytest.mark.parametrize("is_listed", [True, False])
def test_what_is_cached_does_not_change_the_meaning_of_a_tag(hub, pull, is_listed):
    offer(hub, QUANTS)
    variant = pull(f"{REPO}:UD-Q4_K_M")
    if is_listed:
        assert "wholly cached" in pull.refuses(f"{REPO}:Q4_K_M", HF_HUB_OFFLINE=1)
    else:  # As another tool leaves a cache.
        shutil.rmtree(pull.repo / ".listings")
        guess = pull.run(f"{REPO}:Q4_K_M", HF_HUB_OFFLINE=1)
        assert guess.stdout == f"{variant}\n"
        assert f"its {variant.name} for 'Q4_K_M'" in guess.stderr
    assert pull(f"{REPO}:Q4_K_M").name == "m-Q4_K_M.gguf"


@pytest.mark.parametrize(
    "name",
    [
        f"{REPO}@v1",
        f"{REPO}@v1:tiny.gguf",
        f"{REPO}:tiny.gguf@v1",
        f"{REPO}:TINY@v1",
        f"{REPO}@{OLD}",
        f"{REPO}@refs/pr/3",
        f"hf.co/{REPO}@v1",
        f"https://hf.co/{REPO}/tree/v1",
        f"https://hf.co/{REPO}/tree/refs%2Fpr%2F3",
        f"https://hf.co/{REPO}/blob/refs/pr/3/tiny.gguf",
    ],
)
def test_a_revision_is_kept_apart_from_main(hub, pull, name):
    hub.revisions = dict.fromkeys(["v1", "refs/pr/3", OLD], (OLD, {"tiny.gguf": gguf(1)}))
    main = pull(NAME)
    assert "wholly cached" in pull.refuses(name, HF_HUB_OFFLINE=1)
    old = pull(name)
    assert (old.parent.name, old.read_bytes()) == (OLD, gguf(1))
    hub.seen.clear()
    assert (pull(name), pull(NAME), hub.seen) == (old, main, [])


def test_a_model_stays_when_another_pull_moves_its_branch(hub, pull):
    hub.revisions["dev"] = (OLD, {"tiny.gguf": gguf(1)})
    first = pull(f"{NAME}@dev")
    hub.revisions["dev"] = ("c" * 40, {"tiny.gguf": gguf(2), "new.gguf": gguf(3)})
    pull(f"{REPO}@dev:new.gguf")
    assert pull(f"{NAME}@dev") == first


def test_a_missing_revision_and_a_substituted_commit_are_errors(hub, pull):
    assert f"'{REPO}@v9': the repository has no such branch" in pull.refuses(f"{REPO}@v9")
    hub.revisions[OLD] = (COMMIT, hub.files)
    assert f"in place of {OLD}" in pull.fails(f"{REPO}@{OLD}")


@pytest.mark.parametrize(
    "address",
    [
        f"hf.co/{REPO}:Q4_K_M",
        f"huggingface.co/{REPO}",
        f"https://huggingface.co/{REPO}/",
        f"https://huggingface.co/{REPO}?library=llama-cpp#use",
        f"https://huggingface.co/{REPO}/tree/main",
        f"https://huggingface.co/{REPO}/blob/main/a%20b/m-Q4_K_M.gguf",
        f"https://huggingface.co/{REPO}/resolve/main/a%20b/m-Q4_K_M.gguf?download=true",
        f"MIRROR/{REPO}",
    ],
)
def test_an_address_names_a_model_at_the_endpoint(hub, pull, address):
    offer(hub, ["a b/m-Q4_K_M.gguf", "m-Q8_0.gguf"])
    path = pull(address.replace("MIRROR", hub.url))
    assert path == pull.repo / "snapshots" / COMMIT / "a b/m-Q4_K_M.gguf"


@pytest.mark.parametrize("user", ["", "hf.co:secret@"])
def test_an_address_on_another_host_is_refused_and_gets_no_request(hub, other, pull, user):
    host = other.url.removeprefix("http://")
    error = pull.refuses(f"http://{user}{host}/{REPO}/resolve/main/tiny.gguf", HF_TOKEN="token")
    assert f"is on {host}, which is not the Hugging Face hub" in error
    assert (hub.seen, other.seen) == ([], [])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("llama3.2:1b", "Ollama's library is not read"),
        ("ollama.com/library/gemma3", "Ollama's library is not read"),
        ("typo.gguf", "expected a GGUF file"),
        ("hf.co/acme", "not the address of a model"),
        (f"hf.co/datasets/{REPO}", "not the address of a model"),
        (f"hf.co/{REPO}/blob/main/README.md/x", "the colon must be followed"),
        (f"hf.co/{REPO}/blob/main/%2e%2e/a.gguf", "the colon must be followed"),
        (f"{REPO}@", "the @ must be followed"),
        (f"{REPO}@../../x", "the @ must be followed"),
        (f"{REPO}@a:b@c", "the colon must be followed"),
    ],
)
def test_a_name_that_cannot_work_says_why(hub, pull, name, words):
    assert words in pull.refuses(name)
    assert hub.seen == []


def test_a_download_names_its_model(hub, pull):
    assert f"downloading tiny.gguf of {REPO}: 100%" in pull.run(REPO).stderr


def test_a_download_of_the_default_model_says_that_it_is_one(hub, pull):
    hub.repo = "HuggingFaceTB/SmolLM2-360M-Instruct"
    first = pull.run().stderr.splitlines()[0]
    assert first == f"getting the default model, {hub.repo}; -m names another"
    assert pull.run().stderr == ""


def test_serve_hf_serves_that_model_or_fails(nextok, hub, pull, tiny, tmp_path):
    hub.files = {"m-Q4_K_M.gguf": tiny().read_bytes(), "m-Q8_0.gguf": gguf()}
    env = {name: str(value or "") for name, value in pull.env.items()}
    with closing(Served(nextok, tmp_path / "log", "-hf", f"{REPO}:Q4_K_M", env=env)) as server:
        assert server.ok("/v1/models")["data"][0]["id"] == f"{REPO}:Q4_K_M"
        text = server.complete("a", max_tokens=4)["choices"][0]["text"]
    local = nextok("generate", "-m", tiny(), "--raw", "-p", "a", "-n", 4, "--json")
    assert text == json.loads(local.stdout)["text"]
    for rest in (["acme/absent"], [f"{REPO}:Q2_K"], []):
        nextok.refuses("serve", "--port=0", "-hf", *rest, env=pull.env)
