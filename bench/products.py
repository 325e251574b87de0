"""The section on matrix products: vec.MatMul and block.MatMul beside torch, OpenBLAS and the CPU's limit."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from .block_peers import Floats
from .data import allocate, normal
from .kernels import Call, Loop, Worker, peer_rate, start_worker, worker_on_our_core
from .session import ROOT, BenchError, Session, table_head, table_row, verdict

TITLE = "Matrix products"
METHOD = """\
GFLOP/s of C = A·Bᵀ on one thread, for M x N x K. narrow's time includes decoding and packing B; torch and OpenBLAS
get B in float32, and are told to keep to the tier. The limit is a loop of bare FMAs. In brackets is narrow's ratio.
The targets are 0.7 of the limit, 1 of torch, 0.9 of OpenBLAS, and a gain of 1.7 on two threads."""

TARGETS = {"limit": 0.7, "torch": 1, "OpenBLAS": 0.9}
LEAST_GAIN = 1.7

# For each tier, its flag in /proc/cpuinfo and the settings that hold the peers to it.
# Left to itself, OpenBLAS may run AVX2 on a CPU that is newer than it knows.
TIERS = {
    "avx512": ("avx512bw", {"OPENBLAS_CORETYPE": "SkylakeX"}),
    "avx2": (
        "avx2",
        {"OPENBLAS_CORETYPE": "Haswell", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"},
    ),
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

# How far C may be from the float32 product, relative to its norm.
TOLERANCES = {"f32": 1e-5, "bf16": 3e-3, "mxfp4": 0.13}


@dataclass(frozen=True)
class Row:
    m: int
    n: int
    k: int
    weights: str = "f32"
    has_targets: bool = True

    @property
    def name(self) -> str:
        return f"{self.m} x {self.n} x {self.k}, {self.weights}"


ROWS = [
    Row(512, 1536, 576),
    Row(512, 576, 1536),
    Row(512, 4096, 4096),
    Row(512, 4096, 4096, "bf16"),
    Row(512, 4096, 4096, "mxfp4"),
    Row(32, 4096, 4096, "bf16", has_targets=False),
]


def openblas() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(os.environ.get("NARROW_OPENBLAS", "libopenblas.so.0"))
    except OSError as error:
        raise BenchError(f"{error}; set NARROW_OPENBLAS to the path of libopenblas.so.0") from error


def sgemm(c: Floats, a: Floats, b: Floats) -> Call:
    row_major, as_it_is, transposed = 101, 111, 112
    (m, n), k = c.shape, a.shape[1]
    to, left, right = (ctypes.c_void_p(matrix.ctypes.data) for matrix in (c, a, b))
    one, zero = ctypes.c_float(1), ctypes.c_float(0)
    return partial(
        openblas().cblas_sgemm, row_major, as_it_is, transposed, m, n, k, one, left, k, right, k, zero, to, n
    )


def chosen_rows(session: Session) -> list[Row]:
    return [row for row in ROWS if session.selects(TITLE.lower(), row.name)]


def report(session: Session) -> Iterator[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    tiers = {tier: settings for tier, (flag, settings) in TIERS.items() if flag in flags}
    if not chosen_rows(session) or not tiers:
        return
    openblas()  # a missing library is reported before any work
    source, built = Path(__file__).with_name("fma.cc"), session.scratch / "fma.so"
    subprocess.run(["g++", "-O3", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", built, source], check=True)

    yield from table_head(TITLE, METHOD, "product", "tier", "narrow", *TARGETS, "2 threads", "met")
    for tier, settings in tiers.items():
        # The peers pick their kernels and threads once in a process.
        command = [sys.executable, "-m", __name__, tier, str(session.rounds), str(session.scratch), *session.words]
        env = os.environ | ONE_THREAD | settings
        yield from subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()


def turns(row: Row, one: Worker, two: Worker, fmas: Callable[[int, int], object]) -> dict[str, Callable[[], float]]:
    """Check that all contenders do the same job, and return a turn for each."""
    source, output = allocate(4 * (row.m + row.n) * row.k), allocate(4 * row.m * row.n)
    source[:] = normal("f32", source.size // 4).view(np.uint8)
    a, b = np.split(source.view(np.float32).reshape(-1, row.k), [row.m])
    c, flops = output.view(np.float32).reshape(row.m, row.n), 2 * row.m * row.n * row.k

    ours, threaded = (
        worker.prepare(["product", row.weights, str(row.m), str(row.k), str(threads)], 0, source, output.size)
        for threads, worker in enumerate((one, two), 1)
    )
    if not np.array_equal(ours, threaded):
        raise BenchError(f"{row.name}: one thread and two give different results")
    peers: dict[str, Call] = {
        "torch": partial(torch.mm, torch.from_numpy(a), torch.from_numpy(b).T, out=torch.from_numpy(c)),
        "OpenBLAS": sgemm(c, a, b),
    }
    for name, call in peers.items():
        c.fill(0)
        call()
        if not np.linalg.norm(ours.view(np.float32) - c.ravel()) < TOLERANCES[row.weights] * np.linalg.norm(c):
            raise BenchError(f"{row.name}: narrow and {name} give different results")
    peers["limit"] = Loop(partial(fmas, flops // 2))
    theirs = {name: partial(peer_rate, call, flops) for name, call in peers.items()}
    return {"narrow": partial(one.rate, flops), "threaded": partial(two.rate, flops), **theirs}


def report_tier(session: Session, tier: str) -> Iterator[str]:
    fmas = ctypes.CDLL(str(session.scratch / "fma.so"))[tier]
    fmas.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
    with start_worker(session, tier) as two, worker_on_our_core(session, tier) as one:
        for row in chosen_rows(session):
            rates = {name: max(rates) for name, rates in session.interleave(turns(row, one, two, fmas)).items()}
            ours, threaded = rates["narrow"], rates["threaded"]
            met = threaded >= LEAST_GAIN * ours and all(ours >= ratio * rates[name] for name, ratio in TARGETS.items())
            peers = (f"{rates[name]:.0f} ({ours / rates[name]:.2f})" for name in TARGETS)
            gain = f"{threaded:.0f} ({threaded / ours:.2f}x)"
            yield table_row(row.name, tier, f"{ours:.0f}", *peers, gain, verdict(met) if row.has_targets else "")


if __name__ == "__main__":
    tier, rounds, scratch, *words = sys.argv[1:]
    for line in report_tier(Session(words, int(rounds), Path(scratch)), tier):
        print(line)
