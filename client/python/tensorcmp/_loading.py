"""Opens a file of any format as a mapping of tensors, which are read only when they are used."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import _native
from ._arrays import to_numpy, to_torch
from ._operand import tensorcmp_dtype


class FileTensor:
    """A tensor in a file. `compare` and the assertions read it in pieces."""

    def __init__(self, tensor: _native.Tensor) -> None:
        self.native = tensor

    @property
    def dtype(self) -> str:
        return self.native.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.native.shape)

    def numpy(self) -> Any:
        """Reads it into an array. bf16 and the narrower types need ml_dtypes."""
        return to_numpy(self._unscaled())

    def torch(self) -> Any:
        """Reads it into a PyTorch tensor."""
        return to_torch(self._unscaled())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.numpy() if dtype is None else self.numpy().astype(dtype)

    def __repr__(self) -> str:
        return f"<FileTensor {self.dtype} {list(self.shape)}>"

    def _unscaled(self) -> _native.Tensor:
        if self.native.has_scale:
            raise _native.InvalidArgumentError("it is quantized, and an array has no scales")
        return self.native


class TensorFile(Mapping[str, FileTensor]):
    """The tensors of a file, in its order.

    Attributes:
        format: The file's format, such as "safetensors" or "folder".
        notes: What was skipped or guessed.
        paths: The absolute path that was opened, and those of the other files read for it.
    """

    def __init__(self, path: bytes, dtype: str | None, shape: Sequence[int] | None) -> None:
        named, self.notes, parts, self.format = _native.read_file(path, dtype, shape)
        self.paths = [os.fsdecode(os.path.abspath(each)) for each in (path, *parts)]
        self._tensors = {name: FileTensor(tensor) for name, tensor in named}

    def __getitem__(self, name: str) -> FileTensor:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"<TensorFile {self.paths[0]!r}: {len(self):,} tensors>"


def load(
    path: str | os.PathLike[str], *, dtype: Any = None, shape: Sequence[int] | None = None
) -> TensorFile:
    """Opens a file, folder or manifest in any format that the command reads. No pickle is run.

    Args:
        path: Its path.
        dtype: The type of raw bytes or of text. Without it, `compare` takes the other side's.
        shape: Their shape, likewise.
    """
    return TensorFile(os.fsencode(path), None if dtype is None else tensorcmp_dtype(dtype), shape)
