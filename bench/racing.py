"""Times one job and its rivals in turns, and prints how many times as fast it is."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

_ENOUGH_SECONDS = 1.5
_round_limits = [7, 1001]


class Contender(NamedTuple):
    name: str
    run: Callable[[], Any]
    is_right: Callable[[Any], bool]  # Gets what `run` returned, outside the timing.
    target: float = 0  # For a rival: the least that our rate should be, over its rate.
    own_seconds: Callable[[Any], float] | None = None  # If it times itself, from the same.


def set_rounds(rounds: int) -> None:
    _round_limits[:] = rounds, rounds


def _seconds(contender: Contender) -> float:
    start = time.perf_counter()
    answer = contender.run()
    seconds = time.perf_counter() - start
    if not contender.is_right(answer):
        raise SystemExit(f"bench: {contender.name} gave a wrong answer: {answer}")
    return contender.own_seconds(answer) if contender.own_seconds else seconds


def race(row: str, ours: Contender, *rivals: Contender) -> dict[str, float]:
    """Returns each contender's median time. One round before those that count warms up."""
    contenders = (ours, *rivals)
    rounds: list[list[float]] = []
    end = time.perf_counter() + _ENOUGH_SECONDS
    least, most = _round_limits
    while len(rounds) <= least or (len(rounds) <= most and time.perf_counter() < end):
        rounds.append([_seconds(contender) for contender in contenders])
    times = list(zip(*rounds[1:], strict=True))
    medians = {c.name: statistics.median(own) for c, own in zip(contenders, times, strict=True)}
    print(f"{row:28} {medians[ours.name] * 1e3:9.3f} ms")
    for rival, theirs in zip(rivals, times[1:], strict=True):
        ratios = sorted(their / our for our, their in zip(times[0], theirs, strict=True))
        median, tenth = statistics.median(ratios), len(ratios) // 10
        verdict = f" {'meets' if median >= rival.target else 'MISSES'} {rival.target:g}"
        print(
            f"{'':28} {medians[rival.name] * 1e3:9.3f} ms: {median:.2f} times as fast as "
            f"{rival.name} ({ratios[tenth]:.2f} to {ratios[-1 - tenth]:.2f})"
            + (verdict if rival.target else ""),
            flush=True,
        )
    return medians
