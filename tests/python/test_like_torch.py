"""assert_close against the installed torch.testing.assert_close."""

import collections
import inspect
import math
import random
import types
from collections.abc import Mapping

import numpy as np
import pytest
import torch

import tensorcmp

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64, torch.bool]
UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
SHAPES = [(), (1,), (0,), (7,), (3, 0), (3, 1), (4, 5), (2, 3, 4), (300,)]
Point = collections.namedtuple("Point", "x y")


def outcome(function, actual, expected, **options):
    try:
        function(actual, expected, **options)
    except (AssertionError, TypeError, ValueError) as error:
        return next(k for k in (AssertionError, TypeError, ValueError) if isinstance(error, k))
    return None


def items(actual, expected):
    """The two nests, and every pair of items in them at any depth."""
    yield actual, expected
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        for key in actual.keys() & expected.keys():
            yield from items(actual[key], expected[key])
    elif all(isinstance(side, list | tuple | collections.deque) for side in (actual, expected)):
        for item in zip(actual, expected, strict=False):
            yield from items(*item)


class Sweep:
    """Makes cases in which no element is within a rounding of its limit.

    There the two may differ on purpose, since torch computes in the tensors' own type.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.options = self.make_options()
        self.is_borderline = False

    def chance(self, probability):
        return self.random.random() < probability

    def make_options(self):
        tolerances = [{}] * 8 + [{"rtol": r, "atol": a} for r in (0, 0.1) for a in (0, 0.3, 2.5)]
        tolerances += [{"rtol": 0.1}, {"atol": 0.1}, {"rtol": math.inf, "atol": 0.3}]
        switches = "allow_subclasses equal_nan check_device check_dtype check_layout check_stride"
        chosen = {name: self.chance(0.5) for name in switches.split() if self.chance(0.4)}
        return self.random.choice(tolerances) | chosen

    def note_margin(self, actual, expected):
        rtol, atol = self.options.get("rtol"), self.options.get("atol")
        if rtol is None or atol is None:
            rtol, atol = torch.testing._comparison.default_tolerances(actual, expected)
        x, r = actual.detach().double(), expected.detach().double()
        ratio = (x - r).abs() / (atol + rtol * r.abs())
        self.is_borderline |= bool(((ratio > 0.95) & (ratio < 1.05)).any())

    def tensors(self):
        dtype = self.random.choice(FLOATS * 3 + FP8 + INTEGERS + UNSIGNED)
        shape = self.random.choice(SHAPES)
        values = torch.randn(shape, generator=self.generator, dtype=torch.float64) * 5
        if not dtype.is_floating_point:
            values = values.abs().floor()
        changed = values.clone()
        if values.numel() and self.chance(0.6):
            at = self.random.randrange(values.numel())
            changed.view(-1)[at] += self.random.choice([1e-9, 1e-6, 1e-4, 3e-3, 0.05, 1, 4, 30])
            if dtype.is_floating_point and self.chance(0.3):
                specials = [math.nan, math.inf, -math.inf, 0.0, -0.0]
                if dtype == torch.float8_e4m3fn:
                    specials = [math.nan, 0.0, -0.0]
                changed.view(-1)[at] = special = self.random.choice(specials)
                values.view(-1)[at] = special if self.chance(0.6) else self.random.choice(specials)
        actual, expected = changed.to(dtype), values.to(dtype)
        # Only mixes that torch's promotion keeps exact.
        if dtype in FLOATS and self.chance(0.15):
            expected = values.to(self.random.choice([torch.float32, torch.float64]))
        elif dtype in INTEGERS and self.chance(0.15):
            expected = values.to(self.random.choice([torch.int64, torch.float32]))
        self.note_margin(actual, expected)
        # PyTorch takes no tolerance for fp8.
        self.is_borderline |= dtype in FP8 and any(map(self.options.get, ("rtol", "atol")))
        if self.chance(0.05):
            actual = actual.unsqueeze(0)
        if actual.dim() > 1 and self.chance(0.3):
            actual = actual.transpose(0, -1).contiguous().transpose(0, -1)
        return actual, expected

    def dressed_tensors(self):
        actual, expected = self.tensors()
        in_numpy = actual.dtype not in [torch.bfloat16, *FP8] and actual.numel() > 0
        if in_numpy and self.chance(0.25):
            return actual.numpy(), expected if self.chance(0.1) else expected.numpy()
        if actual.dtype in FLOATS and self.chance(0.2):
            return torch.nn.Parameter(actual), expected
        if self.chance(0.06):
            return actual.to("meta"), expected.to("meta") if self.chance(0.5) else expected
        return actual, expected

    def numbers(self):
        kind = self.random.choice([float, float, int, bool, np.float32, np.int16, np.bool_])
        value = self.random.randint(0, 9)
        changed = value + self.random.choice([0, 0, 0, 1e-9, 1e-5, 0.2, 1, 20])
        if kind is float and self.chance(0.2):
            value = changed = self.random.choice([math.nan, math.inf])
            return changed, value
        other = kind if kind in (bool, np.bool_) else self.random.choice([kind] * 4 + [int, float])
        pair = kind(changed), other(value)
        self.note_margin(*(torch.tensor(float(number), dtype=torch.float64) for number in pair))
        return pair

    def leaves(self):
        if self.chance(0.05):
            return None, self.random.choice([None, None, 1.0])
        if self.chance(0.02):
            return self.random.choice([("a", "a"), (torch.ones(1), [1.0]), ({0: 1}, [1])])
        return self.numbers() if self.chance(0.25) else self.dressed_tensors()

    def nests(self, depth=0):
        if self.chance(0.5 + 0.2 * depth):
            return self.leaves()
        make = self.numbers if self.chance(0.2) else lambda: self.nests(depth + 1)
        pairs = [make() for _ in range(self.random.randint(0, 3))]
        actual, expected = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        if self.chance(0.05):
            actual.append(1.0)
        if self.chance(0.5):
            kind = self.random.choice([list, tuple, collections.deque])
            return kind(actual), Point(*expected) if len(expected) == 2 else expected
        kind = self.random.choice([dict, collections.OrderedDict, types.MappingProxyType])
        return kind(dict(zip("abcd", actual, strict=False))), dict(
            reversed(list(zip("abcd", expected, strict=False)))
        )


def test_a_seeded_sweep_ends_as_torch_does(client):
    seen = collections.Counter()
    for seed in range(6000):
        sweep = Sweep(seed)
        actual, expected = sweep.nests()
        if sweep.is_borderline:
            continue
        theirs = outcome(torch.testing.assert_close, actual, expected, **sweep.options)
        ours = outcome(client.assert_close, actual, expected, **sweep.options)
        seen[theirs] += 1
        if ours is not theirs:
            # Of several faults in one nest, each raises the first that its own order meets.
            seen["another fault first"] += 1
            faults = {
                outcome(torch.testing.assert_close, *item, **sweep.options)
                for item in items(actual, expected)
            }
            assert ours in faults - {None}, (seed, actual, expected, sweep.options)
    print(seen)
    assert min(seen[None], seen[AssertionError]) > 1500
    assert min(seen[TypeError], seen[ValueError]) > 100


def test_the_arguments_and_defaults_are_torchs():
    def shape(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    *theirs, atol_rms, explain = shape(tensorcmp.assert_close)
    assert theirs == shape(torch.testing.assert_close)
    assert (atol_rms[0], explain[0]) == ("atol_rms", "explain")


@pytest.mark.parametrize("dtype", FLOATS)
def test_each_default_tolerance_has_torchs_edge(dtype):
    rtol, atol = torch.testing._comparison.default_tolerances(dtype)
    for base, limit in ((0.0, atol), (1024.0, atol + rtol * 1024)):
        for factor, result in ((0.7, None), (1.5, AssertionError)):
            pair = [torch.tensor([v], dtype=dtype) for v in (base + factor * limit, base)]
            assert outcome(torch.testing.assert_close, *pair) is result
            assert outcome(tensorcmp.assert_close, *pair) is result


def test_integers_are_exact_where_torch_rounds_them():
    pair = torch.tensor([2**60 + 100]), torch.tensor([2**60])
    assert outcome(tensorcmp.assert_close, *pair, rtol=0, atol=99) is AssertionError
    assert outcome(tensorcmp.assert_close, *pair, rtol=0, atol=100) is None
    tensorcmp.assert_close(2**63, 2**63 - 1, rtol=0, atol=1)


def test_fp8_against_a_wider_type_gets_the_wider_types_default():
    narrow = torch.ones(1).to(torch.float8_e4m3fn)
    tensorcmp.assert_close(narrow, torch.tensor([1.000001]), check_dtype=False)
    with pytest.raises(AssertionError):
        tensorcmp.assert_close(narrow, torch.tensor([1.01]), check_dtype=False)


def test_msg_replaces_or_wraps_the_report():
    pair = torch.ones(2), torch.zeros(2)
    with pytest.raises(AssertionError, match=r"^mine$"):
        tensorcmp.assert_close(*pair, msg="mine")
    with pytest.raises(AssertionError, match=r"(?s)^<FAIL  tensor  f32 \[2\].*>$") as caught:
        tensorcmp.assert_close(*pair, msg=lambda text: f"<{text}>")
    assert caught.value.report.summaries[0].mismatch_count == 2


def test_a_negative_tolerance_is_what_torch_raises():
    for function in (torch.testing.assert_close, tensorcmp.assert_close):
        with pytest.raises(RuntimeError, match="rtol"):
            function(torch.ones(1), torch.ones(1), rtol=-1, atol=0)


def test_failures_that_need_no_values_name_the_item():
    square = torch.ones(2, 2)
    with pytest.raises(AssertionError, match=r"^FAIL  a\[1\]  missing from actual$"):
        tensorcmp.assert_close({"a": [square]}, {"a": [square, square]})
    with pytest.raises(AssertionError, match=r"'\\x1b'  the strides differ: \(1, 2\) vs \(2, 1\)"):
        tensorcmp.assert_close({"\x1b": square.T}, {"\x1b": square}, check_stride=True)
