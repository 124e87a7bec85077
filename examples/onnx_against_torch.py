"""Runs a published ONNX model in ONNX Runtime against its PyTorch original, on random tokens.

Then it changes one of the ONNX model's weights, and does so again. It needs torch, transformers,
onnx and onnxruntime, and downloads all-MiniLM-L6-v2 in both forms.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel

import tensorcmp

INPUTS = {
    "input_ids": "i64:2,24:uniform:0,30521",
    "token_type_ids": "i64:2,24:bools",
    "attention_mask": "i64:2,24:uniform:1,1",
}


def in_onnx_runtime(model: onnx.ModelProto) -> Callable[..., Any]:
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return lambda **inputs: {"hidden": session.run(["last_hidden_state"], inputs)[0]}


def in_torch(name: str) -> Callable[..., Any]:
    model = AutoModel.from_pretrained(name).eval().requires_grad_(False)

    def run(**inputs: Any) -> Any:
        tensors = {key: torch.from_numpy(array) for key, array in inputs.items()}
        return {"hidden": model(**tensors).last_hidden_state}

    return run


def change_one_weight(model: onnx.ModelProto) -> None:
    """Adds 0.05 to one of the 589,824 elements of the last matrix."""
    matrix = [tensor for tensor in model.graph.initializer if len(tensor.dims) == 2][-1]
    values = np.array(onnx.numpy_helper.to_array(matrix))
    values[100, 7] += 0.05
    matrix.CopyFrom(onnx.numpy_helper.from_array(values, matrix.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, default="tensorcmp-fuzz", help="for failing seeds")
    args = parser.parse_args()

    reference = in_torch("sentence-transformers/all-MiniLM-L6-v2")
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    def race() -> tensorcmp.Differential:
        return tensorcmp.differential(
            in_onnx_runtime(model),
            reference,
            INPUTS,
            seeds=5,
            keep=args.keep,
            atol=1e-4,
            explain=True,
        )

    honest = race()
    print("As published:", honest, sep="\n")
    change_one_weight(model)
    changed = race()
    print("\nWith one weight changed:", changed, sep="\n")
    raise SystemExit(0 if honest and not changed else 1)


if __name__ == "__main__":
    main()
