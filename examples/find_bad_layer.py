"""Plants a bug in one matrix product of a pretrained model in bf16, and finds it by a baseline.

It needs torch and transformers, and downloads distilgpt2.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from dump_layers import TEXT
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import tensorcmp

MODEL = "distilbert/distilgpt2"
# From the input's rows, the weight and the bias to the output's rows.
Kernel = Callable[[Tensor, Tensor, Tensor], Tensor]


def honest(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Adds in another order than PyTorch: 64 products at a time, from the last to the first."""
    total = bias.float()
    for rows, columns in reversed([*zip(x.split(64, 1), weight.split(64), strict=True)]):
        total = total + rows.float() @ columns.float()
    return total.to(x.dtype)


def overwriting(part: Any, value: float) -> Kernel:
    def kernel(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        y = honest(x, weight, bias)
        y[part] = value
        return y

    return kernel


BUGS: dict[str, Kernel] = {
    "tile": overwriting((slice(16, 32), slice(256, 384)), 0),
    "tail": lambda x, weight, bias: honest(x[:, :-64], weight[:-64], bias),
    "transpose": lambda *operands: (y := honest(*operands)).T.reshape(y.shape),
    "doubling": lambda *operands: 2 * honest(*operands),
    "nan": overwriting((5, 100), torch.nan),
}


def run_layers(dtype: torch.dtype, choose: Callable[[str], Kernel] | None = None) -> dict[str, Any]:
    """`choose` gives the kernel for each of the blocks' matrix products, by its name."""
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).eval()

    def replace(layer: Any, kernel: Kernel) -> None:
        layer.forward = lambda x: kernel(x[0], layer.weight, layer.bias)[None]

    for name, layer in model.named_modules():
        if choose and type(layer).__name__ == "Conv1D":
            replace(layer, choose(name))
    with torch.no_grad(), tensorcmp.record(model, "transformer.*") as layers:
        model(**AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt"))
    return layers


def run_with_bug(bug: str, layer: str) -> dict[str, Any]:
    return run_layers(torch.bfloat16, lambda name: BUGS[bug] if name == layer else honest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bug", choices=BUGS, default="tile")
    parser.add_argument("--layer", default="transformer.h.3.attn.c_proj")
    parser.add_argument("--html", type=Path, help="where to write the page")
    args = parser.parse_args()

    actual = run_with_bug(args.bug, args.layer)
    expected, baseline = run_layers(torch.float32), run_layers(torch.bfloat16)
    report = tensorcmp.compare(actual, expected, baseline=baseline, explain=True)
    print(report)
    if args.html:
        args.html.write_text(report.to_html(), encoding="utf-8")


if __name__ == "__main__":
    main()
