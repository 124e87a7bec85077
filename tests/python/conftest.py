import pytest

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
