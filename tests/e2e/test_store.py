"""The server's store of references, with the real server, the command and grpcurl."""

import base64
import hashlib
import json
import os
import random
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

SERVICE = "tensorcmp.v1.ComparisonService"
MIB = 1 << 20
JOB = ["x.safetensors", "r.manifest.json"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def save_job(cli):
    """Each tensor has one wrong element. Gives the references' hashes by name."""

    def save(sizes, seed=0):
        rng = np.random.default_rng(seed)
        expected = {name: rng.random(size // 4, "f4") for name, size in sizes.items()}
        save_file({name: np.append(r[:-1], np.float32(7)) for name, r in expected.items()}, JOB[0])
        save_file(expected, "r.safetensors")
        assert cli("manifest", "r.safetensors", "--output", JOB[1]).returncode == 0
        return {name: hashlib.sha256(r).hexdigest() for name, r in expected.items()}

    return save


@pytest.fixture
def serve(start_server, tmp_path):
    servers = []

    def start(size="1GiB", *flags):
        servers.append(start_server("--store", tmp_path / "store", "--store-size", size, *flags))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def routes(compare):
    """Checks that a server gives the figures of a run in process, and gives expected's routes."""

    def run(server, *flags, local=()):
        remote = compare(*JOB, "--server", server.address, *local, *flags, status=1)["summaries"]
        if os.path.exists("r.safetensors"):
            run.figures = list(map(figures, compare(*JOB, *local, status=1)["summaries"]))
        assert list(map(figures, remote)) == run.figures
        return [each["expectedRoute"].removeprefix("ROUTE_") for each in remote]

    return run


def figures(summary):
    return {k: v for k, v in summary.items() if not k.endswith("Route") and k != "fallbacks"}


def stored():
    """Checks every entry against its hash, and gives the hashes."""
    entries = [path for path in Path("store").iterdir() if not path.name.startswith(".")]
    for path in entries:
        assert path.name.startswith(hashlib.sha256(path.read_bytes()).hexdigest() + "-")
    return {path.name[:64] for path in entries}


def uploaded(server, calls):
    """Gives the bytes that each call has uploaded, by the server's log."""
    server.find(rf"(?s)((?:.*?CompareStream){{{calls}}})")
    lines = [json.loads(line) for line in server.log.splitlines() if "CompareStream" in line]
    return [line.get("uploaded_bytes", 0) for line in lines]


@pytest.mark.parametrize("flags", [[], ["--rule=auto", "--explain"], ["--list-mismatches=all"]])
def test_the_second_night_sends_no_reference(save_job, serve, routes, flags):
    hashes = save_job({"a": 3 * MIB + 4, "b": 40})
    server = serve("1GiB", "--log-format=json")
    assert routes(server, local=flags) == routes(server, local=flags) == ["STORE"] * 2
    assert uploaded(server, 2) == [3 * MIB + 44, 0]
    assert stored() == set(hashes.values())
    assert {path.stat().st_mode & 0o077 for path in (Path("store"), *Path("store").iterdir())} == {
        0
    }
    server.stop()
    if "--explain" not in flags:
        os.remove("r.safetensors")
    assert routes(serve(), local=flags) == ["STORE"] * 2


def test_a_miss_with_no_fitting_file_is_an_error(save_job, serve, refusal):
    save_job({"a": 3 * MIB, "b": 40})
    server = serve()
    changed = bytearray(Path("r.safetensors").read_bytes())
    changed[MIB] ^= 1
    Path("r.safetensors").write_bytes(changed)
    assert "no longer fits its manifest" in refusal("compare", *JOB, "--server", server.address)
    assert len(stored()) == 1
    os.remove("r.safetensors")
    said = refusal("compare", *JOB, "--server", server.address)
    assert "the server's store lacks it" in said and "not at hand" in said


def test_without_a_store_a_manifest_is_streamed(save_job, start_server, routes, grpcurl):
    hashes = save_job({"a": 400, "b": 40})
    server = start_server()
    assert routes(server) == ["STREAM"] * 2
    assert (
        "--store"
        in grpcurl(
            "-plaintext", "-d", by_hash(hashes["b"]), server.address, f"{SERVICE}/Compare"
        ).stdout
    )


def test_the_least_recently_used_goes_first_even_after_a_restart(save_job, serve, routes):
    hashes = save_job(dict.fromkeys("abcd", MIB))
    server = serve("3MiB")
    for name in "abca":
        routes(server, local=[f"--include={name}"])
        time.sleep(0.02)  # A file's time moves in ticks.
    server.stop()
    routes(serve("3MiB"), local=["--include=d"])
    assert stored() == {hashes[name] for name in "acd"}


def test_a_store_smaller_than_the_job_gives_the_same_report(save_job, serve, routes):
    save_job({f"t{n}": 2 * MIB for n in range(24)} | {"large": 6 * MIB})
    server = serve("5MiB")
    with ThreadPoolExecutor(3) as pool:
        for taken in pool.map(lambda _: routes(server), range(3)):
            assert "STORE" in taken and taken.count("STREAM") >= 1
    assert len(stored()) <= 2 and sum(p.stat().st_size for p in Path("store").iterdir()) <= 5 * MIB


def test_uploads_at_once_leave_one_entry(save_job, serve, routes):
    hashes = save_job({"a": 12 * MIB, "b": 40})
    server = serve()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: routes(server), range(4))) == [["STORE"] * 2] * 4
    assert stored() == set(hashes.values()) and len(os.listdir("store")) == 2


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_entry_is_replaced(save_job, serve, routes, damage):
    hashes = save_job({"a": 3 * MIB})
    server = serve()
    routes(server)
    (entry,) = Path("store").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-4] if damage == "cut" else bytes([whole[0] ^ 1]) + whole[1:])
    if damage == "delete":
        entry.unlink()
    assert routes(server) == ["STORE"] and stored() == set(hashes.values())


def test_a_full_disk_gives_the_same_report_and_no_damaged_entry(save_job, serve, routes):
    hashes = save_job({"large": 3 * MIB, "small": 4000})
    server = serve()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (3 * MIB // 2, -1))
    assert routes(server) == ["STREAM", "STORE"]
    assert stored() == {hashes["small"]} and len(os.listdir("store")) == 1
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert routes(server) == ["STORE"] * 2


def test_fifty_kills_during_uploads(save_job, serve, programs, compare, tmp_path):
    hashes = save_job({f"t{n}": 4 * MIB for n in range(3)})
    wanted = list(map(figures, compare(*JOB, status=1)["summaries"]))
    socket, rng = f"unix:{tmp_path}/s", random.Random(0)
    command = [
        programs / "tensorcmp",
        "compare",
        *JOB,
        "--server",
        socket,
        "--format=json",
        "--patience=2m",
    ]
    server, kills = serve("1GiB", "--listen", socket), 0
    for _ in range(200):
        assert server.address
        for path in Path("store").iterdir():
            path.unlink()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
            while client.poll() is None and not any(Path("store").glob(".*")):
                time.sleep(0.001)
            time.sleep(rng.random() * 0.008)
            server.process.kill(), server.process.wait()
            kills += any(Path("store").glob(".*"))
            assert stored() <= set(hashes.values())
            server = serve("1GiB", "--listen", socket)
            assert list(map(figures, json.load(client.stdout)["summaries"])) == wanted
        assert stored() == set(hashes.values()) and len(os.listdir("store")) == 3
        if kills == 50:
            break
    assert kills == 50


def by_hash(sha256):
    expected = {"dtype": "DATA_TYPE_F32", "stored": {"sha256": sha256}}
    return json.dumps({"pairs": [{"actual": {"values": [0] * 10}, "expected": expected}]})


def test_grpcurl_uploads_and_names_a_reference_only_with_the_token(serve, grpcurl, keys):
    server = serve("1MiB", "--token-file", keys / "token")
    data = np.arange(10, dtype="f4").tobytes()
    right, wrong = hashlib.sha256(data).hexdigest(), "0" * 64

    def call(method, request, token="s3cret"):
        flags = ["-plaintext", "-H", f"authorization: Bearer {token}", "-d", request]
        done = grpcurl(*flags, server.address, f"{SERVICE}/{method}")
        return done.stdout + done.stderr

    def upload(sha256, size=40, **more):
        part = {"sha256": sha256, "sizeBytes": size, "data": base64.b64encode(data).decode()}
        messages = [{"options": {}}, {"upload": part}, {"finish": {}}]
        return call("CompareStream", "".join(map(json.dumps, messages)), **more)

    assert "Unauthenticated" in upload(right, token="guess")
    assert f"has the SHA-256 {right}" in upload(wrong)
    assert "more than its size_bytes" in upload(right, 39)
    assert "hexadecimal" in upload("../" + right[3:])
    upload(right, 41)
    assert "ERROR_REASON_STORE" in call("Compare", by_hash(right)) and not os.listdir("store")
    upload(right)
    (summary,) = json.loads(call("Compare", by_hash(right)))["summaries"]
    assert (summary["maxAbs"]["value"], summary["expectedRoute"]) == (9, "ROUTE_STORE")
    assert "Unauthenticated" in call("Compare", by_hash(right), token="guess")
    assert json.loads(call("GetServerInfo", "{}"))["store"]["referenceCount"] == "1"


def test_a_store_belongs_to_one_server_and_keeps_strangers_files(serve, start_server, tmp_path):
    Path("store").mkdir()
    Path("store/notes.txt").write_text("mine")
    assert serve("4096").address
    for flags, cause in [(["--store-size=1GB"], "another server uses"), ([], "--store-size")]:
        second = start_server("--store", tmp_path / "store", *flags)
        assert second.process.wait(60) == 2 and cause in second.log
    assert Path("store/notes.txt").read_text() == "mine"


def test_a_streamed_actual_meets_a_file_range(save_job, start_server, compare, tmp_path):
    save_job({"a": 3 * MIB})
    files, server = [JOB[0], "r.safetensors"], start_server("--allow-dir", tmp_path).address
    (summary,) = compare(*files, "--server", server, "--expected-file-ranges", status=1)[
        "summaries"
    ]
    assert (summary["actualRoute"], summary["expectedRoute"]) == (
        "ROUTE_STREAM",
        "ROUTE_FILE_RANGE",
    )
    assert figures(summary) == figures(compare(*files, status=1)["summaries"][0])
