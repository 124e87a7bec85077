"""How often the first finding is right. No threshold was chosen on these seeds."""

from collections import Counter

import planted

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
