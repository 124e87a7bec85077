"""How often the first finding is right. No threshold was chosen on these seeds."""

from collections import Counter

import numpy as np
import planted
import pytest

import tensorcmp

SEEDS = range(1_000_000, 1_000_400)
MOST_MISSED = {f"CAUSE_{bug.__name__.upper()}": 2 for bug in planted.BUGS}
MOST_MISSED |= {"CAUSE_UNWRITTEN": 6, "CAUSE_CLAMPED": 6}


def test_the_first_finding_names_the_planted_bug():
    results = list(planted.try_bugs(SEEDS))
    wrong = [
        f"{found} for {cause}, seed {text}" for cause, found, text in results if cause != found
    ]
    assert len(results) >= 390
    # These seeds miss 11, and at most 5 for one cause. Another processor's sums may move one.
    assert len(wrong) <= 12, "\n".join(wrong)
    missed = Counter(cause for cause, found, _ in results if cause != found)
    assert missed <= Counter(MOST_MISSED), "\n".join(wrong)


def test_lookalikes():
    """Values that crowd near 1 are no integers, and one step of fp8 is no factor or offset."""
    assert "CAUSE_NARROWED" not in [found for _, found, _ in planted.try_bugs([221, 573])]
    assert [found for _, found, _ in planted.try_noise([28, 461])] == [None, None]
    assert [found for _, found, _ in planted.try_bugs([70, 150])] == ["CAUSE_NARROWED"] * 2


def test_honest_noise_gets_no_finding():
    results = list(planted.try_noise(SEEDS))
    wrong = [f"seed {text}" for _, found, text in results if found is not None]
    assert len(results) >= 390
    assert len(wrong) <= 1, "\n".join(wrong)


def cause_of(actual, expected):
    report = tensorcmp.compare(actual.astype(planted.BF16), expected, rule="auto", explain=True)
    findings = report.summaries[0].diagnosis.findings
    return (findings[0].cause, findings[0].value) if findings else None


def factors(seed, rows, inner, columns):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, inner)), random.normal(size=(inner, columns))


def with_stride(matrix, stride):
    at = stride * np.arange(len(matrix))[:, None] + np.arange(matrix.shape[1])
    return at, np.pad(matrix.ravel(), (0, at.max()))[at]


@pytest.mark.parametrize("stride", [96, 99, 101, 104, 128, 64])
def test_a_wrong_stride(stride):
    a, b = factors(stride, 64, 100, 100)
    expected = a @ b
    at, read = with_stride(expected, stride)
    written = np.zeros(2 * expected.size)
    written[at] = expected
    assert cause_of(read, expected) == ("CAUSE_WRONG_STRIDE", stride)
    assert cause_of(written[:6400].reshape(64, 100), expected) == ("CAUSE_WRONG_STRIDE", stride)
    assert cause_of(with_stride(a, stride)[1] @ b, expected) == ("CAUSE_WRONG_STRIDE", None)


@pytest.mark.parametrize("mean", [0, 2])
@pytest.mark.parametrize(("inner", "dropped"), [(100, 36), (300, 44), (513, 1), (1000, 8)])
def test_a_dropped_last_block_of_a_product(inner, dropped, mean):
    a, b = (factor + mean for factor in factors(inner, 128, inner, 192))
    report = tensorcmp.compare((a[:, :-dropped] @ b[:-dropped]).astype("f4"), a @ b, explain=True)
    finding = report.summaries[0].diagnosis.findings[0]
    assert finding.cause == "CAUSE_DROPPED_TERMS"
    assert f"about {dropped} of each" in finding.text


def test_a_dropped_last_block_of_a_plain_sum():
    terms = factors(0, 5000, 300, 1)[0]
    expected, actual = terms.sum(1), terms[:, :256].sum(1)
    assert cause_of(actual, expected) == ("CAUSE_DROPPED_TERMS", None)
    # The same errors in other places are only noise, and a wrong bias is no product.
    assert cause_of(expected + (expected - actual)[::-1], expected) is None
    assert cause_of(terms + terms[0] / 30, terms) != ("CAUSE_DROPPED_TERMS", None)
