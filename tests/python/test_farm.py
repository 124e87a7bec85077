"""Files, pairing, shards, merges and diffs in Python."""

import json
import os
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
from figures import figures

import tensorcmp

EXPECTED = {f"layer{n}": np.arange(1, 7, dtype="f4").reshape(2, 3) * n for n in range(1, 8)}
ACTUAL = EXPECTED | {"layer3": EXPECTED["layer3"] + 1}

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def verdicts(report):
    return {each.name: each.verdict == "VERDICT_PASS" for each in report.summaries}


@pytest.mark.parametrize("path", ["r.safetensors", "r.npz", "r.pt", "r", "r.manifest.json"])
def test_load_gives_what_the_command_reads(cli, compare, path):
    tensorcmp.save("x.safetensors", ACTUAL), tensorcmp.save("r.safetensors", EXPECTED)
    np.savez("r.npz", **EXPECTED), os.mkdir("r")
    torch.save({name: torch.from_numpy(each) for name, each in EXPECTED.items()}, "r.pt")
    for name, each in EXPECTED.items():
        np.save(f"r/{name}", each)
    cli("manifest", "r.npz", "--output=r.manifest.json")
    loaded = tensorcmp.load(path)
    assert {name: each.numpy().tolist() for name, each in loaded.items()} == {
        name: each.tolist() for name, each in EXPECTED.items()
    }
    report = tensorcmp.compare(ACTUAL, loaded)
    assert json.loads(figures(report)) == compare("x.safetensors", path, status=1)
    assert {file.role for file in report.files} == {"expected"}
    tensorcmp.assert_close(loaded["layer1"].torch(), torch.from_numpy(EXPECTED["layer1"]))
    tensorcmp.assert_close(EXPECTED, loaded)
    with pytest.raises(AssertionError, match="layer3"):
        tensorcmp.assert_matches(ACTUAL, loaded)


def test_load_takes_raw_bytes_and_names_what_it_cannot_open():
    values = np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3)
    values.tofile("r.bin")
    (tensor,) = tensorcmp.load("r.bin", dtype="bf16", shape=(2, 3)).values()
    assert (tensor.dtype, tensor.shape, tensor.numpy().tobytes()) == (
        "bf16",
        (2, 3),
        values.tobytes(),
    )
    assert tensorcmp.compare(values, tensorcmp.load("r.bin"), rule="bitwise")
    with pytest.raises(tensorcmp.Error, match=r"gone\.npy"):
        tensorcmp.load("gone.npy")


@pytest.mark.parametrize(
    "options",
    [
        {"rename": {r"^net\.(\d)": r"layer\1"}},
        {"name_map": {f"net.{n}": f"layer{n}" for n in range(1, 8)}},
        {"by_position": True},
    ],
)
def test_the_commands_pairing(client, options):
    actual = {name.replace("layer", "net."): each.T for name, each in ACTUAL.items()}
    report = client.compare(
        actual, EXPECTED, permute=(1, 0), include="layer[2-4]", exclude=["*4"], **options
    )
    assert verdicts(report) == {"layer2": True, "layer3": False}
    assert client.compare(np.arange(6), np.arange(6).reshape(2, 3), reshape=True)
    with pytest.raises(ValueError, match="matches"):
        client.compare(ACTUAL, EXPECTED, include="lair*")


def test_shards_merge_into_the_single_run(client, cli):
    options = {"require": "total.mae<0.1", "labels": {"commit": 42}}
    parts = [client.compare(ACTUAL, EXPECTED, shard=(k, 3), **options) for k in range(3)]
    for k, part in enumerate(parts):
        with open(f"{k}.json", "w") as file:
            file.write(part.to_json())
    merged = tensorcmp.merge([parts[0], "1.json", tensorcmp.Report.load("2.json")])
    assert not merged and figures(merged) == figures(client.compare(ACTUAL, EXPECTED, **options))
    assert merged.to_json() == cli("merge", ".", "--format=json").stdout
    assert merged.runs[2].labels == {"commit": "42"}
    with pytest.raises(ValueError, match="shard '1/3'"):
        tensorcmp.merge(parts[::2])
    jobs = {"good": client.compare(EXPECTED, EXPECTED), "bad": merged}
    assert not verdicts(tensorcmp.merge(jobs, jobs=list(jobs)))["bad/layer3"]
    with pytest.raises(ValueError, match="the job 'third'"):
        tensorcmp.merge(jobs, jobs=[*jobs, "third"])


def test_diff(root):
    old, new = tensorcmp.compare(EXPECTED, EXPECTED), tensorcmp.compare(ACTUAL, EXPECTED)
    worse = tensorcmp.diff(old, new)
    assert not worse and tensorcmp.diff(new, old)
    assert [(each.kind, each.name) for each in worse.changes] == [
        ("CHANGE_KIND_NEWLY_FAILS", "layer3")
    ]
    assert all(
        "layer3" in text
        for text in (str(worse), worse.to_markdown(), worse.to_html(), worse.to_json())
    )
    version_1 = root / "tests/client/report_v1.json"
    assert tensorcmp.diff(version_1, tensorcmp.Report.load(version_1)).changes == []
    with pytest.raises(tensorcmp.Error, match=r"gone\.json"):
        tensorcmp.diff("gone.json", new)


def test_an_array_meets_a_stored_reference_or_a_file_range(start_server, cli, tmp_path):
    tensorcmp.save("r.safetensors", EXPECTED)
    cli("manifest", "r.safetensors", "--output=r.manifest.json")
    address = start_server(
        "--store", tmp_path / "store", "--store-size=1MB", "--allow-dir", tmp_path
    ).address
    client = tensorcmp.Client(address, expected_file_ranges=True)
    for path, route in {
        "r.manifest.json": "ROUTE_STORE",
        "r.safetensors": "ROUTE_FILE_RANGE",
    }.items():
        report = client.compare(ACTUAL, tensorcmp.load(path))
        assert verdicts(report) == {name: name != "layer3" for name in EXPECTED}
        assert {(s.actual_route, s.expected_route) for s in report.summaries} == {
            ("ROUTE_STREAM", route)
        }


def test_the_manuals_farm_page(root, start_server, tmp_path):
    page = (root / "docs/farm.md").read_text()
    (tmp_path / "record.py").write_text(re.search(r"```python\n([^`]*)```", page)[1])
    server = start_server(*re.search(r"```sh\ntensorcmp-server (.*)", page)[1].split())
    steps = re.findall(r"```sh\n([^`]*)```\n\n```\n([^`]*)```", page)
    script, shown = ("".join(parts) for parts in zip(*steps, strict=True))
    path = f"{os.environ['PYTHONPATH']}/bin:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    variables = os.environ | {"PATH": path, "TENSORCMP_SERVER": server.address}
    run = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=variables)
    assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), run.stdout), (
        run.stdout + run.stderr
    )
    assert len(os.listdir("references")) == 4
