"""`chat` through a pseudo-terminal: editing, history, pastes and commands."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

# The template refuses each message in an error, which so shows exactly what was sent.
ECHO = (
    "{% set text = messages[-1].content %}"
    "{% if text != 'Hello' %}{{ raise_exception('SENT' + text | tojson + 'END') }}{% endif %}a"
)
UP, DOWN, LEFT = b"\x1b[A", b"\x1b[B", b"\x1b[D"
PASTES_ON, PASTES_OFF = b"\x1b[?2004h", b"\x1b[?2004l"


def pasted(text):
    return b"\x1b[200~" + text + b"\x1b[201~"


class Chat:
    def __init__(self, command, env):
        self.keys, self.terminal = pty.openpty()
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.mode = termios.tcgetattr(self.terminal)
        self.screen = self.unread = b""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.terminal)
        self.process = subprocess.Popen(command, env=os.environ | env, **streams)
        self.expect(b"> ")

    def read(self, wait=60):
        ready = select.select([self.keys], [], [], wait)[0]
        if ready:
            self.screen += (more := os.read(self.keys, 65536))
            self.unread += more
        return ready

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread, re.DOTALL)):
            assert self.read(), self.screen
        self.unread = self.unread[found.end() :]
        return found

    def type(self, keys):
        for start in range(0, len(keys), 1000):
            os.write(self.keys, keys[start : start + 1000])
            self.read(0)

    def send(self, keys):
        """Types these and Enter, and returns the message as it reached the template, in JSON."""
        self.type(keys + b"\r")
        return self.expect(rb'SENT"(.*?)"END.*?> ')[1].decode()

    def end(self):
        """The exit status, once the terminal is seen to be as it was."""
        status = self.process.wait(60)
        while self.read(0):
            pass
        assert termios.tcgetattr(self.terminal) == self.mode
        assert self.screen.count(PASTES_ON) == self.screen.count(PASTES_OFF)
        return status


@pytest.fixture
def start(nextok, tiny):
    chats = []
    model = tiny({"tokenizer.chat_template": ECHO})

    def run(*flags, **env):
        command = nextok.command("chat", model, "-t", 1, "-n", 1, *flags)
        chats.append(Chat(command, {"TERM": "xterm", "LC_ALL": "C"} | env))
        return chats[-1]

    yield run
    for chat in chats:
        chat.process.kill()
        chat.process.wait()
        os.close(chat.keys)
        os.close(chat.terminal)


@pytest.mark.parametrize("mark", [pasted, bytes], ids=["bracketed", "plain"])
@pytest.mark.parametrize("line_end", [b"\r", b"\n", b"\r\n"])
def test_a_paste_of_three_lines_is_one_message(start, mark, line_end):
    chat = start()
    assert PASTES_ON in chat.screen
    block = line_end.join([b"one", b"\ttwo", "thrée 日本".encode()])
    assert chat.send(b"see: " + mark(block)) == r"see: one\n\ttwo\nthrée 日本"
    assert chat.send(b"next") == "next"
    assert chat.send(UP + UP) == r"see: one\n\ttwo\nthrée 日本"


def test_a_paste_waits_for_enter_and_all_of_it_is_text(start):
    chat = start()
    chat.type(pasted(b"a\\\r/bye\r\x03\x1b]0;title\x07\r"))
    chat.expect(b"title")
    assert chat.send(b"!") == r"a\\\n/bye\n\u0003\u001b]0;title\u0007\n!"
    assert b"\x1b]" not in chat.screen


def test_the_arrows_never_lose_the_message_that_is_being_written(start):
    chat = start()
    chat.send(b"first")
    assert chat.send(b"draft" + DOWN + UP + UP + DOWN + DOWN) == "draft"
    assert chat.send(pasted(b"one\rtwo") + UP + b"^" + DOWN + b"$") == r"one^\ntwo$"
    # An error quotes only so much, so the long start is erased before the message is sent.
    long = pasted(b"x" * 3000 + b"end")
    assert chat.send(long + UP + DOWN + b"\x12" + LEFT * 3 + b"\x7f" * 3000) == "end"


def test_keys_edit_the_line_by_characters(start):
    chat = start()
    assert chat.send("a€c🙂".encode() + b"\x7f" + LEFT + LEFT + b"b\x01>\x05!") == ">ab€c!"
    assert chat.send(b"gone\x03one two\x17three") == "one three"
    assert chat.send(b"a\\\rb\x1b\rc") == r"a\nb\nc"
    chat.type(b"a\xff\r")
    chat.expect(b"not UTF-8 text: line 1 has the byte 0xFF")


def test_up_gives_the_history_also_of_other_chats(start, history_file):
    first, second = start(), start()
    first.send(b"one")
    second.send(pasted("twø\r\\ lines".encode()))
    first.send(b"three")
    assert first.send(UP + UP + UP + DOWN + b"!") == "three!"
    assert history_file.stat().st_mode & 0o777 == 0o600
    later = start()
    assert later.send(UP * 3) == r"twø\n\\ lines"
    assert later.send(b"\x12on\x05") == "one"

    saved = history_file.read_bytes()
    private = start("--no-history")
    assert private.send(UP + b"secret") == "secret" == private.send(UP)
    assert history_file.read_bytes() == saved


def test_a_history_that_cannot_be_saved_is_one_warning(start, history_file):
    history_file.mkdir(parents=True)
    chat = start()
    assert [chat.send(keys) for keys in (b"a", b"b", UP + UP)] == ["a", "b", "a"]
    assert chat.screen.count(b"warning: the history is not saved") == 1


@pytest.mark.parametrize("term", ["xterm", "newer-than-the-database", "dumb"])
def test_help_and_bye(start, term):
    chat = start(TERM=term)
    chat.type(b"/help\r")
    chat.expect(rb"/clear +Forget.*> ")
    chat.type(b"/set x\r")
    chat.expect(rb"/set x is not a command.*> ")
    assert chat.send(b"/usr/bin is?") == "/usr/bin is?"
    chat.type(b"last\r/bye\r")
    chat.expect(b'SENT"last"END')
    assert chat.end() == 0
    assert b"database" not in chat.screen


@pytest.mark.parametrize(
    ("how", "status"), [(b"\x04", 0), (b"\x03", 130), (signal.SIGINT, 130), (signal.SIGTERM, -15)]
)
def test_the_terminal_is_restored(start, how, status):
    chat = start()
    if isinstance(how, bytes):
        chat.type(how)
    else:
        chat.process.send_signal(how)
    assert chat.end() == status
