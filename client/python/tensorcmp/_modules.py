"""Copies PyTorch's modules and their arguments into other types, and runs them harmlessly."""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any


def submodule(model: Any, path: str) -> Any:
    try:
        return model.get_submodule(path)
    except AttributeError:
        return None


def _is_for_arithmetic(tensor: Any) -> bool:
    """Narrower floats than 16 bits only store values."""
    return bool(tensor.is_floating_point() and tensor.element_size() >= 2)


def type_and_device(model: Any, path: str) -> tuple[Any, Any]:
    """Follows the largest parameter of the module, or of the nearest one around it that has any."""
    module = submodule(model, path)
    weights = [] if module is None else list(filter(_is_for_arithmetic, module.parameters()))
    if weights:
        largest = max(weights, key=lambda weight: weight.numel())
        return largest.dtype, largest.device
    return type_and_device(model, path.rpartition(".")[0]) if path else (None, None)


def rounded(tensor: Any, dtype: Any) -> Any:
    """A finite value stays finite, since a mask's fill must not become an infinity."""
    tensor = tensor.detach()
    if dtype is None or not _is_for_arithmetic(tensor):
        return tensor
    near, top = tensor.to(dtype), sys.modules["torch"].finfo(dtype).max
    return near.where(tensor.isinf(), near.clamp(-top, top))


def moved(tensor: Any, dtype: Any, device: Any) -> Any:
    """Returns a rounded copy on that device. None keeps the tensor's own type or device."""
    return rounded(tensor, dtype).to(device or tensor.device, copy=True)


def cloned(tensor: Any) -> Any:
    return tensor.detach().clone()


def in_actuals_types(expected: Any, actual: Any) -> Any:
    """Returns a copy of the reference, in which each tensor has the type and device of actual's."""
    copies = {}
    for path, module in expected.named_modules():
        own, usual = submodule(actual, path), type_and_device(actual, path)
        for name, tensor in [
            *module.named_parameters(recurse=False),
            *module.named_buffers(recurse=False),
        ]:
            twin: Any = getattr(own, name, None)
            has_twin = hasattr(twin, "is_floating_point") and _is_for_arithmetic(twin)
            dtype, device = (twin.dtype, twin.device) if has_twin else usual
            values = moved(tensor, dtype, device)
            parameter = sys.modules["torch"].nn.Parameter
            copies[id(tensor)] = (
                parameter(values, False) if isinstance(tensor, parameter) else values
            )
    return copy_with(cloned, expected, copies)


def copy_with(convert: Callable[[Any], Any], value: Any, memo: dict[int, Any] | None = None) -> Any:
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
def leaving_no_trace(module: Any) -> Iterator[None]:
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
