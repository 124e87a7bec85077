"""Results as Polygraphy saves them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from polygraphy.comparator import RunResults

import tensorcmp

pytestmark = pytest.mark.usefixtures("in_tmp_path")
OUTPUTS = {'z "array": \\': np.arange(700_001, dtype="f4"), "array": np.eye(3, dtype=bool).T}
OUTPUTS |= {"tensor": torch.arange(6).bfloat16().reshape(2, 3).T, "none": np.ones(0, "i1")}


def save(path, *runners):
    results = RunResults()
    for number, iterations in enumerate(runners):
        results.add(iterations, runner_name=f"{path}-runner-N{number}-01/01/27-02:00:00")
    results.save(path)


def names(report):
    return [summary["name"] for summary in report["summaries"]]


def test_one_runs_outputs_have_their_own_names(compare):
    save("x.json", [OUTPUTS])
    tensorcmp.save("r.safetensors", OUTPUTS)
    assert names(compare("r.safetensors", "x.json", "--rule=bitwise")) == list(OUTPUTS)
    text = json.dumps(json.loads(Path("x.json").read_text()), indent="\t").replace("\n", "\r\n")
    Path("x.json").write_text("\ufeff" + text)
    compare("r.safetensors", "x.json", "--rule=bitwise")


def test_runners_and_iterations_are_numbered(compare):
    runs = [[{"y": np.full(2, 10.0 * runner + n)} for n in range(2)] for runner in range(2)]
    save("r.json", *runs)
    runs[1][0]["y"][1] = 0
    save("x.json", *runs)
    report = compare("x.json", "r.json", status=1)
    assert names(report) == ["runner0/0/y", "runner0/1/y", "runner1/0/y", "runner1/1/y"]
    assert report["total"]["firstFailure"]["name"] == "runner1/0/y"


def test_damage_is_named(refusal):
    save("x.json", [{"y": np.ones(900)}])
    np.save("r.npy", np.ones(900))
    text = Path("x.json").read_text()
    for content, cause in {
        text[:5000]: "truncated",
        text[:5000] + "    " + text[5004:]: "base64 is damaged",
        text[:5000] + text[5004:]: "truncated",
        '{"lst": ' + "[" * 99_999: "nested too deeply",
    }.items():
        Path("x.json").write_text(content)
        assert cause in refusal("compare", "x.json", "r.npy")
