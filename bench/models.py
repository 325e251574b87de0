"""The section on model directories: a BF16 model to each scheme, beside cp.

The word "10GiB" adds a model of ten times the size, which needs 20 GiB of disk and as much page cache as there is.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from .data import normal
from .files import MEMORY_LIMIT_MIB, Cost, measure
from .session import BenchError, Session, table_head, table_row, verdict

HIDDEN, INTERMEDIATE = 4096, 16384
# One layer is 512 MiB. Its two shards split both fused groups, so that NVFP4 must look across them.
LAYER = (
    {
        "self_attn.q_proj": (HIDDEN, HIDDEN),
        "mlp.gate_proj": (INTERMEDIATE, HIDDEN),
        "self_attn.o_proj": (HIDDEN, HIDDEN),
    },
    {
        "self_attn.k_proj": (HIDDEN, HIDDEN),
        "self_attn.v_proj": (HIDDEN, HIDDEN),
        "mlp.up_proj": (INTERMEDIATE, HIDDEN),
        "mlp.down_proj": (HIDDEN, INTERMEDIATE),
    },
)
LAYERS_IN_GIB = 2

# For each target, the SNR that normal values have in it, in dB, to within 1.
TARGETS = {
    "fp8-tensor": 31.5,
    "fp8-channel": 31.5,
    "fp8-block": 31.5,
    "mxfp8": 31.5,
    "mxfp8-e5m2": 25.5,
    "mxfp4": 19,
    "nvfp4": 21.5,
    "int4": 20,
    "mxfp6-e2m3 --layout dense": 31,
    "mxfp6-e3m2 --layout dense": 25.5,
    "mxint8 --layout dense": 41,
    "q8_0 --layout dense": 45,
    "mxfp4 --scale-rule search": 19,
    "nvfp4:max": 20.5,
}
# The most that a job may take, as a multiple of the time of cp.
LIMITS = {"--no-stats": 2, "": 3}

METHOD = """\
A {gib} GiB BF16 model of {shards} shards goes to each scheme on all cores, from a warm cache on {filesystem}.
Each run starts with no output and no dirty pages, and has `--no-sync`, since cp does not wait for the disk either.
`cp -r` takes {seconds:.3f} s. Peak memory is the largest of any run. The target is {quick} times cp with `--no-stats`
and {full} times with statistics, in {mib} MiB. Targets that search for their scales have only the limit of memory."""

SEARCHING = ("nvfp4", "int4", "mxfp4 --scale-rule search")

# The same for a job that waits for the disk, as a multiple of the time of cp and sync.
SYNCED = {"fp8-tensor": 1, "fp8-channel": 1, "fp8-block": 1, "nvfp4": 1.5, "nvfp4:max": 1}
SYNCED_METHOD = """\
The same, with statistics and by default, so that the output is on the disk when the command ends. `cp -r` and then
`sync` of the copy take {seconds:.3f} s."""


def write_model(folder: Path, layers: int) -> None:
    folder.mkdir()
    weights = (normal("f32", HIDDEN * INTERMEDIATE) * 0.02).astype(normal("bf16", 1).dtype)
    shards = [
        {f"model.layers.{i}.{name}.weight": weights[: np.prod(shape)].reshape(shape) for name, shape in half.items()}
        for i in range(layers)
        for half in LAYER
    ]
    places: dict[str, str] = {}
    for i, shard in enumerate(shards, 1):
        file = f"model-{i:05}-of-{len(shards):05}.safetensors"
        safetensors.numpy.save_file(shard, folder / file)
        places |= dict.fromkeys(shard, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    config = {"model_type": "llama", "dtype": "bfloat16", "hidden_size": HIDDEN, "intermediate_size": INTERMEDIATE}
    (folder / "config.json").write_text(json.dumps(config))


def check(narrow: Path, target: str, source: Path, output: Path) -> None:
    """Make sure that what is timed quantizes every weight, and that the files hold what they should."""
    shutil.rmtree(output, ignore_errors=True)
    convert: list[str | Path] = [narrow, "convert", source, output, "--no-stats", "--no-sync", "--json"]
    convert += ["--to", *target.split()]
    tensors = json.loads(subprocess.run(convert, capture_output=True, check=True).stdout)["tensors"]
    compare: list[str | Path] = [narrow, "compare", output, source, "--json", "--min-snr", "0", "--only", "*.0.*"]
    figures = [t["snr_db"] for t in json.loads(subprocess.run(compare, capture_output=True).stdout)["tensors"]]
    if any(t["action"] != "converted" for t in tensors) or max(abs(float(x) - TARGETS[target]) for x in figures) > 1:
        raise BenchError(f"{target}: expected every tensor at about {TARGETS[target]} dB, got {figures}")


def table(session: Session, gib: int, targets: Sequence[str]) -> Iterator[str]:
    source, output, narrow = session.scratch / "model", session.scratch / "output", session.build("cmd/narrow")
    write_model(source, gib * LAYERS_IN_GIB)
    shards = sorted(source.glob("*.safetensors"))

    def turn(*command: str | Path) -> Cost:
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        for shard in shards[1:]:  # measure warms the first
            shutil.copyfile(shard, os.devnull)
        return measure(command, shards[0], output)

    def convert(flags: str) -> Cost:
        return turn(narrow, "convert", source, output, *flags.split())

    turns: dict[str, Callable[[], Cost]] = {"cp": partial(turn, "cp", "-r", "--reflink=never", source, output)}
    for target in targets:
        check(narrow, target, source, output)
        for flag in LIMITS:
            turns[target + flag] = partial(convert, f"--to {target} {flag} --no-sync")
    if synced := [target for target in targets if target in SYNCED]:
        script = 'cp -r --reflink=never "$0" "$1" && sync "$1"/* "$1"'
        turns["cp and sync"] = partial(turn, "sh", "-c", script, source, output)
        turns |= {f"{target} synced": partial(convert, f"--to {target}") for target in synced}
    runs = session.interleave(turns)
    shutil.rmtree(source)
    shutil.rmtree(output)

    best = {job: min(run.seconds for run in costs) for job, costs in runs.items()}
    filesystem = subprocess.check_output(["df", "--output=fstype", session.scratch], text=True).split()[-1]
    quick, full = LIMITS.values()
    method = METHOD.format(
        gib=gib,
        shards=len(shards),
        filesystem=filesystem,
        seconds=best["cp"],
        quick=quick,
        full=full,
        mib=MEMORY_LIMIT_MIB,
    )
    columns = "`--no-stats`, s", "over cp", "with statistics, s", "over cp", "peak MiB", "met"
    yield from table_head(f"A model of {gib} GiB", method, "`--to`", *columns)
    for target in targets:
        ratios = {flag: best[target + flag] / best["cp"] for flag in LIMITS}
        mib = max(run.mib for flag in LIMITS for run in runs[target + flag])
        in_time = target in SEARCHING or all(ratios[flag] <= limit for flag, limit in LIMITS.items())
        cells = [cell for flag in LIMITS for cell in (f"{best[target + flag]:.3f}", f"{ratios[flag]:.2f}")]
        yield table_row(f"`{target}`", *cells, f"{mib:.1f}", verdict(in_time and mib <= MEMORY_LIMIT_MIB))
    if synced:
        method = SYNCED_METHOD.format(seconds=best["cp and sync"])
        heads = "`--to`", "seconds", "over cp and sync", "target", "met"
        yield from table_head(f"A model of {gib} GiB, synced", method, *heads)
    for target in synced:
        seconds = best[f"{target} synced"]
        ratio, limit = seconds / best["cp and sync"], SYNCED[target]
        yield table_row(f"`{target}`", f"{seconds:.3f}", f"{ratio:.2f}", f"{limit:g}", verdict(ratio <= limit))


def report(session: Session) -> Iterator[str]:
    if targets := [target for target in TARGETS if session.selects("models", f"model to {target}")]:
        yield from table(session, 1, targets)
    if "10GiB" in session.words:
        yield from table(session, 10, ["fp8-block", "nvfp4:max"])
