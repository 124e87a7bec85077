"""The pytest plugin, in runs of its own."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

MODULE = """
import os, numpy as np, pytest
SHIFT = float(os.environ.get("SHIFT", 0))

def test_nest(golden_tensors):
    golden_tensors({"ids": np.int8([1, 2, 3]), "out": [np.arange(6000.0).reshape(2, -1).T + SHIFT]})

class TestNames:
    @pytest.mark.parametrize("text", ["a/b", "a_b", "../..", "x" * 300, "x" * 301])
    def test_each(self, golden_tensors, text):
        golden_tensors(np.float32(sum(text.encode())))
        golden_tensors(np.float32(len(text)), "length", atol=0)
"""


@pytest.fixture
def run(tmp_path):
    def run_pytest(*flags, module=MODULE, before=None, **variables):
        (tmp_path / "test_model.py").write_text(module)
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *flags]
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            preexec_fn=before,
        ).stdout

    return run_pytest


def test_a_golden_is_missing_then_saved_then_compared(run, tmp_path):
    printed = run()
    assert "6 failed" in printed and "is missing; pytest --update-golden-tensors" in printed
    assert not (tmp_path / "goldens").exists()
    printed = run("--update-golden-tensors")
    assert "6 passed" in printed and printed.count("updated ") == 11
    assert len(list((tmp_path / "goldens/test_model").iterdir())) == 11
    saved = load_file(tmp_path / "goldens/test_model/test_nest.safetensors")
    assert (saved["out[0]"] == np.arange(6000.0).reshape(2, -1).T).all()
    assert "6 passed" in run()
    printed = run(SHIFT="1")
    assert "1 failed" in printed and "6,000 of 6,000 elements" in printed
    assert run("--update-golden-tensors", SHIFT="1").count("updated ") == 1
    assert "6 passed" in run(SHIFT="1")


def test_a_group_in_the_tests_id_changes_no_path(run, tmp_path):
    run("--update-golden-tensors")
    # This is what pytest-xdist's workers do under --dist loadgroup.
    (tmp_path / "conftest.py").write_text(
        "def pytest_collection_modifyitems(items):\n"
        "    for item in items:\n"
        "        item._nodeid += '@gpu'\n"
    )
    assert "6 passed" in run()
    assert (tmp_path / "goldens/test_model/TestNames.test_each[a_b]~length.safetensors").exists()


def test_an_update_that_cannot_finish_leaves_the_old_golden(run, tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    run("--update-golden-tensors", "-k", "nest")
    (golden,) = (tmp_path / "goldens/test_model").iterdir()
    before = golden.read_bytes()
    assert "File too large" in run(
        "--update-golden-tensors", "-k", "nest", before=fill_the_disk, SHIFT="1"
    )
    assert list(golden.parent.iterdir()) == [golden] and golden.read_bytes() == before
    golden.write_bytes(before[:-1])
    assert "truncated" in run("-k", "nest")
    assert "1 passed" in run("--update-golden-tensors", "-k", "nest")


def test_nothing_passes_by_accident(run):
    module = "import numpy as np\n" + "".join(
        f"def test_{i}(golden_tensors): golden_tensors(@{i})\n" for i in range(3)
    )
    first = ["np.ones(2)", "{'a': np.ones(2), 'b': np.ones(2)}", "{'a': np.ones(2)}"]
    second = ["np.ones(2, 'f2')", "{'a': np.ones(2)}", "{'z': np.ones(2)}"]
    refused = ["{}", "np.ones(2, complex)", "1.0); golden_tensors(1.0"]

    def filled(values):
        return module.replace("@0", values[0]).replace("@1", values[1]).replace("@2", values[2])

    assert "3 passed" in run("--update-golden-tensors", module=filled(first))
    assert "3 failed" in run(module=filled(second))
    printed = run("--update-golden-tensors", module=filled(refused))
    assert all(cause in printed for cause in ["no tensors", "no type for c128", "used that golden"])


CASES = """
import os, numpy as np, pytest
BAD = "BAD" in os.environ
x = np.float32([1, 2, 3])
CASES = {
    "gradient": (x * (0 if BAD else 1e-6), {}),
    "hidden": (np.ma.array(x, mask=[BAD, 1, 0]), {"atol": 5}),
    "unhidden": (np.ma.array(x * [1, 0, 1], mask=[0, not BAD, 0]), {"atol": 5}),
    "outside_mask": ({"out": [x + [BAD, 0, 0]]}, {"mask": {"out": [x != 2]}}),
    "past_auto": (x * (1 + 1e-4 * BAD), {"rule": "auto"}),
    "ok_under_auto": (x * (1 + 1e-4 * BAD), {"rule": "auto", "precision": "bf16"}),
    "past_baseline": ({"out": [x + 0.3 * BAD]}, {"baseline": {"out": [x + 0.1]}}),
    "ok_beneath_hidden": (np.ma.array(x + [0, BAD, 0], mask=[0, 1, 0]), {}),
    "ok_beneath_mask": ({"out": [x + [0, BAD, 0]], "y": x}, {"mask": {"out": x != 2, "y": x > 0}}),
    "ok_by_name": ({"out": [x + [0, BAD, 0]]}, {"mask": {"out[0]": x != 2}}),
    "ok_within_baseline": (x + 0.1 * BAD, {"baseline": x + 0.1}),
}

@pytest.mark.parametrize("name", CASES)
def test_case(golden_tensors, name):
    golden_tensors(CASES[name][0], **CASES[name][1])
"""


def test_masks_and_baselines_are_nested_as_for_compare(run):
    assert "11 passed" in run("--update-golden-tensors", module=CASES)
    printed = run("-rf", module=CASES, BAD="1")
    assert "6 failed, 5 passed" in printed and "FAILED test_model.py::test_case[ok" not in printed


def test_an_update_never_replaces_finite_values_with_nans(run, tmp_path):
    module = """
import os, numpy as np, pytest
VALUE = float(os.environ["VALUE"])

@pytest.mark.parametrize("equal_nan", [False, True])
def test_one(golden_tensors, equal_nan):
    golden_tensors({"a": np.float32([VALUE, 1])}, equal_nan=equal_nan)

@pytest.mark.skipif(VALUE == 1, reason="")
def test_new(golden_tensors):
    golden_tensors(np.float32([VALUE]), equal_nan=True)
"""
    assert "2 passed" in run("--update-golden-tensors", module=module, VALUE="1")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.safetensors")}
    printed = run("--update-golden-tensors", module=module, VALUE="nan")
    for cause in ("fail against itself", "delete the file first", "no value is finite", "3 failed"):
        assert cause in printed
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.safetensors")}
