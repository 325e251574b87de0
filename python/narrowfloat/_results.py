"""The results of the jobs. Their fields are the keys of the command's --json, and they print as the command does."""

from __future__ import annotations

import dataclasses
import functools
import html
import types
import typing
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ._jobs import Reply


@dataclass(frozen=True)
class Notice:
    code: str
    message: str


@dataclass(frozen=True, repr=False)
class Result:
    text: str
    """What the command prints."""
    json: Any
    """What it prints with --json, which has a few more keys than there are fields."""
    warnings: tuple[Notice, ...]

    def __repr__(self) -> str:
        return self.text.rstrip("\n")

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text)}</pre>"


@dataclass(frozen=True)
class Verdict:
    """What a runtime does with a model."""

    status: Literal["loads", "fails", "wrong", "unknown"]
    why: str


@dataclass(frozen=True)
class Loss:
    """What converting cost. With stats=False, the figures that take time are None."""

    elements: int
    bytes_in: int
    bytes_out: int
    snr_db: float | None
    max_abs_error: float | None
    overflow: int
    underflow: int | None
    nan: int
    inf: int


@dataclass(frozen=True)
class ConvertedTensor(Loss):
    name: str
    shape: tuple[int, ...]
    source: str = field(metadata={"key": "from"})
    to: str
    action: Literal["converted", "copied", "decoded", "dropped"]
    reason: str | None


@dataclass(frozen=True)
class Figures:
    """How far a model's predictions are from its original's."""

    kl: float
    """The mean of KL(original ‖ model), in nats a token."""
    kl_stderr: float
    kl_p99: float
    top1: float
    perplexity: float
    original_perplexity: float
    tokens: int


@dataclass(frozen=True)
class Calibration(Figures):
    """Its own figures are of what was written, on text that the calibration did not see."""

    written: Literal["calibrated", "plain"]
    calibrated: Figures
    plain: Figures


@dataclass(frozen=True, repr=False)
class Conversion(Result):
    target: str
    layout: str | None
    total: Loss
    tensors: tuple[ConvertedTensor, ...]
    runtimes: dict[str, Verdict]
    score: Calibration | None
    bits: float | None
    """What a budget came to, as the keyword `bits` counts them."""
    recipe: dict[str, Any]
    """What --save-recipe writes. Given as the recipe, it makes the same output again."""


@dataclass(frozen=True)
class PartScore:
    """The KL with only one part taken from the model."""

    layer: int | None
    part: str
    kl: float


@dataclass(frozen=True, repr=False)
class Score(Result, Figures):
    layers: tuple[PartScore, ...]


@dataclass(frozen=True)
class Finding:
    tensor: str
    kind: str
    message: str


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """It is true if there are no findings."""

    ok: bool
    findings: tuple[Finding, ...]
    runtimes: dict[str, Verdict]

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Trial:
    """What one target of a sweep would do. Its kl needs score=True."""

    target: str
    bytes_out: int
    bits_per_element: float | None
    snr_db: float | None
    worst: str | None
    worst_snr_db: float | None
    kl: float | None


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    targets: tuple[Trial, ...]


@dataclass(frozen=True)
class Mismatch:
    index: int
    """In C order."""
    got: float
    want: float
    got_bits: str
    want_bits: str


@dataclass(frozen=True)
class ComparedTensor:
    """Its figures are None if it has a problem: it is missing, extra, or of another shape or kind."""

    name: str
    equal: bool
    problem: str | None
    mismatches: int
    max_ulp: float | None
    max_abs_error: float | None
    max_rel_error: float | None
    snr_db: float | None
    first: tuple[Mismatch, ...]


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """It is true if all the values are within the tolerance."""

    equal: bool
    identical: bool
    tensors: tuple[ComparedTensor, ...]

    def __bool__(self) -> bool:
        return self.equal


T = TypeVar("T")


def result_of(kind: type[T], reply: Reply, document: dict[str, Any] | None = None) -> T:
    return load(kind, (document or reply.json) | (reply.extra or {}) | vars(reply))


def load(kind: type[T], document: dict[str, Any]) -> T:
    """Return the dataclass whose fields are keys of a JSON object."""
    return kind(*(_value(hint, document.get(key)) for key, hint in _fields(kind)))  # type: ignore[arg-type]


@functools.cache
def _fields(kind: Any) -> list[tuple[str, Any]]:
    hints = typing.get_type_hints(kind)
    return [(f.metadata.get("key", f.name), hints[f.name]) for f in dataclasses.fields(kind)]


def _value(hint: Any, value: Any) -> Any:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _value(parts[0], value)
    if origin is tuple:
        return tuple(_value(parts[0], item) for item in value or ())
    if origin is dict:
        return {key: _value(parts[1], item) for key, item in (value or {}).items()}
    if dataclasses.is_dataclass(hint):
        return load(hint, value)  # type: ignore[arg-type]
    # JSON has NaN and the infinities as strings. An integer of 64 bits keeps its digits.
    return float(value) if hint is float and (isinstance(value, str) or abs(value) < 2**53) else value
