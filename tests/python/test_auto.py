"""assert_matches, and the rule auto wherever Python takes a rule."""

import numpy as np
import pytest
import torch

import tensorcmp

A, B = tensorcmp.generate({"a": "bf16:256,2048", "b": "bf16:2048,96"}, framework="torch").values()
EXACT = A.double() @ B.double()
HONEST = (A.float() @ B.float()).bfloat16()


def in_bf16_accumulator():
    total = torch.zeros_like(HONEST)
    for a, b in zip(A.split(16, 1), B.split(16), strict=True):
        total += a @ b
    return total


def truncated(values):
    return (values.float().view(torch.int32) & -0x10000).view(torch.float32).bfloat16()


def test_an_honest_product_passes_and_its_bugs_do_not(client):
    client.assert_matches(HONEST, EXACT)
    client.assert_matches({"y": [HONEST]}, {"y": [EXACT]}, {"y": [A @ B]})
    with pytest.raises(AssertionError, match="the errors as a whole"):
        client.assert_matches(in_bf16_accumulator(), EXACT)
    with pytest.raises(AssertionError, match="truncated, not rounded"):
        client.assert_matches(truncated(EXACT), EXACT)


def test_a_failure_names_the_row_and_its_limit():
    expected = (EXACT / 40).softmax(-1)
    actual = expected.bfloat16()
    actual[212] = 0
    with pytest.raises(
        AssertionError, match=r"row 212 is off by 1 of its own size; bf16 rounding explains 0\.25"
    ) as failure:
        tensorcmp.assert_matches(actual, expected)
    checks = {check.figure: check for check in failure.value.report.summaries[0].auto.checks}
    assert (checks["AUTO_FIGURE_ROW"].index, checks["AUTO_FIGURE_ROW"].limit) == ((212,), 0.25)


def test_a_narrower_precision_is_named_and_can_be_given():
    with pytest.raises(AssertionError, match="bf16 rounding would explain these errors"):
        tensorcmp.assert_matches(HONEST.float(), EXACT)
    for precision in ("bf16", "bfloat16", torch.bfloat16):
        tensorcmp.assert_matches(HONEST.float(), EXACT, precision=precision)
    with pytest.raises(ValueError, match="unknown precision 'half'; the precisions are tf32, f64"):
        tensorcmp.assert_matches(HONEST, EXACT, precision="half")
    with pytest.raises(ValueError, match="the rule auto does not use rtol"):
        tensorcmp.assert_matches(HONEST, EXACT, rtol=1)


def test_tf32_may_round_or_truncate_its_operands():
    a, b = tensorcmp.generate(
        {"a": "f32:64,256:uniform:0,1", "b": "f32:256,64:uniform:0,1"}
    ).values()
    for half in (0, 0x1000):
        x, y = (((each.view(np.int32) + half) & -0x2000).view(np.float32) for each in (a, b))
        tensorcmp.assert_matches(x @ y, a.astype(float) @ b, precision="tf32")
        assert not tensorcmp.compare(x @ y, a.astype(float) @ b, rule="auto")


def test_a_baseline_that_lacks_a_tensor_is_an_error(client):
    report = client.compare(
        {"a": HONEST, "b": HONEST}, {"a": EXACT, "b": EXACT}, baseline={"a": HONEST}
    )
    assert [summary.verdict for summary in report.summaries] == ["VERDICT_PASS", "VERDICT_ERROR"]
    assert "it has no baseline" in report.summaries[1].error.message


def test_explain_says_when_auto_would_pass(client):
    assert "passes with the rule auto" in str(
        client.compare(HONEST, EXACT, rtol=1e-4, explain=True)
    )
    assert "rule auto" not in str(client.compare(in_bf16_accumulator(), EXACT, explain=True))


def test_differential_takes_the_rule():
    def run(factor):
        return tensorcmp.differential(
            lambda x: x.exp() * factor, lambda x: x.double().exp(), {"x": "f16:40,50"},
            framework="torch", seeds=3, keep=None, rule="auto",
        )  # fmt: skip

    assert run(1)
    assert run(1.002).failed_seeds == [0, 1, 2]


def test_allow_missing_notes_what_it_leaves_out():
    report = tensorcmp.compare({"a": 1, "b": 2}, {"a": 1, "c": 3}, allow_missing=True)
    assert report and [summary.name for summary in report.summaries] == ["a"]
    assert report.notes == [
        "left out what only actual has: 'b'",
        "left out what only expected has: 'c'",
    ]
    with pytest.raises(ValueError, match="no tensor has a partner"):
        tensorcmp.compare({"b": 2}, {"c": 3}, allow_missing=True)
