"""ONNX's TensorProto files, read by the command."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
UNSUPPORTED = ("UNDEFINED", "STRING", "UINT2", "INT2")
TYPES = [name for name in TensorProto.DataType.keys() if name not in UNSUPPORTED]  # noqa: SIM118

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def our_name(dtype):
    name = dtype.name.replace("e8m0fnu", "e8m0").replace("e2m1fn", "e2m1").replace("_", "")
    return re.sub("float|uint|int|complex", lambda word: word[0][0], name)


def as_numpys_own(array):
    return array if array.dtype.isbuiltin == 1 else array.astype(np.float32)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TYPES)
def test_raw_data_and_typed_fields_give_the_report_of_npy(compare, tmp_path, name):
    number = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    parts = np.random.default_rng(0).normal(size=(2, 3, 7, 5)) * 3
    values = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]
    array = (abs(values) if name in ("FLOAT8E8M0", "UINT32", "UINT64") else values).astype(dtype)
    np.save("r.npy", np.zeros(array.shape))
    typed = helper.make_tensor("y", number, array.shape, array.ravel().tolist())
    assert not typed.raw_data
    for tensor in (numpy_helper.from_array(array, "y"), typed):
        np.save("x.npy", numpy_helper.to_array(tensor))
        (tmp_path / "x.PB").write_bytes(tensor.SerializeToString())
        wanted = compare("x.npy", "r.npy", f"--actual-dtype={our_name(dtype)}", status=1)
        assert compare("x.PB", "r.npy", status=1) == wanted


def test_every_output_of_the_packages_test_data(cli):
    wanted = {}
    for path in DATA.rglob("output_*.pb"):
        name = str(path.relative_to(DATA).with_suffix(""))
        model = onnx.load(path.parents[1] / "model.onnx", load_external_data=False)
        if not model.graph.output[int(path.stem[7:])].type.HasField("tensor_type"):
            wanted[name] = "ONNX sequence, map, optional"
        elif (tensor := onnx.load_tensor(path)).data_type not in map(
            TensorProto.DataType.Value, TYPES
        ):
            wanted[name] = f"its type {TensorProto.DataType.Name(tensor.data_type)} is not"
        else:
            array = numpy_helper.to_array(tensor)
            wanted[name] = f"DATA_TYPE_{our_name(array.dtype).upper()}"
            Path("npy", name).parent.mkdir(parents=True, exist_ok=True)
            np.save(f"npy/{name}.npy", as_numpys_own(array))
    flags = ["--include=*/output_*", "--rule=exact", "--equal-nan", "--format=json"]
    summaries = json.loads(cli("compare", DATA, "npy", *flags).stdout)["summaries"]
    assert len(summaries) == len(wanted) > 2000
    for summary in summaries:
        if summary["verdict"] == "VERDICT_PASS":
            assert summary["actualDtype"] == wanted[summary["name"]]
        else:
            assert wanted[summary["name"]] in summary["error"]["message"]


def test_fields_may_be_unpacked_split_and_in_any_order(compare, tmp_path):
    one_by_one = b"\x38\x01" + b"\x3a\x02\x02\x03" + b"\x10\x07" + b"\x38\x04" + b"\x0a\x02\x02\x02"
    (tmp_path / "x.pb").write_bytes(one_by_one + b"\xa0\x06\x01")
    np.save("r.npy", [[1, 2], [3, 4]])
    compare("x.pb", "r.npy", "--rule=bitwise")


def test_damage_is_named(cli, refusal, tmp_path):
    sound = helper.make_tensor("y", TensorProto.INT8, [2], [1, -2]).SerializeToString()
    for content, cause in [
        (
            TensorProto(name="y", dims=[3], data_type=1, float_data=[1]),
            "'y': f32 [3] needs 12 bytes",
        ),
        (TensorProto(dims=[-1], data_type=1), "negative"),
        (TensorProto(dims=[1], data_type=3, int32_data=[300]), "300, which INT8 cannot hold"),
        (TensorProto(dims=[1], data_type=1, data_location=1), "external data"),
        (TensorProto(dims=[1], data_type=99), "number 99"),
        (
            helper.make_model(helper.make_graph([], "g", [], []), producer_name="p"),
            "no ONNX TensorProto",
        ),
    ]:
        for name in ("x.pb", "r.pb"):
            (tmp_path / name).write_bytes(content.SerializeToString())
        assert cause in refusal("compare", "x.pb", "r.pb")
    scalars = (numpy_helper.from_array(np.float32(n)).SerializeToString() for n in (1, 2))
    (tmp_path / "x.pb").write_bytes(b"".join(scalars))
    assert "several tensors" in refusal("inspect", "x.pb")
    for size in range(len(sound)):
        (tmp_path / "x.pb").write_bytes(sound[:size])
        # The name comes last, and may be left out.
        assert cli("inspect", "x.pb").returncode == (0 if size == len(sound) - 3 else 2)
