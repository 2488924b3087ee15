"""`list` and `rm`, on caches of their own."""

import fcntl
import json
import shutil
import subprocess

import pytest
from mock_hub import COMMIT, NAME, REPO, gguf

from support.tiny_models import make_checkpoint

OLD = "b" * 40


class Caches:
    def __init__(self, pull):
        self.pull = pull
        self.options = {"env": pull.env, "cwd": pull.home}

    def models(self):
        return json.loads(self.pull.nextok("list", "--json", **self.options).stdout)

    def names(self):
        return [model["name"] for model in self.models()]

    def remove(self, *args):
        return self.pull.nextok("rm", *args, **self.options).stdout

    def refuses(self, *args):
        return self.pull.nextok.refuses("rm", *args, **self.options)

    def files(self):
        found = (self.pull.home / ".cache").rglob("*")
        return [path for path in found if not path.is_dir() and path.suffix != ".lock"]


@pytest.fixture
def caches(pull):
    return Caches(pull)


@pytest.fixture
def checkpoint(tmp_path):
    return make_checkpoint(tmp_path / "my model")


def test_empty_caches(nextok, caches):
    result = nextok("list", **caches.options)
    assert (result.stdout, caches.models()) == ("", [])
    assert "no model" in result.stderr
    assert "not in the caches" in caches.refuses(NAME)
    assert "not in the caches" in caches.refuses("")


def test_a_checkpoint_goes_with_its_imports(nextok, hub, pull, caches, checkpoint):
    hub.files = {file.name: file.read_bytes() for file in checkpoint.iterdir()}
    q8_0, f16 = pull(REPO), pull(REPO, "--weights=f16")
    download, *imports = caches.models()
    assert (download["name"], download["kind"]) == (REPO, "download")
    assert download["bytes"] == sum(len(hub.files[name]) for name in hub.downloaded())
    assert [(each["name"], each["weights"], each["path"], each["bytes"]) for each in imports] == [
        (REPO, "f16", str(f16), f16.stat().st_size),
        (REPO, "q8_0", str(q8_0), q8_0.stat().st_size),
    ]
    table = nextok("list", **caches.options).stdout.splitlines()
    assert table[0].split() == ["NAME", "KIND", "SIZE"]
    assert table[2].split() == [REPO, "import", "f16", f"{f16.stat().st_size / 1e3:.1f}", "kB"]

    assert "no import with the weights 'f32'" in caches.refuses(REPO, "--weights=f32")
    assert caches.remove(REPO, "--weights=f16").startswith(f"removed {REPO} (import f16, ")
    assert (f16.exists(), q8_0.exists()) == (False, True)
    assert len(caches.remove(f"hf.co/{REPO}").splitlines()) == 2
    assert (caches.files(), pull.repo.exists()) == ([], False)


@pytest.mark.parametrize("named_by", ["folder", "import", "folder that is gone"])
def test_a_local_checkpoint_loses_only_its_import(pull, caches, checkpoint, named_by):
    before = sorted(checkpoint.iterdir())
    imported = pull(checkpoint)
    assert caches.names() == [str(checkpoint)]
    if named_by == "folder that is gone":
        shutil.rmtree(checkpoint)
    caches.remove(imported if named_by == "import" else "my model/")
    assert caches.files() == []
    if checkpoint.exists():
        assert "only what is cached" in caches.refuses(checkpoint)
        assert sorted(checkpoint.iterdir()) == before


def test_one_quantisation_goes_and_the_others_stay(hub, pull, caches):
    parts = ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]
    hub.files = {"m-Q4_K_M.gguf": gguf(), parts[0]: gguf(1), parts[1]: gguf(2)}
    kept = pull(REPO)
    pull(f"{REPO}:Q8_0")
    assert [model["bytes"] for model in caches.models()] == [len(gguf()), 2 * len(gguf())]
    for name in (REPO, f"{REPO}:Q5_0", f"{REPO}@v1:Q8_0"):
        assert f"the cache has {REPO}:m-Q4_K_M.gguf, {REPO}:{parts[0]}" in caches.refuses(name)
    caches.remove(f"{REPO}:q8_0")
    assert list((pull.repo / "blobs").iterdir()) == [pull.blob(gguf())]
    assert pull(REPO, HF_HUB_OFFLINE=1) == kept
    caches.remove(REPO)
    assert caches.files() == []


def test_a_blob_stays_while_another_file_links_to_it(hub, pull, caches):
    hub.files["copy.gguf"] = gguf()
    hub.revisions["v1"] = (OLD, hub.files)
    names = [f"{REPO}:copy.gguf", NAME, f"{REPO}@v1:tiny.gguf"]
    paths = [pull(name) for name in names]
    assert caches.names() == names
    for name, path in zip(names, paths, strict=True):
        assert path.read_bytes() == gguf()
        caches.remove(name)
    assert caches.files() == []


def test_every_version_of_main_goes_and_other_models_stay_as_pulled(hub, pull, caches):
    from huggingface_hub import scan_cache_dir

    hub.files["other.gguf"] = gguf(1)
    pull(NAME)
    other = pull(f"{REPO}:other.gguf")
    hub.commit, hub.files = OLD, {"tiny.gguf": gguf(2), "other.gguf": gguf(3)}
    (pull.repo / "refs/main").unlink()
    pull(NAME)
    assert [model["bytes"] for model in caches.models()] == [len(gguf()), 2 * len(gguf())]
    caches.remove(NAME)
    assert caches.names() == [f"{REPO}:other.gguf"]
    assert pull(f"{REPO}:other.gguf") == other
    assert scan_cache_dir(pull.cache).warnings == []


def test_a_blob_of_the_shared_store_goes_with_its_last_repository(pull, caches):
    pull(NAME)
    shared = pull.cache / "blobs/ab" / ("ab" * 32)
    shared.parent.mkdir(parents=True)
    (pull.cache / "blobs/.huggingface-shared-blobs").write_text("1\n")
    pull.blob(gguf()).rename(shared)
    pull.blob(gguf()).symlink_to(f"../../blobs/ab/{shared.name}")
    shutil.copytree(pull.repo, pull.cache / "models--acme--twin", symlinks=True)
    caches.remove(NAME)
    assert pull("acme/twin:tiny.gguf", HF_HUB_OFFLINE=1).read_bytes() == gguf()
    caches.remove("acme/twin")
    assert not shared.exists()


def test_an_interrupted_download_is_listed_and_removed(pull, caches):
    pull(NAME)
    pull.partial(gguf(1)).write_bytes(b"GGUF")
    first = caches.models()[0]
    assert (first["name"], first["kind"], first["bytes"]) == (REPO, "partial download", 4)
    caches.remove(REPO)
    assert caches.names() == [NAME]


def test_rm_waits_for_a_download_of_the_same_blob(nextok, pull, caches):
    pull(NAME)
    env = {name: str(value) for name, value in pull.env.items() if value is not None}
    with next(pull.cache.rglob("*.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen(nextok.command("rm", NAME), env=env, stderr=subprocess.PIPE)
        assert b"waiting for another process" in process.stderr.readline()
        assert pull.blob(gguf()).exists()
    process.communicate(timeout=60)
    assert (process.returncode, caches.files()) == (0, [])


@pytest.mark.parametrize("link", ["file", "blob", "snapshot", "blobs", "repository"])
def test_nothing_outside_the_caches_is_deleted(pull, caches, link):
    pointer = pull(NAME)
    moved = {
        "file": pointer,
        "blob": pull.blob(gguf()),
        "snapshot": pointer.parent,
        "blobs": pull.repo / "blobs",
        "repository": pull.repo,
    }[link]
    mine = pull.home / "mine"
    mine.mkdir()
    (shutil.copytree if moved.is_dir() else shutil.copy)(moved, mine / moved.name)
    (shutil.rmtree if moved.is_dir() else type(moved).unlink)(moved)
    moved.symlink_to(mine / moved.name)
    before = sorted(mine.rglob("*"))
    if moved.is_dir():
        assert "leads out of the cache" in caches.refuses(NAME)
        assert pointer.exists()
    else:
        assert "only what is cached" in caches.refuses(mine / moved.name)
        caches.remove(NAME)
        assert caches.names() == []
    assert sorted(mine.rglob("*")) == before


def test_files_that_are_no_part_of_the_model_stay_and_names_stay_text(nextok, pull, caches):
    notes = pull(NAME).with_name("README.md")
    notes.write_text("mine")
    (pull.repo / "snapshots" / COMMIT / "a\x1b[2J\n.gguf").write_bytes(b"GGUF")
    assert f"{REPO}:a\\x1b[2J\\x0a.gguf" in nextok("list", **caches.options).stdout
    caches.remove(NAME)
    assert notes.read_text() == "mine"
