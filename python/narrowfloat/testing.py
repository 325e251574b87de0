"""An assertion for pytest and unittest."""

from __future__ import annotations

from ._compare import Values, compare

__all__ = ["assert_close"]


def assert_close(
    got: Values,
    want: Values,
    *,
    ulp: float | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    min_snr: float | None = None,
    allow_signed_zero: bool = False,
    allow_flush: bool = False,
    nan_bits: bool = False,
) -> None:
    """Raise AssertionError, with the explanation of narrowfloat.compare, unless two arrays agree within its bounds."""
    __tracebackhide__ = True  # pytest then points at the test's own line
    result = compare(
        got,
        want,
        ulp=ulp,
        atol=atol,
        rtol=rtol,
        min_snr=min_snr,
        allow_signed_zero=allow_signed_zero,
        allow_flush=allow_flush,
        nan_bits=nan_bits,
        progress=False,
    )
    if not result:
        raise AssertionError(f"the arrays differ\n\n{result}")
