import dataclasses
import tracemalloc
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import narrowfloat as nf

PEERS = {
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
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::narrowfloat.NarrowWarning")


def bits(x):
    return np.ascontiguousarray(x).view(f"u{x.itemsize}")


def assert_same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    is_nan = np.isnan(want.astype(np.float32)).reshape(bits(want).shape)  # whose payloads differ
    np.testing.assert_array_equal(np.isnan(got.astype(np.float32)).reshape(is_nan.shape), is_nan)
    np.testing.assert_array_equal(bits(got)[~is_nan], bits(want)[~is_nan])


def floats():
    """Every bf16, which has the ties of the narrower formats; their neighbours; and the ties of the wider ones."""
    tops = np.arange(1 << 16, dtype=np.uint32) << 16
    x = np.concatenate([tops + low for low in (0, 1, 0x1000, 0x8000, 0xFFFF)]).view(np.float32)
    return x[~np.isnan(x)]


def normal(*shape):
    return np.random.default_rng(1).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("name", PEERS)
def test_float32_rounds_as_in_ml_dtypes(name):
    x = floats()
    if name == "e8m0":
        x = x[np.abs(x) >= 2.0**-126]  # below, ml_dtypes does not give the nearest
    assert_same(nf.convert(x, name), x.astype(PEERS[name]))


@pytest.mark.parametrize("name", PEERS)
def test_every_code_goes_to_every_format_as_in_ml_dtypes(name):
    dtype = np.dtype(PEERS[name])
    codes = np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)
    assert_same(nf.convert(codes, "f32"), codes.astype(np.float32))
    codes = codes[~np.isnan(codes.astype(np.float32))]
    for other in PEERS.keys() - {"e8m0"}:
        assert_same(nf.convert(codes, PEERS[other]), codes.astype(np.float32).astype(PEERS[other]))


@pytest.mark.parametrize("name", ["bf16", "tf32", "e4m3fn", "e2m3", "e2m1"])
@pytest.mark.parametrize("rounding", ["nearest-even", "nearest-away", "zero", "up", "down", "odd", "stochastic"])
def test_results_are_the_commands(name, rounding, command, tmp_path):
    x = np.random.default_rng(2).standard_normal(5000) * np.logspace(-4, 6, 5000)
    seed = 7 if rounding == "stochastic" else 0
    np.save(tmp_path / "x.npy", x)
    for overflow in "saturate", "nonfinite":
        out = tmp_path / f"{overflow}.bin"
        flags = f"--to={name}", f"--rounding={rounding}", f"--seed={seed}", f"--overflow={overflow}", "--no-sync"
        command("convert", tmp_path / "x.npy", out, *flags)
        got = nf.convert(x, name, rounding=rounding, seed=seed, saturate=overflow == "saturate")
        assert_same(got, nf.open(out, format=name, shape=x.shape)["data"])


def test_wide_numbers_round_once():
    # Each lies just past a tie of bf16, by less than float32, or even float64, can show.
    assert float(nf.convert(1 + 2.0**-8 + 2.0**-40, "bf16")) == 1 + 2.0**-7
    for dtype, sign in (np.int64, -1), (np.uint64, 1):
        x = np.array([sign * (2**60 + 2**52 + 1)], dtype)
        assert Fraction(float(nf.convert(x, "bf16")[0])) == sign * (2**60 + 2**53)
    assert nf.convert(np.array([-128, 17, 19], np.int8), "e4m3fn").tolist() == [-128, 16, 20]
    assert nf.convert([True, False], "e2m1").tolist() == [1, 0]
    assert nf.convert([1e-6, 1], "f16", flush_subnormals=True).tolist() == [0, 1]


def read_only(x):
    x.flags.writeable = False
    return x


def swapped(x):
    return bits(x).byteswap().view(x.dtype.newbyteorder())


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


FORMS = {
    "transposed": lambda x: np.ascontiguousarray(x.T).T,
    "stepped": lambda x: np.repeat(x, 2, -1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "swapped": swapped,
    "swapped and transposed": lambda x: swapped(x.T).T,
    "unaligned": unaligned,
    "subclass": lambda x: x.view(np.recarray),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_any_form_of_an_array_gives_the_same(form, dtype):
    x = normal(6, 64).astype(ml_dtypes.bfloat16).astype(np.float16).astype(dtype)
    odd = FORMS[form](x.copy())
    before = odd.tobytes()
    assert_same(nf.convert(odd, "e4m3fn"), x.astype(np.float32).astype(ml_dtypes.float8_e4m3fn))
    assert_same(nf.quantize(odd, "mxfp4").dequantize(), nf.quantize(x, "mxfp4").dequantize())
    assert_same(nf.matmul(odd, odd), nf.matmul(x, x))
    assert nf.compare(odd, x).identical
    assert odd.tobytes() == before


@pytest.mark.parametrize("shape", [(), (0,), (0, 32), (3, 0), (2, 0, 32)])
def test_empty_arrays_and_scalars_keep_their_shape(shape):
    x = np.ones(shape, np.float32)
    for form in x, x.astype(">f4"):
        assert_same(nf.convert(form, "e2m1"), x.astype(ml_dtypes.float4_e2m1fn))
    assert nf.compare(x, x)
    for scheme in ["fp8-tensor", "fp8-channel"] + (["nvfp4", "mxfp6-e2m3"] if shape else []):
        np.testing.assert_allclose(nf.quantize(x, scheme).dequantize(), x, rtol=1e-6, strict=True)


def test_a_contiguous_array_is_not_copied():
    x, out = read_only(normal(1 << 20)), np.empty(1 << 20, ml_dtypes.bfloat16)
    tracemalloc.start()
    result = nf.convert(x, "bf16", out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is out and peak < 100_000
    assert_same(out, x.astype(ml_dtypes.bfloat16))


def test_in_place():
    x = normal(1000)
    want = x.astype(np.float16)
    assert_same(nf.convert(x, "f16", out=x.view(np.float16)[:1000]), want)
    with pytest.raises(nf.NarrowError, match="overlaps"):
        nf.convert(x.view(np.float16)[:1000], "f32", out=x)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fnuz])
def test_a_nan_is_refused_by_a_format_that_has_none(dtype):
    x = np.ones(10_000, dtype)
    x[7777] = -np.nan
    with pytest.raises(nf.BadValueError, match="index 7777 is NaN"):
        nf.convert(x, "e2m1")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nf.convert(x, "fp8"), "did you mean e4m3fn or e5m2"),
        (lambda x: nf.convert(x, "nvfp4"), "quantize"),
        (lambda x: nf.convert(x, "f16\0x"), "no name"),
        (lambda x: nf.convert(x, np.int8), "want a floating-point format"),
        (lambda x: nf.convert(x, "f16", rounding="near"), "unknown rounding"),
        (lambda x: nf.convert(x, "f16", seed=1), "stochastic"),
        (lambda x: nf.convert(x, "f16", out=np.empty(x.shape)), "out is f64"),
        (lambda x: nf.convert(x, "f16", out=np.empty(7, np.float16)), r"out is f16 \(7,\)"),
        (lambda x: nf.convert(x, "f32", out=read_only(x.copy())), "writable"),
        (lambda x: nf.convert(x, "f32", out=x.T.copy().T), "contiguous"),
        (lambda x: nf.convert(x.astype(complex), "f16"), "c128"),
        (lambda x: nf.quantize(x, "e4m3fn"), "convert"),
        (lambda x: nf.quantize(x, "nvpf4"), "did you mean nvfp4"),
        (lambda x: nf.quantize(x, "q4_k"), "GGUF"),
        (lambda x: nf.quantize(x, "mxfp4", scale_format="f32"), "always e8m0"),
        (lambda x: nf.quantize(x[:, :20], "nvfp4"), "multiple of 16"),
        (lambda x: nf.quantize(x / 0, "nvfp4", rounding="up"), "index 0 is"),
    ],
)
def test_mistakes_have_narrows_messages(call, message):
    with pytest.raises(nf.NarrowError, match=message):
        call(normal(2, 32))


@pytest.mark.parametrize(
    ("x", "to", "message"),
    [(["1.5"], "f16", "no type"), ([1.5], None, "not None"), (np.ma.masked_less([1, 2], 2), "f16", "mask")],
)
def test_what_would_be_misread_is_a_type_error(x, to, message):
    with pytest.raises(TypeError, match=message):
        nf.convert(x, to)


def test_an_argument_of_the_wrong_kind_is_named():
    x = normal(2, 32)
    for call, message in (
        (lambda: nf.quantize(x, "nvfp4", out=x), "earlier result"),
        (lambda: nf.convert(nf.quantize(x, "nvfp4"), "f16"), "no type for Quantized"),
        (lambda: nf.convert(x.astype(">c16"), "f16"), "no type for an array of >c16"),
        (lambda: nf.matmul(x, None, add=x), "no type for NoneType"),
    ):
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize(
    "scheme", ["fp8-tensor", "fp8-channel", "fp8-block", "mxfp8", "mxfp4", "mxfp4:ceil", "nvfp4", "nvfp4:max"]
)
def test_quantizing_gives_the_commands_values(scheme, dtype, command, tmp_path):
    wide, source, out = tmp_path / "w.npy", tmp_path / "w.safetensors", tmp_path / "q.safetensors"
    np.save(wide, normal(256, 256))
    command("convert", wide, source, "--to", dtype, "--no-sync")
    command("convert", source, out, "--to", scheme, "--no-sync")
    q = nf.quantize(nf.open(source)["data"], scheme)
    assert_same(q.dequantize(), nf.open(out)["data"])
    stored = {part.tobytes() for part in nf.open(out, stored=True).values()}
    assert {q.elements.tobytes(), q.scales.tobytes()} <= stored


@pytest.mark.parametrize("scheme", ["fp8-block", "mxfp6-e3m2", "mxint8", "nvfp4", "q8_0", "int4"])
@pytest.mark.parametrize("rounding", ["nearest-even", "stochastic"])
def test_every_kind_of_scheme_rounds_as_in_the_command(scheme, rounding, command, tmp_path):
    x, out = normal(200, 384), tmp_path / "q.npy"
    np.save(tmp_path / "x.npy", x)
    command("convert", tmp_path / "x.npy", out, "--to", scheme, "--rounding", rounding, "--layout=dense", "--no-sync")
    q = nf.quantize(x, scheme, rounding=rounding)
    assert_same(q.dequantize(), np.load(out))
    assert nf.compare(q, out).identical


def test_the_parts_of_a_quantized_array_mean_what_they_say():
    x = normal(2, 3, 32)
    q = nf.quantize(x, "nvfp4")
    codes = np.stack([q.elements & 15, q.elements >> 4], -1).view(ml_dtypes.float4_e2m1fn)
    scales = q.scales.astype(np.float32) / np.float32(q.global_scale)
    want = (codes.astype(np.float32).reshape(-1, 16) * scales.reshape(-1, 1)).reshape(x.shape)
    assert_same(q.dequantize(), want)
    assert_same(q.dequantize("e5m2"), want.astype(ml_dtypes.float8_e5m2))
    assert repr(q) == "Quantized(nvfp4, shape=(2, 3, 32), 112 bytes, 4.67 bits an element)"

    rebuilt = nf.Quantized("nvfp4", x.shape, q.elements, q.scales.view(np.uint8), q.global_scale)
    assert_same(rebuilt.dequantize(), want)
    with pytest.raises(nf.BadValueError, match="global scale"):
        nf.Quantized("nvfp4", x.shape, q.elements, q.scales).dequantize()
    with pytest.raises(nf.NarrowError, match="96 bytes of elements"):
        nf.Quantized("nvfp4", x.shape, codes, q.scales, 1.0).dequantize()

    again = nf.quantize(2 * x, "nvfp4", out=q)
    assert again.elements is q.elements
    assert_same(again.dequantize(), 2 * want)

    q = nf.quantize(x, "q8_0")
    assert_same(q.dequantize(), q.elements * q.scales.astype(np.float32).reshape(2, 3, 1))


def test_parts_that_would_be_misread_are_refused():
    q = nf.quantize(normal(256, 384), "fp8-block")
    for change, message in (
        ({"scales": q.scales.T}, r"scales have the shape \(3, 2\); want 2 rows"),
        ({"elements": q.elements.T}, "want 256 rows"),
        ({"elements": q.elements.astype(ml_dtypes.float8_e5m2)}, "are e4m3fn, not e5m2"),
        ({"global_scale": 2.0}, "fp8-block has none"),
    ):
        with pytest.raises(nf.NarrowError, match=message):
            dataclasses.replace(q, **change).dequantize()
    regrouped = dataclasses.replace(q, elements=q.elements.view(np.uint8).reshape(256, 3, 128), scales=q.scales.ravel())
    assert_same(regrouped.dequantize(), q.dequantize())


def test_a_nan_is_found_before_it_is_overwritten():
    x = np.ones(5000, np.float32)
    x[3] = np.nan
    with pytest.raises(nf.BadValueError, match="index 3 is NaN"):
        nf.convert(x, "e2m3", out=x.view(ml_dtypes.float6_e2m3fn)[:5000])
