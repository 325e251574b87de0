"""Sees numpy's arrays and torch's tensors as the library's buffers, and makes new ones."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from ._errors import NarrowError
from ._library import Array, Layout, Route, c_string, library

if TYPE_CHECKING:
    import torch

NumpyArray: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
NumpyLike: TypeAlias = "NumpyArray | np.generic | Sequence[Any] | float"
NumpyFormat: TypeAlias = "str | np.dtype[Any] | type[Any]"
Format: TypeAlias = "NumpyFormat | torch.dtype"

# What numpy, ml_dtypes and torch call narrow's types. Where two share a name, an array of it is of the first.
_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "tf32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3fn": "float8_e4m3fn",
    "ue4m3": "float8_e4m3fn",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e4m3b11fnuz": "float8_e4m3b11fnuz",
    "e4m3ieee": "float8_e4m3",
    "e3m4": "float8_e3m4",
    "e5m2": "float8_e5m2",
    "e5m2fnuz": "float8_e5m2fnuz",
    "e8m0": "float8_e8m0fnu",
    "e2m3": "float6_e2m3fn",
    "e3m2": "float6_e3m2fn",
    "e2m1": "float4_e2m1fn",
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "c64": "complex64",
    "c128": "complex128",
}
DTYPES: dict[str, np.dtype[Any]] = {ours: np.dtype(getattr(ml_dtypes, name, name)) for ours, name in _NAMES.items()}
PACKED = ("e2m1", "e2m3", "e3m2")
# ml_dtypes spends a byte on each of those, where torch packs two FP4 in one.
_NUMPY_SPELLINGS = {ours: (ours + ":byte" if ours in PACKED else ours).encode() for ours in _NAMES}
_NUMPY_TYPES = {DTYPES[ours]: _NUMPY_SPELLINGS[ours] for ours in reversed(_NAMES)}
_TORCH_NAMES = _NAMES | {"e2m1": "float4_e2m1fn_x2"}
_TORCH_TYPES = {f"torch.{name}": ours.encode() for ours, name in reversed(_TORCH_NAMES.items())}

# numpy's C interface fixes that an array's first field points to its data. Reading it there, as an extension would,
# takes a tenth of the time of ndarray.ctypes, which would be most of a short call.
_DATA_OFFSET = object.__basicsize__


def is_torch(x: object) -> bool:
    """Report whether x is a tensor or a dtype of torch, which is never imported for that."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, (torch.Tensor, torch.dtype))


class Buffer:
    """Elements in C order and in the machine's byte order. `array` owns the memory, and may be a copy of the input."""

    __slots__ = "address", "array", "count", "is_torch", "shape", "size", "type"
    array: Any
    address: int | None
    type: bytes
    shape: Shape
    count: int
    size: int  # in bytes
    is_torch: bool

    def __init__(self, x: Any, type: bytes | None = None) -> None:
        if x.__class__ is not np.ndarray:
            if is_torch(x):
                self._view_torch(x, type)
                return
            if np.ma.is_masked(x):
                raise TypeError("narrow would ignore the mask of this array; give it x.filled() or x.data")
            x = np.asarray(x)
        if type is None:
            type = _NUMPY_TYPES.get(x.dtype)
        if type is None:
            x = _in_native_order(x)
            type = _NUMPY_TYPES[x.dtype]
        if not x.flags.c_contiguous:
            x = np.ascontiguousarray(x)
        self.array, self.type, self.is_torch = x, type, False
        self.shape, self.count, self.size = x.shape, x.size, x.nbytes
        self.address = ctypes.c_void_p.from_address(id(x) + _DATA_OFFSET).value

    def _view_torch(self, x: torch.Tensor, type: bytes | None) -> None:
        if x.device.type != "cpu" or str(x.layout) != "torch.strided":
            raise TypeError(f"narrow takes dense tensors on the CPU, and this one is {x.layout} on {x.device}")
        if str(x.dtype) not in _TORCH_TYPES:
            raise TypeError(f"narrow has no type for {x.dtype}")
        self.type, self.is_torch = type or _TORCH_TYPES[str(x.dtype)], True
        self.shape, self.count = tuple(x.shape), x.numel()
        if self.type == b"e2m1":
            self.shape, self.count = (*self.shape[:-1], 2 * (x.shape[-1] if x.ndim else 1)), 2 * self.count
        if x.is_neg() or not x.is_contiguous():
            # torch cannot copy every type of one byte.
            stand_in = sys.modules["torch"].uint8 if x.element_size() == 1 else x.dtype
            x = x.detach().resolve_neg().view(stand_in).contiguous().view(x.dtype)
        self.array, self.address, self.size = x, x.data_ptr(), x.numel() * x.element_size()

    @property
    def name(self) -> str:
        """The type, whether or not it is packed."""
        return self.type.decode().removesuffix(":byte")

    def c(self) -> Array:
        """Return the struct for the library, which is valid while this buffer lives."""
        return header(self.type, self.shape, data=self.address, size=self.size)


def _in_native_order(x: NumpyArray) -> NumpyArray:
    native = x.dtype if x.dtype.isnative else x.dtype.newbyteorder("=")
    if native not in _NUMPY_TYPES or native.kind == "c":
        what = type(x.item()).__name__ if x.dtype == object and x.ndim == 0 else f"an array of {x.dtype}"
        raise TypeError(f"narrow has no type for {what}")
    words = np.dtype(f"u{x.itemsize}")
    # As integers, since not every type of ml_dtypes can swap its own bytes.
    return x.view(words.newbyteorder()).astype(words, order="C").view(native)


def header(type: bytes, shape: Shape, **fields: object) -> Array:
    return Array(type, (ctypes.c_int64 * len(shape))(*shape), len(shape), **fields)


def layout_of(array: Array) -> Layout:
    loaded, layout = library(), Layout()
    loaded.check(loaded.narrow_layout_of(array, layout))
    return layout


def format_name(to: Format) -> str:
    """Return narrow's full name for a format, given any of its spellings or a dtype."""
    return _format_name(to)  # type: ignore[arg-type]


@functools.lru_cache(256)
def _format_name(to: Any) -> str:
    if to is None:  # which numpy would take for float64
        raise TypeError('want a format, such as "bf16", and not None')
    spelling = to if isinstance(to, str) else str(to) if is_torch(to) else np.dtype(to).name
    known = [ours for ours, name in _NAMES.items() if spelling.removeprefix("torch.") in (ours, name)]
    if known:
        return known[0]
    layout = layout_of(header(c_string(spelling), (0, 0)))
    name: str = layout.type.decode()
    if layout.scale_type:
        raise NarrowError(f"{name} is a scheme, with scales; quantize() takes it")
    if name not in _NAMES:
        raise NarrowError(f"numpy has no type for {name}")
    return name


@functools.lru_cache(1024)
def numpy_route(source: Any, count: int, to: Any) -> tuple[np.dtype[Any], object] | None:
    """Return the result's dtype and a pointer to a Route, or None unless numpy holds both types as they are."""
    if source not in _NUMPY_TYPES or is_torch(to):
        return None
    name = format_name(to)
    sizes = count * DTYPES[name].itemsize, count * source.itemsize
    return DTYPES[name], ctypes.byref(Route(_NUMPY_SPELLINGS[name], _NUMPY_TYPES[source], *sizes, count, _DATA_OFFSET))


def allocate(name: str, shape: Shape, for_torch: bool) -> Buffer:
    if not for_torch:
        return Buffer(np.empty(shape, DTYPES[name]), _NUMPY_SPELLINGS[name])
    torch = sys.modules["torch"]
    dtype = getattr(torch, _TORCH_NAMES[name], None)
    if dtype is None:
        raise NarrowError(f"torch has no type for {name}; numpy has, through ml_dtypes")
    if name == "e2m1":
        if not shape or shape[-1] % 2:
            raise NarrowError(f"torch packs two e2m1 in a byte, so it cannot hold the shape {shape}")
        shape = (*shape[:-1], shape[-1] // 2)
    return Buffer(torch.empty(shape, dtype=dtype, device="cpu"), name.encode())


def writable(out: Any) -> Buffer:
    """Return the memory of an array that is to be filled."""
    if not (isinstance(out, np.ndarray) or is_torch(out)):
        raise TypeError(f"out must be an array or a tensor, not {type(out).__name__}")
    buffer = Buffer(out)
    if buffer.is_torch:
        is_own = buffer.array is out and not out.requires_grad
    else:
        is_own = out.flags.writeable and out.flags.c_contiguous and out.dtype.isnative
    if not is_own:
        raise NarrowError("out must be contiguous and writable, in the machine's byte order, and need no gradient")
    return buffer


def destination(name: str, shape: Shape, for_torch: bool, out: Any) -> Buffer:
    """Return out, once it is known to have this format and shape, or else new memory."""
    if out is None:
        return allocate(name, shape, for_torch)
    buffer = writable(out)
    held = buffer.name
    if _NAMES[held] != _NAMES[name] or buffer.shape != shape:
        raise NarrowError(f"out is {held} {buffer.shape}, and the result {name} {shape}")
    if held != name:
        buffer.type = name.encode()
    if buffer.is_torch:
        # Autograd then refuses a backward pass that needs the old values, as it does after torch's own writes.
        if not out.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(out)
    else:
        buffer.array = out  # which may be of a subclass, such as memmap
    return buffer
