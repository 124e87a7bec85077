"""Damages one element, row or tensor of inputs that pass, in every format and by every route."""

import base64
import functools
import itertools
import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx.numpy_helper
import pytest
import safetensors.numpy
import torch
from gpu_arrays import Allocation, InterfaceArray

import tensorcmp

pytestmark = pytest.mark.usefixtures("in_tmp_path")
HARMS = [lambda x: 0 * x, lambda x: -x, lambda x: 2 * x, lambda x: x * np.nan, lambda x: x * np.inf]


def make_cases(seed):
    """Each is expected, a run that is one rounding off, and that run with damage."""
    random = np.random.default_rng(seed)
    for harm, axes in itertools.product(HARMS, [2, 1, 0]):
        size = 10 ** random.uniform(-9, 4)
        shapes = {name: random.integers(2, 12, 2) for name in "ab"}
        expected = {
            name: np.float32(size * random.uniform(0.5, 2, shape) * random.choice([-1, 1], shape))
            for name, shape in shapes.items()
        }
        honest = {name: np.nextafter(values, np.float32(0)) for name, values in expected.items()}
        damaged = {name: values.copy() for name, values in honest.items()}
        victim = damaged[random.choice(list(shapes))]
        place = tuple(random.integers(victim.shape))[:axes]
        victim[place] = harm(victim[place])
        yield expected, honest, damaged


def each(extension, save):
    """For the formats that hold one tensor."""

    def write(stem, arrays):
        stem.mkdir()
        for name, values in arrays.items():
            save(stem / f"{name}.{extension}", values)

    return write


def pt(convert, **options):
    return lambda stem, arrays: torch.save(
        {name: convert(values) for name, values in arrays.items()}, f"{stem}.pt", **options
    )


def text(extension, separator):
    return each(extension, functools.partial(np.savetxt, fmt="%.9e", delimiter=separator))


def shards(stem, arrays):
    files = {name: f"{stem.name}-{name}.safetensors" for name in arrays}
    for name, file in files.items():
        safetensors.numpy.save_file({name: arrays[name]}, stem.parent / file)
    Path(f"{stem}.safetensors.index.json").write_text(json.dumps({"weight_map": files}))


def onnx_file(path, values):
    path.write_bytes(onnx.numpy_helper.from_array(values).SerializeToString())


FORMATS = {
    "npy": each("npy", np.save),
    "fortran": each("npy", lambda path, values: np.save(path, np.asfortranarray(values))),
    "raw": each("bin", lambda path, values: values.tofile(path)),
    "onnx": each("pb", onnx_file),
    "txt": text("txt", " "),
    "csv": text("csv", ","),
    "tsv": text("tsv", "\t"),
    "npz": lambda stem, arrays: np.savez(stem, **arrays),
    "deflated": lambda stem, arrays: np.savez_compressed(stem, **arrays),
    "safetensors": lambda stem, arrays: safetensors.numpy.save_file(arrays, f"{stem}.safetensors"),
    "shards": shards,
    "pt": pt(torch.from_numpy),
    "old-pt": pt(torch.from_numpy, _use_new_zipfile_serialization=False),
    "numpy-in-pt": pt(np.asarray),
    "lists-in-pt": pt(np.ndarray.tolist),
}
UNREADABLE = each("pickle", lambda path, values: path.write_bytes(pickle.dumps(values)))


def failed_cases(summaries):
    """By the part of their names before the tensor's."""
    return {s["name"].rpartition("/")[0] for s in summaries if s["verdict"] != "VERDICT_PASS"}


def test_no_damaged_file_passes(cli, start_server, tmp_path):
    cases = set()
    for seed, (form, write) in enumerate([*FORMATS.items(), ("unreadable", UNREADABLE)]):
        for number, (expected, honest, damaged) in enumerate(make_cases(seed)):
            cases.add(case := f"{form}/{number}")
            saves = [("expected", FORMATS["npz"], expected), ("honest", write, honest)]
            if write is UNREADABLE:
                saves[0] = ("expected", write, honest)
            for side, save, arrays in [*saves, ("damaged", write, damaged)]:
                Path(side, form).mkdir(parents=True, exist_ok=True)
                save(Path(side, case), arrays)

    server = f"--server={start_server('--allow-dir', tmp_path).address}"
    for route in ([], [server], [server, "--file-ranges"]):
        for side, wanted in [("honest", set()), ("damaged", cases)]:
            done = cli("compare", side, "expected", *route, "--format=json")
            assert failed_cases(json.loads(done.stdout)["summaries"]) == wanted, (route, side)
            assert (done.returncode == 0) == (not wanted)

    # An expected of only zeros has no size to go by, and so keeps the default atol.
    zeroed = {case for case in cases if case.endswith("/2")}
    done = cli("compare", "expected", "damaged", "--format=json")
    assert failed_cases(json.loads(done.stdout)["summaries"]) >= cases - zeroed


def assert_only_damage_fails(compare, seeds):
    for expected, honest, damaged in itertools.chain(*map(make_cases, seeds)):
        assert compare(honest, expected)
        assert not compare(damaged, expected)


def test_no_damaged_array_passes(client):
    def assert_close(actual, expected):
        try:
            # So many tensors take the short cut.
            client.assert_close([*actual.values()] * 4, [*expected.values()] * 4)
        except AssertionError:
            return False
        return True

    def with_baseline(actual, expected):
        rounded = {name: torch.from_numpy(values).bfloat16() for name, values in expected.items()}
        return client.compare(actual, expected, baseline=rounded)

    with_rms = functools.partial(client.compare, atol_rms=0.05)
    for compare in (client.compare, assert_close, with_baseline, with_rms):
        assert_only_damage_fails(compare, range(4))


def test_no_damaged_pair_of_a_unary_call_passes(address):
    def operand(values):
        data = base64.b64encode(values.tobytes()).decode()
        return {"dtype": "DATA_TYPE_F32", "shape": {"dims": values.shape}, "data": data}

    pairs = [
        {"name": f"{kind}/{number}/{name}", "actual": operand(run[name]), "expected": operand(r)}
        for number, (expected, *runs) in enumerate(make_cases(0))
        for kind, run in zip(("honest", "damaged"), runs, strict=True)
        for name, r in expected.items()
    ]
    command = [os.environ["GRPCURL"], "-plaintext", "-d", "@", address]
    command.append("tensorcmp.v1.ComparisonService/Compare")
    reply = subprocess.check_output(command, input=json.dumps({"pairs": pairs}), text=True)
    assert failed_cases(json.loads(reply)["summaries"]) == {f"damaged/{n}" for n in range(15)}


@pytest.mark.parametrize("route", ["IN_PROCESS", "DEVICE_HANDLE", "DEVICE_COPY"])
def test_no_damaged_cuda_array_passes(gpu_address, route):
    client = tensorcmp.Client(None if route == "IN_PROCESS" else gpu_address)

    def compare(actual, expected):
        pooled = route == "DEVICE_COPY"
        arrays = {n: InterfaceArray(Allocation(x, pooled=pooled), x) for n, x in actual.items()}
        report = client.compare(arrays, expected)
        assert {(s.backend, s.actual_route) for s in report.summaries} == {
            ("cuda", f"ROUTE_{route}")
        }
        return report

    assert_only_damage_fails(compare, [0])
