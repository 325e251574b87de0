"""What a test of a kernel uses: products, comparisons and shaders."""

import pickle
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import narrowfloat as nf
from narrowfloat.testing import assert_close


def integers(*shape):
    """Their products are exact however they are summed."""
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(np.float32)


@pytest.mark.parametrize("accumulate", ["f32", "exact", "h100"])
@pytest.mark.parametrize(
    ("a", "b", "c"),
    [
        ((3, 5), (7, 5), (3, 7)),
        ((2, 3, 5), (7, 5), (7,)),
        ((3, 5), (2, 7, 5), (3, 7)),
        ((4, 2, 3, 5), (4, 2, 7, 5), (2, 3, 7)),
        ((4, 1, 3, 5), (2, 7, 5), (3, 1)),
        ((0, 5), (7, 5), (7,)),
        ((3, 0), (7, 0), (3, 7)),
        ((0, 3, 5), (7, 5), (7,)),
    ],
)
def test_products_are_numpys(a, b, c, accumulate):
    a, b, c = integers(*a), integers(*b), integers(*c)
    got = nf.matmul(a.astype(np.float16), b.astype(np.float16), add=c, accumulate=accumulate)
    np.testing.assert_array_equal(got, a @ b.swapaxes(-1, -2) + c, strict=True)


def test_products_take_any_format_or_scheme():
    a, b = integers(2, 3, 32), integers(2, 5, 32)
    want = a @ b.swapaxes(-1, -2)
    np.testing.assert_array_equal(nf.matmul(nf.convert(a, "e2m1"), nf.quantize(b, "mxfp4")), want)
    with pytest.warns(nf.NarrowWarning, match=f"{(abs(want) >= 7).sum()} sums that e2m1 cannot hold"):
        np.testing.assert_array_equal(nf.matmul(a, b, to="e2m1"), want.astype(ml_dtypes.float4_e2m1fn))
    with pytest.raises(nf.NarrowError, match="from one matrix into the next"):
        nf.matmul(nf.convert(a, "e4m3fn"), nf.quantize(b, "fp8-block"), accumulate="h100")
    with pytest.raises(nf.NarrowError, match="N, K"):
        nf.matmul(a[0], b[0].T)
    with pytest.raises(nf.NarrowError, match="unknown accumulation"):
        nf.matmul(a, b, accumulate="h900")


def test_a_product_warns_of_sums_that_are_not_finite():
    with pytest.warns(nf.NarrowWarning, match="1 Inf") as caught:
        assert nf.matmul([[300.0], [1.0]], [300.0], to="f16").tolist() == [np.inf, 300]
    assert [w.filename for w in caught] == [__file__]


def test_accumulations_differ_as_they_should():
    a, ones = np.array([[2.0**30, 1, -(2.0**30)]], np.float32), np.ones((1, 3), np.float32)
    assert nf.matmul(a, ones) == 0
    assert Fraction(nf.matmul(a, ones, accumulate="exact").item()) == 1
    # Hopper keeps 13 bits of fraction as it sums FP8, so 2^-9 is lost beside 256.
    a, ones = nf.convert([[256, 2.0**-9]], "e4m3fn"), nf.convert([[1, 1]], "e4m3fn")
    assert (nf.matmul(a, ones).item(), nf.matmul(a, ones, accumulate="h100").item()) == (256 + 2.0**-9, 256)


@pytest.mark.parametrize("scheme", ["fp8-tensor", "fp8-channel", "fp8-block"])
def test_a_product_is_the_commands(scheme, command, tmp_path):
    a, b = np.random.default_rng(1).standard_normal((2, 256, 256), np.float32)
    for name, x in ("a", a), ("b", b):
        np.save(tmp_path / f"{name}.npy", x)
        command("convert", tmp_path / f"{name}.npy", tmp_path / f"{name}.safetensors", "--to", scheme, "--no-sync")
    paths = (tmp_path / name for name in ("a.safetensors", "b.safetensors", "d.npy"))
    command("matmul", *paths, "--accumulate=ada", "--promote=64")
    got = nf.matmul(nf.quantize(a, scheme), nf.quantize(b, scheme), accumulate="ada", promote=64)
    np.testing.assert_array_equal(got, np.load(tmp_path / "d.npy"), strict=True)


def test_a_comparison_is_the_commands(command, tmp_path):
    want = np.random.default_rng(1).standard_normal((4, 8)).astype(np.float32)
    got = want.astype(np.float16)
    got[2, 3], got[0, 1] = np.nan, 9
    paths = tmp_path / "got.npy", tmp_path / "want.npy"
    np.save(paths[0], got)
    np.save(paths[1], want)
    result = nf.compare(got, want, ulp=0.5)
    assert result.json == command("compare", *paths, "--ulp=0.5") == nf.compare(got, paths[1], ulp=0.5).json
    assert not result and [m.index for m in result.tensors[0].first] == [1, 19]
    assert np.isnan(result.tensors[0].first[1].got)
    assert nf.compare(got, want[0]).tensors[0].problem == "shape"


def test_assert_close_explains():
    want = np.linspace(1, 2, 32, dtype=np.float32)
    assert_close(nf.convert(want, "e2m3"), want, ulp=0.5)
    assert_close(nf.quantize(want, "nvfp4"), want, min_snr=15)
    assert_close([0.0], [-0.0], allow_signed_zero=True)
    with pytest.raises(AssertionError, match=r"(?s)the arrays differ.*0x3f84.*Different"):
        assert_close(nf.convert(want, "bf16", rounding="zero"), want)
    with pytest.raises(AssertionError):
        assert_close(np.ones(0), np.ones((0, 2)))
    for bound in -1, np.nan, np.float32("inf"):
        with pytest.raises(nf.NarrowError, match="ulp is"):
            assert_close(want, want, ulp=bound)


SCALE = """#version 450
#extension GL_EXT_float_e4m3 : require
layout(local_size_x = 8) in;
layout(constant_id = 3) const float bias = 0;
layout(push_constant) uniform Push { float scale; };
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { floate4m3_t y[]; };
void main() { uint i = gl_GlobalInvocationID.x; y[i] = floate4m3_t(x[i] * scale + bias + EXTRA); }
"""


def test_a_shader_runs_on_arrays_by_name():
    shader = pickle.loads(pickle.dumps(nf.Shader(SCALE, defines={"EXTRA": 1}, spec={"bias": 0.5})))
    assert repr(shader) == "Shader(bindings=['X', 'Y'], push_constants=['scale'])"
    x = np.linspace(-9, 9, 32, dtype=np.float32)
    want = (x * np.float32(0.1) + 0.5 + 1).astype(ml_dtypes.float8_e4m3fn)
    for source in x, x.astype(">f4"), np.frombuffer(x.tobytes(), np.float32):
        y = np.zeros(64, want.dtype)
        shader.run(groups=4, X=source, Y=y[::2], scale=0.1)
        shader.run({0: source, 1: y[1::2]}, groups=np.array([4, 1]), scale=np.float32(0.1))
        np.testing.assert_array_equal(y, np.repeat(want, 2))

    with pytest.raises(nf.NarrowError, match="Y, which is read-only"):
        shader.run(groups=4, X=x, Y=np.frombuffer(bytes(32), want.dtype), scale=1)
    with pytest.raises(nf.NarrowError, match="holds f32, not f64"):
        shader.run(groups=4, X=x.astype(float), Y=want, scale=1)
    with pytest.raises(nf.ShaderError, match=r"shader:8: invocation"):
        shader.run(groups=5, X=x, Y=want, scale=1)
    with pytest.raises(nf.ShaderError, match=r"shader:8:\d+: error: .*EXTRA"):
        nf.Shader(SCALE)


def test_a_shader_can_be_traced_and_trapped(capsys):
    shader = nf.Shader(SCALE, defines={"EXTRA": 0})
    x, y = np.arange(8, dtype=np.float32), np.zeros(8, ml_dtypes.float8_e4m3fn)
    shader.run(groups=1, X=x, Y=y, scale=2, trace=7)
    assert "= 14" in capsys.readouterr().out
    with pytest.raises(nf.ShaderError, match=r"(?s)shader:8: invocation \(5,0,0\).*had printed.*i = 1"):
        shader.run(groups=1, X=x, Y=y, scale=100, trap=["nan", "overflow"], trace=1)


def test_a_shader_comes_from_a_file(root, command, tmp_path):
    path = root / "examples/shaders/dequantize_mxfp4.comp"
    command("shader", "compile", path, "-o", tmp_path / "a.spv", as_json=False)
    q = nf.quantize(np.random.default_rng(1).standard_normal((16, 32)), "mxfp4")
    for source in path, tmp_path / "a.spv":
        values = np.zeros(q.shape, np.float32)
        nf.Shader(source).run(groups=1, words=q.elements, scales=q.scales, values=values)
        np.testing.assert_array_equal(values, q.dequantize())
