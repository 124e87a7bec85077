"""Manifests, and making a run's tensors the new reference."""

import hashlib
import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

OLD = {name: np.arange(1, 7, dtype="f4").reshape(2, 3) * n for n, name in enumerate("abc", 1)}
NEW = {"a": OLD["a"] + 1, "b": OLD["b"] + 1, "c": np.nextafter(OLD["c"], np.float32(0))}
FILES = ["x.safetensors", "r.safetensors"]
MANIFEST = "r.manifest.json"


@pytest.fixture(autouse=True)
def files(in_tmp_path):
    save_file(NEW, FILES[0])
    save_file(OLD, FILES[1], metadata={"format": "pt"})


@pytest.fixture
def approve(cli):
    """Compares, and then approves."""

    def run(job, *flags, status=0):
        cli("compare", *job, "--json=run.json")
        done = cli("approve", "run.json", "--yes", *flags)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def assert_holds(found, wanted):
    assert {k: (v.dtype, v.tolist()) for k, v in found.items()} == {
        k: (v.dtype, v.tolist()) for k, v in wanted.items()
    }


def test_the_failures_become_the_reference_and_the_rest_stays(approve, compare):
    os.chmod(FILES[1], 0o640)
    assert "approved 1 tensor" in approve(FILES, "--only=a")
    assert_holds(load_file(FILES[1]), OLD | {"a": NEW["a"]})
    assert "replace  b" in approve(FILES)
    assert_holds(load_file(FILES[1]), NEW | {"c": OLD["c"]})
    assert safe_open(FILES[1], "np").metadata() == {"format": "pt"}
    assert os.stat(FILES[1]).st_mode & 0o777 == 0o640
    compare(*FILES)
    assert "nothing to approve" in approve(FILES)
    assert sorted(os.listdir()) == ["r.safetensors", "run.json", "x.safetensors"]


def test_tensors_are_added_and_reshaped_but_removed_only_by_name(approve):
    changed = {"a": np.ones(2, "f2"), "c": OLD["c"], "d": np.ones(1)}
    save_file(changed, FILES[0])
    said = approve(FILES)
    assert "f32 [2, 3] -> f16 [2]" in said and "left as they are" in said
    assert_holds(load_file(FILES[1]), OLD | changed)
    assert "remove" in approve(FILES, "--only=b")
    assert_holds(load_file(FILES[1]), changed)
    assert "no tensor of the report matches 'z'" in approve(FILES, "--only=z", status=2)


@pytest.mark.parametrize(("answer", "result"), [(b"y\n", NEW | {"c": OLD["c"]}), (b"\n", OLD)])
def test_it_asks_first(cli, refusal, programs, answer, result):
    cli("compare", *FILES, "--json=run.json")
    command = [programs / "tensorcmp", "approve", "run.json"]
    unasked = subprocess.run(command, input="y\n", capture_output=True, text=True)
    assert unasked.returncode == 2 and "--yes" in unasked.stderr and "replace" in unasked.stdout
    assert_holds(load_file(FILES[1]), OLD)
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    subprocess.run(command, stdin=theirs, capture_output=True)
    os.close(ours), os.close(theirs)
    assert_holds(load_file(FILES[1]), result)


@pytest.mark.parametrize("path", FILES)
def test_a_file_that_changed_after_the_run_is_refused(cli, refusal, path):
    cli("compare", *FILES, "--json=run.json")
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns + 1))
    assert f"{path} is not as it was in the run" in refusal("approve", "run.json", "--yes")
    assert_holds(load_file(FILES[1]), OLD)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_new_nans_are_refused_unless_told(approve, bad):
    holed = OLD["a"].copy()
    holed[0, 0] = bad
    save_file(NEW | {"a": holed}, FILES[0])
    assert "--allow-nan" in approve(FILES, status=2)
    assert_holds(load_file(FILES[1]), OLD)
    approve(FILES, "--allow-nan")
    save_file(NEW | {"a": holed + 1}, FILES[0])
    assert "approved 1 tensor" in approve(FILES)  # The reference has that one already.
    save_file(NEW | {"a": holed[::-1].copy()}, FILES[0])
    approve(FILES, status=2)


def test_a_mask_hides_no_nan(approve):
    save_file(NEW | {"a": np.where(OLD["a"] > 1, NEW["a"], np.float32("nan"))}, FILES[0])
    np.save("valid.npy", OLD["a"] > 1)
    assert "--allow-nan" in approve([*FILES, "--mask=valid.npy"], status=2)


def test_a_format_that_is_not_written_is_replaced_whole_or_not_at_all(approve):
    np.savez("x.npz", **NEW), np.savez("r.npz", **OLD)
    before = Path("r.npz").read_bytes()
    assert "would also change 'b'" in approve(["x.npz", "r.npz"], "--only=a", status=2)
    assert "of another format" in approve([FILES[0], "r.npz"], status=2)
    assert Path("r.npz").read_bytes() == before
    assert "the whole file" in approve(["x.npz", "r.npz"])
    assert Path("r.npz").read_bytes() == Path("x.npz").read_bytes()


def test_a_folder_gets_renamed_and_permuted_tensors_from_merged_shards(cli, compare, tmp_path):
    Path("r").mkdir()
    for name, tensor in OLD.items():
        np.save(f"r/{name}", tensor)
    save_file({f"model.{name}": tensor.T.copy() for name, tensor in NEW.items()}, FILES[0])
    job = [FILES[0], "r", "--rename", r"^model\.=", "--permute=1,0"]
    for index in range(2):
        cli("compare", *job, f"--shard={index}/2", f"--json=shards/{index}.json")
    assert cli("merge", "shards", "--json=run.json").returncode == 1
    os.chdir("shards")
    assert cli("approve", "../run.json", "--yes").returncode == 0
    os.chdir(tmp_path)
    assert_holds({name: np.load(f"r/{name}.npy") for name in OLD}, NEW | {"c": OLD["c"]})
    compare(*job)


def test_a_report_without_a_run_is_refused(refusal):
    assert "run compare again" in refusal(
        "approve", Path(__file__).with_name("report_v1.json"), "--yes", "--only=*"
    )


def test_a_write_that_fails_changes_nothing(cli, programs):
    cli("compare", *FILES, "--json=run.json")
    limited = f"trap '' XFSZ; ulimit -f 0; {programs}/tensorcmp approve run.json --yes"
    done = subprocess.run(["bash", "-c", limited], capture_output=True, text=True)
    assert done.returncode == 2 and "r.safetensors" in done.stderr
    assert_holds(load_file(FILES[1]), OLD)
    assert len(os.listdir()) == 3


def test_a_manifest_stands_for_its_files_wherever_they_move(cli, compare):
    assert cli("manifest", FILES[1], f"--output=refs/{MANIFEST}").returncode == 0
    (file,) = json.loads(Path("refs", MANIFEST).read_text())["files"]
    assert file["path"] == "../r.safetensors"
    assert file["tensors"] == [
        {"name": n, "dtype": "f32", "shape": [2, 3], "sha256": hashlib.sha256(t).hexdigest()}
        for n, t in OLD.items()
    ]
    direct = compare(*FILES, status=1)
    Path("moved").mkdir()
    shutil.move("refs", "moved"), shutil.move(FILES[1], "moved")
    assert compare(FILES[0], f"moved/refs/{MANIFEST}", status=1) == direct


def test_a_file_that_no_longer_fits_its_manifest_is_an_error(cli, compare):
    cli("manifest", FILES[1], f"--output={MANIFEST}")
    save_file({"a": NEW["a"], "b": OLD["b"].ravel()}, FILES[1])
    errors = [s["error"]["message"] for s in compare(FILES[0], MANIFEST, status=2)["summaries"]]
    for error, cause in zip(errors, ["other bytes", "f32 [6]", "lacks the tensor"], strict=True):
        assert "no longer fits its manifest" in error and cause in error
    os.remove(FILES[1])
    assert (
        "not at hand" in compare(FILES[0], MANIFEST, status=2)["summaries"][0]["error"]["message"]
    )


@pytest.mark.parametrize(
    "flags", [[], ["--rule=auto"], ["--permute=1,0"], ["--threads=1", "--explain"]]
)
def test_one_changed_byte_of_a_large_tensor_is_noticed(cli, refusal, flags):
    tensor = np.ones((1500, 1500), "f4")
    np.save("x.npy", tensor), np.save("r.npy", tensor)
    cli("manifest", "r.npy", f"--output={MANIFEST}")
    tensor[700, 700] = np.nextafter(np.float32(1), np.float32(2))
    np.save("r.npy", tensor)
    for sides in (["x.npy", MANIFEST], [MANIFEST, "x.npy"]):
        assert "no longer fits" in refusal("compare", *sides, *flags)


def test_approving_updates_the_file_and_its_manifest(cli, approve, compare):
    cli("manifest", FILES[1], f"--output={MANIFEST}")
    assert f"the hashes in {MANIFEST}" in approve([FILES[0], MANIFEST])
    compare(FILES[0], MANIFEST)
    assert cli("manifest", FILES[1]).stdout == Path(MANIFEST).read_text()


def test_editors_habits_change_nothing(cli, compare):
    text = cli("manifest", FILES[1]).stdout
    Path(MANIFEST).write_text(
        "\ufeff" + json.dumps(json.loads(text), indent=4).replace("\n", "\r\n")
    )
    assert compare(FILES[0], MANIFEST, status=1) == compare(*FILES, status=1)
    Path(MANIFEST).write_text(text, encoding="utf-16")
    assert "UTF-16" in cli("compare", FILES[0], MANIFEST).stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('Manifest":1', 'Manifest":2', "use a newer one"),
        ('"dtype"', '"type"', "'type' is unknown"),
        ('"name":"a"', '"name":"a","name":"z"', "repeats the key"),
        ('"name":"a"', '"name":"b"', "'b'"),
        ('"sha256":"', '"sha256":"../', "hexadecimal"),
        ("[2,3]", "[2,-3]", "tensor 1"),
        ("[2,3]", "[" * 99 + "]" * 99, "nested too deeply"),
        ("r.safetensors", MANIFEST, "no file of tensors"),
        ('  {"name":"b"', '<<<<<<< HEAD\n  {"name":"b"', "line 4"),
    ],
)
def test_a_damaged_manifest_is_refused(cli, refusal, old, new, cause):
    Path(MANIFEST).write_text(cli("manifest", FILES[1]).stdout.replace(old, new))
    assert cause in refusal("compare", FILES[0], MANIFEST)
