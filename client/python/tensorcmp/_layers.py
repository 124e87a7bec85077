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


@contextlib.contextmanager
def record(
    module: Any, include: str | Sequence[str] = "*", *, device: Any = None
) -> Iterator[dict[str, Any]]:
    """Gives a dict that fills with a copy of each layer's output, in the order that layers finish.

    The names are those of `named_modules`, with "output" for the module itself. A layer's later
    calls add "#2" and so on, and the tensors of a tuple or dict their index or key.

    Args:
        module: A torch.nn.Module.
        include: Shell patterns for the layers to record. Each must match one.
        device: Where the copies go. By default each stays on its own device.
    """
    layers = [(name or "output", layer) for name, layer in module.named_modules()]
    patterns = [include] if isinstance(include, str) else include
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name, _ in layers):
            raise InvalidArgumentError(f"no layer's name matches {pattern!r}")
    tensor_class = sys.modules["torch"].Tensor
    outputs: dict[str, Any] = {}
    calls: Counter[str] = Counter()

    def keep(name: str, _layer: object, _inputs: object, output: object) -> None:
        calls[name] += 1
        root = name if calls[name] == 1 else f"{name}#{calls[name]}"
        for path, leaf, _ in walk(output, output, lambda *_: False):
            if isinstance(leaf, tensor_class):
                # A later layer may work in place.
                outputs[name_of(path, root)] = leaf.detach().to(device or leaf.device, copy=True)

    with contextlib.ExitStack() as hooks:
        for name, layer in layers:
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                hooks.callback(layer.register_forward_hook(functools.partial(keep, name)).remove)
        yield outputs
