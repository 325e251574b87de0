"""The sections on what is not the best tier at nearest-even: the other roundings, and the Go tier."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from . import kernels
from .conversions import conversion
from .data import DTYPES, Bytes
from .kernels import Operation, in_both_places
from .session import Session

ROUNDING_METHOD = "As for conversions. The peer is narrow itself, rounding to nearest even."
GO_METHOD = "As for conversions, with `NARROW_SIMD=scalar`. The peer is github.com/x448/float16, called from Go."


def rounding(dst: str, mode: str) -> Operation:
    def agree(ours: Bytes, nearest: Bytes) -> bool:
        a, b = (data.view(f"u{DTYPES[dst].itemsize}").astype(np.int32) for data in (ours, nearest))
        return bool(np.abs(a - b).max() == 1)

    nearest = conversion("f32", dst)
    return replace(
        nearest,
        name=f"{nearest.name}, {mode}",
        kernel=[*nearest.kernel, mode],
        peers={},
        go_peers={"nearest-even": nearest.kernel},
        targets=in_both_places(0.5),
        agree=agree,
    )


def beside_x448(src: str, dst: str) -> Operation:
    return replace(conversion(src, dst), peers={}, go_peers={"x448": ["x448", dst]}, targets=in_both_places(1))


def report(session: Session) -> Iterator[str]:
    roundings = [rounding(dst, mode) for mode in ("zero", "stochastic") for dst in ("bf16", "e4m3fn", "e5m2")]
    yield from kernels.report(session, "Other roundings", roundings, ROUNDING_METHOD)
    halves = [beside_x448("f32", "f16"), beside_x448("f16", "f32")]
    yield from kernels.report(session, "The Go tier", halves, GO_METHOD, "scalar")
