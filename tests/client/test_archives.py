""".npz files, sharded safetensors, folders and raw bytes."""

import json
import os
import resource
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def names(report):
    return [summary["name"] for summary in report["summaries"]]


def random_arrays(seed):
    random = np.random.default_rng(seed)
    arrays = {}
    for number in range(8):
        dtype = random.choice(["f2", ">f4", "f8", "i1", ">u2", "i8", "?", "c8", ">c16"])
        shape = random.integers(0 if number == 0 else 1, 30, random.integers(0, 4))
        array = np.asarray(random.normal(size=shape) * 50).astype(np.int32).astype(dtype)
        arrays[f"слой {number}"] = array.T if number % 2 else array
    return arrays


def save_folder(folder, arrays):
    for name, array in arrays.items():
        os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
        np.save(f"{folder}/{name}.npy", array)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_the_report_of_the_same_arrays_in_npy(compare, save, seed):
    arrays = random_arrays(seed)
    save("x.npz", **arrays)
    save_folder("x", arrays)
    save_folder("r", {name: np.flip(array) for name, array in arrays.items()})
    assert compare("x.npz", "r", status=1) == compare("x", "r", status=1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_members_in_either_order_of_axes(compare, monkeypatch, save):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)  # Every size and offset is then Zip64's.
    array = np.arange(3001 * 1003, dtype=np.int32).reshape(3001, 1003) % 1009
    save("x.npz", c=array, fortran=np.asfortranarray(array))
    assert b"PK\x06\x06" in open("x.npz", "rb").read()[-200:]  # noqa: SIM115
    array[-1, -2] += 1
    save_folder("r", {"c": array, "fortran": array})
    for summary in compare("x.npz", "r", status=1)["summaries"]:
        assert [each["index"] for each in summary["mismatches"]] == [["3000", "1001"]]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_damaged_byte_of_an_npz_changes_a_value_unseen(cli, tmp_path, save):
    save("x.npz", w=np.arange(9, dtype=np.int16))
    whole = (tmp_path / "x.npz").read_bytes()
    os.mkdir("damaged")
    os.mkdir("sound")
    for at in range(len(whole)):
        (tmp_path / f"damaged/flip{at}.npz").write_bytes(
            whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]
        )
        (tmp_path / f"damaged/cut{at}.npz").write_bytes(whole[:at])
        for kind in ("flip", "cut"):
            os.link("x.npz", f"sound/{kind}{at}.npz")
    summaries = json.loads(cli("compare", "damaged", "sound", "--format=json").stdout)["summaries"]
    assert len(summaries) == 2 * len(whole)
    for summary in summaries:
        if summary["name"].startswith("cut") or summary["verdict"] != "VERDICT_PASS":
            assert f"damaged/{summary['name']}.npz: " in summary["error"]["message"]


def test_a_member_that_cannot_be_read_stops_only_itself(compare, refusal):
    for path in ("x.npz", "r.npz"):
        np.savez(path, good=np.ones(3), bad=np.array([{}]))
    report = compare("x.npz", "r.npz", status=2)
    assert [s["verdict"] for s in report["summaries"]] == ["VERDICT_PASS", "VERDICT_ERROR"]
    assert "tensor 'bad': actual: x.npz: its type '|O' (Python" in refusal(
        "compare", "x.npz", "r.npz"
    )
    assert names(compare("x.npz", "r.npz", "--exclude=bad")) == ["good"]


def test_a_member_that_claims_too_much_is_refused(refusal, tmp_path):
    np.savez_compressed("x.npz", w=np.zeros(9))
    whole = bytearray((tmp_path / "x.npz").read_bytes())
    size_at = whole.index(b"PK\x01\x02") + 24
    whole[size_at : size_at + 4] = (2**31).to_bytes(4, "little")
    (tmp_path / "x.npz").write_bytes(whole)
    assert "claims 2147483648 bytes" in refusal("inspect", "x.npz")


def save_shards(folder, arrays, count):
    os.mkdir(folder)
    files = {name: f"model-{i % count}.safetensors" for i, name in enumerate(arrays)}
    for file in set(files.values()):
        save_file({n: arrays[n] for n in arrays if files[n] == file}, f"{folder}/{file}")
    with open(f"{folder}/model.safetensors.index.json", "w") as index:
        json.dump({"metadata": {"total_size": 1}, "weight_map": files}, index)
    return f"{folder}/model.safetensors.index.json"


WEIGHTS = {name: np.full(3, i, np.float32) for i, name in enumerate("zyxwv")}


def test_the_sides_may_be_sharded_differently(compare):
    actual = save_shards("a", WEIGHTS | {"x": np.ones(3, np.float32)}, 2)
    report = compare(actual, save_shards("b", WEIGHTS, 3), status=1)
    assert [s["verdict"] == "VERDICT_FAIL" for s in report["summaries"]] == [0, 0, 1, 0, 0]
    assert names(report) == list("zyxwv")
    assert names(compare("a", "b", status=1)) == [f"model/{name}" for name in "zyxwv"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"u": "model-0.safetensors"}, "'u' is not in its shard"),
        ({"z": "model-1.safetensors"}, "'z' is not in its shard"),
        ({"x": "model-1.safetensors"}, "holds 'x', which the index does not list there"),
        ({"z": "gone.safetensors"}, "gone.safetensors: No such file"),
        ({"z": "../a/model-0.safetensors"}, "in the index's folder"),
        ({"z": 1}, "in the index's folder"),
        ({"z": "model.safetensors.index.json"}, "another index"),
    ],
)
def test_an_index_must_agree_with_its_shards(refusal, tmp_path, change, cause):
    index = tmp_path / save_shards("a", WEIGHTS, 2)
    index.write_text(
        json.dumps({"weight_map": json.loads(index.read_text())["weight_map"] | change})
    )
    assert cause in refusal("inspect", index)


def test_folders_pair_by_relative_name_in_natural_order(compare, tmp_path):
    order = ["block2/out", "block10/out", "layer2", "layer2.bias", "layer10"]
    save_folder("b", dict.fromkeys(order, np.arange(6, dtype=np.float32).reshape(2, 3)))
    for folder in ("a/block2", "a/block10", "a/.git"):
        os.makedirs(folder)
    values = np.load("b/layer2.npy")
    values.tofile("a/block2/out.BIN")
    np.savetxt("a/block10/out.csv", values, delimiter=",")
    np.savez("a/layer2.npz", values)
    os.link("b/layer2.npy", "a/layer2.bias")
    np.save("elsewhere.npy", values)
    os.symlink("../elsewhere.npy", "a/layer10.npy")
    for other in ("README.txt", "config.json", "._layer2.npz"):
        (tmp_path / "a" / other).write_text("Notes on this dump\n")
    report = compare("a", "b")
    assert names(report) == order
    assert report["notes"] == [
        "a: skipped what holds no results: '._layer2.npz', '.git', 'README.txt', 'config.json'"
    ]


def test_a_folder_hides_no_fault(compare, refusal, tmp_path):
    save_folder("a", dict.fromkeys(["twice", "good"], np.ones(2)))
    np.ones(2).tofile("a/twice.bin")
    (tmp_path / "a/empty.txt").touch()
    os.symlink("nowhere", "a/link.npy")
    shutil.copytree("a", "b", symlinks=True)
    errors = {s["name"]: s.get("error") for s in compare("a", "b", status=2)["summaries"]}
    assert errors.pop("good") is None
    causes = {"empty": "is empty", "link": "No such file", "twice": "'twice.bin' and 'twice.npy'"}
    assert all(cause in errors[name]["message"] for name, cause in causes.items())
    os.symlink(".", "a/loop")
    assert "'loop/' is a link to a folder that holds it" in refusal("inspect", "a")
    os.makedirs("deep" + "/d" * 70)
    assert "limit of 64 levels" in refusal("inspect", "deep")
    os.mkdir("none")
    assert "none: it holds no tensors" in refusal("compare", "none", "none")


def test_files_share_a_note(compare, tmp_path):
    save_folder("b", dict.fromkeys(map(str, range(12)), np.ones(1)))
    os.mkdir("a")
    for number in range(12):
        (tmp_path / f"a/{number}.txt").write_text("Title\n1")
    (note,) = compare("a", "b")["notes"]
    assert note.endswith("'9.txt' and 2 more: skipped the title or header before line 2")


def test_a_raw_file_with_no_partner_is_missing(compare):
    save_folder("b", {"out": np.ones(2)})
    os.mkdir("a")
    np.ones(2).tofile("a/output.bin")
    summaries = compare("a", "b", status=1)["summaries"]
    assert [summary["nearestName"] for summary in summaries] == ["output", "out"]


def test_two_folders_with_one_file_each_still_pair_by_name(compare):
    save_folder("a", {"x": np.ones(2)})
    save_folder("b", {"y": np.ones(2)})
    compare("a", "b", status=1)
    compare("a", "b/y.npy")


def test_a_folder_may_hold_more_files_than_may_be_open(programs):
    os.mkdir("a")
    for number in range(400):
        (np.savez_compressed if number % 2 else np.save)(f"a/{number}", np.ones((2, 2)).T)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    command = [programs / "tensorcmp", "compare", "a", shutil.copytree("a", "b")]
    assert b"400 passed" in subprocess.check_output(command, preexec_fn=limit)


def test_raw_bytes_take_what_they_lack_from_the_other_side(compare, refusal):
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    np.save("r.npy", values)
    np.savetxt("r.txt", values.ravel(), fmt="%d")
    values.tofile("x.out")
    values.astype(np.float16).tofile("half.bin")
    values.transpose(1, 2, 0).tofile("hwc.bin")
    compare("x.out", "r.npy")
    compare("r.npy", "x.out")
    compare("half.bin", "r.npy", "--dtype=f16")
    compare("hwc.bin", "r.npy", "--permute=HWC:CHW")
    compare("r.npy", "hwc.bin", "--permute=CHW:HWC")
    assert "f32 [2, 3, 4] needs 96 bytes of data, but there are 48" in refusal(
        "compare", "half.bin", "r.npy"
    )
    assert "needs --dtype and --shape" in refusal("compare", "x.out", "x.out")
    assert "needs --dtype" in refusal("compare", "x.out", "r.txt")


def test_inspect_lists_names_types_and_shapes(cli):
    np.savez("x.npz", **{"a\x1b[2J": np.ones((2, 1000), np.float16), "b": np.int8(1)})
    assert cli("inspect", "x.npz").stdout == (
        "tensor    type  shape      bytes\n"
        "a\\x1b[2J  f16   [2, 1000]  4,000\n"
        "b         i8    []             1\n"
        "npz: 2 tensors, 4,001 bytes\n"
    )
    listed = json.loads(cli("inspect", "x.npz", "--format=json").stdout)["tensors"]
    assert listed[0] == {"name": "a\x1b[2J", "dtype": "f16", "shape": [2, 1000], "sizeBytes": 4000}


def test_one_long_name_pads_no_other_row(cli):
    np.savez("x.npz", **{"n" * 3000: np.ones(1), "short": np.ones(1)})
    np.savez("r.npz", short=np.ones(1))
    for command in (["inspect", "x.npz"], ["compare", "x.npz", "r.npz"]):
        lines = cli(*command).stdout.splitlines()
        assert any("n" * 3000 in line for line in lines)
        assert all(len(line) < 100 for line in lines if "n" * 50 not in line)


def test_a_safetensors_file_with_too_many_tensors_is_refused(refusal):
    entry = b'"%d":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'
    header = b"{" + b",".join(entry % i for i in range(2**20 + 1)) + b"}"
    with open("x.safetensors", "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
    assert "limit of 1048576 tensors" in refusal("inspect", "x.safetensors")


def test_arrays_that_follow_one_another_in_a_npy_file_are_numbered(compare, refusal):
    arrays = [np.arange(6.0).reshape(2, 3).T, np.zeros(0, "i1"), np.float16(3)]
    with open("x.npy", "wb") as file:
        for array in arrays:
            np.save(file, array)
    np.savez("r.npz", **{str(n): array for n, array in enumerate(arrays)})
    assert names(compare("x.npy", "r.npz", "--rule=bitwise")) == ["0", "1", "2"]
    os.truncate("x.npy", os.path.getsize("x.npy") - 1)
    assert "array 2: the file is truncated" in refusal("compare", "x.npy", "r.npz")
