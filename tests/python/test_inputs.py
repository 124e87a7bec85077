"""Every kind of tensor gives the figures of the same values in a dense NumPy array."""

import dataclasses
import gc
import re
import tracemalloc
import weakref

import jax
import jax.experimental.sparse
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from figures import figures

import tensorcmp

TYPES = {
    "f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn", "f8e5m2": "float8_e5m2", "bool": "bool",
    **{f"{s[0]}{bits}": f"{s}{bits}" for s in ("int", "uint") for bits in (8, 16, 32, 64)},
}  # fmt: skip
VALUES = np.arange(24.0).reshape(2, 3, 4) % 7


class OnlyDlpack:
    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


class OldDlpack(OnlyDlpack):
    def __init__(self, tensor):
        super().__init__(tensor)
        self.__dlpack__ = lambda stream=None: tensor.__dlpack__()


def in_numpy(values, name):
    return values.astype(getattr(ml_dtypes, name, name))


def in_torch(values, name):
    return torch.from_numpy(values).to(getattr(torch, name))


def in_jax(values, name):
    with jax.enable_x64(True):
        return jnp.asarray(in_numpy(values, name))


def assert_reads_as(client, tensor, values):
    """Also lists the elements, by comparing with NaN."""
    report = client.compare(tensor, np.full(np.shape(values), np.nan), list_mismatches="all")
    assert [e.actual for e in report.summaries[0].mismatches] == np.ravel(values).tolist()
    return report.summaries[0]


@pytest.mark.parametrize("make", [in_numpy, in_torch, in_jax, lambda *a: OnlyDlpack(in_torch(*a))])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_of_every_framework(client, make, dtype):
    values = (VALUES != 0) * 1.0 if dtype == "bool" else VALUES
    summary = assert_reads_as(client, make(values, TYPES[dtype]), values)
    assert summary.actual_dtype == f"DATA_TYPE_{dtype.upper()}"


def test_views_of_every_kind(client):
    record = np.zeros(VALUES.shape, [("pad", "u1"), ("value", "f4")])
    record["value"] = VALUES
    frozen = VALUES.copy()
    frozen.flags.writeable = False
    tensor = torch.tensor(VALUES, requires_grad=True)
    for view, values in [
        (VALUES.T, VALUES.T),
        (VALUES[::-1, 1:, ::-2], VALUES[::-1, 1:, ::-2]),
        (np.broadcast_to(VALUES[0, 0], (3, 4)), np.tile(VALUES[0, 0], (3, 1))),
        (record["value"], VALUES),
        (VALUES.astype(">f4"), VALUES),
        (frozen, VALUES),
        (np.float16(3), 3.0),
        (ml_dtypes.bfloat16(3), 3.0),
        (tensor, VALUES),
        ((tensor * 2).permute(2, 0, 1)[1:], 2 * VALUES.transpose(2, 0, 1)[1:]),
        (tensor[0, 1].expand(2, 4), np.tile(VALUES[0, 1], (2, 1))),
        (torch.complex(tensor, tensor).conj().imag, -VALUES),
        (OnlyDlpack(frozen[:, ::-1]), VALUES[:, ::-1]),
        (OldDlpack(tensor.detach()[1].T), VALUES[1].T),
        (VALUES.tolist(), VALUES),
        (7, 7.0),
    ]:
        assert_reads_as(client, view, values)


def test_a_large_transposed_view_spans_several_batches(client):
    base = np.arange(3000 * 2001, dtype=np.float32).reshape(3000, 2001)
    expected = base.T.copy()
    expected[1999, 2998] = -1
    summary = client.compare(base.T, expected, rule="exact").summaries[0]
    assert (summary.mismatch_count, summary.max_abs.index) == (1, (1999, 2998))


def test_tensors_are_neither_copied_nor_kept(client):
    array = np.ones((2000, 2000))
    for view in (array, array.T):
        tracemalloc.start()
        assert client.compare(view, torch.from_numpy(array))
        assert tracemalloc.get_traced_memory()[1] < array.nbytes / 100
        tracemalloc.stop()
    client.compare(OnlyDlpack(array), array)
    gone = weakref.ref(array)
    del array, view
    gc.collect()
    assert gone() is None


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        raise NotImplementedError


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: jax.experimental.sparse.eye(2), "is sparse"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (2,)), "Wrapper"),
        (lambda: np.ones(2, ml_dtypes.float8_e4m3), "float8_e4m3 "),
        (lambda: np.ones(2, np.longdouble), "float128"),
        (lambda: np.array([None]), "object"),
        (lambda: jnp.ones(2, jnp.int2), "int2"),
        (lambda: 2**64, "64 bits"),
        (lambda: "1.0", "str is not"),
    ],
)
@pytest.mark.parametrize("function", [tensorcmp.assert_close, tensorcmp.compare])
def test_what_is_not_supported_is_refused_by_name(function, make, named):
    with pytest.raises(TypeError, match=re.escape(named)):
        function({"w": make()}, {"w": make()})


def test_tensors_with_no_values_are_refused():
    with pytest.raises(TypeError, match="meta"):
        tensorcmp.compare(torch.ones(2, device="meta"), torch.ones(2))
    with pytest.raises(TypeError, match="tracer"):
        jax.jit(lambda x: tensorcmp.assert_close(x, x))(jnp.ones(2))
    freed = torch.ones(8)[4:]
    freed.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="null"):
        tensorcmp.compare(freed, torch.ones(4))


def test_nests_pair_up_by_key_and_a_lone_tensor_fails(client):
    @dataclasses.dataclass
    class Output:
        logits: object
        cache: object

    one = np.ones(2)
    report = client.compare(
        {"extra": {"x": one}, "out": Output(one, [one, None]), "\udc80": one, "hollow": []},
        {"out": Output(torch.ones(2), (one + 1, None, one)), "\udc80": [1, 1]},
    )
    assert [(s.name, s.reasons) for s in report.summaries] == [
        ("out['logits']", []),
        ("out['cache'][0]", ["REASON_MISMATCH"]),
        ("out['cache'][2]", ["REASON_MISSING"]),
        ("\\udc80", []),
        ("extra['x']", ["REASON_MISSING"]),
        ("hollow", ["REASON_MISSING"]),
    ]
    with pytest.raises(TypeError, match="nested otherwise"):
        client.compare({"a": one}, one)
    with pytest.raises(ValueError, match="no tensors"):
        client.compare({}, {})


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_transposed_views_give_the_figures_and_verdicts_of_dense_copies(dtype):
    random = np.random.default_rng(0)
    for shape in [(130, 70), (64, 3, 129), (4500, 67)]:
        expected = random.integers(1, 100, shape).astype(dtype).T
        actual = expected.copy(order="K")
        tensorcmp.assert_close(actual, expected)
        tensorcmp.assert_close(actual, np.ascontiguousarray(expected))
        actual[tuple(random.integers(actual.shape))] += 100
        dense = tensorcmp.compare(np.ascontiguousarray(actual), np.ascontiguousarray(expected))
        for other in (expected, np.ascontiguousarray(expected)):
            assert figures(tensorcmp.compare(actual, other)) == figures(dense)
            with pytest.raises(AssertionError, match="1 of"):
                tensorcmp.assert_close(actual, other)


@pytest.mark.parametrize("shape", [(700, 130), (150, 2048), (35, 16384), (19, 70001)])
@pytest.mark.parametrize("option", ["logits", "auto", "mask", "baseline", "explain", "scaled"])
def test_every_pass_gives_views_the_figures_of_dense_copies(shape, option):
    random = np.random.default_rng(0)
    expected = random.normal(size=shape).astype("f4")
    actual, baseline = (expected + size * random.normal(size=shape) for size in (1e-3, 2e-3))
    actual[7] = 0
    mask = random.random(shape) < 0.9

    def compare(arrange):
        side = arrange(actual.astype("f2"))
        if option == "scaled":
            side = tensorcmp.Quantized(side, np.ones(shape[0], "f4"), axis=0)
        options = {
            "logits": {"logits": True},
            "auto": {"rule": "auto"},
            "mask": {"mask": arrange(mask)},
            "baseline": {"baseline": arrange(baseline.astype("f2"))},
            "explain": {"explain": True},
        }.get(option, {})
        report = tensorcmp.compare(side, arrange(expected), **options)
        assert report.summaries[0].metrics.rms > 0
        return figures(report)

    assert compare(np.asfortranarray) == compare(np.ascontiguousarray)


def random_view(random, values):
    """The same values, with axes in any order that are each dense, padded, stepped or reversed."""
    order = random.permutation(values.ndim)
    steps = random.choice([1, 1, 1, 1, -1, 2], values.ndim)
    sizes = np.array(values.shape) * abs(steps) + random.choice([0, 0, 3], values.ndim)
    memory = np.zeros(sizes[order], values.dtype).transpose(np.argsort(order))
    view = memory[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, values.shape))]
    view[...] = values
    return view


@pytest.mark.parametrize("seed", range(30))
def test_any_two_views_give_the_report_of_dense_copies(seed):
    random = np.random.default_rng(seed)
    columns = random.choice([3, 64, 129, 512, 2048, 9001, 16384, 65536, 70001])
    matrices = random.integers(1, 4)
    shape = matrices, random.integers(2, 3 + 600_000 // (matrices * columns)), columns
    dtype = random.choice(["u1", "f2", "f4", "f8", "c16"])
    expected = random.uniform(1, 100, shape).astype(dtype)
    actual = expected + (random.random(shape) < 1e-4).astype(dtype)
    actual[-1, -1, -1] += 7
    views = random_view(random, actual), random_view(random, expected)
    dense = tensorcmp.compare(actual, expected, list_all_mismatches=True)
    assert figures(tensorcmp.compare(*views, list_all_mismatches=True)) == figures(dense)
    tensorcmp.assert_close(random_view(random, expected), views[1])
    with pytest.raises(AssertionError):
        tensorcmp.assert_close(*views, rtol=0, atol=5)


def test_only_views_that_are_permuted_alike_are_read_in_memory_order():
    cube = np.arange(27.0).reshape(3, 3, 3)
    with pytest.raises(AssertionError):
        tensorcmp.assert_close(cube.transpose(1, 0, 2), cube.transpose(2, 1, 0))
    # These views skip rows, so their first bytes in memory are not their elements.
    changed = cube.copy()
    changed[2, 2, 2] = 0
    with pytest.raises(AssertionError):
        tensorcmp.assert_close(changed[::2].T, cube[::2].T)
