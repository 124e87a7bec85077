"""Real pretrained models. `./dev models` runs these, and downloads the models."""

import subprocess
import sys

import pytest
import torch
from dump_layers import TEXT
from find_bad_layer import BUGS, MODEL, honest, run_layers, run_with_bug
from transformers import AutoModelForCausalLM, AutoTokenizer

import tensorcmp

CAUSES = {"tile": "UNWRITTEN", "transpose": "PERMUTED", "doubling": "SCALED", "nan": "UNWRITTEN"}


@pytest.fixture(scope="module")
def runs():
    return {"expected": run_layers(torch.float32), "baseline": run_layers(torch.bfloat16)}


@pytest.mark.parametrize("metric", [None, "both", "maxAbs", "relativeL2"])
def test_another_summation_order_passes(runs, metric):
    other = run_layers(torch.bfloat16, lambda _: honest)
    assert not tensorcmp.compare(other, runs["baseline"], rule="exact")
    assert not tensorcmp.compare(other, runs["expected"])
    report = tensorcmp.compare(other, **runs, baseline_metric=metric)
    assert report, report


def test_the_first_tokens_large_values_hide_no_other_token(runs):
    zeroed = {name: layer.clone() for name, layer in runs["baseline"].items()}
    for layer in zeroed.values():
        layer[..., 1:, :] = 0
    assert all(s.reasons == ["REASON_AUTO"] for s in tensorcmp.compare(zeroed, **runs).summaries)


@pytest.mark.parametrize("layer", ["0.mlp.c_fc", "1.attn.c_attn", "3.attn.c_proj", "4.mlp.c_proj"])
@pytest.mark.parametrize("bug", BUGS)
def test_the_baseline_names_the_layer(runs, bug, layer):
    name = f"transformer.h.{layer}"
    report = tensorcmp.compare(run_with_bug(bug, name), **runs, explain=True)
    assert report.total.first_failure.name == report.total.largest_jump.layer.name == name
    findings = report.summaries[report.total.first_failure.pair_id].diagnosis.findings
    # The tail has more terms than the text has tokens, so its rank does not show.
    wanted = [f"CAUSE_{CAUSES[bug]}"] if bug in CAUSES else []
    assert [finding.cause for finding in findings[:1]] == wanted


def test_onnx_runtime_agrees_with_torch_until_a_weight_changes(root, tmp_path):
    command = [sys.executable, root / "examples/onnx_against_torch.py", "--keep", tmp_path]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert printed.startswith("As published:\n5 of 5 seeds passed\n")
    assert printed.endswith("0 of 5 seeds passed\n")
    assert (tmp_path / "seed-4/inputs.safetensors").exists()


def test_the_recipe_for_logits(recipe):
    tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt")
    with torch.no_grad():
        expected, actual = (
            AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype)(**tokens).logits
            for dtype in (torch.float32, torch.bfloat16)
        )
    shifts = torch.linspace(-500, 500, expected.shape[1])[:, None]
    for logits in (actual, expected):
        top = logits.topk(2)
        swapped = logits.scatter(-1, top.indices, top.values.flip(-1))
        assert recipe("Two engines' logits", a=logits, b=expected) == [True]
        assert recipe("Two engines' logits", a=logits + shifts) == [True]
        assert recipe("Two engines' logits", a=swapped) == [False]
        assert recipe("Two engines' logits", a=logits * 1.25) == [False]
        assert tensorcmp.compare(swapped, expected, rule="none", require="cosine>=0.9999")
