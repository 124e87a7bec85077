"""However a run ends, its report files never keep an earlier run's pass."""

import json
import os
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FORMS = ["json", "junit", "csv", "html"]
FLAGS = ["--json", "out.json", "--junit=out.junit", "--csv", "out.csv", "--html=out.html"]


@pytest.fixture(autouse=True)
def earlier_pass(in_tmp_path, cli):
    for name in "xr":
        np.save(name, np.ones(2))
    assert cli("compare", "x.npy", "r.npy", *FLAGS).returncode == 0
    assert json.loads(Path("out.json").read_text())["verdict"] == "VERDICT_PASS"


def assert_all_say(cause):
    assert json.loads(Path("out.json").read_text())["verdict"] == "VERDICT_ERROR"
    for form in FORMS:
        assert cause in Path(f"out.{form}").read_text(), form


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compare", "--atoll=1", "x.npy", "r.npy"], "--atoll"),
        (["compare", "--atol=much", "x.npy", "r.npy"], "is not a number"),
        (["compare", "x.npy"], "EXPECTED is required"),
        (["compare", "x.npy", "r.npy", "--policy=gone.toml"], "gone.toml"),
        (["compare", "cut.npy", "r.npy"], "truncated"),
        (["compare", "x.npy", "gone.npy"], "gone.npy"),
        (["fuzz", "true", "true"], "--input"),
        (["show", "gone.json"], "gone.json"),
    ],
)
def test_a_refusal_is_saved(cli, arguments, cause):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert cli(*arguments, *FLAGS).returncode == 2
    assert_all_say(cause)


def test_a_run_that_is_killed_says_that_it_did_not_finish(programs):
    Path("run.sh").write_text("echo $$ > new; mv new started; exec sleep 60")
    command = [programs / "tensorcmp", "fuzz", "sh run.sh", "true", "--input=x=f32:1", *FLAGS]
    with subprocess.Popen(command) as process:
        for _ in range(6000):
            if Path("started").exists():
                break
            time.sleep(0.01)
        process.kill()
    os.kill(int(Path("started").read_text()), signal.SIGKILL)
    assert_all_say("did not finish")


def test_running_out_of_memory_is_saved(programs, unsanitized):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (128 << 20, 128 << 20))

    entry = '"%d":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'
    header = ("{" + ",".join(entry % n for n in range(500_000)) + "}").encode()
    Path("many").write_bytes(len(header).to_bytes(8, "little") + header)
    command = [programs / "tensorcmp", "compare", "many", "r.npy", *FLAGS]
    assert subprocess.run([*command, "--threads=1"], preexec_fn=limit).returncode == 2
    assert_all_say("out of memory")


def test_no_input_is_touched_before_the_flags_are_understood(cli):
    before = {name: Path(name).read_bytes() for name in ("x.npy", "out.json")}
    for arguments in (
        ["compare", "--json", "x.npy", "r.npy"],
        ["show", "out.json", "--json=./out.json"],
        ["show", "out.json", "--json=out.json", "--bad"],
    ):
        assert cli(*arguments).returncode == 2
    assert cli("compare", "--help", *FLAGS).returncode == 0
    assert before == {name: Path(name).read_bytes() for name in before}


def test_a_report_is_replaced_whole_and_stays_private(cli):
    os.chmod("out.json", 0o600)
    with open("out.json") as reader:
        cli("compare", "x.npy", "gone.npy", "--json=out.json")
        assert json.load(reader)["verdict"] == "VERDICT_PASS"
    assert stat.S_IMODE(os.stat("out.json").st_mode) == 0o600
    assert not list(Path().glob(".*"))


def test_a_stream_gets_one_report(cli):
    assert cli("compare", "x.npy", "r.npy", "--json=/dev/stdout").stdout.count("formatVersion") == 1


def test_reports_may_lie_in_a_folder_that_is_compared(compare):
    os.mkdir("dump")
    os.rename("x.npy", "dump/x.npy")
    for _ in range(2):
        compare("dump", "r.npy", *(f"--{form}=dump/report.{form}" for form in FORMS))
