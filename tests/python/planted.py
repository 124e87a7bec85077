"""Seeded pairs with honest rounding noise, and with one known bug on top of it.

Run as a program, it prints how often the first finding is right: planted.py FIRST_SEED COUNT.
"""

import dataclasses
import sys
from collections import Counter

import ml_dtypes
import numpy as np

import tensorcmp

BF16, F8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
SHAPES = [
    (200,), (4097,), (100_003,), (16, 16), (7, 129), (64, 64), (128, 96), (33, 1000), (1000, 10),
    (512, 768), (1, 40, 768), (4, 32, 32), (3, 17, 65), (8, 128, 64), (2, 12, 20, 20),
    (1, 3, 56, 56), (2, 8, 33, 64), (4, 16, 7, 7), (2, 3, 4, 5, 6), (2, 600, 1024),
]  # fmt: skip


def softmax(y):
    powers = np.exp(y - y.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def layer_norm(y):
    return (y - y.mean(-1, keepdims=True)) / y.std(-1, keepdims=True)


def with_large_channels(y):
    return y * np.where(np.arange(y.shape[-1]) % 29 == 3, 40, 1).astype(y.dtype)


# What follows the product.
LAYERS = {
    "linear": lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "silu": lambda y: y / (1 + np.exp(-y)),
    "tanh": np.tanh,
    "softmax": softmax,
    "layer norm": layer_norm,
    "large channels": with_large_channels,
    "large mean": lambda y: y + 5,
}


@dataclasses.dataclass
class Case:
    """A layer computed twice. `actual` is held in f64 until the bug is in."""

    random: np.random.Generator
    layer: str
    dtype: type
    actual: np.ndarray
    expected: np.ndarray

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    @property
    def size(self):
        return float(np.sqrt(np.mean(self.actual**2)))

    @property
    def long_axes(self):
        return [axis for axis, size in enumerate(self.actual.shape) if size >= 4]

    def part(self):
        """A tile, a row, a channel or a tail."""
        shape, kind = self.actual.shape, self.pick("tile", "row", "channel", "tail")
        if kind == "tail":
            length = max(shape[-1] // self.pick(4, 8, 16), 1 if len(shape) > 1 else 8)
            return (..., slice(-length, None))
        starts = [int(self.random.integers(size)) for size in shape]
        if kind == "row" and len(shape) > 1 and shape[-1] >= 16:
            return (*starts[:-1], slice(None))
        if kind == "channel" and len(shape) > 1 and self.actual.size // shape[-1] >= 16:
            return (..., starts[-1])
        sides = [min(self.pick(8, 16, 32, 64), max(size // 2, 1)) for size in shape[-2:]]
        sides[-1] *= 4 if len(shape) == 1 and shape[0] > 1000 else 1
        corners = [
            int(self.random.integers(size // side)) * side
            for size, side in zip(shape[-2:], sides, strict=True)
        ]
        tile = [slice(at, at + side) for at, side in zip(corners, sides, strict=True)]
        return (*starts[:-2], *tile)

    def all_or_part(self):
        return self.pick(..., ..., self.part())

    def compare(self, **options):
        actual = rounded(self.actual, self.dtype)
        return tensorcmp.compare(actual, self.expected, explain=True, **options)

    def __str__(self):
        types = f"{np.dtype(self.dtype)} against {self.expected.dtype}"
        return f"{self.layer}, {types}, {self.actual.shape}"


def rounded(values, dtype):
    if dtype is np.int8:
        return np.clip(np.rint(values), -128, 127).astype(dtype)
    return (np.clip(values, -448, 448) if dtype is F8 else values).astype(dtype)


def honest(seed, dtypes=(np.float32, np.float32, np.float16, BF16, BF16, F8, np.int8)):
    """The kernel rounds its inputs, its sums and its result. The reference works in f64."""
    random = np.random.default_rng(seed)
    shape, dtype = SHAPES[random.integers(len(SHAPES))], dtypes[random.integers(len(dtypes))]
    layer = random.choice(list(LAYERS))
    inner = int(random.choice([16, 64, 256]))
    rows, columns = (int(np.prod(shape[:-1])), shape[-1]) if len(shape) > 1 else (shape[0], 1)
    a, b = random.normal(size=(rows, inner)), random.normal(size=(inner, columns)) / inner**0.5
    working = dtype if dtype in (np.float32, np.float16) else BF16

    def held(values):
        return values.astype(working).astype(np.float32)

    exact = LAYERS[layer]((a @ b).reshape(shape))
    actual = LAYERS[layer](held(held(a) @ held(b)).reshape(shape)).astype(np.float64)
    if dtype in (np.int8, F8) or (layer == "softmax" and dtype is np.float16):
        scale = 100 / np.quantile(np.abs(exact), 0.999)
    else:
        scale = random.choice([1, 1, 0.01, 30])
    wide = np.float64 if dtype is np.float32 else np.float32
    stored = dtype if dtype is np.int8 or random.random() < 0.4 else wide
    return Case(random, layer, dtype, actual * scale, rounded(exact * scale, stored))


def unwritten(case):
    fills = [0, 0, round(case.size * case.pick(1.7, -0.9, 3), 6)]
    case.actual[case.part()] = case.pick(*fills, *([] if case.dtype is np.int8 else [np.nan]))


def scaled(case):
    case.actual[case.all_or_part()] *= case.pick(-1, -1, 2, 0.5, 0.125, 0.7071, 1.25)


def offset(case):
    case.actual[case.all_or_part()] += case.size * case.pick(0.3, -0.5, 1, -2)


def permuted(case):
    values, kind = case.actual, case.pick("swap", "swap", "shuffle", "rows", "reverse")
    axes = [axis for axis, size in enumerate(values.shape) if size > 1]
    if kind == "swap" and len(axes) > 1:
        one, other = case.random.choice(axes, 2, replace=False)
        case.actual = values.swapaxes(one, other).reshape(values.shape)
    elif kind == "rows":
        axis = max(axes, key=lambda axis: values.shape[axis])
        case.actual = values.take(case.random.permutation(values.shape[axis]), axis)
    elif kind == "reverse":
        case.actual = np.flip(values, case.pick(*case.long_axes))
    else:
        case.actual = case.random.permutation(values.ravel()).reshape(values.shape)


def shifted(case):
    axis = case.pick(None, *case.long_axes)
    length = case.actual.size if axis is None else case.actual.shape[axis]
    shift = case.pick(1, -1, 2, -3, 4, 8) if length > 16 else case.pick(1, -1)
    case.actual = np.roll(case.actual, shift, axis)
    if axis is None and case.pick(True, False):  # Nothing wraps around.
        case.actual.flat[slice(shift) if shift > 0 else slice(shift, None)] = 0


def clamped(case):
    limit = np.quantile(np.abs(case.actual), case.pick(0.7, 0.9, 0.97))
    case.actual = np.clip(case.actual, case.pick(-limit, -np.inf), limit)


def narrowed(case):
    if case.dtype is not np.float32:
        case.actual = rounded(case.actual, case.pick(F8, ml_dtypes.float8_e5m2))
    elif case.pick(True, False, False):  # To tf32.
        bits = case.actual.astype(np.float32).view(np.uint32)
        case.actual = ((bits + 0x1000) & 0xFFFFE000).view(np.float32)
    else:
        case.actual = case.actual.astype(case.pick(np.float16, BF16))


def confined(case):
    part = case.part()
    case.actual[part] += case.size * case.random.normal(size=case.actual[part].shape)


BUGS = [unwritten, scaled, offset, permuted, shifted, clamped, narrowed, confined]


def first_cause(report):
    findings = report.summaries[0].diagnosis.findings
    return findings[0].cause if findings else None


def try_bugs(seeds):
    """Yields the cause that was planted, the one that was found first, and a description."""
    for seed in seeds:
        bug = BUGS[seed % len(BUGS)]
        wide = (np.float32, np.float32, np.float16, BF16)
        case = honest(seed, wide) if bug is narrowed else honest(seed)
        before = rounded(case.actual, case.dtype)
        bug(case)
        # A zeroed part of a ReLU's output may have been zero already.
        if np.array_equal(rounded(case.actual, case.dtype), before):
            continue
        if report := case.compare():
            report = case.compare(rule="exact")
        yield f"CAUSE_{bug.__name__.upper()}", first_cause(report), f"{seed}: {case}\n{report}"


def try_noise(seeds):
    """Yields the same for honest runs that fail, under a tolerance that is too tight."""
    for seed in seeds:
        case = honest(seed)
        tight = case.pick({}, {"rule": "exact"}, {"rule": "ulp"}, {"atol": 0, "rtol": 1e-7})
        if report := case.compare(**tight):
            report = case.compare(rule="exact")
        if not report:
            yield None, first_cause(report), f"{seed}: {case}\n{report}"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    chosen = range(first, first + count)
    right, tried = Counter(), Counter()
    for planted, found, text in [*try_bugs(chosen), *try_noise(chosen)]:
        tried[planted] += 1
        right[planted] += planted == found
        if planted != found:
            print(f"{found} for {planted}, seed {text}", file=sys.stderr)
    for planted, total in tried.items():
        print(f"{planted or 'noise, with no finding'}: {right[planted]} of {total}")
