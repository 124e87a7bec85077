"""Reports that are too large to hold in memory."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FILES = ["--json=r.json", "--junit=r.xml", "--csv=r.csv", "--html=r.html"]
# A child's peak memory starts at its parent's, so the parent must be a small process.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@pytest.fixture(params=["in process", "on a server"])
def route(request, start_server):
    return [] if request.param == "in process" else ["--server", start_server().address]


@pytest.fixture
def growth(programs, unsanitized):
    """Runs a command that must fail, and gives the bytes that it takes beyond a small run's."""

    def peak(*arguments):
        command = [sys.executable, "-S", "-c", MEASURE, programs / "tensorcmp", *arguments]
        with Path("r.txt").open("w") as out:
            run = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
        assert run.returncode == 1
        return int(run.stderr.splitlines()[-1]) << 10

    np.save("zeros.npy", np.zeros(20_000))
    np.save("ones.npy", np.ones(20_000))
    small = peak("compare", "zeros.npy", "ones.npy", "--list-mismatches=all")
    return lambda *arguments: peak(*arguments) - small


def test_many_failures_take_little_memory_in_every_format(growth, route):
    count = 6000
    expected = {f"layer{n}": np.arange(1, 17, dtype="f4") for n in range(count)}
    save_file(expected, "r.safetensors")
    save_file({name: 2 * tensor for name, tensor in expected.items()}, "x.safetensors")
    assert growth("compare", "x.safetensors", "r.safetensors", *FILES, *route) < 32 << 20
    summaries = json.loads(Path("r.json").read_text())["summaries"]
    assert [int(s["pairId"]) for s in summaries] == list(range(count))
    assert all(len(s["mismatches"]) == 10 and s["diagnosis"]["findings"] for s in summaries)
    assert len(ElementTree.parse("r.xml").findall(".//failure")) == count
    assert len(Path("r.csv").read_text().splitlines()) == count + 2
    assert Path("r.html").stat().st_size < 400 * count + (1 << 20)
    text = Path("r.txt").read_text()
    assert growth("show", "r.json") < 32 << 20
    assert Path("r.txt").read_text() == text


def test_every_mismatch_is_listed_in_little_memory(growth, route):
    count = 200_000
    np.save("x.npy", np.zeros(count, "f4"))
    np.save("r.npy", np.arange(1, count + 1, dtype="f4"))
    assert growth("compare", "x.npy", "r.npy", "--list-mismatches=all", *FILES, *route) < 64 << 20
    (summary,) = json.loads(Path("r.json").read_text())["summaries"]
    assert [int(each["flatIndex"]) for each in summary["mismatches"]] == list(range(count))
    text = Path("r.txt").read_text()
    assert text.count("\n") > count and "more" not in text
    assert ElementTree.parse("r.xml").find(".//failure").text == text
    assert "and 199,000 more" in Path("r.html").read_text()
    assert growth("show", "r.json", "--format=json") < 32 << 20
    assert Path("r.txt").read_text() == Path("r.json").read_text()


def test_without_a_temporary_folder_the_report_is_still_whole(cli):
    np.save("x.npy", np.zeros(100_000, "f4"))
    np.save("r.npy", np.arange(1, 100_001, dtype="f4") / 3)
    command = "compare", "x.npy", "r.npy", "--list-mismatches=all"
    run = cli(*command, TMPDIR="none")
    assert run.returncode == 1 and run.stdout == cli(*command).stdout


def test_junit_shares_the_runs_time_among_its_tensors(cli):
    for name in "xr":
        np.savez(name, small=np.ones(999), large=np.ones(999_999))
    assert (
        cli("compare", "x.npz", "r.npz", "--junit=r.xml", "--require=total.mae<1").returncode == 0
    )
    root = ElementTree.parse("r.xml").getroot()
    small, large, gate = (float(case.get("time")) for case in root.iter("testcase"))
    assert float(root.get("time")) == float(root[0].get("time")) > 0
    assert small + large == pytest.approx(float(root.get("time")), abs=2e-6)
    assert small == pytest.approx(large / 1000, abs=1e-6) and gate == 0
