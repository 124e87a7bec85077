"""Masks, atol_rms and logits against PyTorch in fp64, by every route."""

import numpy as np
import pytest
import torch
from gpu_arrays import Allocation, InterfaceArray, gpu_count

import tensorcmp


def seeded(shape):
    generator = torch.Generator().manual_seed(shape[-1])
    expected = 4 * torch.randn(shape, generator=generator) - 100
    actual = expected + torch.randn(shape, generator=generator) / 3
    mask = torch.rand(shape[0], 1, shape[-1], generator=generator) < 0.8
    mask[..., :5] = True
    return actual.masked_fill(~mask, torch.nan), expected, mask


def check(report, actual, expected, mask):
    (summary,) = report.summaries
    assert summary.error is None, summary.error.message
    kept = mask.expand(expected.shape)
    x, r = actual.double(), expected.double()
    atol = 0.005 * r[kept].square().mean().sqrt()
    assert summary.masked_count == (~kept).sum()
    assert summary.options.atol == pytest.approx(atol.item(), rel=1e-12)
    assert summary.mismatch_count == ((x - r).abs() > atol)[kept].sum() > 0
    assert summary.metrics.relative_l2 == pytest.approx((x - r)[kept].norm() / r[kept].norm())

    x, r = (side.masked_fill(~kept, -torch.inf) for side in (x, r))
    p, q = r.log_softmax(-1), x.log_softmax(-1)
    kl = (p.exp() * (p - q)).where(kept, 0).sum(-1)
    top_x, top_r = (side.sort(descending=True, stable=True).indices[..., :5] for side in (x, r))
    logits = summary.logits
    assert logits.top1_agreement == (x.argmax(-1) == r.argmax(-1)).double().mean()
    shared = (top_x[..., None] == top_r[..., None, :]).sum().item()
    assert logits.top_k_overlap == pytest.approx(shared / top_x.numel(), rel=1e-12)
    assert logits.mean_kl == pytest.approx(kl.mean().item(), rel=1e-10)
    assert logits.max_kl == pytest.approx(kl.max().item(), rel=1e-10)
    assert logits.worst_row_index == np.unravel_index(kl.argmax().item(), kl.shape)
    return summary


OPTIONS = {"logits": True, "atol_rms": 0.005, "rtol": 0}


@pytest.mark.parametrize("shape", [(50, 300, 8), (3, 40, 1000), (2, 3, 500_000)])
def test_the_figures_are_pytorchs(client, shape):
    actual, expected, mask = seeded(shape)
    for form in (mask, mask.long(), mask.expand(shape)):
        check(client.compare(actual, expected, mask=form, **OPTIONS), actual, expected, mask)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("shape", [(3, 400, 8), (1, 2, 50_257)])
def test_so_they_are_in_cuda_memory(gpu_address, remote, shape):
    client = tensorcmp.Client(gpu_address if remote else None)
    tensors = seeded(shape)
    arrays = [each.numpy() for each in tensors]
    x, r, mask = (InterfaceArray(Allocation(array), array) for array in arrays)
    for expected, form, route in [(r, mask, "DEVICE_HANDLE"), (arrays[1], arrays[2], "INLINE")]:
        summary = check(client.compare(x, expected, mask=form, **OPTIONS), *tensors)
        assert summary.backend == "cuda"
        assert summary.mask_route == "ROUTE_" + (route if remote else "IN_PROCESS")


def test_a_mask_in_cuda_memory_falls_back_as_tensors_do(gpu_address, address):
    actual, expected, mask = tensors = seeded((3, 40, 100))
    for server, form, route in [
        (gpu_address, mask.numpy(), "DEVICE_COPY"),
        (gpu_address, mask.long().numpy(), "DEVICE_COPY"),
        (address, mask.numpy(), "INLINE"),
        (address, mask.expand(actual.shape).numpy().copy(), "STREAM"),
    ]:
        pooled = InterfaceArray(Allocation(form, pooled=True), form)
        report = tensorcmp.Client(server).compare(actual, expected, mask=pooled, **OPTIONS)
        summary = check(report, *tensors)
        assert summary.mask_route == f"ROUTE_{route}"
        assert summary.fallbacks[0].startswith("mask: no device handle")


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("gpu", [0, -1])
def test_any_view_of_cuda_memory_is_a_mask(gpu_address, gpu, remote):
    client = tensorcmp.Client(gpu_address if remote else None)
    random = np.random.default_rng(0)
    values = random.normal(size=(2, 3, 70, 90)).astype("f4")
    truths = random.random((96, 128)) < 0.5
    x, r = (InterfaceArray(Allocation(values), side) for side in values)
    memory = Allocation(truths, gpu % gpu_count())
    for view in (truths[:70, :90], truths[3:73, 7:8], truths[:90, :70].T, truths[1, :90]):
        (got,) = client.compare(x, r, mask=InterfaceArray(memory, view)).summaries
        kept = np.broadcast_to(view, values[0].shape)
        assert got.masked_count == (~kept).sum()
        assert got.metrics.mae == pytest.approx(abs(values[0] - values[1])[kept].mean())


def test_a_mask_serves_all_that_is_nested_below_it():
    actual = {"a": [np.array([1, 9]), np.array([2, 9])], "b": np.array([3, 9])}
    expected = {"a": [np.array([1, 0]), np.array([2, 0])], "b": np.array([3, 0])}
    assert tensorcmp.compare(actual, expected, mask=[True, False])
    report = tensorcmp.compare(actual, expected, mask={"a": np.array([1, 0])})
    assert [summary.masked_count for summary in report.summaries] == [1, 1, None]
    with pytest.raises(ValueError, match="mask must be nested as expected is"):
        tensorcmp.compare(actual, expected, mask={"c": np.array([1, 0])})
