"""HDF5 files, as h5py writes them."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def write(path, **datasets):
    """A dataset is an array, or the arguments of create_dataset."""
    with h5py.File(path, "w") as file:
        for name, dataset in datasets.items():
            file.create_dataset(name, **dataset if isinstance(dataset, dict) else {"data": dataset})


def by_name(report):
    return {summary["name"]: summary for summary in report["summaries"]}


def test_every_type_has_its_bits_in_either_byte_order(compare):
    rng, arrays = np.random.default_rng(0), {}
    for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "c8", "c16"):
        for order, name in (("<", code), (">", f"big/{code}")):
            arrays[name] = np.frombuffer(rng.bytes(96), order + code).reshape(2, -1)
    arrays |= {"bool": np.array([True, False]), "scalar": np.float32(3), "none": np.ones((0, 2))}
    arrays["bf16"] = np.arange(4).astype(ml_dtypes.bfloat16).view("V2")
    np.savez("ref.npz", **arrays)
    write("plain.h5", **arrays)
    write("chunked", **{k: {"data": v, "chunks": v.ndim > 0 or None} for k, v in arrays.items()})
    for path in ("plain.h5", "chunked"):
        assert len(compare(path, "ref.npz", "--rule=bitwise")["summaries"]) == len(arrays)


@pytest.mark.parametrize("seed", range(4))
def test_any_chunks_and_filters_give_the_same_elements(compare, seed):
    rng, arrays, datasets = np.random.default_rng(seed), {}, {}
    filters = [{}, {"compression": "gzip"}, {"compression": "gzip", "shuffle": True}]
    filters += [{"fletcher32": True}, {"scaleoffset": 0}]
    for n in range(30):
        shape = rng.integers(1, 14, rng.integers(1, 5))
        chunks = tuple(rng.choice([1, rng.integers(1, size + 3)]) for size in shape)
        arrays[f"t{n}"] = rng.integers(0, 10**6, shape, "i4")
        more = {"chunks": chunks, "maxshape": [None] * len(shape)} | filters[n % len(filters)]
        datasets[f"t{n}"] = {"data": arrays[f"t{n}"]} | more
    arrays["szip"] = rng.integers(0, 99, (64, 64), "i4")
    datasets["szip"] = {"data": arrays["szip"], "compression": "szip"}
    for name, chunks in (("unwritten", None), ("unwritten chunks", (2, 2))):
        arrays[name] = np.full((3, 5), 7, "f4")
        datasets[name] = {"shape": (3, 5), "dtype": "f4", "fillvalue": 7, "chunks": chunks}
    write("x.h5", **datasets), np.savez("ref.npz", **arrays)
    assert len(compare("x.h5", "ref.npz", "--rule=bitwise")["summaries"]) == len(arrays)


def test_groups_links_and_numeric_attributes_have_names(cli, compare):
    for path, scale in (("a.h5", 0.5), ("b.h5", 0.25)):
        with h5py.File(path, "w", userblock_size=512) as file:
            file["layers/10/vars/0"], file["layers/2/vars/0"] = np.ones(3), np.arange(2)
            file["tied"], file["again"] = file["layers/2"], h5py.SoftLink("/layers/10/vars/0")
            file["layers/up"] = file["layers"]
            file["layers/2/vars/0"].attrs.update(scale=scale, unit="volts")
    found = by_name(compare("a.h5", "b.h5", status=1))
    names = ["layers/2/vars/0", "layers/2/vars/0@scale", "layers/10/vars/0", "tied/vars/0"]
    assert list(found) == ["again", *names, "tied/vars/0@scale"]
    assert found["layers/2/vars/0@scale"]["maxAbs"]["value"] == 0.25
    arrays = {name: np.ones(3) for name in ("again", "layers/10/vars/0")}
    np.savez("ref.npz", **arrays, **{name: np.arange(2) for name in (names[0], names[3])})
    assert "@scale" in compare("a.h5", "ref.npz")["notes"][0]
    assert "HDF5" in cli("inspect", "a.h5", "--format=json").stdout


def test_what_cannot_be_read_is_named_and_no_other_file_is_opened(compare):
    os.mkfifo("other")  # Opening it would never return.
    with h5py.File("x.h5", "w") as file:
        file["fine"], file["text"], file["records"] = [1.0], "hello", np.zeros(2, "i4,f4")
        file["link"], file["dangling"] = h5py.ExternalLink("other", "/y"), h5py.SoftLink("/gone")
        file["through"] = h5py.SoftLink("/link/z")
        file.create_dataset("external", (2,), "f4", external="other")
        file.create_dataset("lzf", data=np.zeros(99), compression="lzf")
        file.create_dataset("vast", (2**20, 2**20), "f4", chunks=(64, 64))
        layout = h5py.VirtualLayout((2,), "f4")
        layout[:] = h5py.VirtualSource("other", "y", (2,))
        file.create_virtual_dataset("virtual", layout)
    Path("y.h5").write_bytes(Path("x.h5").read_bytes())
    found = by_name(compare("x.h5", "y.h5", status=2))
    assert found.pop("fine")["verdict"] == "VERDICT_PASS"
    causes = {"text": "strings", "records": "records", "dangling": "cannot read it"}
    causes |= {"link": "another file", "through": "another file", "lzf": "filter 32000 ('lzf')"}
    causes |= {"external": "other files", "virtual": "other files", "vast": "limit of 4294967296"}
    assert found.keys() == causes.keys()
    assert [name for name in found if causes[name] not in found[name]["error"]["message"]] == []


def test_damage_is_an_error(cli, refusal):
    values = np.arange(4096.0)
    np.save("y.npy", values)
    write("x.h5", y={"data": values, "compression": "gzip"})
    content = Path("x.h5").read_bytes()
    Path("cut.h5").write_bytes(content[:-100])
    assert "cut.h5: the HDF5 library cannot read it: truncated" in refusal("inspect", "cut.h5")
    Path("text.h5").write_text("hello")
    assert "signature not found" in refusal("inspect", "text.h5")
    rng = np.random.default_rng(0)
    for _ in range(40):
        damaged = np.frombuffer(content, "u1").copy()
        damaged[rng.integers(8, len(content), 12)] ^= 0x55
        damaged.tofile("x.h5")
        done = cli("compare", "x.h5", "y.npy", "--rule=bitwise")
        assert done.returncode in (1, 2) and "HDF5-DIAG" not in done.stderr


def test_a_chunk_that_is_shorter_than_its_checksum_is_an_error(cli):
    np.save("y.npy", np.arange(8.0))
    write("x.h5", y={"data": np.arange(8.0), "chunks": (4,), "fletcher32": True})
    assert cli("compare", "x.h5", "y.npy").returncode == 0
    with h5py.File("x.h5", "r+") as file:
        file["y"].id.write_direct_chunk((4,), b"abc")
    assert "shorter than its checksum" in cli("compare", "x.h5", "y.npy").stderr


def test_deep_groups_are_refused(refusal):
    with h5py.File("deep.h5", "w") as file:
        file["/".join("g" * 70)] = [1]
    assert "limit of 64 levels" in refusal("inspect", "deep.h5")


@pytest.mark.parametrize("chunks", [(64, 4096), (6000, 16)])
def test_a_large_dataset_takes_little_memory(programs, unsanitized, chunks):
    values = np.zeros((6000, 4096), "f4")
    np.save("y.npy", values)
    values[5999, 17] = 1
    write("x.h5", y={"data": values, "chunks": chunks, "compression": 1})
    limited = ["prlimit", f"--data={90 << 20}", programs / "tensorcmp", "compare", "--threads=1"]
    done = subprocess.run([*limited, "x.h5", "y.npy", "--format=json"], capture_output=True)
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["summaries"][0]["maxAbs"]["index"] == ["5999", "17"]
