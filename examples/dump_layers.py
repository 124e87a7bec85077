"""Saves the output of every layer of a pretrained language model, run in f32 and in bf16.

It needs torch, transformers and safetensors, and writes f32.safetensors and bf16.safetensors.
"""

import argparse
import functools
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

TEXT = (
    "Two kernels may add the same numbers in a different order and both be right, so a test "
    "has to tell the rounding that every honest run shows from the error that only a bug makes."
)


def run_layers(name: str, dtype: torch.dtype, tokens: int | None) -> dict[str, torch.Tensor]:
    """Returns each module's output. The keys are numbered, since safetensors sorts by name."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
    outputs: dict[str, torch.Tensor] = {}

    def record(layer: str, _module: object, _inputs: object, output: object) -> None:
        tensor = output[0] if isinstance(output, tuple) else output
        if isinstance(tensor, torch.Tensor):
            outputs[f"{len(outputs):03}.{layer}"] = tensor.contiguous().clone()

    for layer, module in model.named_modules():
        module.register_forward_hook(functools.partial(record, layer))
    with torch.no_grad():
        model(AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids[:, :tokens])
    return outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--tokens", type=int, help="use only so many of the text's tokens")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    for label, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16)):
        layers = run_layers(args.model, dtype, args.tokens)
        save_file(layers, args.folder / f"{label}.safetensors")
        print(f"{args.folder / label}.safetensors: {len(layers)} layers")


if __name__ == "__main__":
    main()
