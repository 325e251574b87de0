"""Checkpoints of random codes in each integer layout, for the section on those."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
import safetensors.numpy

type Array = npt.NDArray[Any]
type Shape = tuple[int, int]
type Layer = tuple[dict[str, Array], dict[str, Any]]  # its parts, and the quantization_config

GROUP = 128
# Where a block has its scales, in f16.
GGML_SCALES = {"q4_0": [0], "q4_k": [0, 2], "q6_k": [208], "q5_k": [0, 2], "iq4_xs": [0]}
rng = np.random.default_rng(1)


def codes(dtype: str, *shape: int) -> Array:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape)


def scales(*shape: int) -> Array:
    return rng.uniform(0.001, 0.002, shape).astype(np.float16)


def ggml_blocks(kind: str, shape: Shape) -> Array:
    length, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind.upper()]]
    blocks = codes("u1", shape[0] * shape[1] // length, size).copy()
    for offset in GGML_SCALES[kind]:
        blocks[:, offset : offset + 2] = scales(len(blocks), 1).view(np.uint8)
    return blocks.reshape(shape[0], -1)


def compressed(rows: int, cols: int, group: int) -> Layer:
    weights = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": group}
    parts = {"weight_packed": codes("i4", rows, cols // 8), "weight_scale": scales(rows, cols // group)}
    declared = {"quant_method": "compressed-tensors", "format": "pack-quantized"}
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return parts | {"weight_shape": np.array([rows, cols])}, declared | {"config_groups": groups}


def by_inputs(rows: int, cols: int, method: str, shuffled: bool = False) -> Layer:
    parts = {"qzeros": codes("i4", cols // GROUP, rows // 8), "scales": scales(cols // GROUP, rows)}
    if method == "awq":
        parts["qweight"] = codes("i4", cols, rows // 8)
    else:
        order = rng.permutation(cols) if shuffled else np.arange(cols)
        parts |= {"qweight": codes("i4", cols // 8, rows), "g_idx": (order // GROUP).astype(np.int32)}
    return parts, {"quant_method": method, "bits": 4, "group_size": GROUP}


def bitsandbytes(rows: int, cols: int) -> Layer:
    state = json.dumps({"quant_type": "nf4", "blocksize": 64, "shape": [rows, cols]}).encode()
    parts = {
        "weight": codes("u1", rows * cols // 2, 1),
        "weight.absmax": scales(rows * cols // 64).astype(np.float32),
        "weight.quant_map": np.linspace(-1, 1, 16, dtype=np.float32),
        "weight.quant_state.bitsandbytes__nf4": np.frombuffer(state, np.uint8),
    }
    return parts, {"quant_method": "bitsandbytes", "load_in_4bit": True}


def mlx(rows: int, cols: int) -> Layer:
    parts = {"scales": scales(rows, cols // 64), "biases": -8 * scales(rows, cols // 64)}
    return parts | {"weight": codes("u4", rows, cols // 8)}, {"bits": 4, "group_size": 64}


LAYOUTS: dict[str, Callable[[int, int], Layer]] = {
    "int4-g32, compressed-tensors": partial(compressed, group=32),
    "int4-g128, compressed-tensors": partial(compressed, group=GROUP),
    "int4-g128, AWQ": partial(by_inputs, method="awq"),
    "int4-g128, GPTQ": partial(by_inputs, method="gptq"),
    "int4-g128, GPTQ in act-order": partial(by_inputs, method="gptq", shuffled=True),
    "nf4-g64, bitsandbytes": bitsandbytes,
    "int4-g64, MLX": mlx,
}
KINDS = [*GGML_SCALES, *LAYOUTS]


def write(folder: Path, kind: str, shapes: list[Shape], least_bytes: int = 1) -> Path:
    """Write layers that take the shapes in turn, until they have so many bytes, and return the model's path."""
    folder.mkdir()
    if kind in GGML_SCALES:
        layers = [{"weight": ggml_blocks(kind, shape)} for shape in shapes]
    else:
        layers, configs = map(list, zip(*(LAYOUTS[kind](*shape) for shape in shapes), strict=True))
        (folder / "config.json").write_text(json.dumps({"quantization_config": configs[0]}))
    count = -(-least_bytes // sum(part.nbytes for part in layers[0].values()))
    tensors = {f"layers.{i}.proj.{name}": part for i in range(count) for name, part in layers[i % len(layers)].items()}
    if kind not in GGML_SCALES:
        safetensors.numpy.save_file(tensors, folder / "model.safetensors")
        return folder
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    for name, blocks in tensors.items():
        writer.add_tensor(name, blocks, raw_dtype=gguf.GGMLQuantizationType[kind.upper()])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "model.gguf"
