"""Makes room on a GPU whose free memory a framework's cache has taken."""

import sys
from collections.abc import Callable
from typing import Any

from ._native import Report, UnavailableError


def with_gpu_memory(compare: Callable[..., Report], *arguments: Any) -> Report:
    """If the GPU has no room, empties the frameworks' caches and tries once more."""
    try:
        return compare(*arguments)
    except UnavailableError as error:
        if "cudaErrorMemoryAllocation" not in str(error) or not _empty_caches():
            raise
    return compare(*arguments)


def _empty_caches() -> bool:
    """Returns whether there was a cache."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif not cupy:
        return False
    if cupy:
        cupy.get_default_memory_pool().free_all_blocks()
    return True
