"""A real model that PyTorch has split four ways, as a checkpoint and as live DTensors."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from find_bad_layer import MODEL
from huggingface_hub import hf_hub_download

CHANGED = "transformer.h.3.mlp.c_fc.weight"
MASKS = "--exclude=*.attn.bias"


@pytest.fixture(scope="module")
def weights():
    return hf_hub_download(MODEL, "model.safetensors")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, weights):
    folder, script = tmp_path_factory.mktemp("ranks"), Path(__file__).with_name("four_ranks.py")
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    variables["PYTHONPATH"] = os.pathsep.join(
        map(os.path.abspath, variables["PYTHONPATH"].split(os.pathsep))
    )
    ranks = [
        subprocess.Popen([sys.executable, script, str(rank), weights], cwd=folder, env=variables)
        for rank in range(4)
    ]
    try:
        assert [rank.wait(600) for rank in ranks] == [0] * 4
        yield folder
    finally:
        for rank in ranks:
            rank.kill()
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def found(folder):
    each = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(4)]
    # Every shard has 64 MiB, and the whole tensor 256.
    assert max(own.pop("growth") for own in each) < 100
    assert all(own == each[0] for own in each)
    return each[0]


def the_failure(report):
    (failure,) = (each for each in report["summaries"] if each["verdict"] != "VERDICT_PASS")
    (element,) = failure["mismatches"]
    assert (failure["name"], element["index"]) == (CHANGED, ["5", str(2 * 768 + 6)])
    assert failure["diagnosis"]["actualHolder"] == element["actualHolder"]
    return element["actualHolder"]


def test_the_checkpoint(folder, weights, compare, cli):
    assert len(compare(folder / "same", weights, MASKS, "--rule=bitwise")["summaries"]) == 76
    report = compare(folder / "changed", weights, MASKS, "--exclude=step", "--explain", status=1)
    assert the_failure(report) == "rank 2 (__2_0.distcp)"
    assert "step" in cli("inspect", folder / "changed").stdout


def test_a_checkpoint_that_has_lost_a_file_or_its_end(folder, weights, refusal, tmp_path):
    for path in (folder / "same").iterdir():
        if path.name != "__1_0.distcp":
            (tmp_path / path.name).symlink_to(path)
    assert "__1_0.distcp: No such file" in refusal("compare", tmp_path, weights, MASKS)
    (tmp_path / "__1_0.distcp").write_bytes(bytes(1000))
    assert "__1_0.distcp: it is truncated" in refusal("compare", tmp_path, weights, MASKS)


def test_live_dtensors_give_every_rank_one_report(found):
    assert (found["same"]["verdict"], len(found["same"]["summaries"])) == ("VERDICT_PASS", 76)
    assert the_failure(found["changed"]) == "rank 2"
    for name in ("close", "matches"):
        assert (
            found[name].startswith("AssertionError")
            and "[5, 1542] in actual's rank 2" in found[name]
        )
    assert found["other split"] is found["uneven"] is found["partial"] is None


def test_what_cannot_be_compared_raises_on_every_rank(found):
    assert "'rank 0' and 'rank 3' differ" in found["diverged"]
    assert found["max"].startswith("TypeError") and "max" in found["max"]
    assert "rank 1 has other names" in found["other names"]
