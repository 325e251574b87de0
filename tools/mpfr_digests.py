"""Print the digests of vec/testdata/mpfr.tsv, from MPFR and with no help from narrow. Takes some minutes.

    python3 tools/mpfr_digests.py [FUNCTION...] > vec/testdata/mpfr.tsv

A row is the SHA-256 of a function's results on a set of cases, which vec/cases_test.go builds in the same way.
Each result is a little-endian 64-bit code or integer, with all bits set for NaN. Second results follow the first.
"""

import bisect
import hashlib
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import gmpy2  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
import numpy.typing as npt

type Codes = npt.NDArray[np.uint64]
type Floats = npt.NDArray[np.float64]
type Real = Any  # an mpfr, or a float that is exact

mp: Any = gmpy2
NAN, INF = math.nan, math.inf
INT_MIN, INT_MAX = -(2**31), 2**31 - 1


@dataclass(frozen=True)
class Format:
    name: str
    exponent_bits: int
    fraction_bits: int
    bias: int
    kind: str = "ieee"  # or fn, fnuz, finite, unsigned, power, fixed

    @property
    def magnitude_bits(self) -> int:
        return self.exponent_bits + self.fraction_bits

    @property
    def width(self) -> int:
        return self.magnitude_bits + (self.kind not in ("unsigned", "power"))

    @property
    def largest(self) -> int:
        specials = {"ieee": 1 << self.fraction_bits, "fn": 1, "unsigned": 1, "power": 1}.get(self.kind, 0)
        return (1 << self.magnitude_bits) - 1 - specials

    @cached_property
    def steps(self) -> Floats:
        """The finite magnitudes in order, and the one that would come next."""
        field, fraction = np.divmod(np.arange(self.largest + 2), 1 << self.fraction_bits)
        normal = (field > 0) | (self.kind == "power")
        return np.asarray((normal + fraction / (1 << self.fraction_bits)) * 2.0 ** (field + ~normal - self.bias))

    @cached_property
    def ordered(self) -> list[float]:
        values = self.decode(np.arange(1 << self.width, dtype=np.uint64))
        return sorted(set(values[~np.isnan(values)].tolist()))

    def decode(self, codes: Codes) -> Floats:
        if self.width >= 32:
            return codes.astype(f"u{self.width // 8}").view(f"f{self.width // 8}").astype(np.float64)
        if self.kind == "fixed":
            return codes.astype(np.uint8).view(np.int8) / 64
        negative, magnitude = np.divmod(codes.astype(np.int64), 1 << self.magnitude_bits)
        beyond = [INF if self.kind == "ieee" else NAN, NAN]
        values = np.append(self.steps[:-1], beyond)[np.minimum(magnitude, self.largest + 2)]
        if self.kind == "fnuz":
            return np.where(magnitude == 0, np.where(negative, NAN, 0.0), np.where(negative, -values, values))
        return np.where(negative, -values, values)

    def encode(self, x: Floats) -> Codes:
        """Round to nearest even."""
        if self.width >= 32:
            codes = x.astype(f"f{self.width // 8}").view(f"u{self.width // 8}").astype(np.uint64)
            return np.where(np.isnan(x), ~np.uint64(0), codes)
        if self.kind == "fixed":
            return np.clip(np.rint(np.nan_to_num(x * 64)), -128, 127).astype(np.int8).view(np.uint8).astype(np.uint64)
        ties = (self.steps[:-1] + self.steps[1:]) / 2
        down, up = np.searchsorted(ties, np.abs(x), "left"), np.searchsorted(ties, np.abs(x), "right")
        magnitude = np.where((down % 2 == 1) | (self.kind == "power"), up, down)
        negative, invalid = np.signbit(x), np.isnan(x)
        if self.kind == "finite":
            return np.where(invalid, 0, np.minimum(magnitude, self.largest) | negative << self.magnitude_bits).astype(
                np.uint64
            )
        if self.kind != "ieee":
            invalid |= magnitude > self.largest
        if self.kind in ("unsigned", "power"):
            invalid |= (x < 0) | ((x == 0) & (self.kind == "power"))
        if self.kind not in ("ieee", "fn"):
            negative &= magnitude > 0
        return np.where(invalid, -1, magnitude | negative << self.magnitude_bits).astype(np.uint64)

    def next_after(self, x: float, y: float) -> float:
        if self.width >= 32:
            to_format = np.dtype(f"f{self.width // 8}").type
            return y if x == y else float(np.nextafter(to_format(x), to_format(y)))
        if x == y or math.isnan(x) or math.isnan(y):
            return y if x == y else NAN
        return self.ordered[bisect.bisect_left(self.ordered, x) + (1 if y > x else -1)] or math.copysign(0, x)


FORMATS = [
    Format("f16", 5, 10, 15),
    Format("bf16", 8, 7, 127),
    Format("e4m3fn", 4, 3, 7, "fn"),
    Format("e4m3fnuz", 4, 3, 8, "fnuz"),
    Format("e4m3b11fnuz", 4, 3, 11, "fnuz"),
    Format("e4m3ieee", 4, 3, 7),
    Format("e3m4", 3, 4, 3),
    Format("e5m2", 5, 2, 15),
    Format("e5m2fnuz", 5, 2, 16, "fnuz"),
    Format("e8m0", 8, 0, 127, "power"),
    Format("e2m3", 2, 3, 1, "finite"),
    Format("e3m2", 3, 2, 3, "finite"),
    Format("e2m1", 2, 1, 1, "finite"),
    Format("mxint8", 1, 6, 1, "fixed"),
    Format("ue4m3", 4, 3, 7, "unsigned"),
    Format("tf32", 8, 10, 127),
    Format("f32", 8, 23, 127),
    Format("f64", 11, 52, 1023),
]


def to_odd(x: Real) -> float:
    """Turn a result that was cut to 53 bits into a float that any narrower format rounds as it would the exact one."""
    inexact = getattr(x, "rc", 0)
    value = float(x)
    if not inexact and (value or not x):
        return value
    magnitude = min(max(abs(value), 2.0**-1000), 2.0**1000)
    if magnitude / math.ulp(magnitude) % 2 == 0:
        magnitude += math.ulp(magnitude)
    return math.copysign(magnitude, value)


FINE, COARSER = mp.context(precision=300), mp.context(precision=200)
PI = FINE.const_pi()


def cut(fine: Real) -> Real:
    """Finish a result that involves π. Its last bits go first, so that one such as 1/4 comes out exact."""
    return mp.mul(COARSER.plus(fine), 1)


def over_pi(function: Callable[..., Real], *args: float) -> Real:
    return cut(FINE.div(function(*args), PI))


def sinpi(x: float) -> Real:
    return math.copysign(0, x) if x % 1 == 0 else cut(FINE.sin(FINE.mul(PI, x)))


def cospi(x: float) -> Real:
    return 0.0 if x % 1 == 0.5 else cut(FINE.cos(FINE.mul(PI, x)))


def tanpi(x: float) -> Real:
    if x % 1 == 0:
        return math.copysign(0, -x if x % 2 else x)
    return {0.5: INF, 1.5: -INF}.get(x % 2) or cut(FINE.tan(FINE.mul(PI, x)))


def ilogb(x: float) -> int:
    return INT_MIN if x == 0 else int(mp.get_exp(mp.mpfr(x))) - 1 if math.isfinite(x) else INT_MAX


def frexp(x: float) -> tuple[Real, int]:
    return (mp.mul_2exp(x, 0), 0) if x == 0 or not math.isfinite(x) else mp.frexp(mp.mpfr(x))[::-1]


def ldexp(x: float, n: int) -> Real:
    return mp.mul_2exp(x, min(n, 10_000)) if n >= 0 else mp.div_2exp(x, min(-n, 10_000))


def lgamma_r(x: float) -> tuple[Real, int]:
    result, sign = mp.lgamma(x)
    return result, sign if x > 0 or x % 1 > 0 else 0


def fract(f: Format, x: float) -> tuple[Real, Real]:
    if x == 0 or not math.isfinite(x):
        return x if math.isnan(x) else math.copysign(0, x), x
    fraction, below_one = mp.sub(x, mp.rint_floor(x)), f.next_after(1, 0)
    return below_one if fraction >= below_one else fraction, mp.rint_floor(x)


def by_magnitude(wins: Callable[[float, float], bool], tie: Callable[..., Real], x: float, y: float) -> Real:
    return x if wins(abs(x), abs(y)) else y if wins(abs(y), abs(x)) else tie(x, y)


def remquo(x: float, y: float) -> tuple[Real, int]:
    remainder, quotient = mp.remquo(mp.mpfr(x), mp.mpfr(y))
    return remainder, 0 if mp.is_nan(remainder) else abs(quotient) % 128 * (-1 if quotient < 0 else 1)


def power(x: float, y: float) -> Real:
    return mp.mpfr(x) ** mp.mpfr(y)


def powr(x: float, y: float) -> Real:
    undefined = (x, y) in ((0, 0), (INF, 0), (1, INF), (1, -INF)) or x < 0 or math.isnan(x) or math.isnan(y)
    return NAN if undefined else power(abs(x), y)


def rootn(x: float, n: int) -> Real:
    if n >= 0:
        return mp.rootn(mp.mpfr(x), n)
    return cut(FINE.div(1, FINE.rootn(mp.mpfr(x), -n)))


def sigmoid(x: float) -> Real:
    return FINE.div(1, FINE.add(1, FINE.exp(-x)))


def normal_gate(x: float) -> Real:
    return FINE.div(FINE.erfc(FINE.div(-x, FINE.sqrt(2))), 2)


def tanh_gate(x: float) -> Real:
    cubic = FINE.add(x, FINE.mul(FINE.div(44715, 10**6), FINE.mul(FINE.mul(x, x), x)))
    return FINE.div(FINE.add(1, FINE.tanh(FINE.mul(FINE.sqrt(FINE.div(2, PI)), cubic))), 2)


def gated(gate: Callable[[float], Real], x: float) -> Real:
    return -0.0 if x == -INF else cut(FINE.mul(x, gate(x)))


def softplus(x: float) -> Real:
    return x if x > 1e6 else cut(FINE.log1p(FINE.exp(x)))  # MPFR's exp would overflow


@dataclass(frozen=True)
class Function:
    arguments: str  # f for a float, i for an integer
    results: str
    compute: Callable[..., Any]
    narrow: bool = False
    in_unary_tsv: bool = False  # for four formats


def functions(f: Format) -> dict[str, Function]:
    same_in_mpfr = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp"]
    same_in_mpfr += ["exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sin", "sinh", "tan", "tanh"]
    elementary = {name: getattr(mp, name) for name in same_in_mpfr} | {
        "acospi": partial(over_pi, FINE.acos),
        "asinpi": partial(over_pi, FINE.asin),
        "atanpi": partial(over_pi, FINE.atan),
        "cospi": cospi,
        "sinpi": sinpi,
        "tanpi": tanpi,
        "lgamma": lambda x: mp.lgamma(x)[0],
        "tgamma": mp.gamma,
        "rsqrt": lambda x: mp.rec_sqrt(x) if x else math.copysign(INF, x),
    }
    exact = {
        "ceil": mp.rint_ceil,
        "floor": mp.rint_floor,
        "trunc": mp.rint_trunc,
        "round": mp.rint_round,
        "rint": lambda x: float(np.rint(x)),
        "fabs": abs,
        "logb": lambda x: -INF if x == 0 else float(ilogb(x)) if math.isfinite(x) else abs(x),
        "recip": lambda x: mp.div(1, x),
        "sqrt": mp.sqrt,
    }
    arithmetic = {
        "add": mp.add,
        "sub": mp.sub,
        "mul": mp.mul,
        "div": mp.div,
        "fdim": lambda x, y: 0.0 if x <= y else mp.sub(x, y),
        "fmod": mp.fmod,
        "remainder": mp.remainder,
        "fmin": mp.minnum,
        "fmax": mp.maxnum,
        "minmag": partial(by_magnitude, operator.lt, mp.minnum),
        "maxmag": partial(by_magnitude, operator.gt, mp.maxnum),
        "copysign": math.copysign,
        "nextafter": f.next_after,
    }
    return {
        **{name: Function("f", "f", c, narrow=True, in_unary_tsv=True) for name, c in elementary.items()},
        **{name: Function("f", "f", c, in_unary_tsv=True) for name, c in exact.items()},
        **{name: Function("ff", "f", c) for name, c in arithmetic.items()},
        "neg": Function("f", "f", operator.neg),
        "ilogb": Function("f", "i", ilogb),
        "frexp": Function("f", "fi", frexp),
        "modf": Function("f", "ff", lambda x: mp.modf(mp.mpfr(x))[::-1]),
        "fract": Function("f", "ff", partial(fract, f)),
        "remquo": Function("ff", "fi", remquo),
        "ldexp": Function("fi", "f", ldexp),
        "fma": Function("fff", "f", mp.fma),
        "sigmoid": Function("f", "f", lambda x: cut(sigmoid(x)), narrow=True),
        "silu": Function("f", "f", partial(gated, sigmoid), narrow=True),
        "gelu": Function("f", "f", partial(gated, normal_gate), narrow=True),
        "gelu_tanh": Function("f", "f", partial(gated, tanh_gate), narrow=True),
        "softplus": Function("f", "f", softplus, narrow=True),
        "sincos": Function("f", "ff", lambda x: (mp.sin(x), mp.cos(x)), narrow=True),
        "lgamma_r": Function("f", "fi", lgamma_r, narrow=True),
        "atan2": Function("ff", "f", mp.atan2, narrow=True),
        "atan2pi": Function("ff", "f", partial(over_pi, FINE.atan2), narrow=True),
        "hypot": Function("ff", "f", mp.hypot, narrow=True),
        "pow": Function("ff", "f", power, narrow=True),
        "powr": Function("ff", "f", powr, narrow=True),
        "pown": Function("fi", "f", power, narrow=True),
        "rootn": Function("fi", "f", rootn, narrow=True),
    }


def split_mix(stream: int, n: int) -> Codes:
    x = (np.arange(1, n + 1, dtype=np.uint64) + np.uint64(stream << 32)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def seeded(f: Format, kind: str, position: int, n: int) -> Codes:
    """Draw integers of up to 16 bits, or codes: any at all, or near 1, or near 1 and short enough to give ties."""
    bits, choice = split_mix(2 * position, n), split_mix(2 * position + 1, n)
    if kind == "i":
        return (bits.view(np.int64) >> (48 + choice % 14).view(np.int64)).view(np.uint64)
    codes = bits >> np.uint64(64 - f.width)
    if f.width < 16:
        return codes
    field = np.uint64((1 << f.exponent_bits) - 1 << f.fraction_bits)
    near_one = codes & ~field | (f.bias - 4 + choice // 4 % 8) << f.fraction_bits
    short = near_one >> (f.fraction_bits + 1) // 2 << (f.fraction_bits + 1) // 2
    return np.asarray(np.choose((choice % 4).astype(np.int64), [codes, near_one, near_one, short]))


def edges(f: Format, kind: str) -> list[int]:
    if kind == "i":
        return [n % 2**64 for n in (INT_MIN, -300, -25, -3, -2, -1, 0, 1, 2, 3, 25, 300, INT_MAX)]
    unit = 1 << f.fraction_bits
    one, two = f.bias * unit, (f.bias + 1) * unit
    magnitudes = [0, 1, 3, unit - 1, unit, one - unit, one - 1, one, one + 1, two, two + unit // 2]
    magnitudes += [f.largest, f.largest + 1, f.largest + 2]
    return [(sign << f.magnitude_bits | m) % 2**f.width for sign in (0, 1) for m in magnitudes]


def case_sets(f: Format, arguments: str) -> Iterator[tuple[str, list[Codes]]]:
    def combinations(choices: list[list[int]]) -> list[Codes]:
        return list(np.array(list(itertools.product(*choices)), np.uint64).T)

    def draws(n: int) -> list[Codes]:
        return [seeded(f, kind, position, n) for position, kind in enumerate(arguments)]

    if sum(f.width if kind == "f" else 8 for kind in arguments) <= 16:
        every = {"f": list(range(1 << f.width)), "i": [n % 2**64 for n in range(-128, 128)]}
        yield "all", combinations([every[kind] for kind in arguments])
        return
    listed = combinations([edges(f, kind) for kind in arguments])
    yield "edges", [np.concatenate(parts) for parts in zip(listed, draws(5000), strict=True)]
    if f.width == 16 or f.name in ("e4m3fn", "e5m2"):
        yield "million", draws(1_000_000)


def digest(f: Format, function: Function, cases: list[Codes]) -> str:
    mp.set_context(mp.ieee(64) if f.width == 64 else mp.context(precision=53, round=mp.RoundToZero))
    columns = [f.decode(c) if k == "f" else c.view(np.int64) for k, c in zip(function.arguments, cases, strict=True)]
    results = list(map(function.compute, *(column.tolist() for column in columns)))
    hashed = hashlib.sha256()
    for i, kind in enumerate(function.results):
        column = results if len(function.results) == 1 else [pair[i] for pair in results]
        if kind == "i":
            hashed.update(np.array(column, "<i8").tobytes())
        else:
            values = np.array(list(map(float if f.width == 64 else to_odd, column)))
            hashed.update(f.encode(values).astype("<u8").tobytes())
    return hashed.hexdigest()


def main() -> None:
    np.seterr(over="ignore", invalid="ignore")
    print("function", "format", "cases", "sha256", sep="\t")
    for f in FORMATS:
        for name, function in functions(f).items():
            known = function.in_unary_tsv and f.name in ("f16", "bf16", "e4m3fn", "e5m2")
            if known or (function.narrow and f.width > 16) or name not in (sys.argv[1:] or [name]):
                continue
            for label, cases in case_sets(f, function.arguments):
                print(name, f.name, label, digest(f, function, cases), sep="\t", flush=True)


if __name__ == "__main__":
    main()
