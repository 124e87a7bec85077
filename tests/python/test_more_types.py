"""Complex, narrow and quantized tensors in memory."""

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

import tensorcmp
from tensorcmp import Quantized

pytestmark = pytest.mark.filterwarnings("ignore")


def passes(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_assert_close_judges_complex_numbers_as_torch_does(client, dtype):
    nan, inf = float("nan"), float("inf")
    numbers = [1 + 1j, 1 - 1j, 1 + 1.0000001j, 1 + 1.0001j, complex(nan, 1), complex(1, nan)]
    numbers += [complex(inf, 1), complex(inf, 2), complex(-inf, 1)]
    for x in numbers:
        for r in numbers:
            for pair in (
                (x, r),
                (torch.tensor([x], dtype=dtype).conj(), torch.tensor([r], dtype=dtype)),
            ):
                theirs = passes(torch.testing.assert_close, *pair, equal_nan=True)
                assert passes(client.assert_close, *pair, equal_nan=True) == theirs, pair


@pytest.mark.parametrize(
    "name",
    ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e4m3b11fnuz", "float8_e8m0fnu", "float4_e2m1fn",
     "int4", "uint4"],
)  # fmt: skip
def test_narrow_types_from_every_framework(client, name):
    codes = np.arange(256 if "8" in name else 16, dtype=np.uint8).reshape(4, -1)
    array = codes.view(getattr(ml_dtypes, name))
    tensors = [array.T.copy().T, jnp.asarray(array)]
    if hasattr(torch, name):
        tensors.append(torch.from_numpy(codes).view(getattr(torch, name)))
    for tensor in tensors:
        assert client.compare(tensor, array.astype(np.float64), rule="exact", equal_nan=True)


def test_packed_bytes(client):
    packed = torch.tensor([[0x21, 0xF7], [0x43, 0x00]], dtype=torch.uint8)
    values = np.array([[0.5, 1, 6, -6], [1.5, 2, 0, 0]])
    assert client.compare(packed.view(torch.float4_e2m1fn_x2), values, rule="exact")
    scales = np.uint8([[127, 128], [126, 127]])
    mx = Quantized(packed.T.contiguous().T, scales, unpack="f4e2m1", scale_dtype="f8e8m0")
    assert client.compare(mx, values * [[1, 1, 2, 2], [0.5, 0.5, 1, 1]], rule="exact")


def test_quantized_output_against_its_reference(client):
    r = torch.randn(6, 6, generator=torch.Generator().manual_seed(0))
    scales, zeros = torch.linspace(0.05, 0.1, 6), torch.arange(6)
    tensor = torch.quantize_per_channel(r, scales, zeros, 1, torch.qint8)
    steps = ((tensor.int_repr() - zeros) * scales.double() - r).abs() / scales.double()
    for actual in (tensor, Quantized(tensor.int_repr().numpy(), scales, zeros.tolist(), axis=-1)):
        report = client.compare({"w": actual}, {"w": r})
        assert report and report.summaries[0].max_steps.value == steps.max().item()
        assert not client.compare(actual, r, steps=0.3)
    assert not client.compare(Quantized(tensor.int_repr(), scales, zeros, axis=0), r)
    unsure = client.compare(Quantized(tensor.int_repr(), scales), r)
    assert "give the axis" in unsure.summaries[0].error.message


def test_assert_close_allows_torchs_quantized_tensors_no_step():
    def quantize(value, dtype=torch.qint8):
        return torch.quantize_per_tensor(torch.tensor([value]), 0.5, 0, dtype)

    for other in (quantize(1.0), quantize(1.5), quantize(1.0, torch.quint8), torch.ones(1)):
        theirs = passes(torch.testing.assert_close, quantize(1.0), other)
        assert passes(tensorcmp.assert_close, quantize(1.0), other) == theirs


def test_dot_products_of_complex_operands_are_refused():
    with pytest.raises(TypeError, match="complex"):
        tensorcmp.assert_dot_product(np.ones(()), np.dot, np.ones(2, complex), np.ones(2))


@pytest.mark.parametrize(("name", "largest"), [("float6_e2m3fn", 7.5), ("float6_e3m2fn", 28)])
def test_mxfp6_is_within_half_a_step(client, name, largest):
    values = np.random.default_rng(0).normal(size=(8, 4, 32)) * 2.0 ** np.arange(4)[:, None]
    scales = 2 ** np.ceil(np.log2(abs(values).max(-1, keepdims=True) / largest))
    stored = (values / scales).astype(getattr(ml_dtypes, name)).reshape(8, 128)
    scales, values = scales[..., 0].astype(ml_dtypes.float8_e8m0fnu), values.reshape(8, 128)
    assert (
        0.45 < client.compare(Quantized(stored, scales), values).summaries[0].max_steps.value <= 0.5
    )
    assert client.compare(Quantized(stored, scales), values, rule="auto")
    stored[5, 77] = -largest * np.sign(values[5, 77])
    report = client.compare(Quantized(stored, scales), values)
    assert [element.index for element in report.summaries[0].mismatches] == [(5, 77)]
