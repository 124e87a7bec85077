"""One call judges a real kernel's output, and finds a planted bug."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.nn import functional

import tensorcmp


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape) + shape[0]))


A, B, IMAGE, FILTERS, BIAS = (
    normal(32, 256),
    normal(256, 16),
    normal(2, 8, 9, 9),
    normal(4, 8, 3, 3),
    normal(4),
)
CASES = {
    "matmul": (torch.matmul, (A.clone().requires_grad_(), B), 256),
    "einsum": (torch.einsum, ("nchw,ochw->no", IMAGE[..., :3, :3], FILTERS), 72),
    "conv with bias": (functools.partial(functional.conv2d, padding=1), (IMAGE, FILTERS, BIAS), 73),
    "conv with a zero bias": (functional.conv2d, (IMAGE, FILTERS, 0 * BIAS, np.int64(2)), 72),
    "conv in groups": (functional.conv2d, (IMAGE, FILTERS[:, :4], None, 1, 0, 1, 2), 36),
    "numpy": (np.einsum, ("ij,jk", A.numpy(), B.numpy()), 256),
    "jax": (jnp.matmul, (jnp.asarray(A.numpy()), jnp.asarray(B.numpy())), 256),
}


@pytest.mark.parametrize("case", CASES)
def test_an_honest_output_passes_and_one_wrong_element_fails(client, case):
    operation, operands, ks = CASES[case]
    output = operation(*operands)
    summary = client.compare_dot_product(output, operation, *operands).summaries[0]
    assert (summary.verdict, summary.options.ks) == ("VERDICT_PASS", ks)
    assert summary.expected_dtype == "DATA_TYPE_F64"
    assert 0 < summary.worst.value < 0.2

    wrong = np.array(output.tolist(), np.float32)
    wrong.flat[5] += 0.02
    with pytest.raises(AssertionError) as caught:
        client.assert_dot_product(wrong, operation, *operands)
    assert [e.flat_index for e in caught.value.report.summaries[0].mismatches] == [5]
    assert not jax.config.jax_enable_x64


def test_expected_and_bound_are_the_operation_in_f64():
    element = tensorcmp.compare_dot_product(A @ B, torch.matmul, A, B).summaries[0].worst
    products = A[element.index[0]].double() * B[:, element.index[1]].double()
    assert element.expected == pytest.approx(products.sum().item(), abs=1e-12)
    assert element.bound == pytest.approx(products.abs().sum().item(), abs=1e-12)


def test_a_narrow_output_needs_its_accumulator():
    a, b = A.bfloat16(), B.bfloat16()
    output = (a.float() @ b.float()).bfloat16()
    with pytest.raises(tensorcmp.Error, match="accumulator"):
        tensorcmp.assert_dot_product(output, torch.matmul, a, b)
    tensorcmp.assert_dot_product(output, torch.matmul, a, b, accumulator="f32")
    assert not tensorcmp.compare_dot_product(0 * output, torch.matmul, a, b, accumulator="f32")


@pytest.mark.parametrize(
    ("operation", "text"),
    [
        (lambda a, b: a.float() @ b.float(), "one f64 tensor"),
        (lambda a, b: (a @ b, a), "one f64 tensor"),
        (lambda a, b: a @ B.double(), "not a sum of products"),
        (lambda a, b: a @ b / 3, "give ks"),
    ],
)
def test_an_operation_that_gives_no_sound_bound_is_refused(operation, text):
    with pytest.raises(ValueError, match=text):
        tensorcmp.compare_dot_product(A @ B, operation, A, B)


def test_a_scaled_operation_works_with_ks():
    tensorcmp.assert_dot_product(A @ B / 3, lambda a, b: a @ b / 3, A, B, ks=256)
