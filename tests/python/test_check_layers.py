"""check_layers, on a small model that does what makes hooks hard."""

import copy

import pytest
import torch
from torch import nn

import tensorcmp


class Cache:
    def __init__(self):
        self.seen = [torch.full((24, 32), 0.3)]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(32), nn.Linear(32, 32)
        self.act, self.drop = nn.ReLU(inplace=True), nn.Dropout(0.2)

    def forward(self, x, *, cache, fill):
        cache.seen.append(self.drop(self.act(self.mix(self.norm(x)))))
        x += sum(cache.seen)
        return {"x": x, "more": (None, (x + fill).softmax(-1)), "best": x.argmax(-1)}


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stem, self.stats, self.block = nn.Linear(16, 32), nn.BatchNorm1d(32), Block()
        self.head = nn.Linear(32, 32)

    def forward(self, x, scale=1):
        x, cache = self.stats(self.stem(x.mul_(scale))), Cache()
        fill = torch.full_like(x, torch.finfo(x.dtype).min)
        for _ in range(2):
            x = self.block(x, cache=cache, fill=fill.triu(1))["x"]
        return self.head(x)


X = tensorcmp.generate({"x": "f32:24,16"}, framework="torch")["x"]


def check(damage=None, dtype=torch.bfloat16, **options):
    actual = Model().to(dtype)
    if damage:
        with torch.no_grad():
            damage(actual)
    return tensorcmp.check_layers(actual, Model(), X, scale=2, **options)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_an_honest_model_has_no_faulty_module(dtype):
    result = check(dtype=dtype)
    assert result and not result.faulty and not result.skipped, result
    calls = list(result.reports)
    assert calls[:3] == ["stem", "stats", "block.norm"]
    assert calls[-4:] == ["block.drop#2", "block#2", "head", "output"]
    names = [summary.name for summary in result.reports["block"].summaries]
    assert names == ["block['x']", "block['more'][1]", "block['best']"]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("stem", lambda model: model.stem.weight.mul_(1.05)),
        ("block.norm", lambda model: setattr(model.block.norm, "eps", 0.1)),
        ("block.act", lambda model: setattr(model.block, "act", nn.SiLU())),
        ("head", lambda model: model.head.weight.copy_(model.head.weight.T.clone())),
    ],
)
def test_only_the_damaged_module_is_faulty(name, damage):
    result = check(damage)
    assert not result and result.faulty == [name]
    assert set(result.failed) <= {name, name.split(".")[0], "output"}
    assert str(result).endswith(f"faulty: {name}")


def test_a_fault_between_modules_is_their_parents():
    def damage(model):
        model.block.register_forward_pre_hook(lambda _, args: (args[0] * 1.1,))

    assert check(damage).faulty == ["block"]


def test_nothing_is_changed():
    models, x = (Model().bfloat16(), Model()), X.clone()
    before = copy.deepcopy([model.state_dict() for model in models])
    state = torch.get_rng_state()
    assert tensorcmp.check_layers(*models, x, 2)
    assert tensorcmp.compare([model.state_dict() for model in models], before, rule="bitwise")
    assert x.equal(X) and torch.get_rng_state().equal(state)
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in models[1].modules())


def test_modules_that_actual_has_fused_are_judged_as_one():
    expected = nn.Sequential(nn.Sequential(nn.Identity(), nn.GELU()))
    result = tensorcmp.check_layers(nn.Sequential(nn.GELU()), expected, X)
    assert result and result.skipped == ["0.0", "0.1"]
    assert tensorcmp.check_layers(nn.Sequential(nn.ReLU()), expected, X).faulty == ["0"]


def test_two_attentions_may_take_their_masks_in_different_forms():
    class Attention(nn.Module):
        def forward(self, x, mask):
            if mask is None:
                return nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True), None
            weights = (x @ x.T / 4 + mask).softmax(-1)
            return weights @ x, weights

    class Outer(nn.Module):
        def __init__(self, mask):
            super().__init__()
            self.attention, self.mask = Attention(), mask

        def forward(self, x):
            return self.attention(x, mask=self.mask)[0]

    fused, plain, shifted = (
        Outer(m) for m in (None, *(torch.full((24, 24), -1e9).triu(k) for k in (1, 2)))
    )
    for models in ((fused, plain), (plain, fused)):
        result = tensorcmp.check_layers(*models, X)
        assert result, result
    assert tensorcmp.check_layers(shifted, fused, X).faulty == ["attention"]


def test_an_overflow_that_the_baseline_shares_is_still_a_fault():
    expected = nn.Sequential(nn.Linear(16, 16))
    nn.init.constant_(expected[0].weight, 60000)
    assert tensorcmp.check_layers(copy.deepcopy(expected).half(), expected, X).faulty == ["0"]


def test_filters_and_refusals():
    assert list(check(include="block.*", exclude=["*.act", "*.drop", "*.norm"]).reports) == [
        "block.mix",
        "block.mix#2",
    ]
    with pytest.raises(ValueError, match="no module was judged"):
        check(exclude="*")
    with pytest.raises(tensorcmp.Error, match="the module 'output' cannot run"):
        check(lambda model: setattr(model, "forward", lambda: None))
    with pytest.raises(TypeError, match="actual_model must be a torch"):
        tensorcmp.check_layers(abs, Model(), X)
