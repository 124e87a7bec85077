"""Races masks, atol_rms and the rule auto against the default path, and logits against PyTorch."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from racing import Contender, race
from rivals import Case

import tensorcmp

_MASK_TARGET, _AUTO_TARGET, _LOGITS_TARGET = 1 / 1.5, 1 / 3, 3


def race_masks(name: str, case: Case) -> None:
    """The tensors are attention scores of 16 heads."""
    side = math.isqrt(case.expected.numel() // 16)
    x, r = (each.view(16, side, side) for each in (case.actual, case.expected))
    default = case.ours()._replace(name="the default path", target=_MASK_TARGET)
    causal = torch.ones(side, side, dtype=torch.bool).tril()
    rows = {
        "random": {"mask": torch.rand(x.shape) < 0.5},
        "causal": {"mask": causal},
        "padded-rows": {"mask": torch.rand(16, side, 1) < 0.8},
        "ignore-below": {"ignore_below": 0.0},
    }

    def run(options: Any) -> Contender:
        kept = options["mask"].expand(x.shape) if "mask" in options else (x > 0) | (r > 0)
        rest = Case(x[kept], r[kept])
        masked = x.numel() - rest.expected.numel()
        return Contender(
            "tensorcmp",
            lambda: tensorcmp.compare(x, r, **options).summaries[0],
            lambda got: (
                (got.masked_count, got.mismatch_count) == (masked, rest.mismatches)
                and math.isclose(got.metrics.rms, rest.rms)
            ),
        )

    for kind, options in rows.items():
        race(f"mask/{name}/{kind}", run(options), default)
    rms = float(r.double().square().mean().sqrt())
    twice = Contender(
        "tensorcmp",
        lambda: tensorcmp.compare(x, r, atol_rms=1).summaries[0],
        lambda got: math.isclose(got.options.atol, rms),
    )
    race(f"atol-rms/{name}", twice, default._replace(target=0))
    good = x.clone()
    held = Contender(
        "tensorcmp",
        lambda: tensorcmp.compare(x, r, baseline=good, factor=2).summaries[0].baseline,
        lambda got: got.actual_error == got.baseline_error,
    )
    race(f"baseline/{name}", held, default._replace(target=0))


def race_auto(count: int) -> None:
    """Each pair is a correctly rounded result, in rows of 2,048."""
    wide = torch.randn(max(count // 2048, 1), 2048, dtype=torch.float64)
    single = wide.float()
    mask, step = torch.rand(wide.shape) < 0.5, float(single.abs().max()) / 127
    rows: dict[str, Callable[[], tuple[Any, Any, dict[str, Any]]]] = {
        "f32": lambda: (single.nextafter(2 * single), single, {}),
        "f32-f64": lambda: (single, wide, {}),
        "bf16-f32": lambda: (single.bfloat16(), single, {}),
        "bf16-f32/masked": lambda: (single.bfloat16(), single, {"mask": mask}),
        "f8e4m3fn-f32": lambda: (single.to(torch.float8_e4m3fn), single, {}),
        "scaled-i8-f32": lambda: (
            tensorcmp.Quantized((single / step).round().char(), step),
            single,
            {},
        ),
    }
    for name, make in rows.items():
        x, r, options = make()
        compare = functools.partial(tensorcmp.compare, x, r, **options)
        ours = Contender("auto", functools.partial(compare, rule="auto"), bool)
        race(f"auto/{name}", ours, Contender("close", compare, bool, _AUTO_TARGET))


def _in_torch(x: torch.Tensor, r: torch.Tensor, dtype: torch.dtype) -> list[float]:
    """It is spared the care for ties, NaN and minus infinity."""
    p, q = r.log_softmax(-1, dtype=dtype), x.log_softmax(-1, dtype=dtype)
    kl = torch.nn.functional.kl_div(q, p, reduction="none", log_target=True).sum(-1)
    top_x, top_r = x.topk(5).indices, r.topk(5).indices
    agreement = (top_x[:, 0] == top_r[:, 0]).double().mean()
    overlap = (top_x[:, :, None] == top_r[:, None, :]).sum() / top_x.numel()
    return [float(each) for each in (agreement, overlap, kl.mean(), kl.max(0).values)]


def race_logits(count: int, length: int) -> None:
    r = 3 * torch.randn(max(count // length, 1), length)
    x = r + torch.randn_like(r) / 8
    wanted = _in_torch(x, r, torch.float64)

    def is_right(got: list[float]) -> bool:
        return all(math.isclose(a, b, rel_tol=1e-2) for a, b in zip(got, wanted, strict=True))

    def ours() -> Any:
        got = tensorcmp.compare(x, r, logits=True).summaries[0].logits
        return got and [got.top1_agreement, got.top_k_overlap, got.mean_kl, got.max_kl]

    race(
        f"logits/rows-of-{length}",
        Contender("tensorcmp", ours, is_right),
        Contender(
            "PyTorch in f64", lambda: _in_torch(x, r, torch.float64), is_right, _LOGITS_TARGET
        ),
        Contender("PyTorch in f32", lambda: _in_torch(x, r, torch.float32), is_right),
    )
