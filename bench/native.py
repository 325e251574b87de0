"""Builds native.cc, and binds its loops: Highway's conversions, and the limit that memory sets."""

import ctypes
import subprocess
import sys
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

from . import HELD_TO_AVX2
from .data import DTYPES, Bytes
from .kernels import Call, Loop, Peer

HIGHWAY_PAIRS = {("f32", "f16"), ("f32", "bf16"), ("f16", "f32"), ("bf16", "f32")}
LIMITS = "store", "stream", "near", "far", "farthest"


@cache
def library(scratch: Path) -> ctypes.CDLL:
    """Highway's headers are expected where this Python is installed."""
    source, built = Path(__file__).with_suffix(".cc"), scratch / "native.so"
    cpu = ["-march=haswell", "-maes"] if HELD_TO_AVX2 else ["-march=native"]  # Highway's AVX2 asks for AES too
    flags = ["-O3", *cpu, "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["g++", *flags, "-isystem", f"{sys.base_prefix}/include", "-o", built, source], check=True)
    return ctypes.CDLL(str(built))


def bind(scratch: Path, name: str, output: Bytes, source: Bytes, n: int) -> Call:
    function = library(scratch)[name]
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t]
    return Loop(partial(function, output.ctypes.data, source.ctypes.data, n))


def peers(scratch: Path, src: str, dst: str) -> dict[str, Peer]:
    return {"Highway": partial(bind, scratch, f"highway_{src}_{dst}")} if (src, dst) in HIGHWAY_PAIRS else {}


def limits(scratch: Path, src: str, dst: str) -> dict[str, Peer]:
    return {name: partial(bind, scratch, f"{name}_{DTYPES[src].itemsize}_{DTYPES[dst].itemsize}") for name in LIMITS}


def packing_limits(scratch: Path, output: Bytes, source: Bytes) -> list[Call]:
    """Return the loops that read all of source and write all of output, which is shorter."""
    read, written = Fraction(source.size, output.size).as_integer_ratio()
    return [bind(scratch, f"{name}_{read}_{written}", output, source, source.size // read) for name in LIMITS]
