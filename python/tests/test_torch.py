import numpy as np
import pytest

import narrowfloat as nf


def same(torch, got, want):
    as_bytes = [x.reshape(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8) for x in (got, want)]
    return (got.dtype, got.shape) == (want.dtype, want.shape) and torch.equal(*as_bytes)


@pytest.fixture
def x(torch):
    return torch.randn(8, 64, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"])
def test_tensors_give_tensors(torch, x, name):
    dtype = getattr(torch, name)
    negated = torch.complex(x, x)[:1, :1].conj().imag  # contiguous, with its sign only in a flag
    forms = x, x.T, x[2:], x[:, ::3], x[:1].expand(4, 64), x[0, 0], x[:0], torch.nn.Parameter(x), x.bfloat16(), negated
    for form in forms:
        assert same(torch, nf.convert(form, name), form.detach().to(dtype))
    assert same(torch, nf.convert(x.to(dtype).T, torch.float32), x.to(dtype).T.float())
    assert same(torch, nf.convert(x.numpy(), dtype), x.to(dtype))


def test_fp4_is_packed_as_torch_has_it(torch, x):
    packed = nf.convert(x, "e2m1")
    codes = nf.convert(x.numpy(), "e2m1")
    assert packed.dtype == torch.float4_e2m1fn_x2
    np.testing.assert_array_equal(packed.view(torch.uint8), codes.view("u1")[:, ::2] | codes.view("u1")[:, 1::2] << 4)
    np.testing.assert_array_equal(nf.convert(packed[::2], "f32"), codes[::2].astype(np.float32))
    with pytest.raises(nf.NarrowError, match="two e2m1 in a byte"):
        nf.convert(x[:, :3], "e2m1")
    with pytest.raises(nf.NarrowError, match="torch has no type for e2m3"):
        nf.convert(x, "e2m3")


def test_the_rest_takes_tensors_too(torch, x, llama):
    q = nf.quantize(x, "fp8-channel")
    assert same(torch, q.dequantize(), q.elements.float() * q.scales)
    assert torch.allclose(nf.matmul(x, q), x @ q.dequantize().T, atol=1e-4)
    assert nf.compare(x.bfloat16(), x, ulp=0.5)
    out = torch.empty_like(x, dtype=torch.bfloat16)
    assert nf.convert(x, "bf16", out=out) is out and same(torch, out, x.bfloat16())
    weights = nf.open(llama)
    name = "model.norm.weight"
    np.testing.assert_array_equal(weights.read(name, torch.float32), weights[name].astype(np.float32))


def test_autograd_learns_that_out_was_written(torch, x):
    loss = (torch.ones_like(x, requires_grad=True) * x).sum()
    nf.convert(2 * x, "f32", out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert torch.equal(nf.convert(x, "f32", out=torch.empty_like(x)), x)


def test_a_tensor_that_is_elsewhere_is_refused(torch, x):
    for tensor in x.to("meta"), x.to_sparse():
        with pytest.raises(TypeError, match="dense tensors on the CPU"):
            nf.convert(tensor, "bf16")


def test_the_workers_of_a_loader_can_convert(torch, x):
    want = nf.convert(x, "bf16")

    def collate(rows):
        return nf.convert(torch.stack(rows), "bf16")

    loader = torch.utils.data.DataLoader(
        x, batch_size=2, num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=60
    )
    assert same(torch, torch.cat(list(loader)), want)
