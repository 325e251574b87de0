"""The section on the Python package: what calling the library from Python costs."""

import importlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from .data import DTYPES, allocate, normal
from .kernels import Worker, peer_rate, worker_on_our_core
from .session import ROOT, BenchError, Session, table_head, table_row, verdict

TITLE = "Python"
COUNT, SHORT = 16 << 20, 16
COLS = 4096  # as in worker/block.go
LEAST, MOST = 0.9, 10
CASTS = [("f32", "f16"), ("f32", "bf16"), ("bf16", "f32"), ("f32", "e4m3fn"), ("e4m3fn", "f32"), ("f32", "e2m1")]
SCHEMES = [("fp8-channel", "default"), ("fp8-block", "default"), ("mxfp4", "even"), ("nvfp4", "max")]

METHOD = f"""\
One thread, in Gelem/s, on 16 Mi elements; quantizing is from bf16. Go writes to memory that it has, and so does
Python with `out=`, which must reach {LEAST} of it. The last two columns are for a call that makes a new array."""
SHORT_METHOD = f"Microseconds for a call on {SHORT} elements, beside `astype`. The ratio must be under {MOST}."

type Turns = dict[str, Callable[[], float]]


def import_package(session: Session) -> Any:
    """Return the checkout's narrowfloat, with its library built."""
    site = session.scratch / "python"
    shutil.copytree(ROOT / "python/narrowfloat", site / "narrowfloat")
    subprocess.run([ROOT / "libnarrow/build", site], check=True)
    shutil.copy(site / "lib/libnarrow.so", site / "narrowfloat")
    sys.path.insert(0, str(site))
    return importlib.import_module("narrowfloat")


def placed(values: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Return a copy in the kind of memory that the worker has."""
    copy = allocate(values.nbytes).view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def turns_of(worker: Worker, call: Callable[..., object], out: object) -> Turns:
    return {
        "Go": partial(worker.rate, COUNT),
        "out": partial(peer_rate, partial(call, out=out), COUNT),
        "new": partial(peer_rate, call, COUNT),
    }


def cast(nf: Any, worker: Worker, src: str, dst: str) -> Turns:
    x = placed(normal(src, COUNT))
    out = placed(nf.convert(x, dst))
    if not np.array_equal(worker.prepare(["convert", src, dst], COUNT, x.view(np.uint8), out.nbytes), out.view("u1")):
        raise BenchError(f"{src} to {dst}: Go and Python give different results")
    return turns_of(worker, partial(nf.convert, x, dst), out)


def quantize(nf: Any, worker: Worker, scheme: str, rule: str) -> Turns:
    x = placed(normal("bf16", COUNT).reshape(-1, COLS))
    # The worker's FP8 scales are f32.
    call = partial(nf.quantize, x, f"{scheme}:{rule}", scale_format="f32" if scheme.startswith("fp8") else None)
    q, source = call(), x.view(np.uint8).ravel()
    decoded = worker.prepare(["block", "decode", scheme, rule], COUNT, source, 4 * COUNT)
    if not np.array_equal(decoded, q.dequantize().view(np.uint8).ravel()):
        raise BenchError(f"{scheme}: Go and Python give different results")
    worker.prepare(["block", "quantize", scheme, rule], COUNT, source, 0)
    return turns_of(worker, call, replace(q, elements=placed(q.elements), scales=placed(q.scales)))


def report(session: Session) -> Iterator[str]:
    if not session.selects(TITLE.lower()):
        return
    nf = import_package(session)
    rows = {f"{src} to {dst}": partial(cast, src=src, dst=dst) for src, dst in CASTS}
    rows |= {f"quantize {scheme}": partial(quantize, scheme=scheme, rule=rule) for scheme, rule in SCHEMES}
    yield from table_head(TITLE, METHOD, "operation", "Go", "Python", "ratio", "met", "new array", "ratio")
    with worker_on_our_core(session) as worker:
        for name, prepare in rows.items():
            go, out, new = map(max, session.interleave(prepare(nf, worker)).values())
            figures = f"{go:.3g}", f"{out:.3g}", f"{out / go:.2f}", verdict(out / go >= LEAST)
            yield table_row(name, *figures, f"{new:.3g}", f"{new / go:.2f}")

    yield from table_head("Short calls from Python", SHORT_METHOD, "operation", "narrow", "numpy", "time ratio", "met")
    for src, dst in CASTS:
        x = normal(src, SHORT)
        calls = {"narrow": partial(nf.convert, x, dst), "numpy": partial(x.astype, DTYPES[dst])}
        rates = session.interleave({name: partial(peer_rate, call, 1) for name, call in calls.items()})
        ours, theirs = (1e-3 / max(turns) for turns in rates.values())
        figures = f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.1f}", verdict(ours / theirs < MOST)
        yield table_row(f"{src} to {dst}", *figures)
