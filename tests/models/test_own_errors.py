"""The rule auto and check_layers on a GPT-2 and a Llama, which `./dev models` downloads."""

import contextlib
import dataclasses
from typing import Any

import pytest
import torch
from dump_layers import TEXT
from transformers import AutoModelForCausalLM, AutoTokenizer

import tensorcmp

# Each has a norm with its epsilon's name, an activation, a square matrix and any other.
MODELS = {
    "distilbert/distilgpt2": (
        "transformer.h.2.ln_2", "eps", "transformer.h.4.mlp.act", "transformer.h.1.attn.c_proj",
        "transformer.h.3.mlp.c_fc",
    ),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (
        "model.layers.5.input_layernorm", "variance_epsilon", "model.layers.9.mlp.act_fn",
        "model.layers.17.self_attn.o_proj", "model.layers.24.mlp.up_proj",
    ),
}  # fmt: skip


@dataclasses.dataclass
class Loaded:
    name: str
    tokens: Any
    reference: Any
    plain: Any
    other: Any  # It adds its products in another order.

    def record(self, model):
        with torch.no_grad(), tensorcmp.record(model) as layers:
            model(**self.tokens)
        return layers

    def check(self):
        return tensorcmp.check_layers(self.other, self.reference, **self.tokens)


def in_three_parts(layer):
    def forward(x):
        weight = layer.weight.T if isinstance(layer, torch.nn.Linear) else layer.weight
        parts = zip(x.chunk(3, -1), weight.chunk(3), strict=True)
        start = 0 if layer.bias is None else layer.bias.float()
        return sum((a.float() @ b.float() for a, b in parts), start).to(x.dtype)

    return forward


@pytest.fixture(scope="module", params=MODELS)
def loaded(request):
    def load(dtype):
        return AutoModelForCausalLM.from_pretrained(request.param, dtype=dtype).eval()

    other = load(torch.bfloat16)
    for layer in other.modules():
        if type(layer).__name__ in ("Conv1D", "Linear"):
            layer.forward = in_three_parts(layer)
    tokens = AutoTokenizer.from_pretrained(request.param)(TEXT, return_tensors="pt")
    tokens = {name: each[:, :16] for name, each in tokens.items()}
    return Loaded(request.param, tokens, load(torch.float32), load(torch.bfloat16), other)


@contextlib.contextmanager
def replaced(module, name, value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, value)
        yield


def test_honest_layers_pass_with_a_baseline(loaded):
    actual, expected, baseline = map(loaded.record, (loaded.other, loaded.reference, loaded.plain))
    assert not tensorcmp.compare(actual, baseline, rule="exact")
    summaries = tensorcmp.compare(actual, expected, baseline=baseline).summaries
    assert sum(s.verdict != "VERDICT_PASS" for s in summaries) <= 0.005 * len(summaries)


def test_an_honest_model_has_no_faulty_module(loaded):
    result = loaded.check()
    assert result and not result.skipped, result


def test_four_faults_are_each_found_in_their_own_module(loaded):
    names = MODELS[loaded.name]
    norm, act, square, scaled = (loaded.other.get_submodule(n) for n in names if "." in n)
    seen = []
    with norm.register_forward_pre_hook(lambda _, args: seen.append(args[0])):
        loaded.record(loaded.other)
    # This epsilon shrinks a typical token's output by 5%.
    epsilon = 0.108 * float(seen[0].float().var(-1).median())
    with (
        replaced(norm, names[1], epsilon),
        replaced(act, "forward", torch.relu),
        replaced(square, "weight", torch.nn.Parameter(square.weight.T.contiguous())),
        replaced(scaled, "weight", torch.nn.Parameter(scaled.weight * 1.05)),
    ):
        result = loaded.check()
    assert set(result.faulty) == {name for name in names if "." in name}
    around = [name for name in result.failed if name not in [*result.faulty, "output"]]
    assert all(any(each.startswith(f"{name}.") for each in result.faulty) for name in around)
