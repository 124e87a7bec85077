"""Nothing in a folder or an archive is passed over where a difference could hide in it."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def folders():
    for side in "ab":
        os.mkdir(side)
        np.save(f"{side}/x.npy", np.ones(2))


def errors(report):
    return {s["name"]: s["error"]["message"] for s in report["summaries"] if "error" in s}


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


UNREADABLE = {
    "model.gz": (b"\x1f\x8b\x08", "gzip"),
    "deep/out.pkl": (b"\x80\x04\x95", "plain pickle"),
    "scores.json": (b'{"loss": 0.5}', "no known format"),
    ".hidden/.output": (b"\1", "no known format"),
    "labels.txt": (b"cat dog", "no row of numbers"),
}


def test_an_unreadable_file_must_be_the_same_on_both_sides(compare, folders):
    for name, (start, _) in UNREADABLE.items():
        put(f"a/{name}", start + b"x")
    for sides in ("ab", "ba"):
        found = errors(compare(*sides, status=2))
        assert all("the other side lacks it" in found[name] for name in UNREADABLE)
    for name, (start, _) in UNREADABLE.items():
        put(f"b/{name}", start + b"y")
    found = errors(compare("a", "b", status=2))
    for name, (_, cause) in UNREADABLE.items():
        assert all(
            part in found[name] for part in (f"a/{name}: ", cause, "other bytes", "--exclude")
        )
    compare("a", "b", *(f"--exclude={name}" for name in UNREADABLE))
    shutil.copytree("a", "b", dirs_exist_ok=True)
    (note,) = compare("a", "b")["notes"]
    assert "the same bytes on both sides" in note and all(name in note for name in UNREADABLE)


def test_equal_unreadable_files_alone_are_no_pass(refusal):
    put("a/model.plan", b"ftrt")
    put("b/model.plan", b"ftrt")
    assert "nothing to compare" in refusal("compare", "a", "b")


def test_companions_are_listed_and_hide_no_tensor(compare, folders):
    companions = ["README.md", "config.json", "merges.txt", "tokenizer.json", "vocab.txt"]
    for name in companions:
        put(f"a/{name}", b"1 2")
    (note,) = compare("a", "b")["notes"]
    assert note.endswith(", ".join(f"'{name}'" for name in companions))
    for name in ("readme.npy", ".x.npy", ".dump/y.npy"):
        os.makedirs(Path("a", name).parent, exist_ok=True)
        np.save(f"a/{name}", np.ones(1))
    assert len(compare("a", "b", status=1)["summaries"]) == 4


def test_a_member_of_an_npz_that_is_no_array_counts(compare):
    for side, text in zip("abc", ["1", "1", "2"], strict=True):
        np.savez(side, w=np.ones(1))
        with zipfile.ZipFile(f"{side}.npz", "a") as archive:
            archive.comment = b"PK\5\6 is no end here"
            archive.writestr("scores.txt", text)
    compare("a.npz", "b.npz")
    assert "other bytes" in errors(compare("a.npz", "c.npz", status=2))["scores.txt"]


def archive(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize("zip64_limit", [2**31, 100])
def test_several_archives_in_one_file_are_refused(compare, refusal, monkeypatch, zip64_limit):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)
    one = archive(w=np.ones(3))
    put("r.npz", one)
    with open("appended.npz", "wb") as file:
        np.savez(file, w=np.zeros(3))
        np.savez(file, w=np.ones(3))
    put("same.npz", one + archive(w=np.zeros(3)))
    put("longer.distcp", archive(v=np.zeros(30)) + one)
    put("trailing.npz", one + bytes(100))
    for name in ("appended.npz", "same.npz", "longer.distcp", "trailing.npz"):
        assert "several zip archives" in refusal("compare", name, "r.npz")
    put("x.npz", one)
    compare("x.npz", "r.npz")


def test_one_file_on_both_sides_is_refused(compare, refusal, folders):
    os.symlink("a/x.npy", "soft.npy")
    os.link("a/x.npy", "hard.npy")
    for other in ("a/x.npy", "./b/../a/x.npy", "soft.npy", "hard.npy", "a"):
        assert "the same file is on both sides" in refusal("compare", "a/x.npy", other)
    compare("a", "b", "--baseline=a")
    for side in "ab":
        os.symlink("../hard.npy", f"{side}/y.npy")
    assert "tensor 'y': actual: the same file" in refusal("compare", "a", "b")


def test_different_parts_of_one_file_may_be_compared(compare):
    np.savez("both.npz", out=np.ones(2), ref=np.ones(2))
    put("names.txt", b"out ref\nref out")
    compare("both.npz", "both.npz", "--name-map=names.txt")
    np.save("symmetric.npy", np.eye(2))
    compare("symmetric.npy", "symmetric.npy", "--permute=1,0")


def test_inspect_names_what_it_cannot_read(cli, folders):
    put("a/model.plan", b"ftrt")
    done = cli("inspect", "a", "--format=json")
    assert done.returncode == 0 and "'model.plan'" in json.loads(done.stdout)["notes"][0]
