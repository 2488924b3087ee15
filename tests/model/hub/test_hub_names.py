"""Which files a model's name stands for, and where they are kept."""

import hashlib
import shutil

import pytest
from mock_hub import COMMIT, NAME, REPO, gguf

PARTS = [f"q8/big-{part:05}-of-00003.gguf" for part in (1, 2, 3)]


def test_a_file_lands_in_the_standard_layout(pull):
    path = pull(NAME)
    assert path == pull.repo / "snapshots" / COMMIT / "tiny.gguf"
    assert str(path.readlink()) == f"../../blobs/{pull.blob(gguf()).name}"
    assert path.read_bytes() == gguf()
    assert (pull.repo / "refs/main").read_text() == COMMIT


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({"XDG_CACHE_HOME": "~/x"}, "x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/x", "HF_HOME": "~/h"}, "h/hub"),
        ({"HF_HOME": "~/h", "HF_HUB_CACHE": "~/c"}, "c"),
        ({"HF_HUB_CACHE": "./relative/"}, "relative"),
        ({"HF_HUB_CACHE": ""}, ".cache/huggingface/hub"),
    ],
)
def test_where_the_cache_is(pull, env, folder):
    path = pull(NAME, **env)
    assert path.parents[3] == pull.home / folder
    assert path.read_bytes() == gguf()


def test_a_cached_model_makes_no_request(hub, pull):
    path = pull(NAME)
    hub.seen.clear()
    assert pull(NAME) == pull(NAME, HF_HUB_OFFLINE=1) == path
    assert hub.seen == []


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_makes_no_request(hub, pull, variable):
    error = pull.refuses(NAME, **{variable: "True"})
    assert NAME in error
    assert variable in error
    assert hub.seen == []
    assert pull(NAME, **{variable: "0"}).exists()


@pytest.mark.parametrize("marked", [True, False])
def test_a_pulled_file_stays_when_another_pull_moves_main(hub, pull, marked):
    old = pull(NAME)
    if not marked:  # As huggingface_hub leaves a cache.
        shutil.rmtree(pull.repo / ".was_main")
    hub.commit = "b" * 40
    hub.files = {"tiny.gguf": gguf(2), "new.gguf": gguf(1)}
    pull(f"{REPO}:new.gguf")
    hub.seen.clear()
    result = pull.run(NAME)
    assert (result.stdout, result.stderr, hub.seen) == (f"{old}\n", "", [])
    (pull.repo / "refs/main").unlink()
    assert pull(NAME).read_bytes() == gguf(2)
    assert pull(NAME).read_bytes() == gguf(2)


def test_a_commit_may_have_64_digits(hub, pull):
    hub.commit = "c" * 64
    data = hub.files["tiny.gguf"]
    hub.etags["tiny.gguf"] = hashlib.sha256(b"blob %d\0" % len(data) + data).hexdigest()
    assert pull(NAME).parent.name == hub.commit
    assert pull(NAME, HF_HUB_OFFLINE=1).read_bytes() == data


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({"HF_HOME": "$HOME/x"}, "x/hub"),
        ({"HF_HUB_CACHE": "~/${PART}s/$PART.$", "PART": "p"}, "ps/p.$"),
        ({"HF_HOME": "${HOME}/$ABSENT", "ABSENT": None}, "$ABSENT/hub"),
    ],
)
def test_variables_in_a_folder_are_expanded(pull, env, folder):
    assert pull(NAME, **env).is_relative_to(pull.home / folder / "models--acme--tiny")


def test_a_file_of_another_branch_is_used_only_without_the_hub(hub, pull, dead_url):
    old = pull(NAME)
    hub.commit = "b" * 40
    hub.files["new.gguf"] = gguf(1)
    pull(f"{REPO}:new.gguf")
    shutil.rmtree(pull.repo / ".was_main")
    for env in ({"HF_HUB_OFFLINE": 1}, {"HF_ENDPOINT": dead_url}):
        result = pull.run(NAME, **env)
        assert result.stdout == f"{old}\n"
        assert "may not be its main branch" in result.stderr
    assert pull(NAME).parent.name == hub.commit
    assert hub.downloaded() == ["tiny.gguf", "new.gguf"]


def test_a_name_that_needs_escaping(hub, pull):
    hub.files = {"a b/é#1?%41.gguf": gguf()}
    assert pull(f"{REPO}:a b/é#1?%41.gguf").read_bytes() == gguf()


@pytest.mark.parametrize("name", [REPO, f"{REPO}:{PARTS[0]}", f"{REPO}:{PARTS[1]}"])
def test_a_split_gguf_gets_all_its_parts(hub, pull, name):
    hub.files = {part: gguf(seed) for seed, part in enumerate(PARTS)}
    snapshot = pull.repo / "snapshots" / COMMIT
    assert pull(name) == snapshot / PARTS[0]
    (snapshot / PARTS[2]).unlink()
    assert "wholly cached" in pull.refuses(name, HF_HUB_OFFLINE=1)
    pull(name)
    assert {part: (snapshot / part).read_bytes() for part in PARTS} == hub.files
    assert hub.downloaded() == PARTS


def test_a_split_gguf_that_lacks_a_part_is_refused_at_once(hub, pull):
    hub.files = dict.fromkeys(PARTS[:2], gguf())
    assert PARTS[2] in pull.refuses(REPO)
    assert hub.downloads() == []


def test_a_repository_stands_for_its_only_gguf(hub, pull):
    hub.files |= {"config.json": b"{}", "mmproj-f16.gguf": gguf(1), "../outside.gguf": gguf(2)}
    path = pull(REPO)
    assert hub.downloaded() == [path.name] == ["tiny.gguf"]
    hub.seen.clear()
    assert pull(REPO) == path
    assert hub.seen == []


@pytest.mark.parametrize("name", [REPO, f"{REPO}:typo.gguf"])
def test_several_ggufs_are_listed_even_when_one_is_cached(hub, pull, name):
    hub.files["small.gguf"] = gguf(1)
    pull(NAME)
    assert f"{REPO}:small.gguf (it has small.gguf, tiny.gguf)" in pull.refuses(name)


def test_a_repository_without_usable_weights(hub, pull):
    hub.files = {"config.json": b"{}", "pytorch_model.bin": b""}
    assert "no safetensors checkpoint and no GGUF" in pull.refuses(REPO)


@pytest.mark.parametrize("name", [REPO, NAME, "local.gguf"])
def test_weights_are_refused_for_a_gguf(hub, pull, name):
    (pull.home / "local.gguf").write_bytes(gguf())
    assert "weights applies only" in pull.refuses(name, "--weights", "f16")
    assert hub.downloads() == []


@pytest.mark.parametrize(
    "name",
    [
        "tiny",
        "./a/b",
        "a/b/c",
        "models/typo.gguf",
        "a--b/c",
        "../b",
        "a/b:",
        "a/b:c/d",
        "a/b:../c.gguf",
    ],
)
def test_a_bad_name_is_refused_without_a_request(hub, pull, name):
    assert f"'{name}'" in pull.refuses(name)
    assert hub.seen == []


def test_a_local_path_wins_over_the_hub(hub, pull):
    (pull.home / "acme").mkdir()
    (pull.home / REPO).write_bytes(gguf())
    assert pull(REPO) == pull.home / REPO
    assert hub.seen == []


@pytest.mark.parametrize(
    ("name", "message"), [("a.gguf", "not a GGUF file"), ("model.safetensors", "name its folder")]
)
def test_a_foreign_file_is_refused(pull, name, message):
    (pull.home / name).write_bytes(b"GG")
    assert message in pull.refuses(name)
