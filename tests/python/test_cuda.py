"""GPU arrays, in process and by handle."""

import contextlib
import functools
import os
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest
from gpu_arrays import Allocation, DlpackArray, InterfaceArray, gpu_count

import tensorcmp

BOTH = np.tile(np.arange(1, 60_001, dtype=np.float32).reshape(1, 200, 300), (2, 1, 1))
BOTH[0, 150, 7] += 8
KINDS = [InterfaceArray, functools.partial(InterfaceArray, names_stream=False), DlpackArray]


def found(report):
    (summary,) = report.summaries
    assert summary.error is None, summary.error.message
    assert summary.backend == "cuda"
    assert summary.max_abs.value == 8
    routes = (
        route.removeprefix("ROUTE_") for route in (summary.actual_route, summary.expected_route)
    )
    return [e.index for e in summary.mismatches], *routes


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ["IN_PROCESS", "DEVICE_HANDLE"])
@pytest.mark.parametrize("gpu", [0, -1])
def test_views_are_read_in_place_after_their_stream(gpu_address, kind, route, gpu):
    client = tensorcmp.Client(gpu_address if route == "DEVICE_HANDLE" else None)
    memory = Allocation(BOTH, gpu % gpu_count())
    actual, expected = (kind(memory, side.ravel()[1:]) for side in BOTH)
    assert found(client.compare(actual, expected)) == ([(150 * 300 + 6,)], route, route)


@pytest.mark.parametrize("kind", KINDS)
def test_strided_views_are_gathered_on_the_gpu(gpu_address, kind):
    pair = kind(Allocation(BOTH), BOTH[0, ::2].T), BOTH[1, ::2].T
    assert found(tensorcmp.compare(*pair)) == ([(7, 75)], "IN_PROCESS", "IN_PROCESS")
    assert found(tensorcmp.Client(gpu_address).compare(*pair)) == (
        [(7, 75)],
        "DEVICE_COPY",
        "STREAM",
    )


def test_one_call_compares_each_pair_where_it_is(gpu_address):
    on_gpu = InterfaceArray(Allocation(BOTH), BOTH)
    report = tensorcmp.compare([BOTH, on_gpu], [BOTH, BOTH])
    assert [(s.backend, s.mismatch_count) for s in report.summaries] == [("cpu", 0), ("cuda", 0)]
    assert tensorcmp.Client(backend="cuda").compare(BOTH, BOTH).summaries[0].backend == "cuda"
    with pytest.raises(ValueError, match="cannot read GPU memory"):
        tensorcmp.Client(backend="cpu").compare(on_gpu, BOTH)


def test_the_fallback_shows_in_the_report_and_can_be_forbidden(gpu_address):
    pooled = InterfaceArray(Allocation(BOTH, pooled=True), BOTH[0])
    report = tensorcmp.Client(gpu_address).compare(pooled, BOTH[1])
    assert found(report) == ([(150, 7)], "DEVICE_COPY", "STREAM")
    assert "fallback    actual: no device handle" in str(report)
    with pytest.raises(tensorcmp.Error, match="fallback is off") as caught:
        tensorcmp.Client(gpu_address, fallback=False).assert_close(pooled, pooled)
    assert not isinstance(caught.value, AssertionError)


def test_assert_close_checks_the_device(gpu_address):
    if gpu_count() < 2:
        pytest.skip("there is only one GPU")
    pair = [InterfaceArray(Allocation(BOTH, gpu), BOTH) for gpu in (0, 1)]
    with pytest.raises(AssertionError, match="the devices differ: cuda:0 vs cuda:1"):
        tensorcmp.assert_close(*pair)
    tensorcmp.assert_close(*pair, check_device=False)


def test_a_faulty_interface_is_refused(gpu_address):
    array = InterfaceArray(Allocation(BOTH), BOTH)
    sound = array.__cuda_array_interface__
    for change, text in [
        ({"typestr": "<c32"}, "complex256"),
        ({"typestr": ">f4"}, ">f4"),
        ({"mask": array}, "mask"),
        ({"shape": (2**40,)}, "reaches outside"),
        ({"data": (BOTH.ctypes.data, False)}, "not in any CUDA allocation"),
    ]:
        array.__cuda_array_interface__ = sound | change
        with pytest.raises((TypeError, ValueError), match=text):
            tensorcmp.compare(array, BOTH)


def test_without_memory_for_a_copy_it_streams(gpu_address):
    if "CUDASIM" not in os.environ:
        pytest.skip("only the emulator can fail an allocation")
    code = f"""
from test_cuda import *
pooled = InterfaceArray(Allocation(BOTH, pooled=True), BOTH[0])
report = tensorcmp.Client({gpu_address!r}).compare(pooled, BOTH[1])
assert found(report) == ([(150, 7)], "STREAM", "STREAM")
assert "no device copy: allocating" in report.summaries[0].fallbacks[1]
"""
    subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=os.path.dirname(__file__),
        env=os.environ | {"CUDASIM_FAIL_ALLOC": "3"},
        check=True,
    )


@pytest.mark.parametrize("remote", [False, True])
def test_gpu_memory_is_explained_and_serves_as_a_baseline(gpu_address, remote):
    client = tensorcmp.Client(gpu_address if remote else None)
    expected = np.random.default_rng(0).normal(size=(120, 90)).astype("f4")
    host = np.stack([1.001 * expected.T.reshape(120, 90), expected, 1.001 * expected])
    memory = Allocation(host)
    actual, expected, baseline = (InterfaceArray(memory, side) for side in host)
    (summary,) = client.compare(actual, expected, baseline=baseline, explain=True).summaries
    (wanted,) = tensorcmp.compare(host[0], host[1], baseline=host[2], explain=True).summaries
    assert (summary.backend, summary.reasons) == ("cuda", ["REASON_AUTO"])
    assert summary.baseline_route == ("ROUTE_DEVICE_HANDLE" if remote else "ROUTE_IN_PROCESS")
    assert summary.baseline.error_limit == wanted.baseline.error_limit
    assert summary.diagnosis.findings[0].axes == (0, 1)
    assert repr(summary.diagnosis) == repr(wanted.diagnosis)


def test_a_kept_call_holds_its_tensors_until_the_context_ends(gpu_address):
    client, memory = tensorcmp.Client(gpu_address), Allocation(BOTH)
    with client.keep_handles_open():
        for _ in range(2):
            actual, expected = (InterfaceArray(memory, side) for side in BOTH)
            assert found(client.compare(actual, expected))[:2] == ([(150, 7)], "DEVICE_HANDLE")
            client.assert_close(expected, expected)
        memory = Allocation(BOTH)
        array = InterfaceArray(memory, BOTH)
        client.assert_close(array, array)
        alive = weakref.ref(array)
        del array
        assert alive() is not None
    assert alive() is None


def test_a_cupy_array_is_exported_with_its_own_gpu_current(gpu_address, monkeypatch):
    events = []

    class Array(DlpackArray):
        @property
        @contextlib.contextmanager
        def device(self):
            events.append("enter")
            yield
            events.append("exit")

        def __dlpack__(self, stream):
            events.append("export")
            return super().__dlpack__(stream)

    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=Array))
    report = tensorcmp.compare(Array(Allocation(BOTH, gpu_count() - 1), BOTH[0]), BOTH[1])
    assert found(report)[0] == [(150, 7)]
    assert events == ["enter", "export", "exit"]


def test_a_frameworks_cache_is_emptied_if_the_gpu_has_no_room(gpu_address):
    if "CUDASIM" not in os.environ:
        pytest.skip("only the emulator can fail an allocation")
    code = """
from test_cuda import *
emptied = []
cuda = types.SimpleNamespace(is_initialized=lambda: True, empty_cache=lambda: emptied.append(1))
sys.modules["torch"] = types.SimpleNamespace(cuda=cuda, Tensor=type("Tensor", (), {}))
report = tensorcmp.compare(InterfaceArray(Allocation(BOTH), BOTH[0]), BOTH[1])
assert found(report)[0] == [(150, 7)] and emptied == [1]
"""
    subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=os.path.dirname(__file__),
        env=os.environ | {"CUDASIM_FAIL_ALLOC": "4"},
        check=True,
    )


@pytest.mark.usefixtures("gpu_address", "in_tmp_path")
def test_a_handle_meets_a_stored_reference_or_a_file_range(start_server, cli, tmp_path):
    np.save("r.npy", BOTH[1])
    cli("manifest", "r.npy", "--output=r.manifest.json")
    flags = ["--store", tmp_path / "store", "--store-size=1MB", "--allow-dir", tmp_path]
    client = tensorcmp.Client(
        start_server("--backend=cuda", *flags).address, expected_file_ranges=True
    )
    actual = InterfaceArray(Allocation(BOTH), BOTH[0])
    for path, route in {"r.manifest.json": "STORE", "r.npy": "FILE_RANGE"}.items():
        report = client.compare(actual, tensorcmp.load(path))
        assert found(report) == ([(150, 7)], "DEVICE_HANDLE", route)
