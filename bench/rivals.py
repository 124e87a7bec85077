"""One comparison, as tensorcmp and as each of its peers would do it."""

import importlib.util
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from racing import Contender

import tensorcmp
from tensorcmp import _native
from tensorcmp._operand import tensorcmp_dtype

_PIECE = 1 << 22


def passes(check: Callable[..., object], *arguments: Any, **options: Any) -> bool:
    try:
        check(*arguments, **options)
    except AssertionError:
        return False
    return True


class Case:
    """Two tensors with no NaN, and what PyTorch finds in them in fp64."""

    def __init__(self, actual: torch.Tensor, expected: torch.Tensor, atol: float = 0) -> None:
        self.actual, self.expected = actual, expected
        _, self.rtol, usual_atol = _native.TYPES[tensorcmp_dtype(actual.dtype)]
        self.atol = atol or usual_atol
        self.mismatches, self.largest, self.index, squares = 0, -1.0, 0, 0.0
        pieces = zip(*(side.flatten().split(_PIECE) for side in (actual, expected)), strict=True)
        for number, (left, right) in enumerate(pieces):
            x, r = left.double(), right.to(left.device).double()
            size = (x - r).abs()
            self.mismatches += int((size > self.atol + self.rtol * r.abs()).sum())
            squares += float(size @ size)
            if size.max() > self.largest:
                self.largest, self.index = float(size.max()), number * _PIECE + int(size.argmax())
        self.rms = math.sqrt(squares / expected.numel())

    def has_figures(self, mismatches: int, index: int, rms: float) -> bool:
        return (mismatches, index) == (self.mismatches, self.index) and math.isclose(rms, self.rms)

    def is_summary(self, summary: Any) -> bool:
        return self.has_figures(
            summary.mismatch_count, summary.max_abs.flat_index, summary.metrics.rms
        )

    def is_verdict(self, passed: bool) -> bool:
        return passed == (self.mismatches == 0)

    def ours(self, client: tensorcmp.Client | None = None) -> Contender:
        compare = client.compare if client else tensorcmp.compare
        return Contender(
            "tensorcmp",
            lambda: compare(self.actual, self.expected, rtol=self.rtol, atol=self.atol),
            lambda report: self.is_summary(report.summaries[0]),
        )

    def asserted(self) -> Contender:
        options = {"rtol": self.rtol, "atol": self.atol, "check_dtype": False}
        return Contender(
            "tensorcmp.assert_close",
            lambda: passes(tensorcmp.assert_close, self.actual, self.expected, **options),
            self.is_verdict,
        )

    def torch(self, target: float = 0) -> Contender:
        options = {"rtol": self.rtol, "atol": self.atol, "check_dtype": False}
        return Contender(
            "torch.testing.assert_close",
            lambda: passes(torch.testing.assert_close, self.actual, self.expected, **options),
            self.is_verdict,
            target,
        )

    def numpy(self) -> Contender:
        x, r = self.actual.numpy(), self.expected.numpy()
        return Contender(
            "numpy.testing.assert_allclose",
            lambda: passes(np.testing.assert_allclose, x, r, self.rtol, self.atol),
            self.is_verdict,
        )

    def polygraphy(self) -> list[Contender]:
        """None, if it is not installed."""
        if importlib.util.find_spec("polygraphy") is None:
            print("Polygraphy is not installed, so it is not measured")
            return []
        from polygraphy.comparator import Comparator, RunResults, SimpleCompareFunc
        from polygraphy.logger import G_LOGGER

        G_LOGGER.module_severity = G_LOGGER.CRITICAL
        results = RunResults()
        for name, side in (("actual", self.actual), ("expected", self.expected)):
            results.add([{"y": side.numpy()}], runner_name=name)
        simple = SimpleCompareFunc(rtol=self.rtol, atol=self.atol)
        return [
            Contender(
                "Polygraphy's comparator",
                lambda: bool(Comparator.compare_accuracy(results, compare_func=simple)),
                self.is_verdict,
            )
        ]

    def torch_metrics(self) -> Contender:
        return Contender(
            "our metrics in PyTorch operations",
            lambda: _metrics(self.actual, self.expected, self.rtol, self.atol),
            lambda got: self.has_figures(got["mismatches"], got["max_abs"], got["rms"]),
        )


def _metrics(actual: torch.Tensor, expected: torch.Tensor, rtol: float, atol: float) -> Any:
    """For f32. It is spared the masking of non-finite pairs."""
    x, r = actual.flatten().double(), expected.flatten().double()
    d = x - r
    size, reference = d.abs(), r.abs()
    allowance = atol + rtol * reference
    ulp = (r.view(torch.int64) & 0x7FF << 52).view(torch.float64).clamp(min=2**-126) * 2**-23
    bottoms = (reference, torch.maximum(x.abs(), reference), ulp, allowance)
    return {
        "mismatches": int((size > allowance).sum()),
        "max_abs": int(size.argmax()),
        "other_extrema": [int((size / bottom).nan_to_num_(0).argmax()) for bottom in bottoms],
        "rms": math.sqrt(float(d @ d) / d.numel()),
        "other_sums": [size.sum(), d.sum(), x.sum(), r.sum(), x @ x, r @ r, x @ r],
    }
