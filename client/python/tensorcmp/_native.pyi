import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ._messages import Change, InputFile, Run, Shard, Summary, Total
from ._named import NamedSides
from ._operand import Pair
from ._plain import Columns
from ._recording import Recording

_Dims: TypeAlias = Sequence[int]

VERSION: str
DEFAULT_DRIFT: float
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
    def has_scale(self) -> bool: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def gpu(self) -> int: ...

# It has a byte for each element of a packed type.
def element_bytes(tensor: Tensor, first: int, count: int, /) -> bytearray: ...

# `read` takes the first element and the count, on any thread, and gives their bytes as u8.
def from_reader(
    holder: str, dtype: str, shape: _Dims, read: Callable[[int, int], Tensor | None], /
) -> Tensor: ...

# Each piece comes with its offset.
def join(pieces: list[tuple[Tensor, _Dims]], shape: _Dims, /) -> Tensor: ...
def sum_of(terms: list[Tensor], /) -> Tensor: ...
def replicated(copies: list[Tensor], /) -> Tensor: ...
def policy_makes_tensors(recording: Recording, /) -> bool: ...
def strided_address_of(buffer: memoryview, /) -> int: ...
def generate(spec: str, seed: int, /) -> Tensor: ...

# Returns the named tensors, the notes, the other files that were read, and the format.
def read_file(
    path: bytes, dtype: str | None, shape: _Dims | None, /
) -> tuple[list[tuple[str, Tensor]], list[str], list[bytes], str]: ...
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
    runs: list[Run]
    files: list[InputFile]
    shard: Shard | None
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Report: ...
    @property
    def passed(self) -> bool: ...
    def __bool__(self) -> bool: ...
    def to_json(self) -> str: ...
    def to_html(self) -> str: ...

class Diff(Message):
    regressed: bool
    changes: list[Change]
    still_passing_count: int
    still_failing_count: int
    old_run: Run | None
    new_run: Run | None
    format_version: int
    def __bool__(self) -> bool: ...
    def to_json(self) -> str: ...
    def to_markdown(self) -> str: ...
    def to_html(self) -> str: ...

# A source has a path, and the report itself unless that is to be read from there.
def merge(
    sources: list[tuple[bytes, Report | None]],
    jobs: list[str],
    require: list[str],
    allow_copies: bool,
    /,
) -> Report: ...
def diff(old: Report, new: Report, drift: float, /) -> Diff: ...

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
        self, pairs: list[Pair], options: dict[str, Any], recording: Recording | None, /
    ) -> Report: ...
    def compare_named(
        self, sides: NamedSides, options: dict[str, Any], recording: Recording, /
    ) -> Report: ...
    def compare_plain(
        self,
        names: list[str],
        shapes: list[tuple[int, ...]],
        columns: Columns,
        owner: object,
        options: dict[str, Any],
        /,
    ) -> Report: ...
    def surely_passes(self, pairs: list[Pair], options: dict[str, Any], /) -> bool: ...
    def plain_surely_passes(self, columns: Columns, options: dict[str, Any], /) -> bool: ...
    def single_surely_passes(
        self, check: PlainCheck, actual: int, expected: int, count: int, stream: int | None, /
    ) -> bool: ...
    def keep_handles_open(self) -> KeptHandles: ...
