"""Shards, the reports that join them, and what a report says of its run."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

VERSION_1 = Path(__file__).with_name("report_v1.json")
JOB = ["x.safetensors", "r.safetensors", "--require=total.mae<0.01"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def save_job(seed=0, count=12):
    """Some tensors fail, one has a NaN, and each side has one that the other lacks."""
    rng = np.random.default_rng(seed)
    expected = {f"t{n}": rng.normal(size=rng.integers(0, 9000)).astype("f4") for n in range(count)}
    actual = {name: r + (rng.random() < 0.3) * np.float32(0.1) for name, r in expected.items()}
    actual["t0"] = np.full_like(actual["t0"], np.nan)
    save_file(actual | {"extra": np.ones(2)}, "x.safetensors")
    save_file(expected | {"lost": np.ones(2)}, "r.safetensors")


@pytest.fixture
def shards(cli):
    def run(count, *more, folder="shards", job=JOB):
        for index in range(count):
            done = cli(
                "compare", *job, f"--shard={index}/{count}", f"--json={folder}/{index}.json", *more
            )
            assert done.returncode < 2, done.stderr
        return [json.loads(Path(f"{folder}/{index}.json").read_text()) for index in range(count)]

    return run


@pytest.fixture
def merge(cli):
    def run(*arguments, status=1):
        done = cli("merge", *arguments, "--format=json")
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 2), (2, 5), (3, 17)])
def test_merged_shards_are_the_single_run(cli, compare, shards, merge, seed, count):
    save_job(seed)
    shards(count, "--list-mismatches=3")
    merged = merge("shards")
    assert [run["shard"] for run in merged.pop("runs")] == [f"{k}/{count}" for k in range(count)]
    assert [Path(file["path"]).name for file in merged.pop("files")] == JOB[:2]
    assert merged == compare(*JOB, "--list-mismatches=3", status=1)
    for form in ("text", "csv"):
        whole = cli("compare", *JOB, "--list-mismatches=3", f"--format={form}")
        assert cli("merge", "shards", f"--format={form}").stdout == whole.stdout


def test_a_gate_on_the_total_is_judged_only_by_the_merge(shards, merge):
    save_file({"a": np.ones(9), "b": np.full(9, 2.0)}, "x.safetensors")
    save_file({"a": np.ones(9), "b": np.ones(9)}, "r.safetensors")
    job = [*JOB[:2], "--atol=2", "--require=total.mae<0.6"]
    assert [each["verdict"] for each in shards(2, job=job)] == ["VERDICT_PASS"] * 2
    assert merge("shards", status=0)["total"]["gates"][0]["value"] == 0.5
    assert len(merge("shards", "--require=total.mae<0.4")["total"]["gates"]) == 2
    shards(2, "--require=total.mae<0.4", job=job)
    merge("shards")


def test_shards_are_balanced_by_bytes_and_read_nothing_else(shards, cli):
    sizes = {"huge": 80_000} | {f"t{n}": 10_000 for n in range(16)}
    for path in ("x.npz", "r.npz"):
        np.savez(
            path,
            **{name: np.full(size, 7.0 if name == "huge" else 1) for name, size in sizes.items()},
        )
    job = ["x.npz", "r.npz"]
    names = [[each["name"] for each in shard["summaries"]] for shard in shards(3, job=job)]
    assert [sum(map(sizes.get, each)) for each in names] == [80_000] * 3
    # Only a reader of the huge tensor can notice that its CRC no longer fits.
    whole = Path("x.npz").read_bytes()
    Path("x.npz").write_bytes(whole[:400_000] + b"\1" + whole[400_001:])
    assert [cli("compare", *job, f"--shard={k}/3").returncode for k in range(3)] == [2, 0, 0]


def test_a_missing_repeated_or_unfinished_shard_is_named(shards, refusal, cli):
    save_job()
    shards(4)
    Path("old.json").write_text(VERSION_1.read_text())
    shutil.move("shards/2.json", "two.json")
    assert "no report has come for shard '2/4'" in refusal("merge", "shards", "--json=old.json")
    assert json.loads(Path("old.json").read_text())["verdict"] == "VERDICT_ERROR"
    assert "shard 1/4 is repeated" in refusal("merge", "shards", "two.json", "shards/1.json")
    cli("compare", "gone", "r.safetensors", "--shard=2/4", "--json=shards/2.json")
    said = refusal("merge", "shards")
    assert "'2/4'" in said and "shards/2.json" in said and "gone" in said
    Path("shards/2.json").write_text(Path("two.json").read_text()[:-200])
    assert "shards/2.json" in refusal("merge", "shards")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shard=1/4"], "another number of shards"),
        (["--shard=1/3", "--atol=9"], "other tensors, options or references"),
        (["--shard=1/3", "--exclude=t3"], "other tensors, options or references"),
        (["--shard=1/3", "--label=job=other"], "foreign to the job"),
        ([], "foreign to the job"),
    ],
)
def test_a_foreign_shard_is_named(shards, cli, refusal, flags, cause):
    save_job()
    shards(3)
    cli("compare", *JOB, *flags, "--json=shards/1.json")
    said = refusal("merge", "shards")
    assert "shards/1.json" in said and cause in said


def test_a_shard_left_from_last_night_is_foreign(shards, refusal, merge):
    save_job()
    shards(3, folder="old")
    os.utime("x.safetensors", (1, 1))
    shards(3)
    shutil.copy("old/0.json", "shards")
    assert "shards/0.json: shard 0/3 is foreign" in refusal("merge", "shards")
    merge("shards", "--allow-copies")


def test_a_shard_that_has_lost_a_tensor_is_refused(shards, refusal):
    save_job()
    report = shards(2)[0]
    report["summaries"] = [
        each for each in report["summaries"] if each["verdict"] != "VERDICT_PASS"
    ]
    Path("shards/0.json").write_text(json.dumps(report))
    refusal("merge", "shards")


@pytest.mark.parametrize("shard", ["3/3", "1", "-1/2", "0/0", "a/b", "1/2/3", "0/99999999999"])
def test_a_shard_that_cannot_be_is_refused(refusal, shard):
    save_job()
    assert "shard" in refusal("compare", *JOB, f"--shard={shard}")


@pytest.mark.parametrize("listed", ["bert\nold\n", "\ufeff# Tonight\r\n bert \r\n\r\nold"])
def test_jobs_are_merged_against_a_list(shards, merge, refusal, compare, listed):
    save_job()
    shards(2, "--label=job=bert")
    shutil.copy(VERSION_1, "old.json")
    Path("jobs.txt").write_text(listed)
    merged = merge("shards", "old.json", "--jobs=jobs.txt")
    parts = {"bert": compare(*JOB, status=1), "old": json.loads(VERSION_1.read_text())}
    assert [(each["name"], each["verdict"]) for each in merged["summaries"]] == [
        (f"{job}/{each['name']}", each["verdict"])
        for job in parts
        for each in parts[job]["summaries"]
    ]
    assert merged["total"]["gates"][0]["gate"] == "bert: total.mae<0.01"
    assert "for the job 'old'" in refusal("merge", "shards", "--jobs=jobs.txt")
    assert "'old' is not on the list" in refusal("merge", "shards", "old.json", "--job=bert")
    assert "repeats the job" in refusal("merge", "old.json", "old.json")


def test_an_empty_list_of_jobs_is_refused(refusal):
    Path("jobs.txt").write_text("# None yet.\n")
    assert "jobs.txt" in refusal("merge", VERSION_1, "--jobs=jobs.txt")


def test_a_report_of_version_1_merges_into_itself(merge):
    merged, old = merge(VERSION_1), json.loads(VERSION_1.read_text())
    assert (merged["summaries"], merged["verdict"]) == (old["summaries"], old["verdict"])


def test_a_report_says_when_and_on_what_it_ran(cli, start_server, tmp_path):
    save_job()
    Path("p.toml").write_text("version = 1")
    flags = ["--policy=p.toml", "--label=commit=a=<b>", "--json=r.json", "--html=r.html"]
    for server in ([], ["--server", start_server().address]):
        before = datetime.now(UTC).replace(microsecond=0)
        cli("compare", *JOB, *flags, *server, CUDA_VISIBLE_DEVICES="")
        report = json.loads(Path("r.json").read_text())
        (run,) = report["runs"]
        started = datetime.fromisoformat(run["startTime"])
        assert (
            before <= started and 0 < run["seconds"] < (datetime.now(UTC) - before).total_seconds()
        )
        assert (run["backend"], run["policy"]) == ("cpu", str(tmp_path / "p.toml"))
        assert (
            run["labels"] == [{"key": "commit", "value": "a=<b>"}] and "thread" in run["devices"][0]
        )
        assert run.get("server") == (server[1] if server else None)
        for file, role in zip(report["files"], ("actual", "expected"), strict=True):
            found = Path(file["path"]).stat()
            assert (file["role"], file["sizeBytes"]) == (role, str(found.st_size))
            assert file["modifiedNanos"] == str(found.st_mtime_ns)
    assert "a=<b>" in cli("show", "r.json").stderr and "a=<b>" not in Path("r.html").read_text()
    assert cli("compare", *JOB, "--label=a=1", "--label=a=2").stderr.endswith("given twice\n")
