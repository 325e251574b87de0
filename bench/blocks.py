"""The section on package block: quantizing, decoding and multiplying scaled matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from . import native
from .block_peers import PEERS, Floats
from .data import allocate, normal
from .kernels import SIZES, Worker, peer_rate, worker_on_our_core
from .session import BenchError, Session, table_head, table_row, verdict

TITLE = "Blocks"
COUNT = SIZES["memory"]
COLS = 4096  # as in worker/block.go
PEER_ROWS = 256

METHOD = """\
One thread, in Gelem/s, on a normally distributed 8192 x 4096 matrix in bf16. The yardstick for quantize is the limit:
the best of five loops that only read the values once and write as many bytes as the elements take. For decode it is
narrow's e4m3fn to f32, and for matvec vec.MatVec in bf16. fp8-tensor and nvfp4 read the matrix twice, first for its
largest magnitude, unless that is given. A peer's cell has its rate and then narrow's ratio to it. ggml is its
reference C code, from and to f32, on the whole matrix for decode and otherwise on the first 256 rows.
compressed-tensors and torchao get those rows, and allocate. The first decodes to its own type.
The targets for quantize are for AVX-512."""

QUANTIZE_TARGETS = {
    "fp8-tensor": 0.6,
    "fp8-channel": 0.6,
    "fp8-block": 0.6,
    "mxfp8": 0.7,
    "mxfp8-e5m2": 0.7,
    "mxfp6-e2m3": None,
    "mxfp6-e3m2": None,
    "mxfp4": 0.7,
    "mxint8": None,
    "nvfp4": 0.25,
    "q8_0": None,
    "int4": None,
}
PACKED_BITS = {"mxfp6-e2m3": 6, "mxfp6-e3m2": 6, "mxfp4": 4, "nvfp4": 4, "int4": 4}  # other elements take a byte


@dataclass(frozen=True)
class Row:
    action: str
    scheme: str
    target: float | None = None  # the least ratio to the yardstick
    rule: str = "default"  # or "given", for the default rule with the largest magnitude given

    @property
    def name(self) -> str:
        return f"{self.action} {self.scheme}" + ("" if self.rule == "default" else f", {self.rule}")


ROWS = [
    *(Row("quantize", scheme, target) for scheme, target in QUANTIZE_TARGETS.items()),
    Row("quantize", "fp8-tensor", 0.6, "given"),
    Row("quantize", "nvfp4", rule="given"),
    Row("quantize", "mxfp4", rule="search"),
    Row("quantize", "nvfp4", rule="search"),
    Row("quantize", "int4", rule="search"),
    *(Row("decode", scheme, 0.8) for scheme in QUANTIZE_TARGETS),
    Row("matvec", "fp8-channel"),
    Row("matvec", "mxfp4"),
    Row("matvec", "nvfp4"),
]


class Race:
    def __init__(self, ours: Worker, yardstick: Worker, scratch: Path) -> None:
        self.ours, self.yardstick, self.scratch = ours, yardstick, scratch
        self.matrix = normal("bf16", COUNT)
        self.source, self.output = allocate(2 * COUNT), allocate(COUNT)  # of the limit
        self.source[:] = self.matrix.view(np.uint8)
        self.floats = self.matrix.astype(np.float32).reshape(-1, COLS)
        self.prefix = self.floats[:PEER_ROWS]

    def prepare(self, worker: Worker, row: Row) -> Floats:
        size = {"quantize": 0, "decode": 4 * COUNT, "matvec": 4 * COUNT // COLS}[row.action]
        kernel = ["block", row.action, row.scheme, row.rule]
        return worker.prepare(kernel, COUNT, self.matrix.view(np.uint8), size).view(np.float32)

    def yardstick_turn(self, row: Row) -> Callable[[], float]:
        if row.action == "quantize":
            elements = self.output[: COUNT * PACKED_BITS.get(row.scheme, 8) // 8]
            loops = native.packing_limits(self.scratch, elements, self.source)
            return lambda: max(peer_rate(loop, COUNT) for loop in loops)
        if row.action == "decode":
            self.yardstick.prepare(
                ["convert", "e4m3fn", "f32"], COUNT, normal("e4m3fn", COUNT).view(np.uint8), 4 * COUNT
            )
        else:
            self.prepare(self.yardstick, Row(row.action, "bf16"))
        return partial(self.yardstick.rate, COUNT)

    def turns(self, row: Row) -> dict[str, Callable[[], float]]:
        """Check that all contenders do the same job, and return a turn for each."""
        decoded = self.prepare(self.ours, Row("decode", row.scheme, rule=row.rule))[: self.prefix.size].reshape(
            -1, COLS
        )
        output = self.prepare(self.ours, row)
        if row.action == "matvec" and not np.allclose(output[:PEER_ROWS], decoded @ self.prefix[0], 1e-5, 1e-3):
            raise BenchError(f"{row.name}: narrow and numpy give different results")
        turns: dict[str, Callable[[], float]] = {
            "narrow": partial(self.ours.rate, COUNT),
            "yardstick": self.yardstick_turn(row),
        }
        if row.action == "matvec" or row.rule != "default":
            return turns
        for name, peer in PEERS.items():
            # Only ggml's decoding is quick enough to be bound by memory, and so to gain from a prefix.
            values = self.floats if (name, row.action) == ("ggml", "decode") else self.prefix
            if codec := peer(row.scheme, values):
                # Scale rules and ties differ, so the errors can only be alike.
                ratio = np.linalg.norm(decoded - self.prefix) / np.linalg.norm(
                    codec.round_trip[:PEER_ROWS] - self.prefix
                )
                if not 0.9 < ratio < 1.01:
                    raise BenchError(f"{row.name}: narrow's error is {ratio:.3g} times that of {name}")
                turns[name] = partial(peer_rate, codec.calls[row.action], values.size)
        return turns


def report(session: Session) -> Iterator[str]:
    chosen = [row for row in ROWS if session.selects(TITLE.lower(), row.name)]
    if not chosen:
        return
    yield from table_head(TITLE, METHOD, "operation", "narrow", "yardstick", "ratio", "target", "met", *PEERS)
    with worker_on_our_core(session) as first, worker_on_our_core(session) as second:
        race = Race(first, second, session.scratch)
        for row in chosen:
            rates = {name: max(rates) for name, rates in session.interleave(race.turns(row)).items()}
            ours, yardstick = rates["narrow"], rates["yardstick"]
            goal = (f"{row.target:g}", verdict(ours / yardstick >= row.target)) if row.target else ("", "")
            peers = (f"{rates[name]:.3g} ({ours / rates[name]:.1f}x)" if name in rates else "" for name in PEERS)
            yield table_row(row.name, f"{ours:.3g}", f"{yardstick:.3g}", f"{ours / yardstick:.2f}", *goal, *peers)
