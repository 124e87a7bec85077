"""Compare tensors where they are: in host or GPU memory, in this process or through a server.

    import tensorcmp

    tensorcmp.assert_matches(output, reference)
    tensorcmp.assert_close(output, reference)
    report = tensorcmp.compare(output, reference, rule="none", require="cosine>=0.999")

These functions work in this process, or on the server that TENSORCMP_SERVER names.
"""

from typing import TYPE_CHECKING

from ._client import Client
from ._differential import Differential
from ._generate import generate
from ._layer_check import LayerCheck
from ._layers import record
from ._loading import FileTensor, TensorFile, load
from ._many_reports import diff, merge
from ._native import VERSION, Diff, Error, InvalidArgumentError, Report, UnavailableError
from ._onnx import record_onnx
from ._quantized import Quantized
from ._saving import save

if TYPE_CHECKING:
    from ._messages import Element, Summary
else:
    from ._native import Message as Element
    from ._native import Message as Summary

__all__ = [
    "Client",
    "Diff",
    "Differential",
    "Element",
    "Error",
    "FileTensor",
    "InvalidArgumentError",
    "LayerCheck",
    "Quantized",
    "Report",
    "Summary",
    "TensorFile",
    "UnavailableError",
    "assert_close",
    "assert_dot_product",
    "assert_matches",
    "check_layers",
    "compare",
    "compare_dot_product",
    "diff",
    "differential",
    "generate",
    "load",
    "merge",
    "record",
    "record_onnx",
    "save",
]
__version__: str = VERSION

_default = Client()
assert_close = _default.assert_close
assert_matches = _default.assert_matches
check_layers = _default.check_layers
compare = _default.compare
assert_dot_product = _default.assert_dot_product
compare_dot_product = _default.compare_dot_product
differential = _default.differential
