"""Captures every intermediate tensor of an ONNX model through ONNX Runtime."""

import ctypes
import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from ._layers import Patterns, select_names
from ._native import Error, InvalidArgumentError


def record_onnx(
    model: Any,
    inputs: Mapping[str, Any],
    providers: str | Sequence[Any] = "CPUExecutionProvider",
    *,
    include: Patterns = "*",
    dequantized: bool = True,
) -> dict[str, Any]:
    """Runs the model, and returns each node's outputs as NumPy arrays, in the graph's order.

    It needs the packages onnx and onnxruntime. Strings, and tensors inside the body of an If or a
    Loop, are left out. Nodes cannot be fused while their outputs are recorded.

    Args:
        model: A path or an onnx.ModelProto, which is not changed.
        inputs: NumPy arrays by name.
        providers: As for onnxruntime.InferenceSession. One that cannot be used is an error.
        include: Shell patterns for the tensors to record. Each must match one.
        dequantized: In a quantized model, gives the name of a tensor that is only quantized and
            dequantized to the result of that, which is what the next layer gets.
    """
    onnx, runtime = map(importlib.import_module, ("onnx", "onnxruntime"))
    options = runtime.SessionOptions()
    if isinstance(model, onnx.ModelProto):
        exposed = onnx.ModelProto()
        exposed.CopyFrom(model)
    else:
        exposed = onnx.load(os.fspath(model), load_external_data=False)
        folder = os.path.dirname(os.path.abspath(model))
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", folder
        )
    graph = exposed.graph
    names = select_names([name for node in graph.node for name in node.output if name], include)
    sources = _dequantized_names(graph) if dequantized else {}
    fetched = list(dict.fromkeys(sources.get(name, name) for name in names))
    declared = {output.name for output in graph.output}
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in fetched if name not in declared)

    session = _open_session(runtime, exposed.SerializeToString(), options, providers)
    kinds = {output.name: output.type for output in session.get_outputs()}
    fetched = [name for name in fetched if "string" not in kinds[name]]
    feeds = {name: _to_runtime(onnx, runtime, value) for name, value in inputs.items()}
    tensors = [name for name in fetched if kinds[name].startswith("tensor")]
    sequences = [name for name in fetched if kinds[name].startswith("seq(tensor")]
    results = session.run_with_ort_values(tensors, feeds) if tensors else []
    values = {name: _to_numpy(onnx, each) for name, each in zip(tensors, results, strict=True)}
    if sequences:  # ONNX Runtime gives their items only through this other call.
        values.update(zip(sequences, session.run(sequences, feeds), strict=True))
    return {name: values[source] for name in names if (source := sources.get(name, name)) in values}


def _open_session(runtime: Any, model: bytes, options: Any, providers: str | Sequence[Any]) -> Any:
    """ONNX Runtime would fall back to the CPU, and then the CPU would be compared with itself."""
    providers = [providers] if isinstance(providers, str) else list(providers)
    wanted = [each if isinstance(each, str) else each[0] for each in providers]
    available = runtime.get_available_providers()
    if not wanted or not set(wanted) <= set(available):
        raise InvalidArgumentError(f"providers is {wanted}, and ONNX Runtime has {available}")
    session = runtime.InferenceSession(model, options, providers=providers)
    session.disable_fallback()
    if unused := [name for name in wanted if name not in session.get_providers()]:
        raise Error(f"ONNX Runtime could not start {unused[0]}; its log says why")
    return session


def _dequantized_names(graph: Any) -> dict[str, str]:
    """A quantizer may drop a ReLU and let the range clip, so the value before it would mislead."""
    readers: dict[str, list[Any]] = {}
    for node in graph.node:
        for name in node.input:
            readers.setdefault(name, []).append(node)

    def through(name: str, operation: str) -> str:
        nodes = readers.get(name, [])
        is_only_use = nodes and all(n.op_type == operation and n.input[0] == name for n in nodes)
        return str(nodes[0].output[0]) if is_only_use else ""

    outputs = {output.name for output in graph.output}
    found = {name: through(through(name, "QuantizeLinear"), "DequantizeLinear") for name in readers}
    return {
        name: source for name, source in found.items() if name and source and name not in outputs
    }


def _to_runtime(onnx: Any, runtime: Any, value: Any) -> Any:
    array = importlib.import_module("numpy").asarray(value, order="C")
    if array.dtype.kind != "V" and array.dtype.isbuiltin == 1:
        return runtime.OrtValue.ortvalue_from_numpy(array)
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, element_type)


def _to_numpy(onnx: Any, value: Any) -> Any:
    """Goes through a TensorProto, since ONNX Runtime cannot give NumPy bf16, fp8 or 4-bit types."""
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    proto = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
    return onnx.numpy_helper.to_array(proto)
