"""seeds.py FOLDER: writes a few sound inputs for each fuzz run into FOLDER/NAME."""

import base64
import hashlib
import io
import json
import struct
import subprocess
import sys
import zipfile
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
    "explain: true",
    'logits: true top_k: 2 ignore_below: -1 atol_rms: 0.1 explain: true require: "maxKl<1"',
    "rule: RULE_BASELINE factor: 3 baseline_metric: BASELINE_METRIC_RELATIVE_L2 explain: true",
    'rule: RULE_AUTO precision: "tf32" equal_nan: true explain: true',
    "rule: RULE_DOT_PRODUCT ks: 4 data_set: 3 edition: EDITION_1_0 accumulator: DATA_TYPE_F32",
    'rule: RULE_TOSA tosa { mode: "ULP" data_type: "FP32" ulp_info { ulp: 2 } } explain: true',
    'rule: RULE_TOSA tosa { mode: "REDUCE_PRODUCT" data_type: "FP32" reduce_product_info { n: 2 }}',
]


def encode(message, text):
    protoc = [Path(sys.executable).with_name("protoc"), f"--encode=tensorcmp.v1.{message}"]
    command = [*protoc, "tensorcmp/v1/service.proto"]
    return subprocess.check_output(command, input=text.encode(), cwd=PROTO)


def stream(texts):
    messages = [encode("CompareStreamRequest", text) for text in texts]
    return b"\1" + b"".join(bytes([len(message)]) + message for message in messages)


def requests():
    data = 'dtype: DATA_TYPE_F32 shape { dims: 2 } data: "abcdefgh"'
    streamed = "dtype: DATA_TYPE_F32 shape { dims: [1, 2] } streamed {}"
    for options in OPTIONS:
        bound = "PRODUCT" in options
        pair = f'name: "y" actual {{ {data} }} expected {{ dtype: DATA_TYPE_F32 {VALUES} }}'
        pair += f" bound {{ {VALUES} }}" * bound
        pair += f" baseline {{ {data} }}" * ("BASELINE" in options)
        pair += " mask { values { values { bool_value: true } } }" * ("logits" in options)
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
        yield stream(texts)
    yield from quantized_requests()


def quantized_requests():
    values = 'dtype: DATA_TYPE_I4X2 shape { dims: [2, 4] } data: "abcd"'
    expected = 'expected { dtype: DATA_TYPE_F8E8M0 shape { dims: [2, 4] } data: "abcdefgh" }'
    grid = f"scale {{ shape {{ dims: [1, 2] }} {VALUES} }} zero_point {{ dtype: 7 data: 'a' }}"
    for quantization in (f"{grid} block: [2, 3]", f"scale {{ {VALUES} }} axis: 0 global_scale: 2"):
        pair = f"actual {{ {values} quantization {{ {quantization} }} }} {expected}"
        yield b"\0" + encode("CompareRequest", f"pairs {{ {pair} }} options {{ steps: 2 }}")
    scale = "quantization { scale { dtype: 21 shape { dims: 2 } streamed {} } block: 4 }"
    actual = f"actual {{ dtype: 26 shape {{ dims: [2, 4] }} streamed {{}} {scale} }}"
    texts = [
        f"header {{ {actual} {expected} }}",
        'chunk { actual: "ab" actual_scale: "a" }',
        'chunk { first_element: 4 actual: "ab" actual_scale: "a" }',
        f"header {{ actual {{ dtype: DATA_TYPE_C64 {VALUES} }} expected {{ {VALUES} }} }}",
        "finish { pair_count: 2 }",
    ]
    yield stream(texts)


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


def npz_files():
    for save in (np.savez, np.savez_compressed):
        file = io.BytesIO()
        save(file, a=np.ones((2, 3), "c8").T, b=np.arange(3))
        yield file.getvalue()


def pickled(value):
    """A tuple that starts with a dotted name is a call, and bytes are opcodes."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return b"\x8c" + bytes([len(value)]) + value.encode()
    if isinstance(value, int):
        return b"K" + bytes([value])
    if isinstance(value, dict):
        return b"}q\0(" + b"".join(pickled(part) for item in value.items() for part in item) + b"u"
    if value and isinstance(value[0], str) and "." in value[0]:
        return "c{}\n{}\n".format(*value[0].rsplit(".", 1)).encode() + pickled(value[1:]) + b"R"
    return b"(" + b"".join(map(pickled, value)) + b"t"


def torch_files():
    def view(how, kind, *more):
        storage = pickled(("storage", f"ctorch\n{kind}Storage\n".encode(), "0", "cpu", 8)) + b"Q"
        return (f"torch._utils._rebuild_{how}", storage, 1, (2, 2), (1, 3), *more)

    dtype = ("numpy.dtype", "i2", 0, 1)
    array = ("numpy._core.numeric._frombuffer", b"C\4abcd", dtype, (2, 1), "K", (1, 0))
    scalar = ("numpy.core.multiarray.scalar", dtype, ("_codecs.encode", "ab", "latin1"))
    numbers = {"array": array, "scalar": scalar, "bytes": b"C\1x"}
    scheme = (b"ctorch\nper_channel_affine\n", view("tensor_v2", "Char"), 3, 1)
    for tensor, size in [
        (("torch._utils._rebuild_parameter", view("tensor_v2", "Float", 0, 0, {"neg": 1})), 4),
        (view("tensor_v3", "Untyped", 0, 0, b"ctorch\nfloat4_e2m1fn_x2\n"), 1),
        (view("qtensor", "QInt8", scheme), 1),
    ]:
        data = (
            pickled({"w": (tensor, b"h\0"), 1: ("a.B", b"N"), 2: ((1, 2), (3, 4)), 3: numbers})
            + b"."
        )
        start = b"\x80\2\x8a\n" + (0x1950A86A20F9469CFC6C).to_bytes(10, "little") + b".N.N."
        yield start + data + pickled(("0",)) + b".\10" + bytes(7) + bytes(range(8 * size))
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in {"data.pkl": data, "data/0": bytes(8 * size)}.items():
                archive.writestr(f"a/{name}", content)
        yield file.getvalue()


def onnx_files():
    yield b"\x08\2\x10\1\x42\1y\x4a\x08abcdefgh"
    yield b"\x0a\2\1\3\x10\x16\x2a\2\x21\3"
    yield b"\x08\1\x10\x0e\x25abcd\x22\4abcd"


def onnx_models():
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    external = b"\x08\1\x10\2\x42\1e\x70\1" + field(13, field(1, b"location") + field(2, b"shard"))
    for tensor in [*onnx_files(), external]:
        graph = field(5, tensor)
        attributes = [field(5, tensor), field(6, graph), b"\x15abcd\x18\7" + field(8, b"\1\2")]
        for attribute in attributes:
            yield b"\x08\7" + field(
                7, graph + field(1, field(2, b"z") + field(5, field(1, b"a") + attribute))
            )


def gguf_files():
    def text(content):
        return struct.pack("<Q", len(content)) + content

    keys = text(b"general.architecture") + struct.pack("<I", 8) + text(b"llama")
    keys += text(b"llama.attention.head_count") + struct.pack("<II", 4, 1)
    keys += text(b"llama.words") + struct.pack("<IIQ", 9, 8, 1) + text(b"a")
    for kind in (0, 2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 20, 39):
        entry = text(b"blk.0.attn_q.weight") + struct.pack(
            "<IQQIQ", 2, 256 if kind else 3, 2, kind, 0
        )
        yield b"GGUF" + struct.pack("<IQQ", 3, 1, 3) + keys + entry + bytes(range(200)) * 3


def polygraphy_results():
    for key, files in (("array", npy_files), ("tensor", torch_files)):
        for content in list(files())[:2]:
            outputs = {"y": {"values": {key: base64.b64encode(content).decode()}}}
            yield json.dumps({"lst": [["runner", [{"outputs": outputs}]]]}).encode()


def chunk():
    storage = pickled(("storage", b"ctorch\nByteStorage\n", "0", "cpu", 2)) + b"Q"
    data = pickled(("torch._utils._rebuild_tensor_v2", storage, 0, (2, 1), (1, 1))) + b"."
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a/data.pkl", data), archive.writestr("a/data/0", b"xy")
    return file.getvalue()


def checkpoints():
    def made(kind, **attributes):
        return pickled((f"torch.distributed.m.{kind}",)) + pickled(attributes) + b"b"

    chunks = tuple(made("Chunk", offsets=(0, n), sizes=(2, 1)) for n in range(2))
    place = made(
        "Info", relative_path="chunk", offset=0, length=b"M" + struct.pack("<H", len(chunk()))
    )
    places = {made("Index", fqn="w", offset=(0, n)): place for n in range(2)}
    places[made("Index", fqn="step")] = place
    items = {"w": made("TensorStorageMetadata", size=(2, 2), chunks=chunks), "step": made("Bytes")}
    yield b"\x80\4" + made("Metadata", state_dict_metadata=items, storage_data=places) + b"."


def tables():
    texts = ['\ufeffa,b\r\n1.5,"nan"\r\n# c\r\n-inf,2e3,\r\n', "1\t2\n3 4", "1,5;2\n", 'a -> "b c"']
    return [text.encode() for text in texts]


def indexes():
    yield json.dumps({"metadata": {"size": [1]}, "weight_map": {"w": "shard"}}).encode()


def manifests():
    tensor = {"name": "w", "dtype": "u8", "shape": [], "sha256": hashlib.sha256(b"x").hexdigest()}
    scaled = tensor | {"name": "v", "scale": tensor, "zeroPoint": tensor, "axis": 0}
    for more in (
        {"tensors": [tensor]},
        {"hints": {"dtype": "u8", "shape": [1]}, "tensors": [scaled]},
    ):
        yield json.dumps({"tensorcmpManifest": 1, "files": [{"path": "shard"} | more]}).encode()


def reports():
    report = json.loads((PROTO.parent / "tests/client/report_v1.json").read_text())
    for summary in report["summaries"]:
        short = {key: value for key, value in summary.items() if key not in ("maxRel", "maxUlp")}
        yield json.dumps(report | {"summaries": [short]}, separators=(",", ":")).encode()
    shard = {"index": 0, "count": 1, "pairCount": 1, "gates": ["total.mae<1"]}
    more = {"shard": shard, "runs": [{"labels": [{"key": "job", "value": "a"}]}], "files": [{}]}
    yield json.dumps(report | more | {"summaries": [short]}, separators=(",", ":")).encode()


def texts():
    samples = ["1m30s", "[::1]:1, a:2", "unix:/a", "(2, 3)", "bf16", "dot-product", "-Infinity"]
    samples += ["127.0.0.1:65535,localhost:0", "127.example:1,localhost.example:1,[::11]:1"]
    samples += ["0.0.0.0:1,192.0.2.127:1", "a:65536", "unix:/a,a:1", "127.0.0.1\0.example:1"]
    samples += ["x=i8:2,3:uniform:0,9", "y=bf16:9:special", "z=c64:4:normal:1,2"]
    samples += [
        'version = 1\nrtol = 1e-3\n[[tensors]]\nmatch = ["a*"]\nrule = "ulp"\nrequire = "mae<1"',
        "version = 1\n[[actual]]\nfrom = ['(a)', 'b(.)']\nname = '\\1'\njoin = -1\nslice = ':1'",
        'version = 1 # \u00e9\na.b = {c = [1979-05-27T07:32:00Z, 0x1f, """\u3002\n"""]}\n["d".e]',
    ]
    return [
        text.encode()
        for text in [*samples, "total.mae<=1e-3", "18446744073709551615", "a(.)=\\1", "ab:ba"]
    ]


SEEDS = {
    "request": requests,
    "npy": npy_files,
    "safetensors": safetensors_files,
    "text": texts,
    "npz": npz_files,
    "torch": torch_files,
    "onnx": onnx_files,
    "model": onnx_models,
    "gguf": gguf_files,
    "polygraphy": polygraphy_results,
    "checkpoint": checkpoints,
    "table": tables,
    "index": indexes,
    "manifest": manifests,
    "report": reports,
}
for name, make in SEEDS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(make()):
        (folder / f"seed-{number}").write_bytes(content)
Path(sys.argv[1], "chunk").write_bytes(chunk())
