"""What would pass by accident, each beside its honest twin."""

import json
import re

import numpy as np
import pytest
import torch
from figures import figures

import tensorcmp


@pytest.mark.parametrize("count", [1, 20])  # Many small tensors take a short cut.
def test_zeros_fail_against_small_gradients(client, count):
    gradients = [torch.full((5,), 1e-6)] * count
    zeros = [*gradients[1:], torch.zeros(5)]
    client.assert_close(gradients, gradients)
    with pytest.raises(AssertionError, match=r"default atol of 1e-05 hides .* set atol"):
        client.assert_close(zeros, gradients)
    client.assert_close(zeros, gradients, atol=1e-5, rtol=0)


def test_a_scale_that_swallows_its_channel_is_named(client):
    weights = torch.linspace(-1, 1, 32).repeat(4, 1)
    scales = torch.tensor([1, 1, 300, 1]) / 127
    stored = (weights / scales[:, None]).round().to(torch.int8)
    report = client.compare(tensorcmp.Quantized(stored, scales, axis=0), weights)
    assert not report and "the step at [2, 0] is 2.362" in str(report)


def hiding(values, *places):
    return np.ma.array(np.float32(values), mask=np.isin(range(len(values)), places))


def test_masked_arrays_must_hide_the_same_elements(client, tmp_path):
    (policy := tmp_path / "loose.toml").write_text("version = 1\natol = 9")
    expected = hiding([1, 2, 3], 1)
    for options in ({}, {"policy": policy}, {"mask": [1, 1, 0]}, {"baseline": expected.data}):
        assert client.compare(hiding([1, np.nan, 3], 1), expected, **options)
        for actual in (hiding([1, 2, 3], 0, 1), hiding([1, 2, 3]), expected.data):
            report = client.compare(actual, expected, **options)
            assert [s.name for s in report.summaries if s.mismatch_count] == ["tensor.mask"]
    assert client.compare(hiding([1, 2, 4], 1), expected, mask=[1, 1, 0])
    assert not client.compare(hiding([1, 2, 4], 1), expected)
    assert not client.compare(hiding([1], 0), hiding([1], 0))
    assert not client.compare(hiding([1, 2], 0), expected)
    client.assert_close([hiding([1, 9, 3], 1)] * 9, [expected] * 9)
    with pytest.raises(AssertionError, match=r"\.mask"):
        client.assert_close(expected.data, expected)
    with pytest.raises(TypeError, match="only actual and expected may be masked"):
        client.compare(expected.data, expected.data, baseline=expected)


def test_a_thread_that_flushes_subnormals_changes_no_report(client):
    small = np.float32([1e-40, 0]), np.float32([0, 0])
    smaller = [np.float64([1e-310])] * 9, [np.float64([3e-310])] * 9

    def run():
        reports = [
            client.compare(*small, rule="exact", explain=True),
            client.compare(*smaller, rule="none", require=["maxAbs<=0", "total.mae<=0"]),
        ]
        return [
            (figures(r), str(r), re.sub('"ran 2[^"]*', "", r.to_html()), repr(r.summaries[0]))
            for r in reports
        ]

    usual = run()
    assert torch.set_flush_denormal(True)
    try:
        flushed = run()
        assert torch.tensor(small[0]).mul(2).count_nonzero() == 0  # The caller's setting stays.
    finally:
        torch.set_flush_denormal(False)
    assert flushed == usual
    assert "actual 1e-40" in usual[0][1]
    assert json.loads(usual[1][0])["verdict"] == "VERDICT_FAIL"
