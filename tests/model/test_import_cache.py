"""A checkpoint is imported once, again when it changes, and never by halves."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.tiny_models import edit_json, make_checkpoint


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTOK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    return make_checkpoint(tmp_path / "model")


@pytest.fixture
def pull(nextok):
    return lambda *args, **options: Path(nextok("pull", *args, **options).stdout.strip())


def identity(path):
    return path.stat().st_ino, path.stat().st_mtime_ns


def suffixes(cache):
    return sorted(path.suffix for path in cache.rglob("*") if path.is_file())


def test_an_import_is_reused_by_any_path_to_its_folder(pull, folder, tmp_path):
    first = identity(pull(folder))
    (folder / "README.md").write_text("not part of the model")
    (tmp_path / "link").symlink_to(folder)
    assert identity(pull(tmp_path / "link")) == first


def test_each_weight_type_has_its_own_file_and_q8_0_is_the_default(pull, folder):
    q8_0, f16, f32 = (pull(folder, "--weights", weights) for weights in ["q8_0", "f16", "f32"])
    assert q8_0.stat().st_size < f16.stat().st_size < f32.stat().st_size
    assert pull(folder) == q8_0


@pytest.mark.parametrize("inner", [96, 1024], ids=["hashed", "too_large_to_hash"])
def test_new_weights_of_the_same_size_and_date_replace_the_import(pull, cache, tmp_path, inner):
    folder = make_checkpoint(tmp_path / "model", intermediate_size=inner)
    other = make_checkpoint(tmp_path / "other", intermediate_size=inner, seed=1)
    weights = folder / "model.safetensors"
    before, dates = pull(folder).read_bytes(), weights.stat()
    shutil.copyfile(other / weights.name, weights)
    os.utime(weights, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    after = pull(folder).read_bytes()
    assert suffixes(cache) == [".gguf", ".lock", ".stamp"]
    assert before != after == pull(other).read_bytes()


def test_a_new_or_edited_file_is_seen(pull, folder):
    seen = {pull(folder).read_bytes()}
    (folder / "generation_config.json").write_text('{"top_k": 5}')
    seen.add(pull(folder).read_bytes())
    edit_json(folder / "config.json", {"rope_theta": 99})
    seen.add(pull(folder).read_bytes())
    assert len(seen) == 3


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 1000)])
def test_a_deleted_or_cut_import_is_made_again(pull, folder, damage):
    gguf = pull(folder)
    whole = gguf.read_bytes()
    damage(gguf)
    assert pull(folder).read_bytes() == whole


def kill_while_importing(nextok, folder, cache):
    """Standard error is a full pipe, so the import stalls at its first report of progress."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b".")
    os.set_blocking(writer, True)
    with subprocess.Popen(nextok.command("pull", folder), stderr=writer) as process:
        while process.poll() is None and ".partial" not in suffixes(cache):
            time.sleep(0.01)
        process.kill()
    os.close(reader)
    os.close(writer)
    assert process.returncode == -signal.SIGKILL


def test_a_killed_import_leaves_a_scratch_file_that_the_next_removes(nextok, pull, folder, cache):
    kill_while_importing(nextok, folder, cache)
    assert suffixes(cache) == [".lock", ".partial"]
    clean = pull(folder, env={"NEXTOK_CACHE": cache.with_name("clean")})
    assert pull(folder).read_bytes() == clean.read_bytes()
    assert suffixes(cache) == [".gguf", ".lock", ".stamp"]


def test_a_failed_write_is_reported_and_removed(nextok, folder, cache):
    command = ["sh", "-c", 'ulimit -f 64; exec "$@"', "sh", *nextok.command("pull", folder)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "cannot write" in result.stderr
    assert suffixes(cache) == [".lock"]


def test_processes_that_import_at_once_share_one_file(pull, tmp_path):
    folder = make_checkpoint(tmp_path / "model", intermediate_size=8192)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: identity(pull(folder)), range(4)))) == 1


def test_the_variables_place_the_cache_in_order(pull, folder, tmp_path):
    env = {"NEXTOK_CACHE": tmp_path / "a", "XDG_CACHE_HOME": tmp_path / "b", "HOME": tmp_path / "c"}
    for name, root in zip(list(env), ["a", "b/nextok", "c/.cache/nextok"], strict=True):
        assert pull(folder, env=env).is_relative_to(tmp_path / root)
        env[name] = ""


def test_a_byte_order_mark_and_crlf_change_nothing(pull, tmp_path):
    folder = make_checkpoint(tmp_path / "model", shards=2, card={"top_k": 5})
    (folder / "chat_template.jinja").write_text("{{ messages }}\n<|im_start|>\n")
    clean = pull(folder).read_bytes()
    for path in [*folder.glob("*.json"), folder / "chat_template.jinja"]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert pull(folder).read_bytes() == clean
