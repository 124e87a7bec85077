"""The manual's recipes pass honest output and fail bugs. tests/models has the one for logits."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

import tensorcmp

SEEDS = range(4)


@pytest.mark.parametrize("seed", SEEDS)
def test_attention_with_padding_and_a_causal_mask(recipe, seed):
    torch.manual_seed(seed)
    q, k, v = torch.randn(3, 4, 8, 256, 64).bfloat16()
    valid = torch.arange(256) < torch.tensor([256, 200, 77, 5])[:, None]
    rows = valid[:, None, :, None]

    def attend(dtype, diagonal=0, keys=valid):
        allowed = torch.ones(256, 256, dtype=torch.bool).tril(diagonal) & keys[:, None, None, :]
        return scaled_dot_product_attention(*(t.to(dtype) for t in (q, k, v)), attn_mask=allowed)

    def passes(out):
        garbage = 1e4 * torch.randn_like(out) / torch.randint_like(out, 50)
        out = torch.where(rows, out, garbage)
        return recipe("A kernel", out=out, ref=attend(torch.float64), valid=rows) == [True]

    honest = attend(torch.bfloat16)
    assert passes(honest)
    tile = honest.clone()
    tile[0, 3, 240:, 48:] = 0
    assert not passes(tile)
    assert not passes(attend(torch.bfloat16, diagonal=1))
    assert not passes(attend(torch.bfloat16, diagonal=-1))
    assert not passes(attend(torch.bfloat16, keys=valid & valid.roll(-1, 1)))


def network(seed):
    torch.manual_seed(seed)
    blocks = (nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 128), nn.GELU()) for _ in range(4))
    return nn.Sequential(nn.Linear(64, 128), *blocks, nn.Linear(128, 10)), 200 * torch.randn(96, 64)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_model_with_int8_weights(recipe, seed):
    model, inputs = network(seed)

    def dump(change):
        own = copy.deepcopy(model)
        for layer in own.modules():
            if isinstance(layer, nn.Linear):
                scales = layer.weight.abs().amax(1, keepdim=True) / 127
                layer.weight.data = change((layer.weight / scales).round()) * scales
        with torch.no_grad(), tensorcmp.record(own) as layers:
            own(inputs)
        return layers

    with torch.no_grad(), tensorcmp.record(model) as expected:
        model(inputs)
    assert all(recipe("A quantized model", int8=dump(lambda q: q), f32=expected))
    for bug in (lambda q: q.clamp(-64, 63), lambda q: q * 1.25, lambda q: q + 16):
        assert not recipe("A quantized model", int8=dump(bug))[0]
