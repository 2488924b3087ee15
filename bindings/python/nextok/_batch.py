"""Feeding prompts to the engine's batch, and taking their replies in order."""

from collections import abc, deque
from typing import Any, TypeVar

from typing_extensions import Self

from nextok import _native
from nextok._tasks import ThreadOwner
from nextok.errors import InputError
from nextok.results import Reply

_Item = TypeVar("_Item")
_END: Any = object()


class RunningBatch(ThreadOwner):
    """Use it in a `with`, whose end cancels the requests that are left."""

    def __init__(self, batch: "_native.Batch") -> None:
        self._batch = batch
        super().__init__()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_inherited:
            self._batch.close()

    def run(
        self, items: abc.Iterator[_Item], prepare: abc.Callable[[_Item], "_native.Request"]
    ) -> abc.Iterator[tuple[Reply, "_native.Request"] | InputError]:
        """Reads an item only when there is room for it, so memory does not grow with them."""
        pending: deque[_native.Request | InputError] = deque()
        has_more = True
        while has_more or pending:
            self._check_process()
            if has_more and self._batch.has_room():
                item = next(items, _END)
                has_more = item is not _END
                if has_more:
                    pending.append(self._add(item, prepare))
            elif (outcome := self._batch.take()) is not None:
                request = pending.popleft()
                if isinstance(request, InputError):
                    yield request
                else:
                    yield outcome if isinstance(outcome, InputError) else (outcome, request)

    def _add(
        self, item: _Item, prepare: abc.Callable[[_Item], "_native.Request"]
    ) -> "_native.Request | InputError":
        try:
            request = prepare(item)
        except InputError as error:
            self._batch.skip()
            return error
        self._batch.add(request)
        return request
