"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np

from ._arrays import Format, NumpyArray, NumpyFormat, NumpyLike, allocate, format_name, is_torch
from ._convert import Quantized, view
from ._jobs import run

if TYPE_CHECKING:
    import torch

Accumulation: TypeAlias = Literal["f32", "exact", "v100", "a100", "ada", "h100", "b200"]
NumpyMatrix: TypeAlias = "NumpyLike | Quantized[NumpyArray]"
Matrix: TypeAlias = "NumpyLike | torch.Tensor | Quantized[Any]"


@overload
def matmul(  # type: ignore[overload-overlap]
    a: NumpyMatrix,
    b: Matrix,
    *,
    add: Matrix | None = ...,
    to: NumpyFormat = ...,
    accumulate: Accumulation = ...,
    promote: int = ...,
    threads: int = ...,
) -> NumpyArray: ...
@overload
def matmul(
    a: Matrix,
    b: Matrix,
    *,
    add: Matrix | None = ...,
    to: Format = ...,
    accumulate: Accumulation = ...,
    promote: int = ...,
    threads: int = ...,
) -> torch.Tensor: ...
def matmul(
    a: Matrix,
    b: Matrix,
    *,
    add: Matrix | None = None,
    to: Format = "f32",
    accumulate: Accumulation = "f32",
    promote: int = 0,
    threads: int = 0,
) -> Any:
    """Return a @ b.mT + add, as `narrow matmul` does: b is [..., N, K], like the weight of a linear layer.

    Each may be in any format, or Quantized. `accumulate` is "f32", fused and in order of k; "exact", rounded once;
    or a GPU, for the bits of its tensor cores, where `to` is the accumulator. Under a GPU, `promote` moves the sum
    into a float32 total after every so many products. The result is a tensor if a or `to` is torch's.
    Sums that are not finite, or that `to` cannot hold, give a NarrowWarning.
    """
    views = [view(x) for x in ((a, b) if add is None else (a, b, add))]
    left, right = (tuple(array.shape[: array.rank]) for array, _ in views[:2])
    try:
        shape = np.broadcast_shapes(left[:-2], right[:-2]) + left[-2:-1] + right[-2:-1]
    except ValueError:
        shape = ()  # the library says what is wrong
    result = allocate(format_name(to), shape, views[0][1][0].is_torch or is_torch(to))
    request = {"accumulate": accumulate, "promote": promote, "threads": threads}
    run("matmul", request, [result.c(), *(array for array, _ in views)])
    return result.array
