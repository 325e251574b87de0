"""The section on whole models, beside llm-compressor's path that needs no data."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from .calibrating import THREADS, Run, measure
from .models import write_model
from .session import ROOT, BenchError, Session, table_head, table_row, verdict

PRESETS = {"fp8-channel": "FP8_DYNAMIC", "fp8-block": "FP8_BLOCK", "mxfp4": "MXFP4A16", "nvfp4": "NVFP4A16"}
LEAST_RATIO = 2
MOST_ROUNDS = 2  # a turn of llm-compressor can take a minute

METHOD = f"""\
A 512 MiB BF16 model of two shards goes to each scheme on {THREADS} threads, from a warm page cache, and neither side
waits for the disk. narrow runs with its defaults, so it also measures its error, and searches for NVFP4's scales.
llm-compressor runs `model_free_ptq`; its time leaves out its imports. The target is {LEAST_RATIO} times its speed."""


def snr(narrow: Path, output: Path, source: Path) -> float:
    """Return the least of any tensor."""
    compare: list[str | Path] = [narrow, "compare", output, source, "--json", "--min-snr", "0"]
    tensors = json.loads(subprocess.run(compare, capture_output=True, check=True).stdout)["tensors"]
    return min(float(tensor["snr_db"]) for tensor in tensors)


def row(session: Session, source: Path, scheme: str) -> str:
    narrow, ours, theirs = session.build("cmd/narrow"), session.scratch / "ours", session.scratch / "theirs"

    def turn(output: Path, *command: str | Path) -> Run:
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        return measure(*command)

    convert = narrow, "convert", source, ours, "--to", scheme, "--no-sync", "--json", "-j", THREADS
    peer = "python-compressor", ROOT / "tools/score/data_free_peer.py", source, theirs, PRESETS[scheme], THREADS
    turns = {"narrow": partial(turn, ours, *convert), "llm-compressor": partial(turn, theirs, *peer)}
    runs = replace(session, rounds=min(session.rounds, MOST_ROUNDS)).interleave(turns).values()

    our_snr, their_snr = snr(narrow, ours, source), snr(narrow, theirs, source)
    if not -0.5 < our_snr - their_snr < 2:
        raise BenchError(f"{scheme}: narrow's output has {our_snr:.1f} dB, and llm-compressor's {their_snr:.1f}")
    shutil.rmtree(ours)
    shutil.rmtree(theirs)

    our_seconds, their_seconds = (min(run.seconds for run in side) for side in runs)
    ratio = their_seconds / our_seconds
    peaks = (f"{max(run.mib for run in side):.0f}" for side in runs)
    times = f"{our_seconds:.3f}", f"{their_seconds:.2f}", f"{ratio:.1f}"
    return table_row(f"`{scheme}`", *times, *peaks, verdict(ratio >= LEAST_RATIO))


def report(session: Session) -> Iterator[str]:
    if not session.selects("llm-compressor"):
        return
    source = session.scratch / "one-layer"
    write_model(source, 1)
    columns = "`--to`", "narrow, s", "llm-compressor, s", "ratio", "narrow, MiB", "llm-compressor, MiB", "met"
    yield from table_head("Beside llm-compressor", METHOD, *columns)
    for scheme in PRESETS:
        yield row(session, source, scheme)
    shutil.rmtree(source)
