from collections.abc import Sequence
from typing import Any, TypeAlias

from ._messages import Summary, Total
from ._operand import Pair
from ._plain import Columns

_Dims: TypeAlias = Sequence[int]

VERSION: str
REMOTE_VARIABLES: list[str]
# Maps each type to its size in bytes, default rtol and default atol.
TYPES: dict[str, tuple[int, float, float]]

class Error(RuntimeError): ...
class InvalidArgumentError(Error, ValueError): ...
class UnavailableError(Error): ...

class Tensor:
    @staticmethod
    def on_host(
        dtype: str, shape: _Dims, byte_strides: _Dims, address: int, owner: object, /
    ) -> Tensor: ...
    @staticmethod
    def on_gpu(
        dtype: str,
        shape: _Dims,
        byte_strides: _Dims,
        address: int,
        owner: object,
        stream: int | None,
        /,
    ) -> Tensor: ...
    def with_scale(
        self,
        scale: Tensor,
        zero_point: Tensor | None,
        axis: int | None,
        block: _Dims,
        global_scale: float,
        /,
    ) -> Tensor: ...
    # Views the bytes of a u8 or i8 tensor as another type.
    def as_type(self, dtype: str, /) -> Tensor: ...
    def copy_to_host(self) -> Tensor: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def gpu(self) -> int: ...

# Returns the name, the type, the shape and the bytes.
def generate(spec: str, seed: int, /) -> tuple[str, str, list[int], bytearray]: ...
def read_file(path: bytes, /) -> list[tuple[str, Tensor]]: ...
def write_safetensors(path: bytes, tensors: list[tuple[str, Tensor]], /) -> None: ...

# Returns the type's name, the shape, the strides in elements (or none) and the address.
def read_dlpack(capsule: object, /) -> tuple[str, list[int], list[int], int]: ...
def address_of(array: object, /) -> int: ...

class Message: ...

class Report(Message):
    verdict: str
    summaries: list[Summary]
    total: Total
    format_version: int
    notes: list[str]
    @property
    def passed(self) -> bool: ...
    def __bool__(self) -> bool: ...
    def to_json(self) -> str: ...
    def to_html(self) -> str: ...

class PlainCheck:
    def __init__(
        self, options: dict[str, Any], actual_dtype: str, expected_dtype: str, /
    ) -> None: ...

class KeptHandles:
    def close(self) -> None: ...

class Client:
    @staticmethod
    def local(backend: str, threads: int, /) -> Client: ...
    @staticmethod
    def remote(
        address: str,
        fallback: bool,
        settings: tuple[tuple[str, str], ...],
        environment: tuple[str | None, ...],
        /,
    ) -> Client: ...
    def compare(
        self, pairs: list[Pair], options: dict[str, Any], policy: bytes | None, notes: list[str], /
    ) -> Report: ...
    def compare_plain(
        self,
        names: list[str],
        shapes: list[tuple[int, ...]],
        columns: Columns,
        options: dict[str, Any],
        /,
    ) -> Report: ...
    def surely_passes(self, pairs: list[Pair], options: dict[str, Any], /) -> bool: ...
    def plain_surely_passes(self, columns: Columns, options: dict[str, Any], /) -> bool: ...
    def single_surely_passes(
        self, check: PlainCheck, actual: int, expected: int, count: int, /
    ) -> bool: ...
    def keep_handles_open(self) -> KeptHandles: ...
