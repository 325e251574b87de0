"""Other libraries' quantizers. Each takes a matrix of values that are exact in bf16."""

import ctypes
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from .kernels import Call
from .session import BenchError

type Floats = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Codec:
    calls: dict[str, Call]  # to quantize and to decode
    round_trip: Floats


def ggml_library() -> ctypes.CDLL:
    program = shutil.which("llama-quantize")
    if not program:
        raise BenchError("llama-quantize is not on PATH; install conda-forge's llama.cpp, whose library is the peer")
    return ctypes.CDLL(str(Path(program).parent.parent / "lib" / "libggml-base.so"))


def ggml(scheme: str, values: Floats) -> Codec | None:
    if scheme not in ("mxfp4", "nvfp4", "q8_0"):
        return None
    library = ggml_library()
    blocks, decoded = np.zeros(2 * values.size, np.uint8), np.zeros_like(values)

    def bind(name: str, source: npt.NDArray[Any], output: npt.NDArray[Any]) -> Call:
        pointers = (array.ctypes.data_as(ctypes.c_void_p) for array in (source, output))
        call = partial(library[name], *pointers, ctypes.c_int64(values.size))
        call()
        return call

    quantize = bind(f"quantize_row_{scheme}_ref", values, blocks)
    return Codec({"quantize": quantize, "decode": bind(f"dequantize_row_{scheme}", blocks, decoded)}, decoded)


PRESETS = {
    "fp8-tensor": "FP8",
    "fp8-channel": "FP8_DYNAMIC",
    "fp8-block": "FP8_BLOCK",
    "mxfp4": "MXFP4A16",
    "nvfp4": "NVFP4A16",
    "int4": "W4A16",
}


def grouped(weights: torch.Tensor, args: Any) -> torch.Tensor:
    """Return the values that share each scale, along the last axis."""
    if args.strategy == "tensor":
        return weights.reshape(1, -1)
    if args.strategy == "block":
        height, width = args.block_structure
        return weights.reshape(len(weights) // height, height, -1, width).transpose(1, 2).flatten(2)
    return weights.reshape(len(weights), -1, args.group_size or weights.shape[1])


def compressed_tensors(scheme: str, values: Floats) -> Codec | None:
    if scheme not in PRESETS:
        return None
    # It takes seconds to import, which other sections need not wait for.
    from compressed_tensors import quantization
    from compressed_tensors.compressors.nvfp4.helpers import pack_fp4_to_uint8, unpack_fp4_from_uint8
    from compressed_tensors.compressors.pack_quantized.helpers import pack_to_int32, unpack_from_int32
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    args = quantization.preset_name_to_scheme(PRESETS[scheme], ["Linear"]).weights
    weights, packs = torch.from_numpy(values).bfloat16(), args.num_bits == 4

    def quantize() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        low, high = grouped(weights, args).aminmax(dim=-1)
        overall = generate_gparam(low.min(), high.max()) if scheme == "nvfp4" else None
        scales, _ = calculate_qparams(low, high, args, overall)
        if scheme == "int4":
            return pack_to_int32(quantization.quantize(weights, scales, None, args, torch.int8), 4), scales, None
        dtype = None if packs else torch.float8_e4m3fn
        elements = quantization.quantize(weights, scales, None, args, dtype, global_scale=overall)
        return pack_fp4_to_uint8(elements) if packs else elements, scales, overall

    elements, scales, overall = quantize()

    def decode() -> Any:
        if scheme == "int4":
            return quantization.dequantize(unpack_from_int32(elements, 4, weights.shape), scales, args=args)
        unpacked = unpack_fp4_from_uint8(elements, *weights.shape) if packs else elements
        return quantization.dequantize(unpacked, scales, args=args, global_scale=overall)

    return Codec({"quantize": quantize, "decode": decode}, decode().float().numpy())


MX_ELEMENTS = {"mxfp8": torch.float8_e4m3fn, "mxfp8-e5m2": torch.float8_e5m2, "mxfp4": torch.float4_e2m1fn_x2}


def torchao(scheme: str, values: Floats, compiled: bool) -> Codec | None:
    if scheme not in (*MX_ELEMENTS, "nvfp4"):
        return None
    from torchao.prototype.mx_formats.mx_tensor import MXTensor
    from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, per_tensor_amax_to_scale

    weights = torch.from_numpy(values).bfloat16()

    def quantize() -> Any:
        if scheme == "nvfp4":
            return NVFP4Tensor.to_nvfp4(weights, per_tensor_scale=per_tensor_amax_to_scale(weights.abs().max()))
        return MXTensor.to_mx(weights, MX_ELEMENTS[scheme])

    quantized = quantize()

    def decode() -> Any:
        return quantized.dequantize(torch.float32)

    calls: dict[str, Call] = {"quantize": quantize, "decode": decode}
    if compiled:
        # Past a few variants of one function, torch stops compiling it without a word.
        torch.compiler.reset()
        calls = {action: torch.compile(call) for action, call in calls.items()}
    return Codec(calls, decode().numpy())


PEERS: dict[str, Callable[[str, Floats], Codec | None]] = {
    "ggml": ggml,
    "compressed-tensors": compressed_tensors,
    "torchao": partial(torchao, compiled=False),
    "torchao, compiled": partial(torchao, compiled=True),
}
