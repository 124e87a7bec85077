"""TLS, mutual TLS and tokens, with the real server, the command and grpcurl."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

INFO = "tensorcmp.v1.ComparisonService/GetServerInfo"
COMPARE = "tensorcmp.v1.ComparisonService/Compare"


def tls_flags(keys, name):
    return ["--tls-cert", keys / f"{name}.pem", "--tls-key", keys / f"{name}.key"]


def refused(run, *texts):
    assert run.returncode == 2 and run.stdout == ""
    for text in texts:
        assert text in run.stderr
    return True


def test_tls(start_server, keys, cli, ones, grpcurl, tmp_path):
    socket = f"unix:{tmp_path}/s"
    server = start_server("--listen=127.0.0.1:0", "--listen", socket, *tls_flags(keys, "server"))
    compare = ["compare", *ones, "--server", server.address]
    trust = ["--tls-ca", keys / "ca.pem"]
    assert cli(*compare, *trust).returncode == 0
    assert cli(*compare, *trust, "--tls-name=pool.test").returncode == 0
    assert cli(*compare[:-1], f"{server.address},127.0.0.1:1", *trust).returncode == 0
    assert cli("health", "--server", server.address, *trust).stdout == "serving\n"
    assert "ok      stream" in cli("doctor", "--server", server.address, *trust).stdout
    assert grpcurl("-cacert", keys / "ca.pem", server.address, INFO).returncode == 0
    assert refused(cli(*compare), "if it uses TLS")
    assert refused(cli(*compare, "--tls"), "--tls-ca")
    assert refused(cli(*compare, "--tls-ca", keys / "other-ca.pem"), "--tls-ca")
    assert refused(cli(*compare, *trust, "--tls-name=other.test"), "--tls-name")
    # A Unix socket is plain on both sides.
    assert cli(*compare[:-1], socket, *trust).returncode == 0


def test_a_client_that_asks_for_tls_never_goes_without(start_server, keys, cli, ones):
    address = start_server().address
    run = cli("compare", *ones, "--server", address, "--tls-ca", keys / "ca.pem")
    assert refused(run, "check that it uses TLS")


def test_mutual_tls(start_server, keys, cli, ones):
    server = start_server(*tls_flags(keys, "server"), "--tls-client-ca", keys / "ca.pem")
    compare = ["compare", *ones, "--server", server.address, "--tls-ca", keys / "ca.pem"]
    assert refused(cli(*compare), "--tls-cert")
    assert refused(cli(*compare, *tls_flags(keys, "stranger")), "--tls-cert")
    assert cli(*compare, *tls_flags(keys, "client")).returncode == 0


def test_certificates_are_replaced_under_load(start_server, keys, cli, ones, tmp_path):
    for name in ("server.pem", "server.key", "ca.pem"):
        shutil.copy(keys / name, tmp_path)
    server = start_server(*tls_flags(tmp_path, "server"), "--tls-client-ca", tmp_path / "ca.pem")
    both = tmp_path / "both.pem"
    both.write_text((keys / "ca.pem").read_text() + (keys / "other-ca.pem").read_text())
    compare = ["compare", *ones, "--server", server.address, "--tls-ca"]
    renewed = [*compare, keys / "other-ca.pem", *tls_flags(keys, "stranger")]
    assert cli(*renewed).returncode == 2
    done = threading.Event()

    def load():
        runs = []
        while not done.is_set() and len(runs) < 5000:
            runs.append(cli(*compare, both, *tls_flags(keys, "client")))
        return runs

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load) for _ in range(2)]
        try:
            # The files change one by one, so for a while the key is not the certificate's.
            shutil.copy(keys / "stranger.key", tmp_path / "server.key")
            server.find("(keeping the earlier TLS files: .* is not the key of)")
            shutil.copy(keys / "stranger.pem", tmp_path / "server.pem")
            shutil.copy(both, tmp_path / "ca.pem")
            server.find("(new connections use them)")
            assert cli(*renewed).returncode == 0
        finally:
            done.set()
    runs = [run for each in loads for run in each.result()]
    assert runs and [run.stderr for run in runs if run.returncode or run.stderr] == []


def test_a_token_guards_every_method_but_health(start_server, keys, cli, ones, grpcurl, tmp_path):
    server = start_server("--token-file", keys / "token")
    compare = ["compare", *ones, "--server", server.address]
    token = tmp_path / "token"
    assert refused(cli(*compare), "UNAUTHENTICATED", "needs a token")
    for wrong in ("s3cre", "s3crets", "S3CRET"):
        token.write_text(wrong)
        assert refused(cli(*compare, "--token-file", token), "not this server's")
    token.write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    assert cli(*compare, "--token-file", token).returncode == 0
    by_variables = {"TENSORCMP_SERVER": server.address, "TENSORCMP_TOKEN_FILE": str(token)}
    assert '"ROUTE_STREAM"' in cli("compare", *ones, "--format=json", **by_variables).stdout
    for method in (INFO, COMPARE, f"{COMPARE}Stream"):
        assert "Unauthenticated" in grpcurl("-plaintext", server.address, method).stderr
    header = ["-H", "authorization: bearer s3cret"]
    assert grpcurl("-plaintext", *header, server.address, INFO).returncode == 0
    assert cli("health", "--server", server.address).returncode == 0
    assert server.stop() == 0
    assert "s3cre" not in server.log


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "192.0.2.1:50051"])
def test_an_open_address_needs_protection_or_a_flag(start_server, address):
    server = start_server("--listen=127.0.0.1:0", "--listen", address)
    assert server.process.wait(60) == 2
    assert "--allow-insecure" in server.log and "listening" not in server.log


def test_each_protection_lifts_that_refusal(start_server, keys):
    # The address is reserved for examples, so binding fails and nothing is ever opened.
    for flags in (
        ["--allow-insecure"],
        ["--token-file", keys / "token"],
        tls_flags(keys, "server"),
    ):
        server = start_server("--listen=192.0.2.1:50051", *flags)
        assert server.process.wait(60) == 2
        assert "not this machine's" in server.log


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert server.pem", "give both or neither"),
        ("--tls-cert server.pem --tls-key client.key", "is not the key of"),
        ("--tls-cert server.key --tls-key server.pem", "holds no certificate"),
        ("--tls-cert server.pem --tls-key token", "holds no private key"),
        ("--tls-client-ca ca.pem", "needs --tls-cert"),
        ("--token-file none", "No such file"),
        ("--token-file ca.pem", "one word"),
    ],
)
def test_bad_credentials_stop_the_server_with_their_cause(start_server, keys, flags, cause):
    server = start_server(*(word if word[0] == "-" else keys / word for word in flags.split()))
    assert server.process.wait(60) == 2
    assert cause in server.log


def test_an_empty_value_turns_no_protection_off(start_server, cli, ones):
    for server in (start_server("--token-file", ""), start_server(TENSORCMP_SERVER_TOKEN_FILE="")):
        assert server.process.wait(60) == 2
        assert "it is empty" in server.log
    assert refused(cli("health", TENSORCMP_TLS_CA=""), "TENSORCMP_TLS_CA: it is empty")
    assert refused(cli("compare", *ones, "--tls"), "--tls requires --server")


def test_pem_files_saved_on_windows_work(start_server, keys, cli, tmp_path):
    for name in ("server.pem", "server.key", "ca.pem"):
        text = (keys / name).read_bytes().replace(b"\n", b"\r\n")
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + text)
    address = start_server(*tls_flags(tmp_path, "server")).address
    assert cli("health", "--server", address, "--tls-ca", tmp_path / "ca.pem").returncode == 0
