"""The section on the command: a large BF16 file to e4m3fn, beside cp."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from .data import DTYPES, Bytes, normal
from .session import BenchError, Session, table_head, table_row, verdict

NAMES = [f"layers.{i}.weight" for i in range(16)]
SHAPE = (8192, 4096)
MEMORY_LIMIT_MIB = 64

# For each job, its flags and the most that it may take, as a multiple of the time of cp.
JOBS: dict[str, tuple[list[str], float]] = {
    "narrow convert --no-stats": (["--no-stats"], 1),
    "narrow convert": ([], 2),
}

METHOD = """\
A 1 GiB safetensors file of {count} BF16 tensors goes to e4m3fn on all cores, from a warm page cache on {filesystem}.
Each run starts with no output file and no dirty pages, and narrow has `--no-sync`, since cp does not wait for the disk
either. Peak memory is the largest of any run. cp writes twice as many bytes."""


class Cost(NamedTuple):
    seconds: float
    mib: float


def measure(command: Sequence[str | Path], source: Path, output: Path) -> Cost:
    output.unlink(missing_ok=True)
    os.sync()
    with source.open("rb") as file:  # brings back any page that has been evicted
        while file.read(1 << 20):
            pass
    # A virtual machine hands idle pages back to its host, and the first job to need them again would pay for all.
    np.ones(3 << 29, np.uint8)
    # A child's peak memory starts from its parent's, so a small program must stand between us and the command.
    start = time.perf_counter()
    result = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed: {result.stderr}")
    return Cost(seconds, int(result.stderr.split()[-1]) / 1024)


def check(job: str, output: Path, expected: Bytes) -> None:
    tensors = dict(safetensors.deserialize(output.read_bytes()))
    for name in NAMES:
        if name not in tensors or not np.array_equal(np.frombuffer(tensors[name]["data"], np.uint8), expected):
            raise BenchError(f"{job}: narrow and ml_dtypes give different bytes for {name}")


def report(session: Session) -> Iterator[str]:
    if not session.selects("files"):
        return
    if not shutil.which("time"):
        raise BenchError("the files section needs GNU time on PATH, to measure peak memory")
    source, output = session.scratch / "in.safetensors", session.scratch / "out.safetensors"
    weights = normal("bf16", SHAPE[0] * SHAPE[1])
    safetensors.numpy.save_file(dict.fromkeys(NAMES, weights.reshape(SHAPE)), source)
    expected = weights.astype(DTYPES["e4m3fn"]).view(np.uint8)

    turns = {"cp": partial(measure, ["cp", source, output], source, output)}
    convert: list[str | Path] = [session.build("cmd/narrow"), "convert", source, output, "--to", "e4m3fn", "--no-sync"]
    for job, (flags, _) in JOBS.items():
        turns[job] = partial(measure, [*convert, *flags], source, output)
        turns[job]()
        check(job, output, expected)
    costs = {
        job: Cost(min(run.seconds for run in runs), max(run.mib for run in runs))
        for job, runs in session.interleave(turns).items()
    }
    source.unlink()
    output.unlink()

    filesystem = subprocess.check_output(["df", "--output=fstype", session.scratch], text=True).split()[-1]
    method = METHOD.format(count=len(NAMES), filesystem=filesystem)
    yield from table_head("Files", method, "job", "seconds", "time over cp's", "peak MiB", "target", "met")
    for job, (seconds, mib) in costs.items():
        ratio, goal = seconds / costs["cp"].seconds, ("", "")
        if job in JOBS:
            _, limit = JOBS[job]
            goal = f"at most {limit:g}, in {MEMORY_LIMIT_MIB} MiB", verdict(ratio <= limit and mib <= MEMORY_LIMIT_MIB)
        yield table_row(f"`{job}`", f"{seconds:.3f}", f"{ratio:.2f}", f"{mib:.1f}", *goal)
