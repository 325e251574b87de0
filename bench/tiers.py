"""The sections on what is not the best tier at nearest-even: the other roundings, the Go tier and the AVX2 tier."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from . import kernels
from .conversions import TARGETS, TORCH_TYPES, conversion
from .data import DTYPES, Bytes
from .kernels import Operation, in_both_places
from .session import ROOT, BenchError, Session

ROUNDING_METHOD = "As for conversions. The peer is narrow itself, rounding to nearest even."
GO_METHOD = "As for conversions, with `NARROW_SIMD=scalar`. The peer is github.com/x448/float16, called from Go."
AVX2_METHOD = "As for conversions, with `NARROW_SIMD=avx2` and `ATEN_CPU_CAPABILITY=avx2`."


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


def beside_torch(src: str, dst: str) -> Operation:
    operation = conversion(src, dst)
    target = 1.5 if 1 in (DTYPES[src].itemsize, DTYPES[dst].itemsize) else 1
    return replace(operation, peers={"torch": operation.peers["torch"]}, targets=in_both_places(target))


def report(session: Session) -> Iterator[str]:
    roundings = [rounding(dst, mode) for mode in ("zero", "stochastic") for dst in ("bf16", "e4m3fn", "e5m2")]
    yield from kernels.report(session, "Other roundings", roundings, ROUNDING_METHOD)
    halves = [beside_x448("f32", "f16"), beside_x448("f16", "f32")]
    yield from kernels.report(session, "The Go tier", halves, GO_METHOD, "scalar")
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        return
    # torch picks its kernels once in a process.
    command = [sys.executable, "-m", __name__, str(session.rounds), str(session.scratch), *session.words]
    held = os.environ | {"ATEN_CPU_CAPABILITY": "avx2"}
    yield from subprocess.check_output(command, cwd=ROOT, env=held, text=True).splitlines()


def report_avx2(session: Session) -> Iterator[str]:
    if (capability := torch.backends.cpu.get_cpu_capability()) != "AVX2":
        raise BenchError(f"torch runs {capability}, not AVX2")
    operations = [beside_torch(*pair) for pair in TARGETS if set(pair) <= TORCH_TYPES.keys()]
    return kernels.report(session, "The AVX2 tier", operations, AVX2_METHOD, "avx2")


if __name__ == "__main__":
    rounds, scratch, *words = sys.argv[1:]
    for line in report_avx2(Session(words, int(rounds), Path(scratch))):
        print(line)
