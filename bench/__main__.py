"""Measure narrow beside its peers and print Markdown. NARROW_SIMD=avx2 holds both sides to AVX2."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from . import (
    blocks,
    calibrating,
    comparing,
    compiler,
    compressor,
    conversions,
    files,
    functions,
    gguf_files,
    gguf_quality,
    integers,
    models,
    products,
    python,
    scoring,
    shaders,
    stacks,
    startup,
    tensor_cores,
    tiers,
)
from .session import BenchError, Session

# A section yields lines of Markdown for the rows that the session selects, or nothing.
SECTIONS: list[Callable[[Session], Iterator[str]]] = [
    conversions.report,
    tiers.report,
    blocks.report,
    integers.report,
    python.report,
    functions.report,
    products.report,
    tensor_cores.report,
    files.report,
    models.report,
    compressor.report,
    stacks.report,
    comparing.report,
    gguf_files.report,
    gguf_quality.report,
    scoring.report,
    calibrating.report,
    shaders.report,
    compiler.report,
    startup.report,
]
PEERS = ["torch", "numpy", "ml_dtypes", "onnxruntime", "numkong", "torchao", "compressed-tensors"]


def describe_machine(session: Session) -> Iterator[str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    ours = subprocess.check_output([session.build("cmd/narrow"), "version"], text=True)
    yield f"- CPU: {model[1] if model else platform.machine()}, {cores} cores, load {os.getloadavg()[0]:.1f}"
    yield "- " + ", ".join(ours.splitlines())
    yield "- " + ", ".join(f"{peer} {version(peer)}" for peer in PEERS)
    yield f"- Best of {session.rounds} interleaved rounds"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="SUBSTRING", help="of a row (e4m3fn) or a section (files)")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender gets (default: %(default)s)")
    parser.add_argument("--dir", help="where to write up to 2 GiB of files (default: the temporary folder)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    with tempfile.TemporaryDirectory(prefix="narrow-bench-", dir=args.dir) as scratch:
        session = Session(args.words, args.rounds, Path(scratch).resolve())
        print(*describe_machine(session), sep="\n", flush=True)
        printed = False
        for section in SECTIONS:
            for line in section(session):
                print(line, flush=True)
                printed = True
        if not printed:
            raise BenchError(f"no row or section has {' or '.join(map(repr, args.words))} in its name")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
