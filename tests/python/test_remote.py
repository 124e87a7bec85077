"""The arguments that say how to reach servers."""

import contextlib
import inspect
import os
from pathlib import Path

import numpy as np
import pytest

import tensorcmp
from tensorcmp import _native

ONES = np.ones(5)


def test_every_setting_of_the_command_is_an_argument():
    names = {name.removeprefix("TENSORCMP_").lower() for name in _native.REMOTE_VARIABLES}
    others = {"address", "backend", "threads", "fallback"}
    assert set(inspect.signature(tensorcmp.Client).parameters) == names | others


def test_mutual_tls_and_a_token_by_argument_and_by_variable(start_server, keys, monkeypatch):
    address = start_server(
        f"--tls-cert={keys}/server.pem",
        f"--tls-key={keys}/server.key",
        f"--tls-client-ca={keys}/ca.pem",
        f"--token-file={keys}/token",
    ).address
    tls = dict(tls_ca=keys / "ca.pem", tls_cert=keys / "client.pem", tls_key=keys / "client.key")
    assert tensorcmp.Client(address, **tls, token_file=keys / "token").compare(ONES, ONES)
    with pytest.raises(tensorcmp.UnavailableError, match="TLS"):
        tensorcmp.Client(address).compare(ONES, ONES)

    monkeypatch.setenv("TENSORCMP_SERVER", address)
    for name, path in tls.items():
        monkeypatch.setenv(f"TENSORCMP_{name.upper()}", str(path))
    with pytest.raises(tensorcmp.Error, match="needs a token"):
        tensorcmp.assert_close(ONES, ONES)
    monkeypatch.setenv("TENSORCMP_TOKEN_FILE", str(keys / "token"))
    assert tensorcmp.compare(ONES, ONES).summaries[0].actual_route == "ROUTE_STREAM"


def test_a_list_outlives_its_servers_until_the_timeout(start_server):
    servers = [start_server(), start_server()]
    client = tensorcmp.Client(",".join(server.address for server in servers), timeout=2.5)
    for server in servers:
        assert all(client.compare(ONES, ONES) for _ in range(4))
        server.process.kill()
    with pytest.raises(tensorcmp.UnavailableError, match=r"timeout of 2\.5s"):
        client.compare(ONES, ONES)


@pytest.mark.parametrize(
    "setting", [{"timeout": "soon"}, {"timeout": -1}, {"streams": 0}, {"token_file": ""}]
)
def test_a_bad_setting_is_refused_by_name(address, setting):
    with pytest.raises(tensorcmp.InvalidArgumentError, match=f"^{next(iter(setting))}: "):
        tensorcmp.Client(address, **setting)


def test_connections_are_reused_and_do_not_pile_up(address):
    def sockets_after(timeouts):
        for timeout in timeouts:
            assert tensorcmp.Client(address, timeout=timeout).compare(ONES, ONES)
        found = set()
        for path in Path("/proc/self/fd").iterdir():
            with contextlib.suppress(OSError):  # It has been closed meanwhile.
                found.add(os.readlink(path))
        return {each for each in found if each.startswith("socket:")}

    first = sockets_after([600])
    assert sockets_after([600] * 5) <= first
    assert len(sockets_after(range(601, 701))) < len(first) + 40
