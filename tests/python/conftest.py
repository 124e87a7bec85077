import os

import pytest
from gpu_arrays import gpu_count

import tensorcmp


@pytest.fixture(autouse=True)
def no_server_from_outside(monkeypatch):
    monkeypatch.delenv("TENSORCMP_SERVER", raising=False)


@pytest.fixture(scope="session")
def serve(start_server):
    """Starts a server that lasts for the whole run, and gives its address."""
    return lambda backend: start_server("--backend", backend).address


@pytest.fixture(scope="session")
def address(serve):
    return serve("cpu")


@pytest.fixture(params=["in process", "on a server"])
def client(request, address):
    return tensorcmp.Client(None if request.param == "in process" else address)


@pytest.fixture(scope="session")
def gpu_address(serve):
    expected = {"CUDASIM", "TENSORCMP_REQUIRE_GPU"} & os.environ.keys()
    if gpu_count() == 0 and not expected and not os.path.exists("/dev/nvidiactl"):
        pytest.skip("CUDA test skipped: there is no GPU")
    return serve("cuda")
