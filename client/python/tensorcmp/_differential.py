"""Runs two functions on the same random inputs, and compares their results."""

import dataclasses
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._copying import copy_nest
from ._generate import Inputs, generate
from ._native import Error, InvalidArgumentError, Report
from ._pairs import named_tensors
from ._saving import save


@dataclasses.dataclass(repr=False)
class Differential:
    """Holds the reports and the kept folders by seed. It is true only if all seeds passed."""

    reports: dict[int, Report]
    folders: dict[int, Path]

    @property
    def failed_seeds(self) -> list[int]:
        return [seed for seed, report in self.reports.items() if not report]

    def __bool__(self) -> bool:
        return not self.failed_seeds

    def __repr__(self) -> str:
        failed = self.failed_seeds
        lines = [f"seed {failed[0]}:", str(self.reports[failed[0]])] if failed else []
        lines += [
            f"seed {seed} failed; {_repeat_advice(seed, self.folders.get(seed))}" for seed in failed
        ]
        passed = len(self.reports) - len(failed)
        return "\n".join([*lines, f"{passed} of {len(self.reports)} seeds passed"])


def _repeat_advice(seed: int, folder: Path | None) -> str:
    kept = f"its files are in {folder}, and " if folder else ""
    return f"{kept}seed={seed}, seeds=1 repeats it"


@dataclasses.dataclass
class DifferentialRun:
    functions: tuple[Callable[..., Any], Callable[..., Any]]
    compare: Callable[[Any, Any], Report]
    inputs: Inputs
    framework: str
    keep: str | os.PathLike[str] | None
    keep_all: bool

    def run(self, seeds: range) -> Differential:
        __tracebackhide__ = True
        if not seeds or not self.inputs:
            raise InvalidArgumentError("there must be at least one seed and one input")
        if self.keep_all and self.keep is None:
            raise InvalidArgumentError("keep_all needs a folder in keep")
        result = Differential({}, {})
        for seed in seeds:
            outputs = self._call(seed)
            report = result.reports[seed] = self.compare(*outputs.values())
            if (self.keep_all or not report) and (folder := self._keep(seed, outputs)):
                result.folders[seed] = folder
            if report.verdict == "VERDICT_ERROR":
                raise Error(f"{report}\n{_repeat_advice(seed, result.folders.get(seed))}")
        summaries = (summary for report in result.reports.values() for summary in report.summaries)
        if result and not any(each.metrics and each.metrics.expected_rms for each in summaries):
            raise Error(
                "on every seed, all that the function for expected returned is zero, NaN or "
                "infinite, so the seeds tested nothing; check that function, or choose recipes "
                "for the inputs that suit it"
            )
        return result

    def _call(self, seed: int) -> dict[str, Any]:
        __tracebackhide__ = True
        outputs: dict[str, Any] = {}
        for side, function in zip(("actual", "expected"), self.functions, strict=True):
            inputs = generate(self.inputs, seed, framework=self.framework)
            try:
                output = function(**inputs)
                named_tensors(output)
            except Exception as cause:
                advice = _repeat_advice(seed, self._keep(seed, outputs))
                message = f"the function for {side} gave no result: {cause!r}; {advice}"
                raise Error(message) from cause
            # The second function may write to the memory that the first has returned.
            outputs[side] = output if outputs else copy_nest(output)
        return outputs

    def _keep(self, seed: int, outputs: dict[str, Any]) -> Path | None:
        if self.keep is None:
            return None
        names = (f"seed-{seed}.{n}" if n > 1 else f"seed-{seed}" for n in itertools.count(1))
        folder = next(Path(self.keep, name) for name in names if not Path(self.keep, name).exists())
        # The inputs are generated again, since a function may have overwritten its own.
        inputs = generate(self.inputs, seed, framework=self.framework)
        for name, tensors in {"inputs": inputs, **outputs}.items():
            save(folder / f"{name}.safetensors", tensors)
        return folder
