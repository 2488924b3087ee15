"""A loaded model that serves many threads and sequences."""

import os
from abc import ABC, abstractmethod
from collections import abc
from typing import Any, Literal, TypeAlias, overload

from typing_extensions import Self, Unpack

from nextok import _native
from nextok._batch import RunningBatch
from nextok._tasks import RunningTask, ThreadOwner, result
from nextok.errors import Error, InputError, warn
from nextok.results import Completion, Counters, EngineInfo, Reply, Scores, Step
from nextok.settings import EngineOptions, RequestOptions, Settings

HAS_ENGINE: bool = hasattr(_native, "Model")
HAS_LLAMA_CPP: bool = HAS_ENGINE and _native.has_llama_cpp()

Messages: TypeAlias = abc.Sequence[abc.Mapping[str, Any]]
Prompt: TypeAlias = str | Messages | abc.Iterable[int]
BatchItem: TypeAlias = Prompt | abc.Mapping[str, Any]
StrPath: TypeAlias = str | os.PathLike[str]


class _Options(RequestOptions, total=False):
    raw: bool
    prompt_logprobs: int | None


class _CompleteOptions(Settings, total=False):
    keep_end: bool | None
    cache_scope: str | None
    cache_prompt: bool | None


class _ScoreOptions(RequestOptions, total=False):
    raw: bool


def require_engine() -> None:
    if not HAS_ENGINE:
        raise Error(
            "this build of nextok has only the core. For Engine, Grammar and Tokenizer, run pip"
            " install again without NEXTOK_CORE_ONLY"
        )


def path_bytes(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InputError(f"a path cannot hold a null character, and {path!r} does")
    return encoded


def _is_messages(prompt: Prompt) -> bool:
    return isinstance(prompt, list | tuple) and any(isinstance(x, abc.Mapping) for x in prompt)


def _read_prompt(prompt: Any, raw: bool) -> Any:
    """A string is a user's message, unless it is raw."""
    if raw and _is_messages(prompt):
        raise InputError("raw continues a text or token ids, and the prompt is messages")
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) and not raw else prompt


def _make_request(
    model: "_native.Model", prompt: Any, options: abc.Mapping[str, Any], n: int = 1
) -> "_native.Request":
    keywords = {**options}
    prompt = _read_prompt(prompt, keywords.pop("raw", False))
    prompt_logprobs = keywords.pop("prompt_logprobs", None)
    request = model.request(prompt, _is_messages(prompt), n, prompt_logprobs, keywords)
    warn(*request.warnings)
    return request


def _batch_request(model: "_native.Model", item: BatchItem, options: _Options) -> "_native.Request":
    if not isinstance(item, abc.Mapping):
        return _make_request(model, item, options)
    keywords = {**options, **{key: value for key, value in item.items() if value is not None}}
    prompts = [keywords.pop(key) for key in ("prompt", "messages") if key in keywords]
    if len(prompts) != 1:
        raise InputError("a request needs either prompt or messages")
    return _make_request(model, prompts[0], keywords)


def _conclude(reply: Reply, request: "_native.Request | None") -> Reply:
    warn(*reply.warnings)
    if request is not None:
        reply.warnings[:0] = request.warnings
        reply.settings = request.settings
    return reply


def _run_batch(
    model: "_native.Model", batch: RunningBatch, items: abc.Iterator[BatchItem], options: _Options
) -> abc.Generator[Reply | InputError, None, None]:
    with batch:
        outcomes = batch.run(items, lambda item: _batch_request(model, item, options))
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, InputError):
                warn(f"prompt {index} failed: {outcome}")
                yield outcome
            else:
                yield _conclude(*outcome)


class _TextStream(ABC):
    """A task's text, piece by piece. Closing it, from any thread, or dropping it stops the work."""

    def __init__(self, task: "_native.Task") -> None:
        self._running = RunningTask(task)

    @abstractmethod
    def _finish(self, outcome: Any) -> None:
        """Takes the task's last event."""

    def steps(self) -> abc.Iterator[Step]:
        """The rest of the text as tokens, with their regions and logprobs."""
        for event in iter(self._running.wait, None):
            if isinstance(event, Step):
                yield event
            else:
                self._finish(event)

    def close(self) -> None:
        self._running.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        for step in self.steps():
            if step.text:
                return step.text
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Stream(_TextStream):
    """The text of a reply, piece by piece. Closing or dropping it stops the work."""

    reply: Reply | None = None
    """The whole reply, once the stream has been read to its end."""

    def __init__(self, task: "_native.Task", request: "_native.Request") -> None:
        super().__init__(task)
        self._request = request

    def _finish(self, outcome: list[Reply]) -> None:
        self.reply = _conclude(outcome[0], self._request)


class CompletionStream(_TextStream):
    """The suggestion that one candidate would be. Closing or dropping it stops the work."""

    completion: Completion | None = None
    """All the candidates, once the stream has been read to its end."""

    def _finish(self, outcome: Completion) -> None:
        warn(*outcome.warnings)
        self.completion = outcome


class Engine(ThreadOwner):
    """Any thread may call it, and the replies of different threads are decoded as one batch."""

    def __init__(
        self,
        model: StrPath,
        *,
        on_progress: abc.Callable[[str, int, int], object] | None = None,
        **options: Unpack[EngineOptions],
    ) -> None:
        """Loads a GGUF file, a folder with a safetensors checkpoint, or `owner/name` on the hub.

        `draft` is "auto", "none", "lookup", "mtp" or a model. `on_progress(task, done, total)`
        follows the download and the import. docs/reference/options.md has the other options.
        """
        require_engine()
        keywords: dict[str, Any] = {**options}
        if isinstance(keywords.get("draft"), os.PathLike):
            keywords["draft"] = os.fspath(keywords["draft"])
        super().__init__()
        loading = RunningTask(_native.Model.load(path_bytes(model), keywords))
        try:
            for event in iter(loading.wait, None):
                if isinstance(event, _native.Model):
                    self._loaded = event
                elif isinstance(event, str):
                    warn(event)
                elif on_progress is not None:
                    on_progress(*event)
        finally:
            loading.close()

    @property
    def _model(self) -> "_native.Model":
        self._check_process()
        return self._loaded

    @property
    def info(self) -> EngineInfo:
        return self._model.info()

    @property
    def counters(self) -> Counters:
        return self._model.counters()

    @property
    def defaults(self) -> dict[str, Any]:
        """The sampling settings of the model's card, over nextok's own."""
        return self._model.defaults()

    @property
    def vocabulary(self) -> _native.Vocabulary:
        return self._model.vocabulary()

    def tokenize(
        self, text: str, *, add_bos: bool = True, parse_special: bool = False
    ) -> list[int]:
        """With `parse_special`, markers that the text spells become their tokens."""
        return self._model.tokenize(text, add_bos, parse_special)

    def detokenize(self, tokens: abc.Iterable[int]) -> str:
        """Control and end tokens have no text."""
        return self.vocabulary.text(tokens)

    @overload
    def generate(
        self, prompt: Prompt, *, stream: Literal[False] = False, **options: Unpack[_Options]
    ) -> Reply: ...
    @overload
    def generate(
        self, prompt: Prompt, *, stream: Literal[True], **options: Unpack[_Options]
    ) -> Stream: ...
    def generate(
        self, prompt: Prompt, *, stream: bool = False, **options: Unpack[_Options]
    ) -> Reply | Stream:
        """Answers a user's message, or a list of messages, under the model's chat template.

        Token ids, and a text with `raw=True`, are continued as they stand. A setting that is not
        given comes from the model's card.
        """
        if not stream:
            return self.choices(prompt, 1, **options)[0]
        request = _make_request(self._model, prompt, options)
        return Stream(self._model.generate(request, True), request)

    def choices(self, prompt: Prompt, n: int, **options: Unpack[_Options]) -> list[Reply]:
        """As generate(), for n replies that share one prefill and are decoded as a batch."""
        request = _make_request(self._model, prompt, options, n)
        return [_conclude(each, request) for each in result(self._model.generate(request, False))]

    @overload
    def batch(
        self,
        prompts: abc.Iterable[BatchItem],
        *,
        stream: Literal[False] = False,
        **options: Unpack[_Options],
    ) -> list[Reply | InputError]: ...
    @overload
    def batch(
        self,
        prompts: abc.Iterable[BatchItem],
        *,
        stream: Literal[True],
        **options: Unpack[_Options],
    ) -> abc.Generator[Reply | InputError, None, None]: ...
    def batch(
        self, prompts: abc.Iterable[BatchItem], *, stream: bool = False, **options: Unpack[_Options]
    ) -> abc.Iterable[Reply | InputError]:
        """What generate() gives for each prompt, in order, decoded as a batch.

        An item may also be a dict of `prompt` or `messages` and its own options. One that fails has
        its error in place of its reply. With `stream`, prompts are read as they are needed, and
        replies come as they are ready.
        """
        if isinstance(prompts, str | bytes | abc.Mapping):
            raise InputError(f"prompts must be a list of prompts, not a {type(prompts).__name__}")
        shared = {k: v for k, v in options.items() if k not in ("raw", "prompt_logprobs")}
        batch = RunningBatch(self._model.batch(shared))
        replies = _run_batch(self._model, batch, iter(prompts), options)
        return replies if stream else list(replies)

    def score(
        self, prompt: Prompt, candidates: abc.Sequence[str], **options: Unpack[_ScoreOptions]
    ) -> Scores:
        """How likely each candidate is, as the start of what generate() would answer."""
        keywords: dict[str, Any] = {**options}
        prompt = _read_prompt(prompt, keywords.pop("raw", False))
        scores: Scores = result(
            self._model.score(prompt, _is_messages(prompt), candidates, keywords)
        )
        warn(*scores.warnings)
        return scores

    @overload
    def complete(
        self,
        text: str,
        *,
        suffix: str | None = None,
        candidates: int = 1,
        min_confidence: float = 0,
        stream: Literal[False] = False,
        **options: Unpack[_CompleteOptions],
    ) -> Completion: ...
    @overload
    def complete(
        self,
        text: str,
        *,
        suffix: str | None = None,
        candidates: int = 1,
        min_confidence: float = 0,
        stream: Literal[True],
        **options: Unpack[_CompleteOptions],
    ) -> CompletionStream: ...
    def complete(
        self,
        text: str,
        *,
        suffix: str | None = None,
        candidates: int = 1,
        min_confidence: float = 0,
        stream: bool = False,
        **options: Unpack[_CompleteOptions],
    ) -> Completion | CompletionStream:
        """The rest of the sentence, healed at the caret. See docs/guides/autocomplete.md."""
        task = self._model.complete(text, suffix, candidates, min_confidence, {**options}, stream)
        if stream:
            return CompletionStream(task)
        completion: Completion = result(task)
        warn(*completion.warnings)
        return completion

    def sequence(self, prompt: Prompt | None = None, **options: Unpack[_Options]) -> "Sequence":
        """A sequence that has been fed the prompt, or an empty one to restore a snapshot into."""
        sequence = Sequence(self, self._model.sequence(), None)
        if prompt is not None:
            sequence.feed(prompt, **options)
        elif options:
            raise InputError(f"{next(iter(options))} needs a prompt")
        return sequence


class Sequence(ThreadOwner):
    """A prompt and its reply so far. Iterating gives its next steps, and computes no others.

    Calls from several threads take turns. After an error or Ctrl-C it is still usable.
    """

    def __init__(
        self, engine: Engine, sequence: "_native.Sequence", request: "_native.Request | None"
    ) -> None:
        super().__init__()
        self._engine = engine
        self._opened = sequence
        self._request = request

    @property
    def _sequence(self) -> "_native.Sequence":
        self._check_process()
        return self._opened

    def feed(self, prompt: Prompt, **options: Unpack[_Options]) -> None:
        """Starts over with a prompt as generate() takes it, and evaluates what is not cached."""
        request = _make_request(self._engine._model, prompt, options)
        result(self._sequence.feed(request))
        self._request = request

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Step:
        step: Step | None = result(self._sequence.next())
        if step is None:
            raise StopIteration
        return step

    def run(self) -> Reply:
        """Generates the rest of the reply, and returns the whole of it."""
        return _conclude(result(self._sequence.run()), self._request)

    def finish(self) -> Reply:
        """Ends the reply where it is."""
        return _conclude(result(self._sequence.finish()), self._request)

    @property
    def tokens(self) -> list[int]:
        """The prompt, less what healing took off, and then the tokens that were handed out."""
        return list(result(self._sequence.tokens()))

    def trim(self, length: int) -> None:
        """Keeps the first `length` of the tokens. The reply goes on from there."""
        result(self._sequence.trim(length))

    def fork(self, choice: int | None = None) -> "Sequence":
        """A copy that goes on as this one would, or with another choice's random numbers."""
        return Sequence(self._engine, result(self._sequence.fork(choice)), self._request)

    def cancel(self) -> None:
        """Makes the call that another thread has running raise Cancelled."""
        self._sequence.cancel()

    def snapshot(self) -> bytes:
        return bytes(result(self._sequence.snapshot()))

    def save(self, path: StrPath) -> None:
        """Writes a snapshot to a file, whole or not at all."""
        result(self._sequence.save(path_bytes(path)))

    def restore(self, snapshot: bytes | StrPath, *, cache_scope: str = "") -> None:
        """Takes a snapshot or its file. After a SnapshotError the sequence is as it was."""
        if isinstance(snapshot, str | os.PathLike):
            result(self._sequence.restore(path_bytes(snapshot), True, cache_scope))
        else:
            result(self._sequence.restore(bytes(memoryview(snapshot)), False, cache_scope))
        self._request = None
