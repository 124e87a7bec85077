"""tensorcmp fuzz, with small shell scripts as the programs."""

import json
import shlex
import time
from pathlib import Path

import numpy as np
import pytest

COPY = "cp {in}/x.npy {out}/y.npy"
INPUT = "--input=x=f32:4,8"

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def script(body):
    """It gets the two folders, and the seed."""
    Path("run.sh").write_text(body)
    return "sh run.sh {in} {out} {seed}"


def wrong_at(seeds):
    np.save("zeros.npy", np.zeros((4, 8), "f4"))
    return script(
        f'case $3 in {seeds}) cp zeros.npy "$2/y.npy";; *) cp "$1/x.npy" "$2/y.npy";; esac'
    )


def kept():
    return sorted(path.name for path in Path("tensorcmp-fuzz").glob("*"))


def test_seeds_that_pass_leave_nothing_unless_asked(cli):
    done = cli("fuzz", COPY, COPY, INPUT)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "PASS  10 of 10 seeds passed")
    assert not list(Path().iterdir())
    assert cli("fuzz", COPY, COPY, INPUT, "--seed=7", "--seeds=2", "--keep-all").returncode == 0
    assert kept() == ["seed-7", "seed-8"]


def test_a_failing_seed_is_kept_and_its_command_repeats_it(cli):
    done = cli("fuzz", wrong_at("3|5"), COPY, INPUT, "--seeds", "7", "--explain")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "FAIL  5 of 7 seeds passed")
    assert "Never written" in done.stdout
    assert kept() == ["seed-3", "seed-5"]
    cli("generate", "x.npy", INPUT, "--seed=5")
    for path in ("inputs/x.npy", "expected/y.npy"):
        assert Path("tensorcmp-fuzz/seed-5", path).read_bytes() == Path("x.npy").read_bytes()
    again = cli(*shlex.split(done.stdout.split("to repeat it: ")[-1].splitlines()[0])[1:])
    assert again.stdout.startswith("seed 5: failed")
    assert again.stdout.endswith("0 of 1 seed passed\n")
    assert kept() == ["seed-3", "seed-5", "seed-5.2"]


def test_it_takes_the_rule_auto(cli):
    done = cli("fuzz", wrong_at("1"), COPY, INPUT, "--seeds=2", "--rule=auto", "--precision=tf32")
    assert "tf32 rounding explains" in done.stdout
    assert kept() == ["seed-1"]


def test_reports_hold_every_seed(cli):
    done = cli("fuzz", wrong_at("1"), COPY, INPUT, "--seeds=2", "--format=json", "--junit=out.xml")
    summaries = json.loads(done.stdout)["summaries"]
    assert [(s["name"], s["verdict"][8:]) for s in summaries] == [
        ("seed 0: y", "PASS"),
        ("seed 1: y", "FAIL"),
    ]
    assert 'failures="1"' in Path("out.xml").read_text()


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('cp "$1/x.npy" "$2/y.npy"; kill -SEGV $$', "crashed with signal 11"),
        (
            'cp "$1/x.npy" "$2/y.npy"; echo out of memory >&2; exit 3',
            "status 3; its last line is: out of",
        ),
        ("true", "wrote nothing"),
        (': > "$2/y.npy"', "y.npy"),
    ],
)
def test_a_command_that_goes_wrong_is_an_error(refusal, body, cause, side):
    commands = [COPY]
    commands.insert(side, script(body))
    assert cause in refusal("fuzz", *commands, INPUT)
    assert kept() == ["seed-0"]


def test_two_commands_that_write_nothing_do_not_agree(refusal):
    assert "wrote nothing" in refusal("fuzz", "true", "true", INPUT)
    empty = script('mkdir "$2/sub"')
    refusal("fuzz", empty, empty, INPUT)
    assert "could not start 'no-such-program'" in refusal("fuzz", "no-such-program", COPY, INPUT)


def test_a_hang_ends_with_its_children(refusal):
    hang = script("sleep 100 & echo $! > child; wait")
    assert "did not end within 2s" in refusal("fuzz", hang, COPY, INPUT, "--command-timeout=2s")
    status = Path("/proc", Path("child").read_text().strip(), "status")
    for _ in range(500):
        try:
            if "zombie" in status.read_text():
                return
        except OSError:
            return
        time.sleep(0.01)
    pytest.fail("the command's child still runs")


def test_every_output_counts(cli):
    more = script('cp "$1/x.npy" "$2/y.npy"; cp "$1/x.npy" "$2/z.npy"')
    assert cli("fuzz", COPY, more, INPUT, "--seeds=1").returncode == 1
    assert cli("fuzz", more, COPY, INPUT, "--seeds=1").returncode == 1


def test_a_command_that_overwrites_its_input_misleads_nobody(cli):
    np.save("zeros.npy", np.zeros((4, 8), "f4"))
    spoiler = script('cp zeros.npy "$1/x.npy"; cp zeros.npy "$2/y.npy"')
    assert cli("fuzz", spoiler, COPY, INPUT, "--seeds=1").returncode == 1


def test_no_shell_sees_a_name(cli, refusal):
    folder = "a b;$(touch marker)'{seed}"
    assert (
        cli("fuzz", COPY, COPY, INPUT, "--seeds=1", "--keep", folder, "--keep-all").returncode == 0
    )
    assert [path.name for path in Path().iterdir()] == [folder]
    assert "no shell runs it" in refusal("fuzz", "cat {in}/x.npy > {out}/y.npy", COPY, INPUT)
    assert "would check nothing" in refusal("fuzz", COPY, COPY, INPUT, "--seeds=0")


@pytest.mark.parametrize(
    ("kind", "name", "flags"),
    [("raw", "x.bin", ["--dtype=f32", "--shape=4,8"]), ("safetensors", "inputs.safetensors", [])],
)
def test_other_input_formats(cli, kind, name, flags):
    copy = f"cp {{in}}/{name} {{out}}"
    done = cli("fuzz", copy, copy, INPUT, "--seeds=1", f"--input-format={kind}", *flags)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("recipe", ["uniform:0,0", "count"])
def test_a_reference_of_only_zeros_or_nans_tests_nothing(refusal, recipe):
    np.save("nans.npy", np.full(3, np.nan))
    command = COPY if recipe != "count" else script('cp nans.npy "$2/y.npy"')
    flags = [f"--input=x=f32:3:{recipe}", "--seeds=2", "--equal-nan"]
    assert "the seeds tested nothing" in refusal("fuzz", command, command, *flags)
