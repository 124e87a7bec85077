"""How often the first finding is right. No threshold was chosen on these seeds."""

import planted

SEEDS = range(1_000_000, 1_000_400)


def test_the_first_finding_names_the_planted_bug():
    results = list(planted.try_bugs(SEEDS))
    wrong = [
        f"{found} for {cause}, seed {text}" for cause, found, text in results if cause != found
    ]
    assert len(results) >= 300
    assert len(wrong) <= 0.1 * len(results), "\n".join(wrong)


def test_lookalikes():
    """Values that crowd near 1 are no integers, and one step of fp8 is no factor or offset."""
    assert "CAUSE_NARROWED" not in [found for _, found, _ in planted.try_bugs([221, 573])]
    assert [found for _, found, _ in planted.try_noise([28, 461])] == [None, None]
    assert [found for _, found, _ in planted.try_bugs([70, 150])] == ["CAUSE_NARROWED"] * 2


def test_honest_noise_gets_no_finding():
    results = list(planted.try_noise(SEEDS))
    wrong = [f"seed {text}" for _, found, text in results if found is not None]
    assert len(results) >= 300
    assert len(wrong) <= 0.01 * len(results), "\n".join(wrong)
