"""The exceptions of the C++ library, under the same names."""

import warnings
from pathlib import Path


class Error(Exception):
    """The base of all that nextok raises. Its message is one line that names the cause."""


class InputError(Error, ValueError):
    """The caller gave something unusable: an argument, an array, a file, a prompt."""

    tokens: list[int | None] | None = None
    """When a row of a batch has failed: the pick of each row, or None for those that failed."""


class SettingError(InputError):
    """A setting is unknown, of the wrong type or out of range."""


class LogitsError(InputError):
    """A row of logits holds NaN or +inf, or has no candidate left."""


class SnapshotError(InputError):
    """A snapshot is damaged, or was made with another model, runtime or cache type."""


class ContextFull(InputError):  # noqa: N818
    """A row of a cache would hold more tokens than its context."""


class Cancelled(Error):  # noqa: N818
    """Another thread asked for the work to stop."""


class NextokWarning(UserWarning):
    """Something that was given has no effect, or less than was asked."""


def warn(*messages: str) -> None:
    """Blames the first caller outside this package."""
    for message in messages:
        warnings.warn(message, NextokWarning, skip_file_prefixes=(f"{Path(__file__).parent}/",))
