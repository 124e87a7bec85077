"""compare's options and report, and the client's behaviour in a running program."""

import ast
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from figures import figures

import tensorcmp

EXPECTED = np.linspace(1, 2, 12, dtype=np.float32).reshape(3, 4)
ACTUAL = EXPECTED + np.eye(3, 4, dtype=np.float32) / 100


@pytest.fixture
def command(programs, tmp_path):
    for name, values in (("actual", ACTUAL), ("tensor", EXPECTED)):
        np.save(tmp_path / name, values)
    start = [programs / "tensorcmp", "compare", "actual.npy", "tensor.npy"]
    return lambda flags: (
        subprocess.run(
            [*start, *flags.split()], cwd=tmp_path, capture_output=True, text=True
        ).stdout
    )


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {"rtol": None}),
        (
            "--rule either --atol 0.1 --rtol 0",
            {"rule": "either", "atol": np.float32(0.1), "rtol": 0},
        ),
        ("--rule ulp --ulps 3 --equal-nan", {"rule": "ulp", "ulps": 3, "equal_nan": True}),
        (
            "--rule exact --max-mismatch-fraction 0.5",
            {"rule": "exact", "max_mismatch_fraction": 0.5},
        ),
        ("--rule bitwise --list-mismatches 1", {"rule": "bitwise", "list_mismatches": np.int64(1)}),
        ("--check-dtype --list-mismatches all", {"check_dtype": True, "list_mismatches": "all"}),
        ("--rule none --require cosine>=0.9", {"rule": "none", "require": "cosine>=0.9"}),
        ("--require mae<1 --require total.mae<0", {"require": ("mae<1", "total.mae<0")}),
        ("--rule nnfw --nnfw-tolerance 9", {"rule": "nnfw", "nnfw_tolerance": 9}),
        (
            "--rule mindspore --mindspore-threshold 1",
            {"rule": "mindspore", "mindspore_threshold": 1},
        ),
        (
            "--rule dot-product --bound tensor.npy --ks 4 --accumulator f32 "
            "--data-set 0 --edition 1.0",
            {"rule": "dot-product", "bound": EXPECTED, "ks": 4, "accumulator": torch.float32}
            | {"data_set": 0, "edition": "1.0"},
        ),
    ],
)
def test_every_rule_and_gate_gives_the_commands_report(command, flags, options):
    report = tensorcmp.compare(ACTUAL, EXPECTED, **options)
    flags = flags.replace("0.1", repr(float(np.float32(0.1))))
    assert figures(report) == figures(command(f"{flags} --format json"))
    assert f"{report}\n" == command(flags)


def test_the_assertions_message_is_the_commands_report(client, command):
    with pytest.raises(AssertionError) as caught:
        client.assert_close(ACTUAL, EXPECTED)
    assert f"{caught.value}\n" == command("")
    assert str(pickle.loads(pickle.dumps(caught.value)).report) == str(caught.value)


def test_the_report_has_the_fields_in_snake_case(client):
    report = client.compare(ACTUAL, EXPECTED, name="y")
    (summary,) = report.summaries
    assert (report.verdict, report.passed, bool(report)) == ("VERDICT_FAIL", False, False)
    assert (summary.name, summary.shape, summary.mismatch_count) == ("y", (3, 4), 3)
    assert ACTUAL[summary.max_abs.index] == summary.max_abs.actual
    assert summary.metrics.mae == report.total.mae == pytest.approx(0.0025, rel=1e-4)
    assert (summary.error, summary.bound_route, summary.metrics.mean_mismatch_error) == (None,) * 3
    assert "mismatch_count: 3" in repr(summary)
    with pytest.raises(AttributeError, match="Summary has no field 'maxAbs'"):
        _ = summary.maxAbs


def test_the_type_stubs_list_the_protocols_fields(root):
    protos = "".join(path.read_text() for path in (root / "proto/tensorcmp/v1").glob("*.proto"))
    stubs = ast.parse((Path(tensorcmp.__file__).parent / "_messages.pyi").read_text())
    assert len(stubs.body) == 32
    for stub in stubs.body:
        message = re.search(rf"^message {stub.name} {{(.*?)^}}", protos, re.M | re.S)[1]
        fields = re.findall(r"^ +[\w ]+ (\w+) = \d+", message, re.M)
        assert [item.target.id for item in stub.body] == fields


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        (
            {"tolerance": 1},
            TypeError,
            "unknown option 'tolerance'; the options are rule, precision, atol",
        ),
        ({"atol": "0.1"}, TypeError, "atol must be a number"),
        ({"atol": True}, TypeError, "atol must be a number"),
        ({"equal_nan": "false"}, TypeError, "True or False"),
        ({"list_mismatches": 1.5}, TypeError, "whole number"),
        ({"require": [1]}, TypeError, "list of strings"),
        ({"rule": "near"}, ValueError, "near"),
        ({"atol": float("nan")}, ValueError, "atol"),
        ({"rule": "exact", "atol": 1}, ValueError, "does not use atol"),
        ({"require": "cosin>0"}, ValueError, "cosin"),
        ({"bound": {"x": EXPECTED}}, ValueError, "nested as expected"),
    ],
)
def test_bad_options_are_named(client, options, error, text):
    with pytest.raises(error, match=text):
        client.compare(ACTUAL, EXPECTED, **options)


def test_the_environment_names_the_server_at_each_call(address, monkeypatch, tmp_path):
    def route(client=tensorcmp):
        return client.compare(ACTUAL, EXPECTED).summaries[0].actual_route

    assert route() == "ROUTE_IN_PROCESS"
    monkeypatch.setenv("TENSORCMP_SERVER", address)
    assert route() == "ROUTE_STREAM"
    assert route(tensorcmp.Client(backend="cpu")) == "ROUTE_IN_PROCESS"
    monkeypatch.setenv("TENSORCMP_SERVER", "")
    assert route() == "ROUTE_IN_PROCESS"
    monkeypatch.setenv("TENSORCMP_SERVER", f"unix:{tmp_path}/nobody")
    with pytest.raises(tensorcmp.UnavailableError, match="nobody"):
        tensorcmp.assert_close(ACTUAL, ACTUAL)
    with pytest.raises(ValueError, match="HOST:PORT"):
        tensorcmp.Client("localhost")


def test_threads_share_a_client(client):
    def find(index):
        actual = np.zeros(100_000)
        actual[index] = 1
        return client.compare(actual, np.zeros(100_000)).summaries[0].max_abs.flat_index

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(find, range(64))) == list(range(64))


def run_python(code, *arguments):
    start = "import os, signal, sys, threading, numpy as np, tensorcmp\n"
    done = subprocess.run(
        [sys.executable, "-c", start + code, *arguments],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("remote", [False, True])
def test_another_thread_runs_meanwhile_and_can_interrupt(address, remote):
    # The comparison would take days, and only a thread that gets the GIL sends the signal.
    code = """
huge = np.broadcast_to(np.float32(1), (2**50,))
client = tensorcmp.Client(*sys.argv[1:])
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    client.compare(huge, huge)
except KeyboardInterrupt:
    print("interrupted", client.compare(1, 1).passed)
"""
    assert run_python(code, *[address] * remote) == "interrupted True\n"


def test_a_forked_child_compares_in_process_and_is_told_why_not_on_a_server(address):
    code = """
import warnings; warnings.simplefilter("ignore")
big = np.ones(1 << 22)
tensorcmp.assert_close(big, big)
tensorcmp.Client(sys.argv[1]).assert_close(big, big)
if os.fork() == 0:
    print(tensorcmp.compare(big, big + 1).summaries[0].mismatch_count)
    try:
        tensorcmp.Client(sys.argv[1]).assert_close(big, big)
    except tensorcmp.Error as error:
        print("spawn" in str(error))
    sys.exit()
assert os.wait()[1] == 0
tensorcmp.Client(sys.argv[1]).assert_close(big, big)
"""
    assert run_python(code, address) == f"{1 << 22}\nTrue\n"


def test_a_fork_while_other_threads_compare_leaves_a_child_that_can_too():
    code = """
import warnings; warnings.simplefilter("ignore")
big = np.ones(1 << 18, np.float32)
many = {str(i): big[:2000] for i in range(300)}
done = threading.Event()

def is_right():
    tensorcmp.assert_close(many, many)
    return tensorcmp.compare(many, many) and not tensorcmp.compare(big, big + 1, explain=True)

def work():
    while not done.is_set():
        assert is_right()

threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
statuses = []
while len(statuses) < 20 and not any(statuses):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        fresh = tensorcmp.Client(backend="cpu", threads=2)
        os._exit(0 if is_right() and fresh.compare(big, big) else 1)
    statuses.append(os.waitpid(child, 0)[1])
done.set()
print(set(statuses))
"""
    assert run_python(code) == "{0}\n"


def test_a_golden_that_shrinks_while_it_is_compared_raises(tmp_path):
    code = """
from pathlib import Path
from tensorcmp import _goldens
path, value = Path(sys.argv[1]), np.ones(1 << 23, np.float32)
tensorcmp.save(path, value)
whole, outcomes = path.read_bytes(), set()
for delay in range(40):
    path.write_bytes(whole)
    cutter = threading.Timer(delay / 4000, os.truncate, (path, 4096))
    cutter.start()
    try:
        _goldens.check(value, path, {})
    except tensorcmp.Error as error:
        outcomes.add("truncated" in str(error))
    cutter.join()
print(outcomes)
"""
    assert run_python(code, tmp_path / "golden.safetensors") == "{True}\n"
