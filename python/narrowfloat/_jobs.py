"""Runs long work in Go's threads, while this one shows its progress and stays open to Ctrl-C."""

from __future__ import annotations

import base64
import ctypes
import json
import os
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ._errors import NarrowError, NarrowWarning
from ._library import Array, Library, library

Path: TypeAlias = "str | os.PathLike[str]"
Progress: TypeAlias = bool | Callable[[str, int, int], object]

_POLL_MILLISECONDS = 50
_QUIET_SECONDS = 0.5  # before a bar appears


@dataclass(frozen=True)
class Reply:
    text: str
    json: Any
    extra: Any
    warnings: list[dict[str, str]]


def run(kind: str, request: Mapping[str, object], arrays: Sequence[Array] = (), progress: Progress = False) -> Reply:
    """Do a job of internal/binding. However this ends, Go has by then stopped, and let go of the arrays."""
    reply = _wait_for(kind, request, arrays, progress)
    _warn(reply)
    return reply


def _warn(reply: Reply) -> None:
    for warning in reply.warnings:
        warnings.warn(warning["message"], NarrowWarning, stacklevel=4)


def _wait_for(kind: str, request: Mapping[str, object], arrays: Sequence[Array], progress: Progress) -> Reply:
    loaded, job = library(), ctypes.c_uint64()
    bar = _Bar() if progress is True and _has_screen() else None
    try:
        loaded.check(
            loaded.narrow_job_start(kind.encode(), _encode(request), (Array * len(arrays))(*arrays), len(arrays), job)
        )
        while True:
            loaded.check(loaded.narrow_job_wait(job, _POLL_MILLISECONDS))
            state = json.loads(loaded.narrow_message())
            if "progress" not in state:
                break
            activity, done, total = (state["progress"][key] for key in ("activity", "done", "total"))
            if bar:
                bar.show(state["note"], activity, done, total)
            elif callable(progress) and total:
                progress(activity, done, total)
    finally:
        loaded.narrow_handle_close(job)
        if bar:
            bar.clear()
    return Reply(**state)


def _encode(request: Mapping[str, object]) -> bytes:
    def plain(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise TypeError(f"narrow cannot take {value!r} as an option")

    for key, value in request.items():
        if isinstance(value, (float, np.floating)) and not np.isfinite(value):
            raise NarrowError(f"{key} is {value}; want a finite number")
    return json.dumps(request, default=plain, allow_nan=False).encode()


def as_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode()


def as_path(path: Path | None) -> str | None:
    """Spell a path for a request, as bytes, since a file's name need not be UTF-8."""
    return None if path is None else as_bytes(os.fsencode(path))


def as_list(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def as_words(names: str | Iterable[str] | None) -> list[str]:
    """Return names that may also be joined by commas, as on the command line."""
    return [word for name in as_list(names) for word in name.split(",")]


def as_selection(only: str | Iterable[str] | None) -> list[str]:
    """Return the patterns of `only`. To the library, a list of none would select every tensor."""
    patterns = as_list(only)
    if only is not None and not patterns:
        raise NarrowError("only is empty, so it selects no tensor; None selects them all")
    return patterns


def _has_screen() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class _Bar:
    """One line on stderr, which terminals and notebooks both redraw at a carriage return."""

    def __init__(self) -> None:
        self.start, self.line, self.note = time.monotonic(), "", ""

    def show(self, note: str, activity: str, done: int, total: int) -> None:
        if note != self.note:
            self.clear()
            print(note, end="", file=sys.stderr)
            self.note = note
        seconds, share = time.monotonic() - self.start, min(done / max(total, 1), 1)
        if seconds > _QUIET_SECONDS:
            self._draw(f"{activity or 'starting'} {share:4.0%} |{'#' * int(24 * share):24}| {seconds:.0f} s")

    def clear(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        if line != self.line:
            print("\r" + line.ljust(len(self.line)), end="" if line else "\r", file=sys.stderr, flush=True)
            self.line = line


class Handle:
    """Something that Go holds open. It belongs to one process: in another it is opened again at its first use."""

    def __init__(self, kind: str, request: Mapping[str, object]) -> None:
        self.kind, self.request = kind, request
        self.is_closed = False
        self._open: tuple[Library, int, Callable[[], object]] | None = None

    def open(self) -> Reply:
        reply, loaded = _wait_for(self.kind, self.request, (), False), library()
        number = reply.extra["handle"]
        self._open = loaded, number, weakref.finalize(self, loaded.narrow_handle_close, number)
        _warn(reply)  # only now, since a filter may make it an exception
        return reply

    def number(self) -> int:
        if self.is_closed:
            raise NarrowError("it has been closed")
        if self._open is None or self._open[0] is not library():
            self.open()
        assert self._open
        return self._open[1]

    def close(self) -> None:
        self.is_closed = True
        if self._open:
            self._open[2]()

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_open": None}
