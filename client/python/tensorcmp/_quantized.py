"""Wraps stored values together with their scales."""

from collections.abc import Sequence
from typing import Any


class Quantized:
    """A tensor in which each element q stands for (q - zero_point) * (scale * global_scale).

    Nothing is dequantized ahead of the comparison. PyTorch's own quantized tensors need no wrapper.

    Args:
        values: The stored integers or narrow floats, from any framework and on any device.
        scale: A number, a vector along `axis`, or a tensor with one element for each block.
        zero_point: A number, or a tensor of the scale's shape.
        axis: The axis that a vector of scales, or a `block` of one number, runs along.
        block: A block's size, where the shapes leave it open: one number, or one for each axis.
        global_scale: A second factor for the whole tensor, as in NVFP4.
        unpack: "f4e2m1", "i4" or "u4", if `values` are bytes that each hold two of those.
        scale_dtype: Such as "f8e8m0", if `scale` is bytes that hold that type.
    """

    def __init__(
        self,
        values: Any,
        scale: Any,
        zero_point: Any = None,
        *,
        axis: int | None = None,
        block: int | Sequence[int] = (),
        global_scale: float = 1.0,
        unpack: str | None = None,
        scale_dtype: str | None = None,
    ) -> None:
        if unpack not in (None, "f4e2m1", "i4", "u4"):
            raise ValueError(f"unpack is {unpack!r}; it must be f4e2m1, i4 or u4")
        self.values, self.scale, self.zero_point = values, scale, zero_point
        self.axis, self.block = axis, tuple(block) if isinstance(block, Sequence) else (block,)
        self.global_scale = float(global_scale)
        self.unpack, self.scale_dtype = unpack, scale_dtype
