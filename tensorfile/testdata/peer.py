"""Exchange files with the Go tests.  Usage: peer.py check|write FOLDER"""

import sys
from itertools import product
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors

# Our name for a format, then its names in ml_dtypes or numpy, and in safetensors.
FORMATS: dict[str, tuple[Any, str | None]] = {
    "f64": (np.float64, "F64"),
    "f32": (np.float32, "F32"),
    "f16": (np.float16, "F16"),
    "bf16": (ml_dtypes.bfloat16, "BF16"),
    "e4m3fn": (ml_dtypes.float8_e4m3fn, "F8_E4M3"),
    "e4m3fnuz": (ml_dtypes.float8_e4m3fnuz, "F8_E4M3FNUZ"),
    "e4m3b11fnuz": (ml_dtypes.float8_e4m3b11fnuz, None),
    "e4m3ieee": (ml_dtypes.float8_e4m3, None),
    "e3m4": (ml_dtypes.float8_e3m4, None),
    "e5m2": (ml_dtypes.float8_e5m2, "F8_E5M2"),
    "e5m2fnuz": (ml_dtypes.float8_e5m2fnuz, "F8_E5M2FNUZ"),
    "e8m0": (ml_dtypes.float8_e8m0fnu, "F8_E8M0"),
    "e2m3": (ml_dtypes.float6_e2m3fn, "F6_E2M3"),
    "e3m2": (ml_dtypes.float6_e3m2fn, "F6_E3M2"),
    "e2m1": (ml_dtypes.float4_e2m1fn, "F4"),
}
PLAIN = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what}: got {got!r:.300}, want {want!r:.300}")


def packed(array: np.ndarray) -> bytes:
    """Returns the array's codes end to end, the first in the low bits."""
    if array.itemsize > 1:
        return array.tobytes()
    width = {"float4": 4, "float6": 6, "float8": 8}[array.dtype.name[:6]]
    whole = sum(code << (i * width) for i, code in enumerate(array.tobytes()))
    return whole.to_bytes((array.size * width + 7) // 8, "little")


def check(folder: Path) -> None:
    """Requires NAME.npy, NAME.bin and all.safetensors to hold f32.npy in each format."""
    source, path = np.load(folder / "f32.npy"), folder / "all.safetensors"
    deserialize: Any = safetensors.deserialize
    tensors = dict(deserialize(path.read_bytes()))
    with safetensors.safe_open(path, "numpy") as file:
        expect("metadata", file.metadata(), {"format": "pt", "note": '<"größe">\n'})
    for name, (dtype, code) in FORMATS.items():
        want = (np.abs(source) if name == "e8m0" else source).astype(dtype)
        got = np.load(folder / f"{name}.npy")
        expect(f"{name}.npy", (got.shape, got.tobytes()), (want.shape, want.tobytes()))
        expect(f"dtype of {name}.npy", got.dtype, np.dtype(dtype if name[0] == "f" else f"V{want.itemsize}"))
        expect(f"{name}.bin", (folder / f"{name}.bin").read_bytes(), packed(want))
        if code:
            expect(name, tensors[name], {"dtype": code, "shape": list(want.shape), "data": packed(want)})


def write(folder: Path) -> None:
    """Saves each plain type in each order, and beside it the canonical bytes as NAME.want."""
    values = np.random.default_rng(1).uniform(0, 100, (2, 7, 1, 5, 3))
    for (i, code), byte_order, order in product(enumerate(PLAIN), "<>", "CF"):
        array = (values[0] + 1j * values[1] if code[0] == "c" else values[0]).astype("<" + code)
        name = f"{i}-{ord(byte_order)}-{order}"
        stored = array.astype(byte_order + code)
        np.save(folder / f"{name}.npy", np.asfortranarray(stored) if order == "F" else stored)
        (folder / f"{name}.want").write_bytes(array.tobytes())


if __name__ == "__main__":
    {"check": check, "write": write}[sys.argv[1]](Path(sys.argv[2]))
