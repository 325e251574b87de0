"""The section on tensor cores: what a GPU's accumulation, and the exact one, cost beside the product in float32."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np

from .kernels import worker_on_our_core
from .session import BenchError, Session, table_head, table_row, verdict

TITLE = "Tensor cores"
METHOD = """\
matmul.Product of 1024 x 1024 x 1024 on one thread, beside the same inputs under f32. No peer computes these bits on a
CPU. The target for FP8 under h100 is at most 100 times the time of f32."""

SIDE = 1024
# Each row's inputs, its accumulation, and the most times slower than f32 that it may be.
ROWS = [("e4m3fn", "h100", 100), ("f16", "h100", None), ("e4m3fn", "exact", None)]


def report(session: Session) -> Iterator[str]:
    rows = [row for row in ROWS if session.selects(TITLE.lower(), f"{row[0]} under {row[1]}")]
    if not rows:
        return
    yield from table_head(TITLE, METHOD, "product", "ms", "f32, ms", "ratio", "met")
    source = np.random.default_rng(1).standard_normal(2 * SIDE * SIDE, np.float32).view(np.uint8)
    for inputs, accumulation, target in rows:
        with ExitStack() as stack:
            workers = {mode: stack.enter_context(worker_on_our_core(session)) for mode in (accumulation, "f32")}
            ours, plain = (
                worker.prepare(["accumulate", inputs, mode], SIDE, source, 4 * SIDE * SIDE).view(np.float32)
                for mode, worker in workers.items()
            )
            if not np.linalg.norm(ours - plain) < 5e-3 * np.linalg.norm(plain):
                raise BenchError(f"{inputs} under {accumulation} is far from the product in f32")
            rates = session.interleave({mode: partial(worker.rate, 1) for mode, worker in workers.items()})
        slow, fast = (1e-6 / max(rates[mode]) for mode in workers)
        met = verdict(slow <= target * fast) if target else ""
        yield table_row(f"{inputs} under {accumulation}", f"{slow:.0f}", f"{fast:.1f}", f"{slow / fast:.0f}", met)
