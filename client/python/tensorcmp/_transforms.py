"""Takes tensors out of the wrappers that torch.func's transforms put around them."""

import sys
from typing import Any


def is_wrapped(value: Any) -> bool:
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(value, torch.Tensor)
    return bool(torch and is_tensor and torch._C._functorch.is_functorch_wrapped_tensor(value))


def unwrap(*values: Any) -> list[Any]:
    """Returns plain tensors. Under vmap, each of PyTorch's gets all the batches' axes first."""
    if not any(map(is_wrapped, values)):
        return list(values)
    torch = sys.modules["torch"]
    layers = [_layers_of(value) for value in values]
    sizes = {level: size for _, batches in layers for level, _, size in batches}
    plain = []
    # Otherwise every result would be wrapped again.
    with torch._C._DisableFuncTorch():
        for value, batches in layers:
            if not isinstance(value, torch.Tensor):
                plain.append(value)
                continue
            for done, (_, axis, _) in enumerate(reversed(batches)):
                value = value.movedim(done + axis, done)
            for place, level in enumerate(sorted(sizes)):
                if all(own != level for own, _, _ in batches):
                    value = value.unsqueeze(place)
            plain.append(value.expand(*map(sizes.get, sorted(sizes)), *value.shape[len(sizes) :]))
    return plain


def _layers_of(value: Any) -> tuple[Any, list[tuple[int, int, int]]]:
    """Returns the plain tensor, and each batch's level, axis and size, innermost vmap first."""
    torch, batches = sys.modules["torch"], []
    functorch = torch._C._functorch
    while is_wrapped(value):
        if functorch.is_functionaltensor(value):
            torch._sync(value)
        inner = functorch.get_unwrapped(value)
        if functorch.is_batchedtensor(value):
            axis = functorch.maybe_get_bdim(value)
            batches.append((functorch.maybe_get_level(value), axis, inner.shape[axis]))
        value = inner
    return value, batches
