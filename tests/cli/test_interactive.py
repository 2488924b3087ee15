"""complete --interactive, through a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import termios

import pytest

# The model then always suggests "zzz"; the token of a byte is 3 more than the byte.
ALWAYS_Z = [f"--logit-bias={3 + ord('z')}=100", "--max-tokens=3"]


class Session:
    def __init__(self, command):
        self.keys, self.terminal = pty.openpty()
        self.mode = termios.tcgetattr(self.terminal)
        self.screen = b""
        self.process = subprocess.Popen(
            command,
            stdin=self.terminal,
            stdout=subprocess.PIPE,
            stderr=self.terminal,
            env={**os.environ, "TERM": "xterm"},
        )

    def type(self, keys):
        os.write(self.keys, keys)

    def expect(self, typed, ghost):
        """Waits for a frame that matches these patterns, and gives its ghost."""
        frame = re.compile(rb"\r%b\x1b\[2m(%b)\x1b\[0m" % (typed.encode(), ghost.encode()))
        while not (found := frame.search(self.screen)):
            assert select.select([self.keys], [], [], 60)[0], self.screen
            self.screen += os.read(self.keys, 4096)
        self.screen = self.screen[found.end() :]
        return found[1].decode()

    def end(self):
        """The exit status and standard output, once the terminal is seen to be as it was."""
        output, _ = self.process.communicate(timeout=60)
        assert termios.tcgetattr(self.terminal) == self.mode
        return self.process.returncode, output.decode()


@pytest.fixture
def start(nextok, tiny):
    sessions = []

    def run(*flags):
        command = nextok.command("complete", "-i", "-m", tiny(), "--threads=1", *flags)
        sessions.append(Session(command))
        return sessions[-1]

    yield run
    for session in sessions:
        session.process.kill()
        session.process.communicate()
        os.close(session.keys)
        os.close(session.terminal)


def test_tab_accepts_and_backspace_takes_a_whole_character(start):
    session = start(*ALWAYS_Z)
    session.expect("", "")
    session.type("x€".encode()[:-1])
    session.expect("x", "zzz")
    session.type("€é".encode()[2:])
    session.expect("x€é", "zzz")
    session.type(b"\x7f")
    session.expect("x€", "zzz")
    session.type(b"\t")
    session.expect("x€zzz", "zzz")
    session.type(b"\x1b[3~\x1b[D\ry\r\x7fw\rgone\x15\x04")
    assert session.end() == (0, "x€zzz\nyw\n\n")


def test_down_shows_the_next_candidate(start):
    letters = [f"--logit-bias={3 + letter}=50" for letter in b"wxyz"]
    session = start("x", "--candidates=2", "--max-tokens=3", "--min-confidence=1e-30", *letters)
    first = session.expect("x", "[w-z]{3}")
    session.type(b"\x1b[B")
    second = session.expect("x", "[w-z]{3}")
    session.type(b"\t\x04")
    assert first != second
    assert session.end() == (0, f"x{second}\n")


def test_tab_and_right_accept_only_what_the_screen_shows(start):
    session = start("x", ALWAYS_Z[0], "--max-tokens=200")
    session.expect("x", "z{78}")
    session.type(b"\t")
    session.expect("z{53}", "z{26}")
    session.type(b"\x1b[C\x04")
    assert session.end() == (0, "x" + "z" * (78 + 26) + "\n")


def test_control_characters_in_the_ghost_are_shown_as_text(start):
    session = start("x", f"--logit-bias={3 + 0x1B}=100", "--max-tokens=2")
    session.expect("x", r"\\x1b\\x1b")
    session.type(b"\t\x04")
    assert session.end() == (0, "x\x1b\x1b\n")


def test_a_key_cancels_the_work_before_it(start):
    session = start("x", ALWAYS_Z[0], "--max-tokens=-1", "--context=200000", "--draft=none")
    session.expect("x", "z+")
    session.type(b"y")
    session.expect("xy", "z+")
    session.type(b"\x04")
    assert session.end() == (0, "xy\n")


def test_a_long_line_scrolls_and_outgrows_the_context(start):
    session = start("x", *ALWAYS_Z, "--context=64")
    session.expect("x", "zzz")
    session.type(b"y" * 200 + b"!")
    session.expect("y{52}!", "zzz")
    session.type(b"\x04")
    assert session.end() == (0, "x" + "y" * 200 + "!\n")


@pytest.mark.parametrize(
    ("how", "status"),
    [(b"\x03", 130), (signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGHUP, -1)],
)
def test_the_terminal_is_restored(start, how, status):
    session = start("x", *ALWAYS_Z)
    session.expect("x", "zzz")
    assert termios.tcgetattr(session.terminal) != session.mode
    if isinstance(how, bytes):
        session.type(how)
    else:
        session.process.send_signal(how)
    assert session.end() == (status, "")


def test_an_error_restores_the_terminal_and_keeps_the_text(start):
    session = start("--context=1")
    session.expect("", "")
    session.type(b"x")
    assert session.end() == (2, "x\n")
