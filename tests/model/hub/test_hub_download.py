"""A download survives a bad network, and never leaves what a later run takes for whole."""

import fcntl
import signal
import time

import pytest
from mock_hub import COMMIT, NAME, REPO, gguf

DATA = gguf()


def cut_after(count):
    return lambda request, data: request.reply_range(data, cut=count)


def wait_for_size(path, size):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.stat().st_size == size):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def leave_partial(pull, data):
    pull.partial(DATA).parent.mkdir(parents=True)
    pull.partial(DATA).write_bytes(data)


def test_cut_connections_resume_for_as_long_as_they_advance(hub, pull):
    hub.faults = [cut_after(1000)] * 6
    assert pull(NAME).read_bytes() == DATA
    assert hub.ranges() == [None, *(f"bytes={n}000-" for n in range(1, 7))]
    assert not pull.partial(DATA).exists()


def test_a_download_that_stops_advancing_fails_and_is_resumed_later(hub, pull):
    hub.faults = [cut_after(1000)] + [cut_after(0)] * 4
    assert "tried 5 times" in pull.fails(NAME)
    assert "HF_HUB_OFFLINE" in pull.refuses(NAME, HF_HUB_OFFLINE=1)
    assert pull(NAME).read_bytes() == DATA
    assert hub.ranges()[-1] == "bytes=1000-"


def test_a_stall_times_out_and_resumes(hub, pull):
    hub.faults = [hub.hang_after(1000)]
    assert "nothing arrived for 1 s" in pull.run(NAME, HF_HUB_DOWNLOAD_TIMEOUT=1).stderr
    assert hub.ranges()[:2] == [None, "bytes=1000-"]
    assert pull.blob(DATA).read_bytes() == DATA


def test_a_busy_server_is_tried_again_when_it_says(hub, pull):
    hub.faults = [
        lambda request, _: request.reply(503, b"busy"),
        lambda request, _: request.reply(429, b"slow down", {"Retry-After": 1}),
    ]
    assert "HTTP 429; trying again in 1 s" in pull.run(NAME).stderr
    assert pull.blob(DATA).read_bytes() == DATA


def test_a_server_that_ignores_the_range_is_read_from_the_start(hub, pull):
    leave_partial(pull, DATA[:1000])
    hub.faults = [lambda request, data: request.reply(200, data)]
    assert pull(NAME).read_bytes() == DATA
    assert hub.ranges() == ["bytes=1000-"]


def test_a_server_that_sends_another_range_is_asked_for_everything(hub, pull):
    leave_partial(pull, DATA[:1000])
    span = {"Content-Range": f"bytes 500-{len(DATA) - 1}/{len(DATA)}"}
    hub.faults = [lambda request, data: request.reply(206, data[500:], span)]
    assert pull(NAME).read_bytes() == DATA
    assert hub.ranges() == ["bytes=1000-", None]


@pytest.mark.parametrize(
    ("left", "ranges"),
    [(b"x" * 1000, ["bytes=1000-", None]), (DATA, []), (DATA[::-1], [None]), (DATA * 2, [None])],
    ids=["damaged", "whole", "whole but damaged", "too long"],
)
def test_what_an_earlier_run_left_is_checked(hub, pull, left, ranges):
    leave_partial(pull, left)
    assert pull(NAME).read_bytes() == DATA
    assert hub.ranges() == ranges


@pytest.mark.parametrize(
    ("sent", "message"),
    [(gguf(seed=1), "checksum"), (DATA + b"x", "more than")],
    ids=["other", "longer"],
)
def test_wrong_bytes_are_not_kept(hub, pull, sent, message):
    hub.faults = [lambda request, _: request.reply(200, sent)]
    assert message in pull.fails(NAME)
    assert [path for path in pull.repo.rglob("*") if not path.is_dir()] == []


def test_a_small_file_is_checked_against_its_git_hash(hub, pull):
    hub.files = {"config.json": b"{ }", "model.safetensors": b""}
    hub.faults = [lambda request, _: request.reply(200, b"[ ]")]
    assert f"config.json of {REPO} arrived damaged" in pull.fails(REPO)


def test_a_file_too_large_for_the_disk_is_not_begun(hub, pull):
    def enormous(request, _):
        if request.command == "HEAD":
            request.reply(200, headers={"ETag": "0" * 64, "Content-Length": 2**62})
        return request.command == "HEAD"

    hub.intercept = enormous
    assert f"needs {2**62} more bytes" in pull.fails(NAME)
    assert hub.downloads() == []


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_download_is_not_whole_and_resumes(hub, pull, stop, status):
    hub.faults = [hub.hang_after(100_000)]
    with pull.start(NAME) as process:
        wait_for_size(pull.partial(DATA), 100_000)
        process.send_signal(stop)
        assert process.wait(60) == status
    assert "wholly cached" in pull.refuses(NAME, HF_HUB_OFFLINE=1)
    assert pull(NAME).read_bytes() == DATA
    assert hub.ranges() == [None, "bytes=100000-"]


def test_two_pulls_at_once_download_once(hub, pull):
    hub.faults = [hub.hang_after(100_000)]
    with pull.start(NAME) as first:
        wait_for_size(pull.partial(DATA), 100_000)
        with pull.start(NAME) as second:
            assert "waiting for another process" in second.stderr.readline()
            hub.release.set()
            assert (first.wait(60), second.wait(60)) == (0, 0)
            assert first.stdout.read() == second.stdout.read()
    assert hub.ranges() == [None]
    assert (pull.repo / "snapshots" / COMMIT / "tiny.gguf").read_bytes() == DATA


def test_the_wait_for_a_lock_can_be_interrupted(hub, pull):
    lock = pull.cache / ".locks" / pull.repo.name / f"{pull.blob(DATA).name}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pull.start(NAME) as process:
            assert str(lock) in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
    assert hub.downloads() == []


def test_a_deleted_blob_is_downloaded_again(pull):
    pull(NAME).resolve().unlink()
    assert pull(NAME).read_bytes() == DATA


def test_a_cache_that_cannot_be_written_is_named(pull):
    (pull.home / "file").touch()
    assert str(pull.home / "file") in pull.fails(NAME, HF_HUB_CACHE=pull.home / "file")
