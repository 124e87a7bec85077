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


NARROW_TYPES = {
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "f6e2m3": ml_dtypes.float6_e2m3fn,
    "f6e3m2": ml_dtypes.float6_e3m2fn,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
}


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_every_byte_decodes_as_in_ml_dtypes(read_back, tmp_path, name):
    values = np.arange(256, dtype=np.uint8).view(NARROW_TYPES[name])
    np.save(tmp_path / "x.npy", values)
    read_back(tmp_path / "x.npy", values, name, f"--dtype={name}", "--equal-nan")


@pytest.mark.parametrize("name", ["f4e2m1", "i4", "u4"])
def test_raw_4_bit_elements_are_packed_or_not_as_their_size_says(read_back, tmp_path, name):
    codes = np.arange(33, dtype=np.uint8) * 7 % 16
    padded = np.append(codes, np.uint8(0))
    for stored in (codes, padded[::2] | padded[1::2] << 4):
        stored.tofile(tmp_path / "x.bin")
        read_back(tmp_path / "x.bin", codes.view(NARROW_TYPES[name]), name, f"--dtype={name}")


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_complex_figures_are_numpys(compare, tmp_path, dtype):
    parts = np.random.default_rng(1).normal(size=(4, 30, 41))
    r = parts[0] + 1j * parts[1]
    x = np.asfortranarray((r + 1e-3 * (parts[2] + 1j * parts[3])).astype(dtype))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "r.npy", r)
    report = compare(tmp_path / "x.npy", tmp_path / "r.npy", "--rtol=1e-3", "--atol=1e-4", status=1)
    (summary,) = report["summaries"]
    d = x - r
    assert int(summary["mismatchCount"]) == (~np.isclose(x, r, 1e-3, 1e-4)).sum()
    assert int(summary["maxRel"]["flatIndex"]) == (abs(d) / abs(r)).argmax()
    assert summary["maxAbs"]["value"] == pytest.approx(abs(d).max(), rel=1e-15)
    assert complex(summary["maxAbs"]["expectedText"]) == r.flat[abs(d).argmax()]
    assert summary["metrics"]["mae"] == pytest.approx(abs(np.stack([d.real, d.imag])).mean())
    assert summary["metrics"]["relativeL2"] == pytest.approx(np.linalg.norm(d) / np.linalg.norm(r))
    assert "maxUlp" not in summary
