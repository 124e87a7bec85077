"""Judges each module of a PyTorch model by its own error, with the reference's input."""

import contextlib
import dataclasses
import functools
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ._layers import ROOT, Patterns, call_name, select_layers, tensors_in
from ._modules import (
    cloned,
    copy_with,
    in_actuals_types,
    leaving_no_trace,
    moved,
    rounded,
    submodule,
    type_and_device,
)
from ._native import Error, InvalidArgumentError, Report

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Tensors = dict[str, Any]


@dataclasses.dataclass(repr=False)
class LayerCheck:
    """It is true only if every module that was judged has passed.

    Attributes:
        reports: Each call's report, under the names that `record` gives.
        failed: The modules that failed, in the order of finishing.
        skipped: The reference's modules that actual lacks, or that return no tensor. They are
            judged only as a part of the modules around them.
    """

    reports: dict[str, Report] = dataclasses.field(default_factory=dict)
    failed: list[str] = dataclasses.field(default_factory=list)
    skipped: list[str] = dataclasses.field(default_factory=list)

    @property
    def faulty(self) -> list[str]:
        """Names the modules that failed, other than those around another that did."""
        around = {name[:at] for name in self.failed for at, c in enumerate(name) if c == "."}
        if len(self.failed) > 1:
            around.add(ROOT)
        return [name for name in self.failed if name not in around]

    def __bool__(self) -> bool:
        return not self.failed

    def __repr__(self) -> str:
        faulty = self.faulty
        failures = {name: report for name, report in self.reports.items() if not report}
        lines = [str(each) for name, each in failures.items() if name.split("#")[0] in faulty]
        lines.append(f"{len(self.reports) - len(failures)} of {len(self.reports)} calls passed")
        if self.skipped:
            lines[-1] += f", and {len(self.skipped)} modules were not judged by themselves"
        return "\n".join([*lines, "faulty: " + ", ".join(faulty)] if faulty else lines)


class LayerChecker:
    """Runs the reference, and stops before each module to run three versions of it."""

    def __init__(self, actual: Any, expected: Any, compare: Callable[..., Report]) -> None:
        torch = sys.modules.get("torch")
        for side, model in (("actual_model", actual), ("expected_model", expected)):
            if torch is None or not isinstance(model, torch.nn.Module):
                raise TypeError(f"{side} must be a torch.nn.Module, not {type(model).__name__}")
        self._actual, self._expected, self._compare = actual, expected, compare
        self._baseline = in_actuals_types(expected, actual)
        self._result = LayerCheck()
        self._calls: Counter[str] = Counter()
        self._pending: list[tuple[str, Report | None]] = []
        self._is_judging = False
        self._own_arguments: dict[str, dict[int | str, Any]] = {}

    def run(self, arguments: Arguments, include: Patterns, exclude: Patterns) -> LayerCheck:
        layers = select_layers(self._expected, include, exclude)
        self._find_own_arguments(layers, arguments)
        with contextlib.ExitStack() as stack:
            stack.enter_context(leaving_no_trace(self._expected))
            for path, layer in layers.items():
                before = functools.partial(self._before, path)
                hook = layer.register_forward_pre_hook(before, prepend=True, with_kwargs=True)
                stack.callback(hook.remove)
                stack.callback(
                    layer.register_forward_hook(functools.partial(self._after, path)).remove
                )
            args, kwargs = copy_with(cloned, arguments)
            self._expected(*args, **kwargs)
        if not self._result.reports:
            raise InvalidArgumentError(
                "no module was judged: none that ran returned a tensor and is in both models"
            )
        return self._result

    def _find_own_arguments(self, paths: Iterable[str], arguments: Arguments) -> None:
        """Keeps the arguments that actual's modules take in another form than the reference's.

        One attention wants a mask where another takes None and masks by itself. There the
        reference's argument would mean something else, so actual's module gets its own.
        """
        forms: dict[str, dict[int | str, object]] = {}

        def note(name: str, given: dict[int | str, Any]) -> None:
            forms[name] = {key: _form_of(value) for key, value in given.items()}

        def keep(name: str, given: dict[int | str, Any]) -> None:
            theirs = forms.get(name, {})
            self._own_arguments[name] = {
                key: value
                for key, value in given.items()
                if key in theirs and theirs[key] != _form_of(value)
            }

        _watch(self._expected, paths, copy_with(cloned, arguments), note)
        with contextlib.suppress(Exception):  # Judging the module that has raised it says more.
            _watch(self._actual, paths, self._narrowed("", arguments), keep)

    def _narrowed(self, path: str, value: Any) -> Any:
        dtype, device = type_and_device(self._actual, path)
        return copy_with(lambda tensor: moved(tensor, dtype, device), value)

    def _before(self, path: str, layer: Any, args: Any, kwargs: Any) -> None:
        if self._is_judging:
            return
        self._is_judging = True
        name = call_name(path or ROOT, self._calls)
        self._pending.append((name, self._judge(path, name, layer, (args, kwargs))))
        self._is_judging = False

    def _after(self, path: str, *_: object) -> None:
        if self._is_judging:
            return
        name, report = self._pending.pop()
        if report is not None:
            self._result.reports[name] = report
        names = self._result.skipped if report is None else self._result.failed
        if not report and (path or ROOT) not in names:
            names.append(path or ROOT)

    def _judge(self, path: str, name: str, layer: Any, arguments: Arguments) -> Report | None:
        if (own := submodule(self._actual, path)) is None:
            return None
        dtype, _ = type_and_device(self._actual, path)
        widened = copy_with(lambda t: rounded(t, dtype).to(t.dtype, copy=True), arguments)
        if not (expected := _outputs(layer, widened, name)):
            return None
        args, kwargs = self._narrowed(path, arguments)
        replaced = copy_with(cloned, self._own_arguments.get(name, {}))
        args = tuple(replaced.get(at, value) for at, value in enumerate(args))
        kwargs = {key: replaced.get(key, value) for key, value in kwargs.items()}
        try:
            actual = _outputs(own, (args, kwargs), name)
            baseline = _outputs(
                submodule(self._baseline, path), self._narrowed(path, arguments), name
            )
        except Exception as cause:
            raise Error(
                f"the module {name!r} cannot run on the reference's input in {dtype}: {cause!r}; "
                "if it takes other arguments, exclude it"
            ) from cause
        # Inside a model, only one attention may return its weights. An output that is needed and
        # missing would show in the module around it.
        is_inner = bool(path) and not actual.keys().isdisjoint(expected)
        compare = functools.partial(self._compare, actual, allow_missing=is_inner)
        report = compare(expected, baseline=baseline)
        if report.verdict == "VERDICT_ERROR":
            # The baseline is too far off to set limits. Integers such as an argmax often are, and
            # there it stands in for expected.
            integers = {key: each for key, each in baseline.items() if not _has_fractions(each)}
            report = compare(expected | integers)
        if report.verdict == "VERDICT_ERROR":
            raise Error(str(report))
        return report


def _form_of(value: Any) -> object:
    if isinstance(value, sys.modules["torch"].Tensor):
        return tuple(value.shape), _has_fractions(value)
    return value is None


def _watch(
    model: Any, paths: Iterable[str], arguments: Arguments, see: Callable[..., None]
) -> None:
    """Runs the model, and shows `see` each call's name and its arguments by place or keyword."""
    calls: Counter[str] = Counter()

    def before(path: str, _layer: object, args: Any, kwargs: Any) -> None:
        see(call_name(path or ROOT, calls), dict(enumerate(args)) | kwargs)

    with leaving_no_trace(model), contextlib.ExitStack() as hooks:
        for path in paths:
            if (layer := submodule(model, path)) is not None:
                hook = functools.partial(before, path)
                hooks.enter_context(
                    layer.register_forward_pre_hook(hook, prepend=True, with_kwargs=True)
                )
        model(*arguments[0], **arguments[1])


def _outputs(module: Any, arguments: Arguments, name: str) -> Tensors:
    with leaving_no_trace(module):
        return dict(tensors_in(module(*arguments[0], **arguments[1]), name))


def _has_fractions(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())
