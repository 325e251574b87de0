"""The section on package vec."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from . import kernels
from .conversions import TORCH_TYPES
from .data import DTYPES, Bytes, normal
from .kernels import Call, Operation, in_both_places
from .session import Session

MATRIX_COLUMNS = 1024  # as in worker/function.go
NUMPY_NAMES = {"mul": "multiply", "div": "divide"}


def as_tensor(data: Bytes, format_name: str) -> torch.Tensor:
    return torch.from_numpy(data).view(TORCH_TYPES[format_name])


def as_array(data: Bytes, format_name: str) -> npt.NDArray[Any]:
    return data.view(DTYPES[format_name])


def array_library(format_name: str) -> str:
    return "numpy" if DTYPES[format_name] in (np.float16, np.float32, np.float64) else "ml_dtypes"


def within_a_step(format_name: str, ours: Bytes, theirs: Bytes) -> bool:
    """The peers do not round every result correctly."""
    codes = f"i{DTYPES[format_name].itemsize}"
    return bool(np.all(np.abs(ours.view(codes).astype(np.int32) - theirs.view(codes)) <= 1))


def elementwise(name: str, format_name: str, arity: int, peer: str, target: float | None = None) -> Operation:
    """Race one peer, because each has a target of its own."""
    function: Callable[..., object] = (
        getattr(torch, name) if peer == "torch" else getattr(np, NUMPY_NAMES.get(name, name))
    )
    view: Callable[[Bytes, str], Any] = as_tensor if peer == "torch" else as_array

    def bind(output: Bytes, source: Bytes, n: int) -> Call:
        sources = view(source, format_name).reshape(arity, -1)[:, :n]
        return partial(function, *sources, out=view(output, format_name)[:n])

    def make_input(n: int) -> Bytes:
        values = normal(format_name, n)
        # Half the logarithms would otherwise be NaN, and the peers are slower at those.
        return np.concatenate([np.abs(values) if name == "log" else values, np.roll(values, 1)][:arity]).view(np.uint8)

    return Operation(
        name=f"{name} {format_name}",
        kernel=["function", name, format_name],
        make_input=make_input,
        output_size=lambda n: n * DTYPES[format_name].itemsize,
        peers={peer: bind},
        targets=in_both_places(target),
        agree=partial(within_a_step, format_name),
    )


def elementary(name: str, format_name: str) -> Iterator[Operation]:
    for peer, target in ("torch", 1.3), (array_library(format_name), 1):
        yield replace(elementwise(name, format_name, 1, peer, target), name=f"{name} {format_name}, beside {peer}")


def arithmetic(name: str, format_name: str) -> Operation:
    operation = elementwise(name, format_name, 2, array_library(format_name))
    if DTYPES[format_name].itemsize == 1:  # torch has no arithmetic in FP8
        return operation
    return replace(operation, peers={**operation.peers, **elementwise(name, format_name, 2, "torch").peers})


def matvec(format_name: str) -> Operation:
    def with_mv(output: Bytes, source: Bytes, n: int) -> Call:
        w = as_tensor(source, format_name)[:n].view(-1, MATRIX_COLUMNS)
        return partial(torch.mv, w, w[0], out=as_tensor(output, format_name)[: len(w)])

    def with_mm(output: Bytes, source: Bytes, n: int) -> Call:
        w = as_tensor(source, format_name)[:n].view(-1, MATRIX_COLUMNS)
        return partial(torch.mm, w[:1], w.T, out=as_tensor(output, format_name)[None, : len(w)])

    def agree(ours: Bytes, theirs: Bytes) -> bool:
        a, b = (as_array(data, format_name).astype(np.float32) for data in (ours, theirs))
        return np.allclose(a, b, rtol=2**-7, atol=0.01)

    return Operation(
        name=f"MatVec {format_name}",
        kernel=["function", "matvec", format_name],
        make_input=lambda n: normal(format_name, n).view(np.uint8),
        output_size=lambda n: n // MATRIX_COLUMNS * DTYPES[format_name].itemsize,
        peers={"torch mv": with_mv, "torch mm": with_mm},
        targets={"memory": 1.7},
        agree=agree,
    )


def report(session: Session) -> Iterator[str]:
    operations = [
        *(row for name in ("exp", "log", "tanh") for f in ("f16", "bf16") for row in elementary(name, f)),
        elementwise("sin", "bf16", 1, "torch"),
        *(arithmetic(*row) for row in (("add", "f16"), ("add", "bf16"), ("div", "bf16"), ("mul", "e4m3fn"))),
        matvec("bf16"),
    ]
    return kernels.report(session, "Math", operations, "As for conversions.")
