"""record_onnx, which needs the ONNX Runtime that `./dev models` installs."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from huggingface_hub import hf_hub_download
from onnx_against_torch import INPUTS
from onnxruntime import quantization

import tensorcmp

X = tensorcmp.generate({"x": "f32:32,64"})


def model_of(body, outputs="float[32,64] y"):
    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = onnx.parser.parse_model(f"{header} g (float[32,64] x) => ({outputs}) {{ {body} }}")
    for name, values in tensorcmp.generate({"v": "f32:64,64", "w": "f32:64,64"}).items():
        if f", {name})" in body:
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def two_layers():
    return model_of("h = Gemm(x, v) a = Relu(h) y = Gemm(a, w)")


def test_a_real_model_and_its_damaged_copy_part_at_the_damaged_node():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    inputs, damaged = tensorcmp.generate(INPUTS), onnx.load(path)
    matrix = [tensor for tensor in damaged.graph.initializer if len(tensor.dims) == 2][20]
    values = np.array(onnx.numpy_helper.to_array(matrix))
    values[100, 7] += 0.05
    matrix.CopyFrom(onnx.numpy_helper.from_array(values, matrix.name))
    (node,) = [node for node in damaged.graph.node if matrix.name in node.input]

    expected = tensorcmp.record_onnx(path, inputs)
    assert list(expected) == [name for each in damaged.graph.node for name in each.output]
    report = tensorcmp.compare(tensorcmp.record_onnx(damaged, inputs), expected, rule="auto")
    assert report.total.first_failure.name == node.output[0]
    assert len(damaged.graph.output) == 1


def test_a_quantized_form_is_one_comparison_away(tmp_path):
    class Calibration(quantization.CalibrationDataReader):
        batches = iter([X])

        def get_next(self):
            return next(self.batches, None)

    quantization.quantize_static(two_layers(), tmp_path / "q.onnx", Calibration())
    expected = tensorcmp.record_onnx(two_layers(), X)
    for dequantized in (True, False):
        actual = tensorcmp.record_onnx(tmp_path / "q.onnx", X, dequantized=dequantized)
        report = tensorcmp.compare(
            actual, expected, allow_missing=True, rule="none", require="snrDb>=25"
        )
        assert [summary.name for summary in report.summaries] == ["a", "y"]
        assert bool(report) == dequantized  # The quantizer has left the ReLU to the range.


def test_weights_in_an_external_file(tmp_path):
    onnx.save(two_layers(), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    layers = tensorcmp.record_onnx(tmp_path / "m.onnx", X, include=["y", "h"])
    assert list(layers) == ["h", "y"]
    assert np.array_equal(layers["y"], tensorcmp.record_onnx(two_layers(), X)["y"])


def test_narrow_types_sequences_and_strings():
    body = "b = Cast<to=16>(x) t = Cast<to=8>(x) s = SequenceConstruct(x, x) y = Cast<to=1>(b)"
    layers = tensorcmp.record_onnx(model_of(body), X)
    assert list(layers) == ["b", "s", "y"]
    wanted = {"b": X["x"].astype(ml_dtypes.bfloat16), "s": [X["x"]] * 2}
    assert tensorcmp.compare(layers, wanted, rule="bitwise", allow_missing=True)


def test_a_provider_that_is_not_there_is_an_error():
    with pytest.raises(ValueError, match="NoSuchExecutionProvider"):
        tensorcmp.record_onnx(two_layers(), X, ["NoSuchExecutionProvider", "CPUExecutionProvider"])
