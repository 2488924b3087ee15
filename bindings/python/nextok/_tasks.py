"""Waiting for the engine's calls, each of which runs on a thread that never needs the GIL."""

import ctypes
import os
import weakref
from typing import TYPE_CHECKING, Any

from nextok.errors import Cancelled, Error

if TYPE_CHECKING:
    from nextok._native import Task


class ThreadOwner:
    """Owns threads, which a forked process lacks: there it can be neither used nor freed."""

    _is_inherited = False

    def __init__(self) -> None:
        _thread_owners.add(self)

    def _check_process(self) -> None:
        if self._is_inherited:
            raise Error("an Engine does not survive a fork: make one in each process")

    def _abandon(self) -> None:
        """Leaks it, even past the interpreter's exit: its destructor would wait for ever."""
        self._is_inherited = True
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))


def _abandon_all() -> None:
    for each in list(_thread_owners):
        each._abandon()


_thread_owners: weakref.WeakSet[ThreadOwner] = weakref.WeakSet()
os.register_at_fork(after_in_child=_abandon_all)


class RunningTask(ThreadOwner):
    """Stops its task when it is closed or dropped, when the wait is interrupted, and at exit."""

    def __init__(self, task: "Task") -> None:
        self._task = task
        self.close = weakref.finalize(self, task.close)
        super().__init__()

    def _abandon(self) -> None:
        self.close.detach()
        super()._abandon()

    def wait(self) -> Any:
        """The next event; None after the last, and once any thread has closed the task."""
        self._check_process()
        try:
            return self._task.next()
        except BaseException as error:
            if isinstance(error, Cancelled) and not self.close.alive:
                return None
            self.close()
            raise


def result(task: "Task") -> Any:
    """The only event of a task, or None."""
    running = RunningTask(task)
    event = running.wait()
    if not running.close.alive:
        raise SystemExit  # Python is exiting, and this ends a daemon thread silently.
    running.close()
    return event
