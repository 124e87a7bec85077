"""These races of the package's calls run on PyTorch's default device, be it the CPU or a GPU."""

from collections.abc import Callable

import torch
from racing import Contender, race
from rivals import Case, passes

import tensorcmp


def noise(count: int, actual: torch.dtype, expected: torch.dtype | None = None) -> Case:
    """About a third of the elements round to a neighbour."""
    values = torch.randn(count, dtype=torch.float64)
    errors = 0.3 * torch.randn_like(values)
    if not actual.is_floating_point:
        x, r = ((32 * values + e).round().clamp(-60, 60).to(actual) for e in (errors, 0))
        return Case(x, r, atol=3)
    errors *= torch.finfo(actual).eps * values
    return Case((values + errors).to(actual), values.to(expected or actual))


def race_layouts(type_name: str, dense: Case) -> None:
    """Transposed views with rows of 256 elements, with square shapes, and with 256 long rows."""
    count = dense.expected.numel()
    calls: dict[str, Callable[[Case], Contender]] = {"compare": Case.ours, "assert": Case.asserted}
    for name, length in {
        "short": 256,
        "square": 1 << count.bit_length() // 2,
        "long": count // 256,
    }.items():
        x, r = (side.view(length, -1).T for side in (dense.actual, dense.expected))
        for sides, other in {"one": r.contiguous(), "both": r}.items():
            case = Case(x, other, dense.atol)
            for call, run in calls.items():
                rival = run(dense)._replace(name="a dense pair", target=0.5)
                race(f"transposed/{type_name}/{name}/{sides}/{call}", run(case), rival)


def race_many(row: str, cases: list[Case], target: float = 0, *others: Contender) -> None:
    actual, expected = [c.actual for c in cases], [c.expected for c in cases]

    def is_verdict(passed: bool) -> bool:
        return passed == all(case.mismatches == 0 for case in cases)

    loop = Contender(
        "a loop of torch.testing.assert_close",
        lambda: all(
            [
                passes(torch.testing.assert_close, x, r, check_dtype=False)
                for x, r in zip(actual, expected, strict=True)
            ]
        ),
        is_verdict,
    )
    asserting = Contender(
        "assert_close",
        lambda: passes(tensorcmp.assert_close, actual, expected, check_dtype=False),
        is_verdict,
    )
    reporting = Contender(
        "compare",
        lambda: tensorcmp.compare(actual, expected),
        lambda report: all(c.is_summary(s) for c, s in zip(cases, report.summaries, strict=True)),
    )
    race(f"{row}/assert_close", asserting, loop._replace(target=target))
    race(f"{row}/compare", reporting, loop)
    for other in others:
        race(f"{row}/library", other, loop._replace(target=target))
