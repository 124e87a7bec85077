"""Applies torch.testing.assert_close's rules for what pairs up, and under which options."""

import functools
import math
import sys
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._loading import FileTensor
from ._masked import unmask
from ._numbers import plain_number
from ._operand import Operand, Pair, size_of, tensorcmp_dtype
from ._plain import PlainPairs
from ._readers import read, type_name
from ._transforms import unwrap
from ._trees import MISSING, name_of, walk

_FP8 = {name for name in _native.TYPES if name.startswith("f") and size_of(name) == 1}


@dataclass
class TorchRules:
    allow_subclasses: bool
    rtol: float | None
    atol: float | None
    equal_nan: bool
    check_device: bool
    check_dtype: bool
    check_stride: bool
    check_layout: bool = True
    atol_rms: float | None = None
    explain: bool = False
    # `collect` fills in the pairs whose values must be compared, and the failures that need none.
    pairs: list[Pair] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def options(self) -> dict[str, Any]:
        rtol, atol = self.rtol, self.atol
        # In torch inf * 0 is NaN, so an expected 0 must be met exactly and any other error passes.
        if rtol == math.inf:
            rtol, atol = sys.float_info.max, 0
        options = dict(rtol=rtol, atol=atol, equal_nan=self.equal_nan, check_dtype=self.check_dtype)
        return options | {"atol_rms": self.atol_rms, "explain": self.explain}

    def depends_only_on_values(self, plain: PlainPairs) -> bool:
        """Returns whether `collect` would find no failure, and give no pair options of its own."""
        return (
            not self.check_stride
            and (self.rtol is None) == (self.atol is None)
            and _FP8.isdisjoint({*plain.columns.actual_dtypes, *plain.columns.expected_dtypes})
            and list(map(type, plain.actual)) == list(map(type, plain.expected))
        )

    def collect(self, actual: Any, expected: Any) -> None:
        """Raises AssertionError at once if the containers differ."""
        missing = []
        for path, left, right in walk(actual, expected, _are_number_vectors):
            name = name_of(path)
            if left is MISSING or right is MISSING:
                side = "actual" if left is MISSING else "expected"
                missing.append(_failure(name, f"missing from {side}"))
            elif left is None or right is None:
                self._require(left is right, name, "only one side is None")
            elif _are_number_vectors(left, right):
                self._add_numbers(name, left, right, (type(left[0]), type(right[0])))
            elif (x := plain_number(left)) is not None and (r := plain_number(right)) is not None:
                self._add_numbers(name, x, r, (type(x), type(r)))
            else:
                self._add_tensors(name, left, right)
        if missing:
            raise AssertionError("\n".join(missing))

    def _add_numbers(self, name: str, left: Any, right: Any, kinds: tuple[type, type]) -> None:
        if kinds == (bool, bool):
            options: dict[str, Any] = {"rule": "exact"}
        elif bool in kinds:
            raise TypeError(f"tensor {name!r}: a bool is compared only with another bool")
        else:
            self._check_tolerances()
            check_dtype = self.check_dtype and kinds[0] is not kinds[1]
            options = self.options() | {"check_dtype": check_dtype}
        actual, expected = _read_both(name, left, right)
        self.pairs.append(Pair(name, actual.tensor, expected.tensor, None, options))

    def _add_tensors(self, name: str, left: Any, right: Any) -> None:
        related = isinstance(left, type(right)) or isinstance(right, type(left))
        # A file's tensor is of no framework, and on no device.
        is_saved = isinstance(left, FileTensor) or isinstance(right, FileTensor)
        if not (is_saved or type(left) is type(right) or (self.allow_subclasses and related)):
            raise TypeError(
                f"tensor {name!r}: actual is a {type_name(left)} and expected a "
                f"{type_name(right)}; convert one, or use compare, which mixes kinds of tensor"
            )
        if not is_saved and any(getattr(side, "is_quantized", False) for side in (left, right)):
            left, right = self._dequantized(name, left, right)
        left, right = unwrap(left, right)
        layouts = [str(getattr(side, "layout", "")) for side in (left, right)]
        if self.check_layout and all(layout.startswith("torch.") for layout in layouts):
            self._require_same(name, "layouts", *layouts)
        sides = unmask(name, left, right)
        actual, expected = _read_both(name, sides.actual, sides.expected)
        self._check_tolerances()
        if self.check_device and not is_saved:
            self._require_same(name, "devices", actual.device, expected.device)
        if self.check_stride:
            self._require_same(name, "strides", actual.strides(), expected.strides())
        if actual.tensor and expected.tensor:
            types = [_type_of(left, actual), _type_of(right, expected)]
            if self.check_dtype and "c32" in types:
                self._require_same(name, "types", *types)
            options = self._narrow_options(types)
            mask = None if sides.shown is None else read(sides.shown, name).tensor
            self.pairs.append(Pair(name, actual.tensor, expected.tensor, None, options, mask=mask))
            self.pairs += [sides.difference] if sides.difference else []
            return
        self._require_same(name, "shapes", actual.shape, expected.shape)
        if self.check_dtype:
            self._require_same(name, "types", actual.dtype, expected.dtype)

    def _dequantized(self, name: str, left: Any, right: Any) -> tuple[Any, Any]:
        """Dequantizes both, since torch uses f32's tolerance for them and not a step."""
        self._require(left.is_quantized == right.is_quantized, name, "only one side is quantized")
        if left.is_quantized and right.is_quantized:
            self._require_same(name, "schemes", left.qscheme(), right.qscheme())
            if self.check_dtype:
                self._require_same(name, "types", left.dtype, right.dtype)
        return left.dequantize(), right.dequantize()

    def _narrow_options(self, types: list[str]) -> dict[str, Any] | None:
        """fp8 has no default tolerance, and complex32 has f16's."""
        others = ["f16" if name == "c32" else name for name in types if name not in _FP8]
        if others == types or self.rtol is not None or self.atol_rms is not None:
            return None
        rtol, atol = max((_native.TYPES[name][1:] for name in others), default=(0, 0))
        return self.options() | {"rtol": rtol, "atol": atol}

    def _check_tolerances(self) -> None:
        if (self.rtol is None) != (self.atol is None) and self.atol_rms is None:
            absent = "rtol" if self.rtol is None else "atol"
            raise ValueError(f"give both rtol and atol, or neither; {absent} is missing")

    def _require(self, condition: bool, name: str, cause: str) -> None:
        if not condition:
            self.failures.append(_failure(name, cause))

    def _require_same(self, name: str, what: str, actual: object, expected: object) -> None:
        if actual != expected:
            self.failures.append(_failure(name, f"the {what} differ: {actual} vs {expected}"))


@functools.lru_cache(maxsize=256, typed=True)
def plain_check(
    rtol: Any, atol: Any, equal_nan: Any, check_dtype: Any, *dtypes: Any
) -> _native.PlainCheck | None:
    """Converts the arguments for one plain pair once, since that takes longer than a small tensor.

    It returns None if more than the values matters, or if an argument could change in place.
    """
    names = list(map(tensorcmp_dtype, dtypes))
    is_plain = (
        {type(rtol), type(atol), type(equal_nan), type(check_dtype)}
        <= {type(None), bool, int, float}
        and (rtol is None) == (atol is None)
        and _FP8.isdisjoint(names)
        and all(getattr(dtype, "isnative", True) for dtype in dtypes)
    )
    rules = TorchRules(True, rtol, atol, equal_nan, True, check_dtype, False)
    return _native.PlainCheck(rules.options(), names[0], names[1]) if is_plain else None


def _type_of(value: Any, operand: Operand) -> str:
    """complex32 has been read as c64."""
    return "c32" if str(getattr(value, "dtype", "")) == "torch.complex32" else operand.dtype


def _read_both(name: str, actual: Any, expected: Any) -> tuple[Operand, Operand]:
    return read(actual, f"tensor {name!r}: actual"), read(expected, f"tensor {name!r}: expected")


def _failure(name: str, cause: str) -> str:
    return f"FAIL  {name if name.isprintable() else repr(name)}  {cause}"


def _are_number_vectors(*sides: Any) -> bool:
    """Returns whether comparing the lists as vectors equals comparing them item by item."""
    return all(
        isinstance(side, list | tuple) and set(map(type, side)) in ({bool}, {int}, {float})
        for side in sides
    )
