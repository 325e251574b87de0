"""Prints, as JSON, what NumPy and ml_dtypes say about each format and the value of each of its codes."""

import json

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3fn": ml_dtypes.float8_e4m3fn,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
    "e4m3ieee": ml_dtypes.float8_e4m3,
    "e3m4": ml_dtypes.float8_e3m4,
    "e5m2": ml_dtypes.float8_e5m2,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}


def described(dtype):
    info = ml_dtypes.finfo(dtype)
    codes = np.arange(1 << info.bits).astype(f"u{np.dtype(dtype).itemsize}")
    return {
        "Width": info.bits,
        "ExponentBits": info.nexp,
        "FractionBits": info.nmant,
        "MinNormal": float(info.smallest_normal),
        "Float32Bits": codes.view(dtype).astype(np.float32).view(np.uint32).tolist(),
    }


with np.errstate(invalid="ignore"):
    print(json.dumps({name: described(dtype) for name, dtype in DTYPES.items()}))
