import contextlib
import os
import subprocess

import pytest

import tensorcmp


@pytest.fixture(autouse=True)
def no_server_from_outside(monkeypatch):
    monkeypatch.delenv("TENSORCMP_SERVER", raising=False)


@pytest.fixture(scope="session")
def serve():
    """Starts a server that lasts for the whole run, and gives its address."""
    with contextlib.ExitStack() as stack:

        def start(backend):
            program = os.path.join(os.environ["TENSORCMP_BIN"], "tensorcmp-server")
            command = [program, f"--backend={backend}", "--listen=127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
            stack.callback(process.terminate)
            return (
                next(line for line in process.stderr if b"listening" in line).split()[-1].decode()
            )

        yield start


@pytest.fixture(scope="session")
def address(serve):
    return serve("cpu")


@pytest.fixture(params=["in process", "on a server"])
def client(request, address):
    return tensorcmp.Client(None if request.param == "in process" else address)
