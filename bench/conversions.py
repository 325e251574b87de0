"""The section on narrow.Convert."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numkong
import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper

from . import HELD_TO_AVX2, kernels, native
from .data import DTYPES, Bytes, normal
from .kernels import Call, Operation, Peer, Result
from .session import Session, table_head, table_row, verdict

TARGETS: dict[tuple[str, str], dict[str, float]] = {
    ("f32", "f16"): {"cache": 1.5, "memory": 1},
    ("f16", "f32"): {"cache": 1.5, "memory": 1},
    ("f32", "bf16"): {"cache": 1.5, "memory": 1},
    ("bf16", "f32"): {"cache": 1.5, "memory": 1},
    ("f32", "e4m3fn"): {"cache": 4, "memory": 2},
    ("e4m3fn", "f32"): {"cache": 8, "memory": 2.3},
    ("f32", "e5m2"): {"cache": 4, "memory": 2},
    ("e5m2", "f32"): {"cache": 8, "memory": 2.3},
    ("bf16", "e4m3fn"): {"cache": 6, "memory": 4},
    ("f32", "e2m1"): {},
}

# The least ratio to the best peer of any kind, and to the limit. In cache, only a native peer sets a target.
OVER_PEERS = {"cache": 0.95, "memory": 1.15}
OVER_LIMIT = 0.8
OVER_NUMKONG = 2  # to or from FP8, in memory

NATIVE_METHOD = f"""\
The same races, with NumKong, and with loops that g++ builds for this CPU.
Highway has f16 and bf16 only. The limit is the best of five
loops that only move the same bytes: with ordinary stores, or non-temporal ones and prefetching 0, 2, 4 or 16 KiB ahead.
The targets are {OVER_PEERS["cache"]} of Highway in cache, and in memory {OVER_PEERS["memory"]} times the best peer \
and {OVER_LIMIT} of the limit.
To or from FP8 in memory, another is {OVER_NUMKONG} times NumKong."""

# Neither torch nor onnxruntime converts to e2m1 on a CPU. ml_dtypes stores one in a byte, as narrow.Convert does.
TORCH_TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3fn": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}
ONNX_TYPES = {
    "f32": TensorProto.FLOAT,
    "f16": TensorProto.FLOAT16,
    "bf16": TensorProto.BFLOAT16,
    "e4m3fn": TensorProto.FLOAT8E4M3FN,
    "e5m2": TensorProto.FLOAT8E5M2,
}
NUMKONG_TYPES = {"f32": "f32", "f16": "f16", "bf16": "bf16", "e4m3fn": "e4m3", "e5m2": "e5m2"}
NUMKONG_AVX512 = "skylake", "icelake", "genoa", "turin", "sapphire", "diamond"


def with_numpy(src: str, dst: str, output: Bytes, source: Bytes, n: int) -> Call:
    return partial(np.copyto, output.view(DTYPES[dst])[:n], source.view(DTYPES[src])[:n], "unsafe")


def with_torch(src: str, dst: str, output: Bytes, source: Bytes, n: int) -> Call:
    x = torch.from_numpy(source).view(TORCH_TYPES[src])[:n]
    y = torch.from_numpy(output).view(TORCH_TYPES[dst])[:n]
    return partial(y.copy_, x)


def with_onnxruntime(src: str, dst: str, output: Bytes, source: Bytes, n: int) -> Call:
    graph = helper.make_graph(
        nodes=[helper.make_node("Cast", ["x"], ["y"], to=ONNX_TYPES[dst])],
        name="convert",
        inputs=[helper.make_tensor_value_info("x", ONNX_TYPES[src], [n])],
        outputs=[helper.make_tensor_value_info("y", ONNX_TYPES[dst], [n])],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runner = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    buffers = runner.io_binding()
    buffers.bind_input("x", "cpu", 0, ONNX_TYPES[src], [n], source.ctypes.data)
    buffers.bind_output("y", "cpu", 0, ONNX_TYPES[dst], [n], output.ctypes.data)
    return partial(runner.run_with_iobinding, buffers)


def with_numkong(src: str, dst: str, output: Bytes, source: Bytes, n: int) -> Call:
    if HELD_TO_AVX2:
        for capability in NUMKONG_AVX512:
            numkong.disable_capability(capability)
    x = numkong.from_pointer(source.ctypes.data, n, NUMKONG_TYPES[src], owner=source)
    y = numkong.from_pointer(output.ctypes.data, n, NUMKONG_TYPES[dst], owner=output)
    return partial(numkong.astype, x, NUMKONG_TYPES[dst], out=y)


def conversion(src: str, dst: str) -> Operation:
    pair = {src, dst}
    peers: dict[str, Peer] = {"numpy" if pair == {"f32", "f16"} else "ml_dtypes": partial(with_numpy, src, dst)}
    if pair <= TORCH_TYPES.keys():
        peers["torch"] = partial(with_torch, src, dst)
    if pair <= ONNX_TYPES.keys():
        peers["onnxruntime"] = partial(with_onnxruntime, src, dst)
    if pair <= NUMKONG_TYPES.keys():
        peers["NumKong"] = partial(with_numkong, src, dst)
    return Operation(
        name=f"{src} to {dst}",
        kernel=["convert", src, dst],
        make_input=lambda n: normal(src, n).view(np.uint8),
        output_size=lambda n: n * DTYPES[dst].itemsize,
        peers=peers,
        targets=TARGETS[src, dst],
    )


def with_native(session: Session, src: str, dst: str) -> Operation:
    operation = conversion(src, dst)
    peers = {**operation.peers, **native.peers(session.scratch, src, dst)}
    return replace(operation, peers=peers, limits=native.limits(session.scratch, src, dst))


def native_row(result: Result) -> str:
    rates = dict(result.rates)
    ours, limit = rates.pop("narrow"), max(rates.pop(name) for name in native.LIMITS)
    theirs, peer = max((rate, name) for name, rate in rates.items())
    met = ours / theirs >= OVER_PEERS[result.place] and (result.place == "cache" or ours / limit >= OVER_LIMIT)
    numkong_rate = rates.get("NumKong", rates.get("NumKong*"))
    if numkong_rate and result.place == "memory" and any(fp8 in result.operation.name for fp8 in ("e4m3", "e5m2")):
        met = met and ours / numkong_rate >= OVER_NUMKONG
    judged = result.place == "memory" or "Highway" in rates
    cells = f"{theirs:.3g}", f"{ours / theirs:.2f}", f"{limit:.3g}", f"{ours / limit:.2f}"
    last = f"{ours / numkong_rate:.2f}" if numkong_rate else "", verdict(met) if judged else ""
    return table_row(result.operation.name, result.place, f"{ours:.3g}", peer, *cells, *last)


def report(session: Session) -> Iterator[str]:
    results = kernels.results(session, "Conversions", [with_native(session, *pair) for pair in TARGETS])
    yield from kernels.table("Conversions", kernels.METHOD, results, leave_out=("Highway", "NumKong", *native.LIMITS))
    if results:
        columns = "operation", "in", "narrow", "best peer", "its rate", "ratio", "limit", "ratio", "over NumKong", "met"
        yield from table_head("Conversions beside native code", NATIVE_METHOD, *columns)
        yield from map(native_row, results)
