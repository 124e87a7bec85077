"""seeds.py FOLDER: writes a few sound inputs for each fuzz run into FOLDER/NAME."""

import io
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy

PROTO = Path(__file__).parents[2] / "proto"
VALUES = 'values { values { number_value: 1.5 } values { string_value: "NaN" } }'
OPTIONS = [
    'rule: RULE_NONE require: "cosine>=0.5" require: "total.mae<1"',
    "rule: RULE_ULP ulps: 2 equal_nan: true max_mismatch_fraction: 0.5 list_all_mismatches: true",
    "rule: RULE_EITHER atol: 1 rtol: 0.1 list_mismatches: 1 check_dtype: true",
    "rule: RULE_MINDSPORE mindspore_threshold: 0.1",
    "rule: RULE_NNFW nnfw_tolerance: 2",
    "rule: RULE_DOT_PRODUCT ks: 4 data_set: 3 edition: EDITION_1_0 accumulator: DATA_TYPE_F32",
]


def encode(message, text):
    protoc = [Path(sys.executable).with_name("protoc"), f"--encode=tensorcmp.v1.{message}"]
    command = [*protoc, "tensorcmp/v1/service.proto"]
    return subprocess.check_output(command, input=text.encode(), cwd=PROTO)


def requests():
    data = 'dtype: DATA_TYPE_F32 shape { dims: 2 } data: "abcdefgh"'
    streamed = "dtype: DATA_TYPE_F32 shape { dims: [1, 2] } streamed {}"
    for options in OPTIONS:
        bound = "DOT" in options
        pair = f'name: "y" actual {{ {data} }} expected {{ dtype: DATA_TYPE_F32 {VALUES} }}'
        pair += f" bound {{ {VALUES} }}" * bound
        yield b"\0" + encode("CompareRequest", f"pairs {{ {pair} }} options {{ {options} }}")
        texts = [
            f"options {{ {options} }}",
            f"header {{ actual {{ {streamed} }} expected {{ {streamed} }} }}",
            'chunk { actual: "abcd" expected: "abce" }',
            'chunk { first_element: 1 actual: "abcd" expected: "abcd" }',
            f"header {{ {pair} }}",
            'header { actual { dtype: 11 file_range { path: "/a" } } expected { missing {} } }',
            "finish { pair_count: 3 }",
        ]
        messages = [encode("CompareStreamRequest", text) for text in texts]
        yield b"\1" + b"".join(bytes([len(message)]) + message for message in messages)


def npy_files():
    grid = np.arange(6).reshape(2, 3)
    for array in (
        grid.astype(">f4"),
        grid.T,
        grid > 1,
        grid.astype(ml_dtypes.bfloat16),
        grid[0, 0],
    ):
        for version in ((1, 0), (3, 0)):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.asarray(array), version)
            yield file.getvalue()


def safetensors_files():
    tensors = {"a": np.ones((2, 2), np.float16), "b.c": np.arange(3), "é": np.zeros(0, bool)}
    yield safetensors.numpy.save(tensors, {"format": "pt"})
    yield safetensors.numpy.save({"one": np.ones((), np.float32)})


def texts():
    samples = ["1m30s", "[::1]:1, a:2", "unix:/a", "(2, 3)", "bf16", "dot-product", "-Infinity"]
    return [text.encode() for text in [*samples, "total.mae<=1e-3", "18446744073709551615"]]


SEEDS = {"request": requests, "npy": npy_files, "safetensors": safetensors_files, "text": texts}
for name, make in SEEDS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(make()):
        (folder / f"seed-{number}").write_bytes(content)
