"""PyTorch's GPU tensors. These are CPU tensors that give a GPU's addresses and its stream."""

import types
import weakref

import numpy as np
import pytest
from gpu_arrays import Allocation, gpu_count

import tensorcmp

torch = pytest.importorskip("torch")
VALUES = np.tile(np.arange(1, 601, dtype=np.float32).reshape(20, 30), (2, 9, 1, 1))
WRONG = VALUES.copy()
WRONG[0, 8, 15, 7] += 8


@pytest.fixture
def on_gpu(gpu_address, monkeypatch):
    """Returns a function that gives two lists of tensors, whose values are yet to be written."""
    streams = {}

    def pretend(name, answer, wrap=property):
        own = getattr(torch.Tensor, name).__get__

        def read(tensor):
            if memory := tensor.__dict__.get("memory"):
                return answer(tensor, memory)
            return own(tensor) if wrap is property else own(tensor)()

        monkeypatch.setattr(torch.Tensor, name, wrap(read))

    pretend("is_cpu", lambda *_: False)
    pretend("is_cuda", lambda *_: True)
    pretend("device", lambda _, memory: torch.device("cuda", memory.gpu))
    pretend("get_device", lambda _, memory: memory.gpu, lambda f: f)
    pretend("data_ptr", lambda tensor, memory: memory.address_of(tensor.numpy()), lambda f: f)
    monkeypatch.setattr(torch.cuda, "current_stream", streams.__getitem__)

    def make(values, gpu=0):
        memory = Allocation(values, gpu)
        streams[gpu] = types.SimpleNamespace(cuda_stream=memory.stream.value)
        sides = [list(map(torch.from_numpy, side)) for side in values]
        for tensor in (*sides[0], *sides[1]):
            tensor.memory = memory
        return sides

    return make


@pytest.mark.parametrize("pick", [slice(None), -1], ids=["list", "single"])
def test_dense_tensors_pass_with_no_object_for_each(on_gpu, monkeypatch, pick):
    monkeypatch.delattr("tensorcmp._like_torch.TorchRules.collect")
    tensorcmp.assert_close(*(side[pick] for side in on_gpu(VALUES, gpu_count() - 1)))


# Memory that is read too early is the same on both sides.
@pytest.mark.parametrize("pick", [slice(None), -1], ids=["list", "single"])
@pytest.mark.parametrize("remote", [False, True])
def test_an_assertion_waits_for_the_current_stream(on_gpu, gpu_address, pick, remote):
    client = tensorcmp.Client(gpu_address if remote else None)
    with pytest.raises(AssertionError) as caught:
        client.assert_close(*(side[pick] for side in on_gpu(WRONG)))
    assert [e.index for e in caught.value.report.summaries[-1].mismatches] == [(15, 7)]


@pytest.mark.parametrize("route", ["ROUTE_IN_PROCESS", "ROUTE_DEVICE_HANDLE"])
def test_a_list_is_compared_in_place_and_kept_with_its_handles(on_gpu, gpu_address, route):
    client = tensorcmp.Client(gpu_address if "HANDLE" in route else None)
    actual, expected = on_gpu(WRONG)
    alive = weakref.ref(actual[0])
    with client.keep_handles_open():
        summaries = client.compare(actual, expected).summaries
        del actual
        assert (alive() is not None) == ("HANDLE" in route)
    assert alive() is None
    assert [s.mismatch_count for s in summaries] == [0] * 8 + [1]
    assert {(s.backend, s.actual_route, s.shape) for s in summaries} == {("cuda", route, (20, 30))}


@pytest.mark.parametrize("pick", [slice(None), -1], ids=["list", "single"])
def test_equal_values_on_other_devices_fail(on_gpu, pick):
    here = on_gpu(VALUES)[0]
    elsewhere = [list(map(torch.from_numpy, VALUES[0]))]
    elsewhere += [on_gpu(VALUES, gpu)[0] for gpu in range(1, min(gpu_count(), 2))]
    for there in elsewhere:
        mixed = [*here[:-1], there[-1]]
        for sides in ((here, mixed), (mixed, here)):
            with pytest.raises(AssertionError, match="the devices differ"):
                tensorcmp.assert_close(*(side[pick] for side in sides))
            assert tensorcmp.compare(*(side[pick] for side in sides))
