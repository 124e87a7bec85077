"""Files as NumPy, ml_dtypes and safetensors write them."""

import json
import subprocess

import ml_dtypes
import numpy as np
import pytest
from numpy.lib import format as npy
from safetensors.numpy import save_file

NUMPY_TYPES = {"f64": "f8", "f32": "f4", "f16": "f2", "bool": "?"} | {
    f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)
}
ML_TYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
}


@pytest.fixture
def read_back(programs, tmp_path):
    """Checks that a file holds `values` in the type `name`. Returns what went to standard error."""

    def check(path, values, name, *flags):
        reference = tmp_path / "reference.npy"
        np.save(reference, np.array(values, np.float64, order="C"))
        command = [programs / "tensorcmp", "compare", path, reference, "--rule=exact", *flags]
        run = subprocess.run([*command, "--format=json"], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr + run.stdout
        (summary,) = json.loads(run.stdout)["summaries"]
        assert summary["actualDtype"] == f"DATA_TYPE_{name.upper()}"
        assert int(summary["elementCount"]) == values.size
        return run.stderr

    return check


def sample(dtype, shape=(3, 5, 7)):
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_every_numpy_type(read_back, tmp_path, name, byte_order):
    values = sample(byte_order + NUMPY_TYPES[name])
    np.save(tmp_path / "x.npy", values)
    assert read_back(tmp_path / "x.npy", values, name) == ""


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (2, 1, 3)])
def test_every_npy_version(read_back, tmp_path, version, shape):
    values = sample("f4", shape)
    with open(tmp_path / "x.npy", "wb") as file:
        npy.write_array(file, values, version)
    read_back(tmp_path / "x.npy", values, "f32")


@pytest.mark.parametrize("shape", [(1201, 1003), (3, 700_001), (400_001, 3), (7, 30, 1, 101, 53)])
def test_fortran_order_across_several_reads(read_back, tmp_path, shape):
    values = np.asfortranarray(sample(">i2", shape))
    np.save(tmp_path / "x.npy", values)
    read_back(tmp_path / "x.npy", values, "i16")


@pytest.mark.parametrize(
    ("name", "flags", "note"),
    [("bf16", [], True), ("bf16", ["--dtype=bf16"], False), ("f8e5m2", [], False),
     ("f8e4m3fn", ["--dtype=f8e4m3fn"], False)],
)  # fmt: skip
def test_ml_dtypes(read_back, tmp_path, name, flags, note):
    values = sample(ML_TYPES[name])
    np.save(tmp_path / "x.npy", values)
    assert ("read as bf16" in read_back(tmp_path / "x.npy", values, name, *flags)) == note


@pytest.mark.parametrize(("name", "dtype"), (NUMPY_TYPES | ML_TYPES).items())
def test_every_safetensors_type(read_back, tmp_path, name, dtype):
    values = sample(dtype)
    save_file({"слой.0": values}, tmp_path / "x.safetensors", metadata={"format": "np"})
    read_back(tmp_path / "x.safetensors", values, name)
