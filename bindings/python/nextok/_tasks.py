"""Waiting for the engine's calls, each of which runs on a thread that never needs the GIL."""

import weakref
from typing import TYPE_CHECKING, Any

from nextok.errors import Cancelled

if TYPE_CHECKING:
    from nextok._native import Task


class Running:
    """Stops its task when it is closed or dropped, when the wait is interrupted, and at exit."""

    def __init__(self, task: "Task") -> None:
        self._task = task
        self.close = weakref.finalize(self, task.close)

    def wait(self) -> Any:
        """The next event; None after the last, and once any thread has closed the task."""
        try:
            return self._task.next()
        except BaseException as error:
            if isinstance(error, Cancelled) and not self.close.alive:
                return None
            self.close()
            raise


def result(task: "Task") -> Any:
    """The only event of a task, or None."""
    running = Running(task)
    event = running.wait()
    if not running.close.alive:
        raise SystemExit  # Python is exiting, and this ends a daemon thread without a word.
    running.close()
    return event
