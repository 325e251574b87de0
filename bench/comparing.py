"""The section on `narrow compare`: two files in different formats, beside only reading them."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import safetensors.numpy

from .data import DTYPES, normal
from .session import BenchError, Session, table_head, table_row, verdict

MOST_RATIO = 2
NAMES = [f"layers.{i}.weight" for i in range(8)]
SHAPE = (8192, 4096)
READ_BYTES = 1 << 20


class Case(NamedTuple):
    got: str
    want: str
    flags: str
    passes: bool
    is_rounded: bool = True  # GOT is WANT rounded; otherwise WANT is GOT widened, and every value is equal

    def name(self) -> str:
        return f"{self.got} against {'' if self.is_rounded else 'equal '}{self.want} {self.flags}".strip()


CASES = [
    Case("bf16", "f32", "", passes=True, is_rounded=False),
    Case("bf16", "f32", "", passes=False),
    Case("bf16", "f32", "--ulp 0.5", passes=True),
    Case("bf16", "f32", "--rtol 0.001", passes=False),
    Case("e4m3fn", "bf16", "", passes=True, is_rounded=False),
    Case("e4m3fn", "bf16", "", passes=False),
    Case("e4m3fn", "bf16", "--ulp 0.5", passes=True),
    Case("e4m3fn", "bf16", "--rtol 0.07 --atol 0.001", passes=True),
    Case("f16", "bf16", "", passes=False),
    Case("f16", "bf16", "--ulp 0.5", passes=True),
    Case("fp8-block", "bf16", "--min-snr 30", passes=True),
    Case("fp8-block", "bf16", "--rtol 0.01", passes=False),
    Case("mxfp4", "bf16", "--min-snr 18", passes=True),
    Case("nvfp4", "bf16", "--min-snr 20", passes=True),
]

METHOD = f"""\
Each file has 256 Mi normally distributed values, in a warm page cache. GOT is WANT rounded, or equal to it.
Beside `narrow compare` on all cores, as many threads only read both files, a MiB at a time into one buffer each.
The target is {MOST_RATIO} times the time of reading."""


def write_files(narrow: Path, case: Case, got: Path, want: Path) -> None:
    values = normal("f32", SHAPE[0] * SHAPE[1]).reshape(SHAPE)
    if not case.is_rounded:
        values = values.astype(DTYPES[case.got])
    safetensors.numpy.save_file(dict.fromkeys(NAMES, values.astype(DTYPES[case.want])), want)
    subprocess.run([narrow, "convert", want, got, "--to", case.got, "--force"], capture_output=True, check=True)
    os.sync()


def time_reading(paths: list[Path]) -> float:
    threads = len(os.sched_getaffinity(0))

    def read_share(thread: int) -> None:
        buffer = bytearray(READ_BYTES)
        for path in paths:
            with path.open("rb", buffering=0) as file:
                for offset in range(thread * READ_BYTES, path.stat().st_size, threads * READ_BYTES):
                    os.preadv(file.fileno(), [buffer], offset)

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_share, range(threads)))
    return time.perf_counter() - start


def time_comparing(narrow: Path, case: Case, paths: list[Path]) -> float:
    start = time.perf_counter()
    result = subprocess.run([narrow, "compare", *paths, "--json", *case.flags.split()], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != (0 if case.passes else 1) or len(json.loads(result.stdout)["tensors"]) != len(NAMES):
        raise BenchError(f"{case.name()}: compare exited with {result.returncode}: {result.stderr}")
    return seconds


def report(session: Session) -> Iterator[str]:
    cases = [case for case in CASES if session.selects(f"comparing {case.name()}")]
    if not cases:
        return
    columns = "files and bounds", "verdict", "compare, s", "reading, s", "ratio", "met"
    yield from table_head("Comparing", METHOD, *columns)
    narrow, folder = session.build("cmd/narrow"), session.scratch / "comparing"
    folder.mkdir()
    paths, written = [folder / "got.safetensors", folder / "want.safetensors"], None
    for case in cases:
        if written != (contents := (case.got, case.want, case.is_rounded)):
            write_files(narrow, case, *paths)
            written = contents
        turns = {"compare": partial(time_comparing, narrow, case, paths), "read": partial(time_reading, paths)}
        ours, reading = map(min, session.interleave(turns).values())
        cells = f"{ours:.3f}", f"{reading:.3f}", f"{ours / reading:.2f}", verdict(ours <= MOST_RATIO * reading)
        yield table_row(case.name(), "passes" if case.passes else "fails", *cells)
    shutil.rmtree(folder)
