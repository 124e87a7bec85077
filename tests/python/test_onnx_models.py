"""The numbers in .onnx files."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

import tensorcmp

pytestmark = pytest.mark.usefixtures("in_tmp_path")
WEIGHTS = {"fc.weight": np.arange(600, dtype="f4").reshape(20, 30), "ids": np.arange(300)}
WEIGHTS["half"] = np.arange(600).astype(ml_dtypes.bfloat16)


def save(path, constant=1.0, alpha=0.5, inner=2.0, **options):
    branch = helper.make_graph([], "branch", [], [], [from_array(np.float32(inner), "w")])
    nodes = [
        helper.make_node("Constant", [], ["c"], value=from_array(np.float32(constant))),
        helper.make_node("Gemm", [], ["y"], alpha=alpha, pads=[1, -2], mode="same"),
        helper.make_node("If", ["b"], ["z"], then_branch=branch, else_branch=branch),
    ]
    weights = [from_array(array, name) for name, array in WEIGHTS.items()]
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [], [], weights)), path, **options)


def failures(report):
    return [s["name"] for s in report["summaries"] if s["verdict"] != "VERDICT_PASS"]


@pytest.mark.parametrize("one_file", [None, True, False])
def test_initializers_meet_a_checkpoint(compare, one_file):
    external = {"save_as_external_data": one_file is not None, "all_tensors_to_one_file": one_file}
    save("a/m.onnx", location="m.onnx_data", **external), save("b/m.onnx")
    tensorcmp.save("r.safetensors", WEIGHTS)
    assert (
        len(compare("a/m.onnx", "r.safetensors", "--rule=bitwise", "--exclude=z/*")["summaries"])
        == 3
    )
    assert len(compare("a", "b", "--rule=bitwise")["summaries"]) == 7


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ("constant", ["c"]),
        ("alpha", ["ATTRIBUTES"]),
        ("inner", ["z/else_branch/w", "z/then_branch/w"]),
    ],
)
def test_no_number_is_left_out_between_two_models(compare, change, names):
    save("x.onnx", **{change: 7.0}), save("r.onnx")
    assert failures(compare("x.onnx", "r.onnx", status=1)) == names


def test_external_data_stays_in_the_models_folder(compare, refusal, tmp_path):
    save("a/m.onnx", save_as_external_data=True, location="data"), save("r.onnx")
    model = onnx.load("a/m.onnx", load_external_data=False)
    os.rename("a/data", "secret"), os.symlink("../secret", "a/link")
    Path("a/short").write_bytes(Path("secret").read_bytes()[:100])
    causes = dict.fromkeys(
        ["../secret", str(tmp_path / "secret"), "link"], "outside the model's folder"
    )
    for location, cause in (causes | {"gone": "No such file", "short": "may be truncated"}).items():
        model.graph.initializer[0].external_data[0].value = location
        Path("a/m.onnx").write_bytes(model.SerializeToString())
        assert cause in refusal("compare", "a/m.onnx", "r.onnx", "--include=fc.*")
    # A hub's cache has both as links into one folder.
    save("blobs/1", format="protobuf", save_as_external_data=True, location="data")
    os.rename("blobs/data", "blobs/2"), os.mkdir("snapshot")
    os.symlink("../blobs/1", "snapshot/m.onnx"), os.symlink("../blobs/2", "snapshot/data")
    compare("snapshot/m.onnx", "r.onnx")


def test_damage_is_named(refusal):
    save("r.onnx")
    whole = Path("r.onnx").read_bytes()
    for content, cause in {
        whole[:-900]: "truncated",
        whole * 2: "2 graphs",
        b"1, 2, 3": "no ONNX model",
    }.items():
        Path("x.onnx").write_bytes(content)
        assert cause in refusal("compare", "x.onnx", "r.onnx")
