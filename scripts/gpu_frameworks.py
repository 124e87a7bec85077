"""Compares one framework's GPU tensors, in process and through a server. gpu-check runs it.

It exits with 77 if the framework is not installed, or sees no GPU.
"""

import argparse
import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorcmp

SKIPPED = 77
SHAPE, WRONG = (1500, 1001), (1234, 567)


class Framework(NamedTuple):
    # A tensor on the device, from a NumPy array of f32 and a type's name.
    make: Callable[[Any, str], Any]
    dtypes: tuple[str, ...]
    # The routes that its dense tensors may take.
    routes: tuple[str, ...] = ("ROUTE_DEVICE_HANDLE",)
    # Given a tensor of zeros and a source, starts a slow copy on a side stream, and calls back.
    fill_late: Callable[[Any, Any, Callable[[], None]], None] | None = None


def load_torch(device: str) -> Framework | None:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        return None

    def make(values: Any, dtype: str) -> Any:
        return torch.from_numpy(values).to(getattr(torch, dtype)).to(device).requires_grad_()

    def fill_late(target: Any, source: Any, check: Callable[[], None]) -> None:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
            if "CUDASIM" not in os.environ:  # The emulator holds work back by itself.
                torch.cuda._sleep(500_000_000)
            target.copy_(source)
            check()

    expandable = "expandable_segments:True" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
    return Framework(
        make,
        ("float32", "float16", "bfloat16", "float8_e4m3fn"),
        # PyTorch ignores the setting on platforms that lack such segments.
        ("ROUTE_DEVICE_COPY", "ROUTE_DEVICE_HANDLE") if expandable else ("ROUTE_DEVICE_HANDLE",),
        fill_late if device == "cuda" else None,
    )


def load_cupy(device: str) -> Framework | None:
    import cupy

    if not cupy.is_available():
        return None

    def fill_late(target: Any, source: Any, check: Callable[[], None]) -> None:
        cupy.cuda.Device().synchronize()
        source_code = """extern "C" __global__ void spin() {
            for (long long start = clock64(); clock64() - start < 500000000;) {} }"""
        with cupy.cuda.Stream(non_blocking=True):
            cupy.RawKernel(source_code, "spin")((1,), (1,), ())
            target[...] = source
            check()

    return Framework(
        lambda values, dtype: cupy.asarray(values.astype(dtype)),
        ("float32", "float16", "int8"),
        fill_late=fill_late,
    )


def load_jax(device: str) -> Framework | None:
    import jax

    place = jax.devices()[0]
    if (place.platform == "gpu") != (device == "cuda"):
        return None
    return Framework(
        lambda values, dtype: jax.device_put(values.astype(getattr(jax.numpy, dtype)), place),
        ("float32", "bfloat16", "float8_e4m3fn"),
        ("ROUTE_DEVICE_HANDLE", "ROUTE_DEVICE_COPY"),  # It depends on XLA's allocator.
    )


def expect(
    label: str, report: tensorcmp.Report, index: tuple[int, ...], routes: tuple[str, ...]
) -> None:
    summary = report.summaries[0]
    found = (summary.mismatch_count, [(e.index, e.actual, e.expected) for e in summary.mismatches])
    print(f"{label}: {summary.backend}, {summary.actual_route}", *summary.fallbacks, flush=True)
    if found != (1, [(index, 12, 3)]) or summary.actual_route not in routes:
        sys.exit(f"{label}: wanted one mismatch at {index}, by {' or '.join(routes)}\n{report}")


def expect_failure(client: tensorcmp.Client, actual: Any, expected: Any) -> None:
    with contextlib.suppress(AssertionError):
        client.assert_close(actual, expected)
        sys.exit("an assertion did not wait for its tensors' stream")


def check(framework: Framework, client: tensorcmp.Client, routes: tuple[str, ...]) -> None:
    import numpy as np

    good = np.random.default_rng(0).integers(-8, 8, SHAPE).astype(np.float32)
    good[WRONG] = 3
    bad = good.copy()
    bad[WRONG] = 12
    for dtype in framework.dtypes:
        actual, expected = framework.make(bad, dtype), framework.make(good, dtype)
        client.assert_close(expected, framework.make(good, dtype))
        expect(dtype, client.compare(actual, expected), WRONG, routes)
    actual, expected = framework.make(bad, "float32"), framework.make(good, "float32")
    expect("against NumPy", client.compare(actual, good), WRONG, routes)
    expect("misaligned", client.compare(actual[1:], good[1:]), (WRONG[0] - 1, WRONG[1]), routes)
    transposed = client.compare(actual.T, expected.T)
    expect("transposed", transposed, WRONG[::-1], (*routes, "ROUTE_DEVICE_COPY"))
    if framework.fill_late:
        late = framework.make(np.zeros_like(good), "float32")
        framework.fill_late(
            late, actual, lambda: expect("stream", client.compare(late, expected), WRONG, routes)
        )
        # Read too early, these would pass.
        for count in (1, 8):
            late = framework.make(good, "float32")
            sides = (late, expected) if count == 1 else ([late] * count, [expected] * count)
            framework.fill_late(late, actual, functools.partial(expect_failure, client, *sides))


def main() -> int:
    loaders = {"torch": load_torch, "cupy": load_cupy, "jax": load_jax}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=loaders)
    parser.add_argument("server")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    arguments = parser.parse_args()
    is_installed = importlib.util.find_spec(arguments.framework) is not None
    framework = loaders[arguments.framework](arguments.device) if is_installed else None
    if framework is None:
        return SKIPPED
    check(framework, tensorcmp.Client(backend="auto"), ("ROUTE_IN_PROCESS",))
    routes = framework.routes if arguments.device == "cuda" else ("ROUTE_STREAM",)
    check(framework, tensorcmp.Client(arguments.server), routes)
    return 0


if __name__ == "__main__":
    sys.exit(main())
