"""Compute shaders on the CPU."""

from __future__ import annotations

import ctypes
import decimal
import os
import pathlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._arrays import Buffer, NumpyArray, is_torch
from ._errors import NarrowError
from ._jobs import Handle, as_bytes, as_list, as_path, run
from ._matmul import Accumulation

if TYPE_CHECKING:
    import torch

Constant: TypeAlias = "float | str | np.generic | Sequence[Any]"
Argument: TypeAlias = "NumpyArray | torch.Tensor | Constant"


class Shader:
    """A Vulkan compute shader, which runs on the CPU with the same results on every machine.

    `source` is GLSL as a str, SPIR-V as bytes, or the pathlib.Path of either. `spec` gives specialization constants by
    name or id, and `accumulate` the arithmetic of cooperative matrices. It may be pickled, and used after a fork.
    """

    info: dict[str, Any]
    """The JSON of `narrow shader info`."""

    def __init__(
        self,
        source: str | bytes | os.PathLike[str],
        *,
        defines: Mapping[str, object] | None = None,
        spec: Mapping[Any, Constant] | None = None,
        entry: str | None = None,
        subgroup_size: int = 32,
        accumulate: Accumulation | None = None,
    ) -> None:
        if isinstance(source, str) and "\n" not in source and source.endswith((".comp", ".glsl", ".spv")):
            raise NarrowError(f"a str is the shader's text; for a file, give pathlib.Path({source!r})")
        path = None
        if isinstance(source, os.PathLike):
            path, source = source, pathlib.Path(source).read_bytes()
        request = {
            "code": as_bytes(source.encode() if isinstance(source, str) else source),
            "path": as_path(path),
            "defines": {name: _define(value) for name, value in (defines or {}).items()},
            "spec": {str(key): _spell(value) for key, value in (spec or {}).items()},
            "entry": entry,
            "subgroup_size": subgroup_size,
            "accumulate": accumulate,
        }
        self._handle = Handle("shader", request)
        self.info = self._handle.open().json

    def run(
        self,
        arguments: Mapping[Any, Argument] | None = None,
        /,
        *,
        groups: int | Sequence[int],
        check: bool = False,
        robust: bool = False,
        trap: str | Iterable[str] | None = None,
        trace: int | Sequence[int] | None = None,
        timeout: float | None = None,
        threads: int = 0,
        **named: Argument,
    ) -> None:
        """Run so many workgroups. Arrays are bound by name, and written in place; other values are constants.

        `arguments` is for names that cannot be keywords, such as the number of a binding or "lights[1].colour".
        `check` also finds races and uninitialised reads, and `trap` the first "nan", "inf" or "overflow". Such a
        fault, or the end of `timeout` seconds, raises ShaderError. What debugPrintfEXT says is printed, and so are the
        statements of the invocation whose global id is `trace`.
        """
        arrays: dict[str, _Bound] = {}
        distinct: dict[int, _Bound] = {}
        values = {}
        for name, value in (*(arguments or {}).items(), *named.items()):
            if str(name) in arrays or str(name) in values:
                raise NarrowError(f"{name} is given twice")
            if isinstance(value, np.ndarray) or is_torch(value):
                if id(value) not in distinct:
                    distinct[id(value)] = _Bound(str(name), value)
                arrays[str(name)] = distinct[id(value)]
            else:
                values[str(name)] = _spell(value)
        request = {
            "handle": self._handle.number(),
            "groups": _axes("groups", groups, 1),
            "names": list(arrays),
            "values": values,
            "check": check,
            "robust": robust,
            "trap": ",".join(as_list(trap)),
            "trace": None if trace is None else _axes("trace", trace, 0),
            "timeout": timeout,
            "threads": threads,
        }
        print(run("dispatch", request, [bound.buffer.c() for bound in arrays.values()]).json, end="")
        for bound in distinct.values():
            bound.write_back()

    def __repr__(self) -> str:
        bindings = [b["name"] or b["block"] or b["binding"] for b in self.info["bindings"]]
        return f"Shader(bindings={bindings}, push_constants={[m['name'] for m in self.info['push_constants']]})"


class _Bound:
    """An array as the shader sees it: its own memory or, if that is strided, swapped or read-only, a copy."""

    def __init__(self, name: str, array: Any) -> None:
        self.name, self.array, self.buffer = name, array, Buffer(array)
        self.before: bytes | None = None
        if self.buffer.is_torch:
            is_own = self.buffer.array is array
        else:
            is_own = array.flags.writeable and array.flags.c_contiguous and array.dtype.isnative
            self.buffer = self.buffer if is_own else Buffer(self.buffer.array.copy())
        if not is_own:
            self.before = self._bytes()

    def _bytes(self) -> bytes:
        return bytes((ctypes.c_char * self.buffer.size).from_address(self.buffer.address or 0))

    def write_back(self) -> None:
        if self.before is None or self.before == self._bytes():
            return
        if self.buffer.is_torch:
            self.array.detach().copy_(self.buffer.array)
        elif self.array.flags.writeable:
            words = np.dtype(f"u{self.array.itemsize}")
            target = self.array.view(words if self.array.dtype.isnative else words.newbyteorder())
            target[...] = self.buffer.array.view(words)
        else:
            raise NarrowError(f"the shader writes to {self.name}, which is read-only")


def _axes(what: str, given: int | Sequence[int], least: int) -> list[int]:
    numbers = list(given) if isinstance(given, Iterable) else [given]
    if not 1 <= len(numbers) <= 3 or min(numbers) < least:
        raise NarrowError(f"{what} is {given}; want one to three numbers, each {least} or more")
    return numbers


def _define(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _spell(value: Any) -> str:
    """Return a constant as text, with every digit of a float, so that it is rounded only once."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return str(decimal.Decimal(value))
    if isinstance(value, (str, int)):
        return _define(value)
    if isinstance(value, Sequence):
        return ",".join(map(_spell, value))
    raise TypeError(f"a shader takes arrays, numbers and lists of numbers, not {value!r}")
