"""Safetensors checkpoints from the hub, in a cache shared with huggingface_hub."""

import json
import socket

import huggingface_hub.constants
import pytest
from mock_hub import COMMIT, NAME, REPO, gguf

from support.tiny_models import make_checkpoint

INDEX = "model.safetensors.index.json"
ESSENTIAL = ["config.json", "tokenizer.json", "model.safetensors"]
UNUSED = {"README.md": b"a", "pytorch_model.bin": b"b", "onnx/model.safetensors": b"c"}


@pytest.fixture
def publish(hub, tmp_path):
    """Puts a checkpoint on the hub, and returns the names of the files that an import reads."""

    def run(**options):
        folder = make_checkpoint(tmp_path / "source", card={"temperature": 0.5}, **options)
        needed = {path.name: path.read_bytes() for path in folder.iterdir()}
        hub.files |= needed | UNUSED
        return sorted(needed)

    return run


@pytest.fixture
def theirs(hub, pull, monkeypatch):
    """The keywords that aim huggingface_hub at the mock, and at the cache that `pull` uses."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    look_up = socket.getaddrinfo

    def only_the_mock(host, port, *args, **options):
        assert (host, port) == hub.server_address
        return look_up(host, port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_mock)
    return {"cache_dir": pull.cache, "endpoint": hub.url, "token": False}


@pytest.mark.parametrize("shards", [1, 3])
def test_only_what_the_import_reads_is_downloaded_and_only_once(hub, pull, publish, shards):
    needed = publish(shards=shards)
    path = pull(REPO)
    assert sorted(hub.downloaded()) == needed
    assert path.read_bytes() == pull(pull.home / "source").read_bytes()
    hub.seen.clear()
    assert pull(REPO) == path
    assert pull(REPO, "--weights", "f16") != path
    assert hub.seen == []


def test_a_processors_template_is_downloaded_too(hub, pull, publish):
    needed = publish()
    hub.files["chat_template.json"] = b'{"chat_template": ""}'
    pull(REPO)
    assert sorted(hub.downloaded()) == sorted([*needed, "chat_template.json"])


def test_an_unsupported_architecture_costs_only_its_config(hub, pull, publish):
    publish()
    hub.files["config.json"] = b'{"model_type": "mamba", "architectures": ["MambaForCausalLM"]}'
    assert "mamba" in pull.refuses(REPO).lower()
    assert hub.downloaded() == ["config.json"]


def test_a_missing_tokenizer_is_refused_before_the_weights(hub, pull, publish):
    publish()
    del hub.files["tokenizer.json"]
    assert "no file 'tokenizer.json'" in pull.refuses(REPO)
    assert hub.downloaded() == ["config.json"]


@pytest.mark.parametrize("shard", ["../../../../x.safetensors", "{home}/x.safetensors", 7, None])
def test_an_index_cannot_name_a_shard_outside_the_snapshot(hub, pull, publish, shard):
    publish(shards=2)
    if isinstance(shard, str):
        shard = shard.format(home=pull.home)
        hub.files[shard] = b"x"
    hub.files[INDEX] = json.dumps({"weight_map": {"a": shard}} if shard else []).encode()
    assert INDEX in pull.refuses(REPO)
    assert hub.downloaded()[-1] == INDEX
    assert list(pull.home.rglob("x.safetensors")) == []


def test_a_missing_shard_is_noticed(pull, publish):
    publish(shards=3)
    path = pull(REPO)
    (pull.repo / "snapshots" / COMMIT / "model-00002-of-00003.safetensors").unlink()
    assert "wholly cached" in pull.refuses(REPO, HF_HUB_OFFLINE=1)
    assert pull(REPO) == path


def test_huggingface_hub_reuses_what_nextok_cached(hub, pull, publish, theirs):
    needed = publish()
    pull(REPO)
    hub.seen.clear()
    for name in needed:
        for offline in (True, False):
            path = huggingface_hub.hf_hub_download(REPO, name, local_files_only=offline, **theirs)
            assert (pull.home / path).read_bytes() == hub.files[name]
    assert hub.downloads() == []
    absent = huggingface_hub.try_to_load_from_cache(REPO, "chat_template.jinja", pull.cache)
    assert absent is huggingface_hub._CACHED_NO_EXIST
    scan = huggingface_hub.scan_cache_dir(pull.cache)
    assert scan.warnings == []
    assert [(set(repo.refs), repo.nb_files) for repo in scan.repos] == [({"main"}, len(needed))]


def test_nextok_reuses_what_huggingface_hub_cached(hub, pull, publish, theirs):
    publish(shards=2)
    huggingface_hub.snapshot_download(REPO, **theirs)
    hub.seen.clear()
    assert "warning" not in pull.run(REPO).stderr
    assert pull(NAME).read_bytes() == gguf()
    assert hub.seen == []


@pytest.mark.parametrize("had", [ESSENTIAL[:2], ESSENTIAL], ids=["no weights", "no card"])
@pytest.mark.parametrize("listed", [False, True], ids=["by file", "by pattern"])
def test_a_partly_filled_cache_is_completed(hub, pull, publish, theirs, had, listed):
    needed = publish()
    if listed:
        huggingface_hub.snapshot_download(REPO, allow_patterns=had, **theirs)
    for name in had:
        huggingface_hub.hf_hub_download(REPO, name, **theirs)
    if had == ESSENTIAL and not listed:
        assert "generation_config.json" in pull.run(REPO, HF_HUB_OFFLINE=1).stderr
    else:
        assert "wholly cached" in pull.refuses(REPO, HF_HUB_OFFLINE=1)
    hub.seen.clear()
    path = pull(REPO)
    assert sorted(hub.downloaded() + had) == needed
    assert path.read_bytes() == pull(pull.home / "source").read_bytes()
