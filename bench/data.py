"""The data that every contender gets, and the memory that it lives in."""

import mmap
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

type Bytes = npt.NDArray[np.uint8]

HUGE_PAGE = 2 << 20
DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "e4m3fn": np.dtype(ml_dtypes.float8_e4m3fn),
    "e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "e2m1": np.dtype(ml_dtypes.float4_e2m1fn),
}


def normal(format_name: str, n: int) -> npt.NDArray[Any]:
    """Return n normally distributed values. They repeat after 1 Mi, too late for a branch predictor to learn."""
    block = np.random.default_rng(1).standard_normal(min(n, 1 << 20), np.float32)
    return np.resize(block.astype(DTYPES[format_name]), n)


def allocate(size: int) -> Bytes:
    """Return touched memory that starts a transparent huge page, as the worker's allocate does."""
    region = mmap.mmap(-1, size + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    region.madvise(mmap.MADV_HUGEPAGE)
    whole = np.frombuffer(region, np.uint8)
    aligned = whole[-whole.ctypes.data % HUGE_PAGE :][:size]
    aligned.fill(0)
    return aligned
