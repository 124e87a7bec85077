"""Sparse tensors, complex32, torch.func's wrappers, and buffers."""

import array
import ctypes

import numpy as np
import pytest
import torch
from figures import figures

import tensorcmp

pytestmark = pytest.mark.filterwarnings("ignore")
FORMS = {
    "coo": lambda t: t.to_sparse(),
    "hybrid": lambda t: t.to_sparse(1),
    "uncoalesced": lambda t: torch.sparse_coo_tensor(
        t.to_sparse().indices().repeat(1, 2), t.to_sparse().values().repeat(2) / 2, t.shape
    ),
    "csr": lambda t: t.to_sparse_csr(),
    "csc": lambda t: t.to_sparse_csc(),
    "bsr": lambda t: t.to_sparse_bsr((2, 3)),
    "bsc": lambda t: t.to_sparse_bsc((2, 3)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_sparse_tensor_is_its_dense_form(client, form):
    torch.manual_seed(0)
    expected = torch.randn(700, 999) * (torch.rand(700, 999) < 0.01) + 0.0
    actual = expected.clone()
    actual[600, 7] += 1
    sparse = FORMS[form](actual), FORMS[form](expected)
    assert figures(client.compare(*sparse)) == figures(client.compare(actual, expected))
    client.assert_close(sparse[0], FORMS[form](actual))
    with pytest.raises(AssertionError, match=r"at \[600, 7\]"):
        client.assert_close(*sparse)
    with pytest.raises(AssertionError, match="the layouts differ"):
        client.assert_close(sparse[0], actual)
    client.assert_close(sparse[0], actual, check_layout=False)


def test_sparse_tensors_at_the_edges():
    for dense in (torch.zeros(3, 2), torch.ones(0, 2), torch.tensor(2j), torch.eye(2).bool()):
        assert tensorcmp.compare(dense.to_sparse(), dense, rule="bitwise")
    batch = torch.eye(3).repeat(2, 1, 1)
    assert tensorcmp.compare(batch.to_sparse_csr(), batch, rule="bitwise")
    huge = torch.sparse_coo_tensor([[0], [0]], [1.0], (2**20, 2**20))
    with pytest.raises(ValueError, match=r"2\^32 elements at most"):
        tensorcmp.compare(huge, huge)


@pytest.mark.parametrize(("error", "passes"), [(2**-10, True), (2**-8, False)])
def test_complex32_has_torchs_tolerance(error, passes):
    pair = [torch.tensor([value]).to(torch.complex32) for value in (1 + error + 1j, 1 + 1j)]
    assert tensorcmp.compare(*pair).summaries[0].max_abs.value == error
    if passes:
        tensorcmp.assert_close(*pair)
    else:
        with pytest.raises(AssertionError, match=r"0\.001 \* "):
            tensorcmp.assert_close(*pair)
    with pytest.raises(AssertionError, match="the types differ: c32 vs c64"):
        tensorcmp.assert_close(pair[0], pair[0].to(torch.complex64))


def test_fp8_takes_a_tolerance():
    pair = [torch.tensor([value]).to(torch.float8_e4m3fn) for value in (1.125, 1)]
    tensorcmp.assert_close(*pair, rtol=0.13, atol=0)
    for tolerance in ({}, {"rtol": 0.12, "atol": 0}):
        with pytest.raises(AssertionError, match="1 of 1"):
            tensorcmp.assert_close(*pair, **tolerance)


def test_assert_close_takes_atol_rms_and_explain():
    expected = torch.linspace(-100, 100, 4001)
    tensorcmp.assert_close(expected + 0.5, expected, atol_rms=0.01)
    with pytest.raises(AssertionError, match=r"why +"):
        tensorcmp.assert_close(expected + 0.5, expected, rtol=0, atol_rms=0.008, explain=True)
    with pytest.raises(AssertionError):
        tensorcmp.assert_close(expected + 5e-6, expected, atol_rms=0.0, rtol=0)


@pytest.mark.parametrize(
    "transform", [torch.func.grad, torch.func.jacfwd, torch.func.vmap, torch.func.functionalize]
)
def test_tensors_under_torch_func(transform):
    def function(x):
        y = x * 1
        y[..., 1:].add_(1)
        tensorcmp.assert_close(y, x + torch.tensor([0.0, 1, 1]))
        with pytest.raises(AssertionError):
            tensorcmp.assert_close(y, x)
        assert tensorcmp.compare(y[..., 0], torch.ones(x.shape[:-1]))
        return y.sum()

    transform(function)(torch.ones(2, 3))


def test_vmap_puts_its_batches_first():
    rows, columns, reports = torch.zeros(3, 2), torch.zeros(4, 3), []
    rows[2, 1], columns[3, 2] = 1, -1

    def inner(row, column):
        reports.append(tensorcmp.compare(row, column))
        return row

    torch.vmap(lambda row: torch.vmap(lambda column: inner(row, column))(columns), in_dims=1)(rows)
    (summary,) = reports[0].summaries
    assert (summary.shape, summary.max_abs.index, summary.max_abs.value) == (
        (2, 4, 3),
        (1, 3, 2),
        2,
    )


@pytest.mark.parametrize(
    ("buffer", "same"),
    [
        (array.array("f", [1.5, 2]), np.float32([1.5, 2])),
        (array.array("h", [-1, 2]), np.int16([-1, 2])),
        (b"\1\xff", np.uint8([1, 255])),
        (bytearray(), np.uint8([])),
        (memoryview(b"abcd")[::-2], np.uint8([100, 98])),
        ((ctypes.c_double * 2 * 1)((1, 2)), np.float64([[1, 2]])),
        ((ctypes.c_bool * 2)(True, False), np.array([True, False])),
        (memoryview(np.array([[1 + 2j, 3]], ">c8").T), np.complex64([[1 + 2j], [3]])),
    ],
)
def test_a_buffer_is_one_tensor_of_its_own_type(buffer, same):
    assert tensorcmp.compare({"y": buffer}, {"y": same}, rule="bitwise", check_dtype=True)
    assert len(tensorcmp.compare(buffer, buffer).summaries) == 1


def test_a_policy_joins_tensors_in_memory(tmp_path):
    policy = tmp_path / "p.toml"
    policy.write_text("version = 1\n[[actual]]\nfrom = ['q', 'k']\nname = 'qk'\njoin = 0")
    report = tensorcmp.compare(
        {"k": torch.ones(2), "q": torch.zeros(1)}, {"qk": np.float32([0, 1, 2])}, policy=policy
    )
    assert [(e.index, e.actual_holder) for e in report.summaries[0].mismatches] == [((2,), "k")]
