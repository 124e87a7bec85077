"""scripts/list_skips.py, on results as GoogleTest, pytest and ctest write them."""

import subprocess
import sys

import pytest

PASSED = '<testcase classname="Suite" name="Passes"/>'
SKIPPED = '<testcase classname="Suite" name="Skips"><skipped message="why"/></testcase>'


@pytest.fixture
def check(root, tmp_path):
    def run(expected="", **files):
        for name, cases in files.items():
            (tmp_path / f"{name}.xml").write_text(f"<testsuite>{cases}</testsuite>")
        (tmp_path / "expected").write_text(expected)
        command = [root / "scripts/list_skips.py", "default", tmp_path, tmp_path / "expected"]
        return subprocess.run([sys.executable, *command], capture_output=True, text=True)

    return run


def test_lists_an_expected_skip(check):
    done = check("# A comment.\n\ndef*  core:Suite.S*\n", core=PASSED + SKIPPED)
    assert (done.returncode, done.stdout) == (0, "skipped core:Suite.Skips\n")


@pytest.mark.parametrize("expected", ["", "address core:*", "default server:*", "# default *"])
def test_fails_on_any_other_skip(check, expected):
    done = check(expected, core=PASSED + SKIPPED)
    assert done.returncode == 1
    assert "core:Suite.Skips was skipped, which is not expected" in done.stderr


def test_a_disabled_test_is_a_skip(check):
    done = check(core='<testcase classname="Suite" name="DISABLED_It" status="notrun"/>')
    assert "core:Suite.DISABLED_It was skipped" in done.stderr


def test_finds_a_failure_beside_an_expected_skip(check):
    done = check("default *", core=SKIPPED + '<testcase name="Fails"><failure/></testcase>')
    assert (done.returncode, done.stderr) == (1, "default: core:Fails failed\n")


def test_fails_if_nothing_ran(check):
    assert "there are no results" in check().stderr
    done = check(core=PASSED, server="")
    assert (done.returncode, done.stderr) == (1, "default: server ran no test\n")
