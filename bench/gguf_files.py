"""The section on GGUF: a BF16 model to each type, beside llama-quantize."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gguf
import numpy as np

from .data import normal
from .files import MEMORY_LIMIT_MIB, measure
from .session import BenchError, Session, table_head, table_row, verdict

HIDDEN, INTERMEDIATE, HEADS, VOCABULARY, LAYERS = 4096, 16384, 32, 32, 2  # a layer is 512 MiB
LEAST_RATIO, LEAST_INTEGER_RATIO = 3, 5
INTEGERS = ("q4_0", "iq4_xs", "q4_k_m")

# For each target, how llama-quantize is asked for it, and the least SNR between the two results, in dB.
# The two differ in 4 bits by their rules for scales and ties. Q8_0 and F16 must be equal.
TARGETS: dict[str, tuple[list[str], str, float | None]] = {
    "f16": (["--pure"], "F16", None),
    "q8_0": (["--pure"], "Q8_0", None),
    "mxfp4": (["--tensor-type", "blk=mxfp4"], "Q8_0", 17),
    "nvfp4": (["--tensor-type", "blk=nvfp4"], "Q8_0", 17),
    **{target: ([], target, 17) for target in INTEGERS},
}

METHOD = """\
A 1 GiB BF16 Llama goes to each type with {threads} threads on both sides, from a warm page cache. Each run starts
with no output and no dirty pages, and none waits for the disk. narrow also measures its error, which llama-quantize
does not. The target is {ratio} times the speed of llama-quantize, or {integer} times for the integer types,
in {mib} MiB."""


def write_model(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(64)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(INTERMEDIATE)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")
    layer = {f"attn_{name}": (HIDDEN, HIDDEN) for name in ("q", "k", "v", "output")}
    layer |= {"ffn_gate": (INTERMEDIATE, HIDDEN), "ffn_up": (INTERMEDIATE, HIDDEN), "ffn_down": (HIDDEN, INTERMEDIATE)}
    shapes = dict.fromkeys(("token_embd", "output"), (VOCABULARY, HIDDEN))
    shapes |= {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    weights = (normal("f32", HIDDEN * INTERMEDIATE) * 0.02).astype(normal("bf16", 1).dtype)
    for name, shape in shapes.items():
        data = weights[: np.prod(shape)].reshape(shape).view(np.uint8)
        writer.add_tensor(f"{name}.weight", data, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def check(narrow: Path, target: str, ours: Path, theirs: Path) -> None:
    """Make sure that both programs did the same job."""
    snr = TARGETS[target][2]
    tolerance = [] if snr is None else ["--min-snr", str(snr)]
    compare: list[str | Path] = [narrow, "compare", ours, theirs, "--only", "blk.*", *tolerance]
    result = subprocess.run(compare, capture_output=True, text=True)
    if result.returncode != 0 or abs(ours.stat().st_size / theirs.stat().st_size - 1) > 0.01:
        raise BenchError(f"{target}: the results differ in size or values\n{result.stdout}{result.stderr}")


def report(session: Session) -> Iterator[str]:
    targets = [target for target in TARGETS if session.selects("gguf", f"gguf to {target}")]
    if not targets:
        return
    if not shutil.which("llama-quantize"):
        raise BenchError("the gguf section needs llama-quantize on PATH")
    source, ours, theirs = (session.scratch / f"{name}.gguf" for name in ("in", "ours", "theirs"))
    narrow, threads = session.build("cmd/narrow"), str(len(os.sched_getaffinity(0)))
    write_model(source)

    method = METHOD.format(threads=threads, ratio=LEAST_RATIO, integer=LEAST_INTEGER_RATIO, mib=MEMORY_LIMIT_MIB)
    columns = "narrow, s", "llama-quantize, s", "ratio", "narrow, MiB", "llama-quantize, MiB", "met"
    yield from table_head("GGUF", method, "`--to`", *columns)
    for target in targets:
        flags, preset, _ = TARGETS[target]
        commands: dict[Path, list[str | Path]] = {
            ours: [narrow, "convert", source, ours, "--to", target, "-j", threads, "--no-sync"],
            theirs: ["llama-quantize", *flags, source, theirs, preset, threads],
        }
        runs = session.interleave({out.stem: partial(measure, line, source, out) for out, line in commands.items()})
        check(narrow, target, ours, theirs)
        seconds = [min(run.seconds for run in costs) for costs in runs.values()]
        mib = [max(run.mib for run in costs) for costs in runs.values()]
        ratio = seconds[1] / seconds[0]
        cells = *(f"{s:.3f}" for s in seconds), f"{ratio:.1f}", *(f"{m:.0f}" for m in mib)
        least = LEAST_INTEGER_RATIO if target in INTEGERS else LEAST_RATIO
        yield table_row(f"`{target}`", *cells, verdict(ratio >= least and mib[0] <= MEMORY_LIMIT_MIB))
    for path in (source, ours, theirs):
        path.unlink()
