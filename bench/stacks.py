"""The section on stacked experts: those stored as [experts, inputs, outputs], beside the same weights the other way."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from .data import DTYPES, normal
from .files import MEMORY_LIMIT_MIB, Cost, measure
from .session import BenchError, Session, table_head, table_row, verdict

MOST_RATIO = 1.5
PLAIN_TYPE = "gemma4"  # a model_type whose stacks are [experts, outputs, inputs]
FILE = "model.safetensors"


class Model(NamedTuple):
    experts: int
    hidden: int
    inner: int
    is_interleaved: bool  # the outputs of the gate and of the up projection take turns


MODELS = {"llama4": Model(2, 5120, 8192, False), "gpt_oss": Model(10, 2880, 2880, True)}
SCHEMES = ["fp8-channel", "mxfp8", "mxfp4", "nvfp4"]

METHOD = f"""\
About 480 MiB of BF16 experts, in the shapes of Llama 4 Scout and of gpt-oss, go to a scheme and back on all cores, with
statistics and `--no-sync`, from a warm page cache. Transposed stacks are [experts, inputs, outputs], as those models
have them. Plain ones hold the same weights as [experts, outputs, inputs]. The target is {MOST_RATIO} times the time of
the plain stacks, in {MEMORY_LIMIT_MIB} MiB."""


def write_model(folder: Path, model_type: str, model: Model) -> None:
    experts, hidden, inner, is_interleaved = model
    weights = (normal("f32", 1 << 20) * 0.02).astype(DTYPES["bf16"])[3:]  # no row then repeats another
    gate_up = np.resize(weights, (experts, 2, inner, hidden))
    if is_interleaved and model_type != PLAIN_TYPE:
        gate_up = gate_up.swapaxes(1, 2)
    stacks = {
        "gate_up_proj": gate_up.reshape(experts, 2 * inner, hidden),
        "down_proj": np.resize(weights, (experts, hidden, inner)),
    }
    if model_type != PLAIN_TYPE:
        stacks = {name: np.ascontiguousarray(stack.swapaxes(1, 2)) for name, stack in stacks.items()}
    folder.mkdir()
    safetensors.numpy.save_file({f"model.layers.0.mlp.experts.{name}": x for name, x in stacks.items()}, folder / FILE)
    config = {"model_type": model_type, "dtype": "bfloat16", "hidden_size": hidden, "intermediate_size": inner}
    (folder / "config.json").write_text(json.dumps(config))


def convert(narrow: Path, source: Path, output: Path, target: str) -> Cost:
    shutil.rmtree(output, ignore_errors=True)
    command: list[str | Path] = [narrow, "convert", source, output, "--to", target, "--for", "none", "--no-sync"]
    return measure(command, source / FILE, output)


def check(narrow: Path, scheme: str, dense: list[Path], quantized: list[Path]) -> None:
    """Make sure that both stacks are quantized, and lose as much whichever way they were stored."""
    figures = []
    for pair in zip(quantized, dense, strict=True):
        report = json.loads(subprocess.run([narrow, "compare", *pair, "--json"], capture_output=True).stdout)
        figures.append(sorted(float(tensor["snr_db"]) for tensor in report["tensors"]))
    if not np.isfinite(figures).all() or not np.allclose(figures[0], figures[1], rtol=0, atol=1e-6):
        raise BenchError(f"{scheme}: the transposed stacks and the plain ones have different SNRs: {figures}")


def rows(session: Session, model_type: str, schemes: list[str]) -> Iterator[str]:
    narrow, folder = session.build("cmd/narrow"), session.scratch / "stacks"
    folder.mkdir()
    dense, output = [folder / model_type, folder / PLAIN_TYPE], folder / "output"
    quantized = [path.with_suffix(".quantized") for path in dense]
    for path in dense:
        write_model(path, path.name, MODELS[model_type])
    for scheme in schemes:
        for source, path in zip(dense, quantized, strict=True):
            convert(narrow, source, path, scheme)
        check(narrow, scheme, dense, quantized)
        for job, sources, target in (f"to {scheme}", dense, scheme), (f"from {scheme}", quantized, "bf16"):
            turns = {source.name: partial(convert, narrow, source, output, target) for source in sources}
            transposed, plain = session.interleave(turns).values()
            ours, theirs = (min(run.seconds for run in runs) for runs in (transposed, plain))
            mib = max(run.mib for run in transposed)
            met = verdict(ours <= MOST_RATIO * theirs and mib <= MEMORY_LIMIT_MIB)
            yield table_row(model_type, job, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}", f"{mib:.0f}", met)
    shutil.rmtree(folder)


def report(session: Session) -> Iterator[str]:
    chosen = {name: [s for s in SCHEMES if session.selects(f"stacks of {name} in {s}")] for name in MODELS}
    if any(chosen.values()):
        columns = "model", "job", "transposed, s", "plain, s", "ratio", "peak MiB", "met"
        yield from table_head("Transposed stacks", METHOD, *columns)
    for model_type, schemes in chosen.items():
        if schemes:
            yield from rows(session, model_type, schemes)
