"""Converting to a format, and quantizing to a scheme."""

from __future__ import annotations

import itertools
import math
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar, overload

import numpy as np

from ._arrays import (
    DTYPES,
    PACKED,
    Buffer,
    Format,
    NumpyArray,
    NumpyFormat,
    NumpyLike,
    Shape,
    destination,
    format_name,
    header,
    is_torch,
    layout_of,
    numpy_route,
)
from ._errors import NarrowError
from ._library import Array, Mode, c_string, library

if TYPE_CHECKING:
    import torch

Rounding: TypeAlias = Literal["nearest-even", "nearest-away", "zero", "up", "down", "odd", "stochastic"]
A = TypeVar("A", bound="NumpyArray | torch.Tensor")

_SATURATING = Mode(saturate=True)
# Where the command starts its random numbers for the array in a .npy: the FNV-1a hash of its name there, "data".
_FIRST_DRAW = 0x855B556730A34A05


def _mode(rounding: str, seed: int, saturate: bool = False, flush_subnormals: bool = False) -> Mode | None:
    if rounding == "nearest-even" and not seed and not flush_subnormals:
        return _SATURATING if saturate else None
    if not 0 <= seed < 1 << 64:
        raise NarrowError(f"the seed is {seed}; want a number from 0 to 2**64 - 1")
    return Mode(c_string(rounding), saturate, flush_subnormals, seed, _FIRST_DRAW)


@overload
def convert(  # type: ignore[overload-overlap]
    x: NumpyLike,
    to: NumpyFormat,
    *,
    saturate: bool = ...,
    rounding: Rounding = ...,
    seed: int = ...,
    flush_subnormals: bool = ...,
    out: NumpyArray | None = ...,
) -> NumpyArray: ...
@overload
def convert(
    x: NumpyLike | torch.Tensor,
    to: Format,
    *,
    saturate: bool = ...,
    rounding: Rounding = ...,
    seed: int = ...,
    flush_subnormals: bool = ...,
    out: torch.Tensor | None = ...,
) -> torch.Tensor: ...
def convert(
    x: Any,
    to: Format,
    *,
    saturate: bool = False,
    rounding: Rounding = "nearest-even",
    seed: int = 0,
    flush_subnormals: bool = False,
    out: Any = None,
) -> Any:
    """Return the values of x in another format, each rounded once.

    `to` is a name such as "e4m3fn", or a dtype. The result is a tensor if x or `to` is torch's.
    A value out of range becomes Inf, or NaN in a format that has no Inf; with `saturate` it becomes the largest value.
    A NaN raises BadValueError if the format has none. `seed` is for stochastic rounding.
    `out` receives the result, and may be x's own memory if its elements are no wider.
    """
    mode, loaded = _mode(rounding, seed, saturate, flush_subnormals), library()
    route = out is None and x.__class__ is np.ndarray and numpy_route(x.dtype, x.size, to)  # type: ignore[arg-type]
    if route and x.flags.c_contiguous:  # the usual case; on a short array, making Buffers would take half the time
        dtype, how = route
        y = np.empty(x.shape, dtype)
        status = loaded.narrow_convert_objects(y, x, how, mode)
    else:
        source = Buffer(x)
        result = destination(format_name(to), source.shape, source.is_torch or is_torch(to), out)
        y = result.array
        status = loaded.narrow_convert(
            result.address, result.size, result.type, source.address, source.size, source.type, source.count, mode
        )
    if status:
        loaded.check(status)
    return y


@dataclass(frozen=True, eq=False, repr=False)
class Quantized(Generic[A]):
    """A matrix in a scheme. The last dimension of its shape is the columns, and all the others are the rows.

    A value is its element * (the scale of its block / global_scale).
    """

    scheme: str
    shape: Shape
    elements: A
    """FP8 in its own dtype, and 8-bit integers as int8. FP4, FP6 and int4 are packed in uint8, the first lowest."""
    scales: A
    """One for each block, as a matrix."""
    global_scale: float | None = None
    """NVFP4's second scale."""

    @property
    def nbytes(self) -> int:
        return int(self.elements.nbytes + self.scales.nbytes) + (0 if self.global_scale is None else 4)

    def dequantize(self, to: Format = "f32", *, out: A | None = None) -> A:
        """Return the values, computed in float32 and then rounded once to a format."""
        source, buffers = self._view()
        result = destination(format_name(to), tuple(self.shape), buffers[0].is_torch or is_torch(to), out)
        loaded = library()
        loaded.check(loaded.narrow_dequantize(result.c(), source))
        return result.array  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        bits = 8 * self.nbytes / max(math.prod(self.shape), 1)
        return f"Quantized({self.scheme}, shape={self.shape}, {self.nbytes:,} bytes, {bits:.3g} bits an element)"

    def _view(self) -> tuple[Array, tuple[Buffer, Buffer]]:
        """Return the struct for the library, and the buffers that keep it valid."""
        elements, scales = Buffer(self.elements), Buffer(self.scales)
        is_raw = scales.type == b"u8"  # as checkpoints often store them
        array = header(c_string(self.scheme), self.shape, scale_type=None if is_raw else scales.type)
        layout = layout_of(array)
        if (elements.size, scales.size) != (layout.size, layout.scales_size) or not (
            is_raw or scales.type == layout.scale_type
        ):
            raise NarrowError(
                f"{self.scheme} {self.shape} has {layout.size} bytes of elements, and {layout.scales_size} of "
                f"{layout.scale_type.decode()} scales; not {elements.size}, and {scales.size} of {scales.type.decode()}"
            )
        if DTYPES[elements.name].kind not in "iu" and elements.type != layout.element_type:
            raise NarrowError(f"the elements of {self.scheme} are {layout.element_type.decode()}, not {elements.name}")
        _check_rows("elements", elements, math.prod(self.shape[:-1]))
        _check_rows("scales", scales, layout.scale_rows)
        array.data, array.size = elements.address, elements.size
        array.scales, array.scales_size = scales.address, scales.size
        array.global_scale = self.global_scale or 0
        return array, (elements, scales)


def _check_rows(what: str, part: Buffer, rows: int) -> None:
    """Refuse a matrix of the right size whose rows are not the scheme's, such as one that is transposed."""
    is_flat = sum(size != 1 for size in part.shape) <= 1
    if rows > 1 and not is_flat and rows not in itertools.accumulate(part.shape, operator.mul):
        raise NarrowError(f"the {what} have the shape {part.shape}; want {rows} rows")


def view(x: object) -> tuple[Array, tuple[Buffer, ...]]:
    """Return the library's struct for any array, plain or quantized, and the buffers that keep it valid."""
    if isinstance(x, Quantized):
        return x._view()
    buffer = Buffer(x)
    return buffer.c(), (buffer,)


@overload
def quantize(
    x: NumpyLike,
    scheme: str,
    *,
    scale_format: Format | None = ...,
    rounding: Rounding = ...,
    seed: int = ...,
    out: Quantized[NumpyArray] | None = ...,
) -> Quantized[NumpyArray]: ...
@overload
def quantize(
    x: torch.Tensor,
    scheme: str,
    *,
    scale_format: Format | None = ...,
    rounding: Rounding = ...,
    seed: int = ...,
    out: Quantized[torch.Tensor] | None = ...,
) -> Quantized[torch.Tensor]: ...
def quantize(
    x: Any,
    scheme: str,
    *,
    scale_format: Format | None = None,
    rounding: Rounding = "nearest-even",
    seed: int = 0,
    out: Quantized[Any] | None = None,
) -> Quantized[Any]:
    """Return x in a scheme such as "fp8-block" or "nvfp4", which may name its scale rule: "nvfp4:max".

    The elements and scales are those that `narrow convert` writes. So the scales of FP8 and int4 are in x's own
    format if that is f16 or bf16, and otherwise in f32, unless `scale_format` says. NaN and Inf raise BadValueError.
    GGUF's own types, such as q4_k, are only for convert_model.
    `out` is an earlier result of the same scheme and shape, whose memory the new one takes over.
    """
    if out is not None and not isinstance(out, Quantized):
        raise TypeError(f"out must be an earlier result of quantize(), not {type(out).__name__}")
    source = Buffer(x)
    scale_type = source.type if source.type in (b"f16", b"bf16") else None
    if scale_format is not None:
        scale_type = format_name(scale_format).encode()
    array = header(c_string(scheme), source.shape, scale_type=scale_type)
    layout = layout_of(array)
    if not layout.scale_type:
        raise NarrowError(f"{scheme} is a format, with no scales; convert() takes it")
    name, element, scale = layout.type.decode(), layout.element_type.decode(), layout.scale_type.decode()
    if scale_format is not None and scale_type != layout.scale_type:
        raise NarrowError(f"the scales of {name} are always {scale}")

    if layout.size == source.count and element not in (*PACKED, "int4"):
        element, shape = element if element in DTYPES else "i8", source.shape
    else:
        rows = source.shape[:-1]
        element, shape = "u8", (*rows, layout.size // max(math.prod(rows), 1))
    grid = layout.scale_rows, layout.scale_cols
    elements = destination(element, shape, source.is_torch, out and out.elements)
    scales = destination(scale, grid, source.is_torch, out and out.scales)
    array.data, array.size, array.scales, array.scales_size = (
        elements.address,
        elements.size,
        scales.address,
        scales.size,
    )
    loaded = library()
    loaded.check(loaded.narrow_quantize(array, source.c(), _mode(rounding, seed)))
    return Quantized(name, source.shape, elements.array, scales.array, array.global_scale or None)
