"""scripts/gpu-check, in a bundle whose programs and tools only take notes."""

import re
import shutil
import signal
import subprocess
import tarfile
import time

import pytest

TOOLS = "bash awk cat cp date dirname grep gzip mkdir mktemp mv readlink rm sed sleep tail tar"
TOOLS += " timeout touch wc xargs kill"
# A file named after the program, in the folder `acts`, holds what it does besides.
STAND_IN = """#!/usr/bin/env bash
echo "${0##*/} $* pool=${XLA_PYTHON_CLIENT_PREALLOCATE:-}" >>"$HOME/calls"
[[ ! -f $HOME/acts/${0##*/} ]] || source "$HOME/acts/${0##*/}"
"""
BENCH = """echo "GPU: Stand-in, 1 SM"
echo "Preparing the data took 1.5 s of CPU time"
[[ $2 != --table ]] || echo "| row | 1 ms | 2 GB/s | 0.9 of a read |" >>"$3"
"""


class Bundle:
    def __init__(self, root, home):
        self.home, self.out = home, home / "out"
        for folder in ("bundle/checks", "layers", "acts", "path"):
            (home / folder).mkdir(parents=True)
        shutil.copy(root / "scripts/gpu-check", home / "bundle")
        for tool in TOOLS.split():
            if found := shutil.which(tool):
                (home / "path" / tool).symlink_to(found)
        tests = [
            f"{name}_test" for name in ("kernels", "core", "server", "client", "e2e", "layers")
        ]
        programs = [home / "bundle/checks" / name for name in (*tests, "bench", "with-server")]
        programs += [home / "path" / name for name in ("compute-sanitizer", "ncu", "python3")]
        for program in programs:
            program.write_text(STAND_IN)
            program.chmod(0o755)
        self.act("bench", BENCH)
        self.act("with-server", 'echo "the log of ${1##*/}" >"$1"; "${@:2}" address')

    def act(self, program, script):
        (self.home / "acts" / program).write_text(script)

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [self.home / "bundle/gpu-check", self.out, *arguments],
            env={"PATH": self.home / "path", "HOME": self.home} | variables,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, **variables):
        process = self.start(*arguments, **variables)
        self.output = process.communicate(timeout=300)[0]
        return process.returncode

    @property
    def calls(self):
        return (self.home / "calls").read_text()

    @property
    def page(self):
        return (self.out / "gpu-check.md").read_text()

    @property
    def results(self):
        return dict(re.findall(r"^\| (\S+) \| \d+ \| (.*) \|$", self.page, re.M))

    def log(self, name):
        with tarfile.open(self.out / "gpu-check.tar.gz") as archive:
            return archive.extractfile(f"gpu-check/{name}.log").read().decode()


@pytest.fixture
def bundle(root, tmp_path):
    return Bundle(root, tmp_path)


def test_runs_correctness_sanitizers_benchmarks_profiles_and_layers_in_that_order(bundle):
    assert bundle.run() == 0, bundle.output
    steps = list(bundle.results)
    phases = [
        ["card"],
        ["kernels", "core", "server", "client", "end-to-end", "torch", "cupy", "jax"],
        ["jax-default-pool"],
        ["memcheck-kernels", "memcheck-e2e", "racecheck-core", "synccheck-core"],
        ["benchmark", "benchmark-server", "benchmark-torch", "tuning"],
        ["profile-f32"],
        ["layers"],
    ]
    places = [place for phase in phases for place in sorted(map(steps.index, phase))]
    assert places == sorted(places)
    assert set(bundle.results.values()) == {"ok"}
    assert re.search(r"^python3 .* jax address pool=true$", bundle.calls, re.M)
    assert re.findall(r"--report-api-errors no \S*/(\w+)", bundle.calls) == ["e2e_test"]


def test_leaves_one_archive_with_each_servers_log_and_a_page(bundle):
    bundle.run()
    assert sorted(file.name for file in bundle.out.iterdir()) == [
        "gpu-check.md",
        "gpu-check.tar.gz",
    ]
    for step in ("torch", "torch-expandable", "cupy", "jax", "benchmark-server"):
        assert bundle.log(f"{step}.server") == f"the log of {step}.server.log\n"
    assert "The card: Stand-in, 1 SM." in bundle.page
    assert bundle.page.count("| row | 1 ms | 2 GB/s | 0.9 of a read |") == 3
    assert "Preparing the data took 6 s of CPU time." in bundle.page


def test_a_failure_is_shown_and_the_other_steps_still_run(bundle):
    bundle.act("core_test", "echo a wrong count; exit 1")
    assert bundle.run() == 1
    assert {step for step, result in bundle.results.items() if result != "ok"} == {"core"}
    assert "a wrong count" in bundle.output
    assert bundle.results["layers"] == "ok"


def test_stops_at_once_without_a_card(bundle):
    bundle.act("bench", "echo no usable GPU; exit 1")
    assert bundle.run() == 1
    assert bundle.results == {"card": "FAILED"}


def test_a_step_that_hangs_leaves_the_later_phases_their_time(bundle):
    bundle.act("kernels_test", "exec sleep 200")
    assert bundle.run("^(kernels|layers)$", TENSORCMP_CHECK_SECONDS="20") == 1
    assert bundle.results == {"card": "ok", "kernels": "FAILED: its time ran out", "layers": "ok"}


def test_a_run_that_is_cut_short_keeps_what_it_found(bundle):
    bundle.act("layers_test", 'echo half done; touch "$HOME/began"; exec sleep 200')
    process = bundle.start("^(core|layers)$")
    for _ in range(3000):
        if (bundle.home / "began").exists():
            break
        time.sleep(0.01)
    assert bundle.results == {"card": "ok", "core": "ok"}
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=100)
    assert process.returncode == 1
    assert bundle.results["layers"] == "FAILED: it was cut short"
    assert bundle.log("layers") == "half done\n"


def test_a_tool_that_is_missing_or_refuses_the_card_is_never_ok(bundle):
    (bundle.home / "path/ncu").unlink()
    bundle.act("compute-sanitizer", "echo '========= Error: Device not supported'")
    assert bundle.run("profile-f32|synccheck") == 0
    assert bundle.results["profile-f32"] == "not run: there is no ncu"
    assert bundle.results["synccheck-core"].startswith("not run")
    assert "with 2 steps not run" in bundle.output


@pytest.mark.parametrize("missing", ["layers", "bundle/checks/layers_test"])
def test_a_missing_part_of_the_bundle_fails(bundle, missing):
    (bundle.home / missing).rename(bundle.home / "elsewhere")
    assert bundle.run("layers") == 1
    assert bundle.results["layers"].startswith("FAILED")


def test_a_pattern_that_matches_no_step_fails(bundle):
    assert bundle.run("benchmrak") == 1
    assert "no step matches benchmrak" in bundle.output


def test_an_emulated_run_says_so_and_names_no_card(bundle):
    assert bundle.run(CUDASIM="1") == 0
    assert bundle.page.startswith("**Emulated, on no card.**")
    assert "Stand-in" not in bundle.page
