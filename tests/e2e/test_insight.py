"""The server's metrics, log and environment variables."""

import json
import os
import re
import signal
import subprocess
import urllib.request

import numpy as np
import pytest

COMPARE = "tensorcmp.v1.ComparisonService/Compare"
NAME = 'a\n2030-01-01 info call x="1" \x1b[2J\u2028{}%v'


def scrape(server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = direct.open(server.find(r"metrics at (\S+metrics)")).read().decode()
    lines = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("tensorcmp_"): float(value) for name, value in lines}


def failing_request(name="y"):
    pair = {"name": name, "actual": {"values": [1]}, "expected": {"values": [2]}}
    return json.dumps({"pairs": [pair]})


def test_metrics_count_what_happened(start_server, cli, grpcurl, ones, tmp_path):
    server = start_server("--metrics-listen=127.0.0.1:0", "--slots=3", "--allow-dir", tmp_path)
    assert scrape(server)['refusals_total{reason="busy"}'] == 0
    twos = tmp_path / "two.npy", tmp_path / "other.npy"
    for path in twos:
        np.save(path, np.ones(2, np.float32))
    assert cli("compare", *ones, "--server", server.address).returncode == 0
    assert cli("compare", *twos, "--server", server.address, "--file-ranges").returncode == 0
    grpcurl("-plaintext", "-d", failing_request(), server.address, COMPARE)
    grpcurl("-plaintext", "-d", "{}", server.address, COMPARE)
    expected = {
        'calls_total{method="CompareStream",status="OK"}': 2,
        'calls_total{method="Compare",status="OK"}': 1,
        'calls_total{method="Compare",status="INVALID_ARGUMENT"}': 1,
        'verdicts_total{verdict="pass"}': 2,
        'pairs_total{verdict="fail"}': 1,
        'pairs_total{verdict="error"}': 0,
        'compared_bytes_total{route="stream"}': 8000,
        'compared_bytes_total{route="file_range"}': 16,
        'compared_bytes_total{route="inline"}': 16,
        'call_seconds_count{method="CompareStream"}': 2,
        "slots": 3,
        "slots_in_use": 0,
    }
    assert {name: value for name, value in scrape(server).items() if name in expected} == expected


def test_a_message_over_the_limit_is_logged_and_counted_as_that(start_server):
    server = start_server("--metrics-listen=127.0.0.1:0")
    big = {"name": "n" * (17 << 20)}
    for method, request in [(COMPARE, {"pairs": [big]}), (f"{COMPARE}Stream", {"header": big})] * 3:
        command = [os.environ["GRPCURL"], "-plaintext", "-d", "@", server.address, method]
        run = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)
        assert "ResourceExhausted" in run.stderr
    server.find(r'(?s)((?:status="RESOURCE_EXHAUSTED"[^\n]* vs. 16777216.*){6})')
    assert scrape(server)['refusals_total{reason="limit"}'] == 6
    assert "CANCELLED" not in server.log and "Operation failed" not in server.log


@pytest.fixture
def hold():
    """Keeps a slot of a server until the test ends."""
    holders = []

    def start(server):
        command = [
            os.environ["GRPCURL"],
            "-plaintext",
            "-d",
            "@",
            server.address,
            f"{COMPARE}Stream",
        ]
        holders.append(subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE))
        assert any(scrape(server)["slots_in_use"] == 1 for _ in range(20_000))

    yield start
    for holder in holders:
        holder.communicate(timeout=60)


def test_refusals_are_counted_and_a_second_interrupt_ends_the_drain(start_server, grpcurl, hold):
    server = start_server("--metrics-listen=127.0.0.1:0", "--slots=1", "--drain-timeout=1h")
    hold(server)
    assert "Unavailable" in grpcurl("-plaintext", server.address, COMPARE).stderr
    server.process.terminate()
    health = ("-plaintext", server.address, "grpc.health.v1.Health/Check")
    assert any("NOT_SERVING" in grpcurl(*health).stdout for _ in range(100))
    assert "is stopping" in grpcurl("-plaintext", server.address, COMPARE).stderr
    metrics = scrape(server)
    assert metrics['refusals_total{reason="busy"}'] == 1
    assert metrics['refusals_total{reason="stopping"}'] == 1
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0
    assert "the server stopped before the call had ended" in server.log


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_call_is_one_line_whatever_its_names_hold(start_server, grpcurl, form):
    server = start_server("--log-format", form)
    grpcurl("-plaintext", "-d", failing_request(NAME), server.address, COMPARE)
    assert server.stop() == 0
    assert re.fullmatch(r"[ -~\n]*", server.log)
    _backend, _listening, line, _stopping = server.log.splitlines()
    if form == "json":
        call = [json.loads(each) for each in server.log.splitlines()][2]
    else:
        fields = re.findall(r' (\w+)=("(?:[^"\\]|\\.)*"|\S+)', line)
        call = {key: json.loads(value) for key, value in fields}
    assert call["first_not_passed"] == r'a\x0a2030-01-01 info call x="1" \x1b[2J\u2028{}%v'
    assert (call["method"], call["status"], call["verdict"]) == ("Compare", "OK", "fail")
    assert (call["pairs"], call["not_passed"], call["bytes"]) == (1, 1, 16)


def test_a_log_that_nobody_reads_blocks_neither_calls_nor_the_exit(programs, grpcurl):
    command = [programs / "tensorcmp-server", "--backend=cpu", "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, pipesize=4096) as server:
        try:
            address = next(line.split()[-1] for line in server.stderr if "listening on" in line)
            for _ in range(20):
                run = grpcurl("-plaintext", "-d", failing_request("\x01" * 200), address, COMPARE)
                assert "VERDICT_FAIL" in run.stdout
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()


def test_every_flag_has_a_variable_and_is_in_the_manual(programs, start_server, root):
    text = subprocess.check_output([programs / "tensorcmp-server", "--help"], text=True)
    flags = set(re.findall(r"^ +--([a-z-]+)", text, re.MULTILINE)) - {"version"}
    assert len(flags) >= 16
    manual = (root / "docs/options.md").read_text().partition("## tensorcmp-server")[2]
    for flag in flags:
        variable = "TENSORCMP_SERVER_" + flag.upper().replace("-", "_")
        server = start_server(**{variable: " "})
        assert server.process.wait(60) == 2
        assert f"{variable}: " in server.log
        assert re.search(f"(?m)^- `--{flag}[ `]", manual)


def test_a_flag_wins_over_its_variable(start_server, grpcurl, tmp_path):
    (tmp_path / "a").mkdir()
    server = start_server(
        "--slots=5",
        TENSORCMP_SERVER_SLOTS="7",
        TENSORCMP_SERVER_IDLE_TIMEOUT="90s\n",
        TENSORCMP_SERVER_ALLOW_DIR=f"{tmp_path}, {tmp_path}/a",
    )
    method = "tensorcmp.v1.ComparisonService/GetServerInfo"
    info = json.loads(grpcurl("-plaintext", server.address, method).stdout)
    assert (info["limits"]["slotCount"], info["limits"]["idleTimeoutMillis"]) == ("5", "90000")
    assert info["allowedDirs"] == [str(tmp_path), str(tmp_path / "a")]


def test_a_frozen_client_keeps_neither_its_slot_nor_the_server(start_server, programs, tmp_path):
    server = start_server(
        f"--listen=unix:{tmp_path}/s",
        f"--allow-dir={tmp_path}",
        "--metrics-listen=127.0.0.1:0",
        "--idle-timeout=1s",
        "--drain-timeout=1s",
    )
    for name, value in (("x", 1), ("r", 2)):
        np.save(tmp_path / name, np.full(1 << 23, value, np.uint8))
    command = [programs / "tensorcmp", "compare", tmp_path / "x.npy", tmp_path / "r.npy"]
    command += ["--server", server.address, "--file-ranges", "--list-mismatches=all"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as client:
        try:
            compared = 'compared_bytes_total{route="file_range"}'
            assert any(scrape(server)[compared] > 2e6 for _ in range(50_000))
            client.send_signal(signal.SIGSTOP)
            server.find("(for the client to read its responses)")
            metrics = scrape(server)
            assert (metrics["slots_in_use"], metrics['refusals_total{reason="stalled"}']) == (0, 1)
            assert server.stop() == 0
        finally:
            client.kill()
