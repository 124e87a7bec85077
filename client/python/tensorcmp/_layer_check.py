"""Judges each module of a PyTorch model by its own error, with the reference's input."""

import contextlib
import copy
import dataclasses
import functools
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ._layers import ROOT, Patterns, call_name, select_layers, tensors_in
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
    """Runs the reference once, and stops before each module to run three versions of it."""

    def __init__(self, actual: Any, expected: Any, compare: Callable[..., Report]) -> None:
        self._torch = sys.modules.get("torch")
        for side, model in (("actual_model", actual), ("expected_model", expected)):
            if self._torch is None or not isinstance(model, self._torch.nn.Module):
                raise TypeError(f"{side} must be a torch.nn.Module, not {type(model).__name__}")
        self._actual, self._expected, self._compare = actual, expected, compare
        self._baseline = _in_actuals_types(expected, actual)
        self._result = LayerCheck()
        self._calls: Counter[str] = Counter()
        self._pending: list[tuple[str, Report | None]] = []
        self._is_judging = False

    def run(self, arguments: Arguments, include: Patterns, exclude: Patterns) -> LayerCheck:
        layers = select_layers(self._expected, include, exclude)
        with contextlib.ExitStack() as stack:
            stack.enter_context(_leaving_no_trace(self._expected))
            for path, layer in layers.items():
                before = functools.partial(self._before, path)
                hook = layer.register_forward_pre_hook(before, prepend=True, with_kwargs=True)
                stack.callback(hook.remove)
                stack.callback(
                    layer.register_forward_hook(functools.partial(self._after, path)).remove
                )
            args, kwargs = _copy_with(lambda tensor: tensor.detach().clone(), arguments)
            self._expected(*args, **kwargs)
        if not self._result.reports:
            raise InvalidArgumentError(
                "no module was judged: none that ran returned a tensor and is in both models"
            )
        return self._result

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
        if (own := _submodule(self._actual, path)) is None:
            return None
        dtype, device = _type_and_device(self._actual, path)

        def narrow(tensor: Any) -> Any:
            return _rounded(tensor, dtype).to(device or tensor.device, copy=True)

        def narrow_and_widen(tensor: Any) -> Any:
            return _rounded(tensor, dtype).to(tensor.dtype, copy=True)

        expected = _outputs(layer, _copy_with(narrow_and_widen, arguments), name)
        if not expected:
            return None
        try:
            actual = _outputs(own, _copy_with(narrow, arguments), name)
            baseline = _outputs(
                _submodule(self._baseline, path), _copy_with(narrow, arguments), name
            )
        except Exception as cause:
            raise Error(
                f"the module {name!r} cannot run on the reference's input in {dtype}: {cause!r}; "
                "if it takes other arguments, exclude it"
            ) from cause
        report = self._compare(actual, expected, baseline=baseline)
        if report.verdict == "VERDICT_ERROR":
            # The baseline is too far off to set limits. Integers such as an argmax often are, and
            # there it stands in for expected.
            integers = {key: each for key, each in baseline.items() if not _has_fractions(each)}
            report = self._compare(actual, expected | integers)
        if report.verdict == "VERDICT_ERROR":
            raise Error(str(report))
        return report


def _submodule(model: Any, path: str) -> Any:
    try:
        return model.get_submodule(path)
    except AttributeError:
        return None


def _has_fractions(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _is_for_arithmetic(tensor: Any) -> bool:
    """Narrower floats than 16 bits only store values."""
    return bool(tensor.is_floating_point() and tensor.element_size() >= 2)


def _type_and_device(model: Any, path: str) -> tuple[Any, Any]:
    """Follows the largest parameter of the module, or of the nearest one around it that has any."""
    module = _submodule(model, path)
    weights = [] if module is None else list(filter(_is_for_arithmetic, module.parameters()))
    if weights:
        largest = max(weights, key=lambda weight: weight.numel())
        return largest.dtype, largest.device
    return _type_and_device(model, path.rpartition(".")[0]) if path else (None, None)


def _rounded(tensor: Any, dtype: Any) -> Any:
    """A finite value stays finite, since a mask's fill must not become an infinity."""
    tensor = tensor.detach()
    if dtype is None or not _is_for_arithmetic(tensor):
        return tensor
    rounded, top = tensor.to(dtype), sys.modules["torch"].finfo(dtype).max
    return rounded.where(tensor.isinf(), rounded.clamp(-top, top))


def _in_actuals_types(expected: Any, actual: Any) -> Any:
    """Returns a copy of the reference, in which each tensor has the type and device of actual's."""
    copies = {}
    for path, module in expected.named_modules():
        own, usual = _submodule(actual, path), _type_and_device(actual, path)
        for name, tensor in [
            *module.named_parameters(recurse=False),
            *module.named_buffers(recurse=False),
        ]:
            twin = getattr(own, name, None)
            has_twin = hasattr(twin, "is_floating_point") and _is_for_arithmetic(twin)
            dtype, device = (twin.dtype, twin.device) if has_twin else usual
            values = _rounded(tensor, dtype).to(device or tensor.device, copy=True)
            parameter = sys.modules["torch"].nn.Parameter
            copies[id(tensor)] = (
                parameter(values, False) if isinstance(tensor, parameter) else values
            )
    return _copy_with(lambda tensor: tensor.detach().clone(), expected, copies)


def _copy_with(
    convert: Callable[[Any], Any], value: Any, memo: dict[int, Any] | None = None
) -> Any:
    """Copies deeply, and converts every tensor on the way, even in an object such as a KV cache."""
    torch = sys.modules["torch"]

    class Converting(torch.overrides.TorchFunctionMode):  # type: ignore[misc,name-defined]
        def __torch_function__(
            self, func: Any, _types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if func is torch.Tensor.__deepcopy__:
                return convert(args[0])
            return func(*args, **(kwargs or {}))

    with Converting():
        return copy.deepcopy(value, memo)


@contextlib.contextmanager
def _leaving_no_trace(module: Any) -> Iterator[None]:
    """Restores the random state and the module's buffers, such as a batch norm's statistics."""
    torch = sys.modules["torch"]
    saved = [(buffer, buffer.clone()) for buffer in module.buffers()]
    gpus = {weight.device.index for weight in module.parameters() if weight.is_cuda}
    with torch.no_grad(), torch.random.fork_rng(devices=gpus):
        try:
            yield
        finally:
            for buffer, values in saved:
                if not buffer.equal(values):
                    buffer.copy_(values)


def _outputs(module: Any, arguments: Arguments, name: str) -> Tensors:
    with _leaving_no_trace(module):
        return dict(tensors_in(module(*arguments[0], **arguments[1]), name))
