"""The section on integer weights: decoding beside ggml and our own MXFP4, and the memory that a conversion takes."""

import ctypes
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gguf
import numpy as np

from . import integer_inputs
from .block_peers import ggml_library
from .blocks import COLS, COUNT
from .data import allocate, normal
from .files import MEMORY_LIMIT_MIB, measure
from .kernels import Worker, peer_rate, worker_on_our_core
from .session import BenchError, Session, table_head, table_row, verdict

TITLE = "Integers"
LEAST_RATIO = 0.5
HAVE_TARGETS = ("q4_0", "q4_k", "q6_k", "int4-", "nf4-")  # how their names start
LARGE_SHAPES = [(28672, 8192), (8192, 28672)]  # as in Llama 70B

METHOD = f"""\
One thread decodes 8192 x 4096 random codes to f32, in Gelem/s. narrow reads them from a file in the page cache, and
checks the scales. MXFP4 and ggml have theirs in memory; beside other layouts than its own, ggml decodes Q4_0.
The target is {LEAST_RATIO} of MXFP4's speed, and more than ggml's. AWQ and GPTQ are transposed on the way."""

MEMORY_METHOD = f"""\
1 GiB of 28672 x 8192 and 8192 x 28672 weights goes to MXFP4 on all cores. The target is {MEMORY_LIMIT_MIB} MiB."""


def turns(path: Path, kind: str, ours: Worker) -> dict[str, Callable[[], float]]:
    """Return a turn for narrow and one for ggml, which must give the same bits for its own types."""
    decoded = ours.prepare(["read", str(path)], COUNT, np.zeros(1, np.uint8), 4 * COUNT)
    is_ggmls = kind in integer_inputs.GGML_SCALES
    stored = gguf.GGUFReader(path).tensors[0].data if is_ggmls else integer_inputs.ggml_blocks("q4_0", (1, COUNT))
    blocks, output = allocate(stored.size), allocate(4 * COUNT)
    blocks[:] = stored.ravel()
    decode = ggml_library()["dequantize_row_" + (kind.replace("_k", "_K") if is_ggmls else "q4_0")]
    call = partial(decode, *(a.ctypes.data_as(ctypes.c_void_p) for a in (blocks, output)), ctypes.c_int64(COUNT))
    call()
    if is_ggmls and not np.array_equal(decoded, output):
        raise BenchError(f"{kind}: narrow and ggml give different results")
    return {"narrow": partial(ours.rate, COUNT), "ggml": partial(peer_rate, call, COUNT)}


def report_speed(session: Session, kinds: list[str]) -> Iterator[str]:
    yield from table_head(TITLE, METHOD, "decode", "narrow", "MXFP4", "ratio", "ggml", "ratio", "met")
    folder = session.scratch / "integers"
    with worker_on_our_core(session) as first, worker_on_our_core(session) as second:
        second.prepare(["block", "decode", "mxfp4", "default"], COUNT, normal("bf16", COUNT).view(np.uint8), 4 * COUNT)
        for kind in kinds:
            path = integer_inputs.write(folder, kind, [(COUNT // COLS, COLS)])
            contenders = turns(path, kind, first) | {"mxfp4": partial(second.rate, COUNT)}
            ours, ggml, mxfp4 = map(max, session.interleave(contenders).values())
            met = verdict(ours >= LEAST_RATIO * mxfp4 and ours > ggml) if kind.startswith(HAVE_TARGETS) else ""
            beside = (cell for other in (mxfp4, ggml) for cell in (f"{other:.3g}", f"{ours / other:.2f}"))
            yield table_row(kind, f"{ours:.3g}", *beside, met)
            shutil.rmtree(folder)


def report_memory(session: Session, kinds: list[str]) -> Iterator[str]:
    yield from table_head("Integers of 1 GiB", MEMORY_METHOD, "input", "s", "MiB", "met")
    folder = session.scratch / "integers"
    for kind in kinds:
        path, output = integer_inputs.write(folder, kind, LARGE_SHAPES, 1 << 30), session.scratch / "mxfp4.safetensors"
        command: list[str | Path] = [session.build("cmd/narrow"), "convert", path, output, "--to", "mxfp4", "--no-sync"]
        cost = measure(command, next(folder.glob("model.*")), output)
        yield table_row(kind, f"{cost.seconds:.2f}", f"{cost.mib:.0f}", verdict(cost.mib <= MEMORY_LIMIT_MIB))
        shutil.rmtree(folder)
        output.unlink()


def report(session: Session) -> Iterator[str]:
    for action, part in ("decoding", report_speed), ("converting", report_memory):
        if kinds := [k for k in integer_inputs.KINDS if session.selects(f"{action} integers {k}")]:
            yield from part(session, kinds)
