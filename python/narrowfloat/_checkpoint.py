"""Reading a checkpoint's tensors one at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from ._arrays import DTYPES, Format, NumpyArray, NumpyFormat, allocate, format_name, is_torch
from ._errors import NarrowError
from ._jobs import Handle, Path, Progress, as_path, run
from ._results import load

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    """A format, a scheme, or a type such as "i64"."""
    shape: tuple[int, ...]
    bytes: int
    """In the file, with any scales."""
    refusal: str | None
    """Why it cannot be decoded, if it cannot."""


class Checkpoint(Mapping[str, NumpyArray]):
    """The tensors of a file or a model, by name. Each is read when it is asked for, and a quantized one is decoded.

    It may be shared between threads, pickled, and used after a fork.
    """

    tensors: dict[str, TensorInfo]
    metadata: dict[str, str]

    def __init__(self, request: Mapping[str, object]) -> None:
        self._handle = Handle("open", request)
        reply = self._handle.open()
        listing = reply.json
        self.tensors = {entry["name"]: load(TensorInfo, entry) for entry in listing["tensors"]}
        self.metadata = listing.get("metadata", {})
        self._types = dict(zip(self.tensors, reply.extra["value_types"], strict=True))
        self._text = reply.text

    @overload
    def read(
        self, name: str, to: NumpyFormat | None = ..., *, threads: int = ..., progress: Progress = ...
    ) -> NumpyArray: ...
    @overload
    def read(self, name: str, to: torch.dtype, *, threads: int = ..., progress: Progress = ...) -> torch.Tensor: ...
    def read(self, name: str, to: Format | None = None, *, threads: int = 0, progress: Progress = True) -> Any:
        """Return a tensor as it is stored, or in f32 if it is quantized; or rounded once to a format.

        The result is torch's if `to` is a dtype of torch.
        """
        info, own = self.tensors[name], self._types[name]
        if info.refusal or own not in DTYPES:
            raise NarrowError(f"tensor {name!r}: {info.refusal or f'numpy has no type for {own}'}")
        result = allocate(own if to is None else format_name(to), info.shape, is_torch(to))
        run("read", {"handle": self._handle.number(), "name": name, "threads": threads}, [result.c()], progress)
        return result.array

    def __getitem__(self, name: str) -> NumpyArray:
        return self.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    # Mapping would read every tensor to compare two.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def open(
    path: Path, *, stored: bool = False, format: Format | None = None, shape: Sequence[int] | None = None
) -> Checkpoint:
    """Open any file or model that narrow reads, on this machine or at hf://ORG/NAME. Only the headers are read.

    `stored` lists elements and scales apart, as the headers do. `format` and `shape` are for a file that does not say.
    """
    # A worker that opens it again may be in another folder.
    where = path if os.fspath(path).startswith(("hf:", "https:")) else os.path.join(os.getcwd(), path)
    return Checkpoint(
        {
            "input": as_path(where),
            "stored": stored,
            "format": None if format is None else format_name(format),
            "shape": None if shape is None else list(shape),
        }
    )
