"""Comparing arrays, files and models."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from ._arrays import NumpyLike
from ._convert import Quantized, view
from ._jobs import Path, Progress, as_path, as_selection, run
from ._results import Comparison, result_of

if TYPE_CHECKING:
    import torch

Values: TypeAlias = "NumpyLike | torch.Tensor | Quantized[Any] | Path"


def compare(
    got: Values,
    want: Values,
    *,
    ulp: float | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    min_snr: float | None = None,
    allow_signed_zero: bool = False,
    allow_flush: bool = False,
    nan_bits: bool = False,
    only: str | Iterable[str] | None = None,
    threads: int = 0,
    progress: Progress = True,
) -> Comparison:
    """Compare two arrays, files or models, whatever their formats, as `narrow compare` does.

    By default values must be equal: any NaN equals any NaN, and +0 differs from -0. A finite value also passes if it
    is within `ulp` steps of got's format, where 0.5 is a nearest value, or if |got - want| <= atol + rtol * |want|.
    `min_snr` is in decibels, for a whole tensor. `allow_flush` lets a zero stand for a subnormal.
    """
    request: dict[str, object] = {
        "ulp": ulp,
        "atol": atol,
        "rtol": rtol,
        "min_snr": min_snr,
        "allow_signed_zero": allow_signed_zero,
        "allow_flush": allow_flush,
        "nan_bits": nan_bits,
        "only": as_selection(only),
        "threads": threads,
    }
    views = []
    for key, side in ("got", got), ("want", want):
        if isinstance(side, (str, os.PathLike)):
            request[key] = as_path(side)
        else:
            views.append(view(side))
    return result_of(Comparison, run("compare", request, [array for array, _ in views], progress))
