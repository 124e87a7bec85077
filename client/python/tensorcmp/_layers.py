"""Captures the outputs of a PyTorch module's layers."""

import contextlib
import functools
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from ._native import InvalidArgumentError
from ._trees import name_of, walk

Patterns = str | Sequence[str]
ROOT = "output"  # This names the model itself.


def select_names(names: Sequence[str], include: Patterns, exclude: Patterns = ()) -> list[str]:
    """Keeps the order. A pattern that matches nothing is an error."""

    def matching(patterns: Patterns) -> set[str]:
        found: set[str] = set()
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            own = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
            if not own:
                raise InvalidArgumentError(f"no layer's name matches {pattern!r}")
            found |= own
        return found

    chosen = matching(include) - matching(exclude)
    return [name for name in names if name in chosen]


def select_layers(module: Any, include: Patterns, exclude: Patterns = ()) -> dict[str, Any]:
    """Returns the chosen modules by their paths. The root's path is empty."""
    layers = dict(module.named_modules())
    chosen = set(select_names([path or ROOT for path in layers], include, exclude))
    return {path: layer for path, layer in layers.items() if (path or ROOT) in chosen}


def call_name(name: str, calls: Counter[str]) -> str:
    """Counts one more call of the layer, and returns its name."""
    calls[name] += 1
    return name if calls[name] == 1 else f"{name}#{calls[name]}"


def tensors_in(output: object, root: str) -> Iterator[tuple[str, Any]]:
    for path, leaf, _ in walk(output, output, lambda *_: False):
        if isinstance(leaf, sys.modules["torch"].Tensor):
            yield name_of(path, root), leaf


@contextlib.contextmanager
def record(module: Any, include: Patterns = "*", *, device: Any = None) -> Iterator[dict[str, Any]]:
    """Gives a dict that fills with a copy of each layer's output, in the order that layers finish.

    The names are those of `named_modules`, with "output" for the module itself. A layer's later
    calls add "#2" and so on, and the tensors of a tuple or dict their index or key.

    Args:
        module: A torch.nn.Module.
        include: Shell patterns for the layers to record. Each must match one.
        device: Where the copies go. By default each stays on its own device.
    """
    layers = select_layers(module, include)
    outputs: dict[str, Any] = {}
    calls: Counter[str] = Counter()

    def keep(name: str, _layer: object, _inputs: object, output: object) -> None:
        for key, tensor in tensors_in(output, call_name(name, calls)):
            # A later layer may work in place.
            outputs[key] = tensor.detach().to(device or tensor.device, copy=True)

    with contextlib.ExitStack() as hooks:
        for path, layer in layers.items():
            hooks.callback(
                layer.register_forward_hook(functools.partial(keep, path or ROOT)).remove
            )
        yield outputs
