"""Long lists and dicts take a faster reader, which must never change an outcome."""

import ml_dtypes
import numpy as np
import pytest
import torch
from figures import figures

import tensorcmp
from tensorcmp import _client, _plain

GRID = torch.arange(1.0, 17).view(4, 4)


def freed_view():
    view = GRID.clone()[1:]
    view.untyped_storage().resize_(0)
    return view


def with_nan():
    return GRID.clone().fill_diagonal_(torch.nan)


# One odd pair, which goes last among plain ones.
ODD = {
    "equal": lambda: (GRID.clone(), GRID),
    "wrong": lambda: (GRID + 1e-3, GRID),
    "nan": lambda: (with_nan(), with_nan()),
    "same bytes, transposed": lambda: (GRID.T, GRID),
    "same bytes, negated": lambda: (torch._neg_view(GRID), GRID),
    "same bytes, reshaped": lambda: (GRID.view(2, 8), GRID),
    "same bytes, other type": lambda: (GRID.view(torch.int32), GRID),
    "other strides": lambda: (GRID[:1].as_strided((1, 4), (99, 1)), GRID[:1]),
    "wider": lambda: (GRID.double(), GRID),
    "parameter": lambda: (torch.nn.Parameter(GRID), GRID),
    "fp8": lambda: tuple(side.to(torch.float8_e4m3fn) for side in (GRID * 1.07, GRID)),
    "sparse": lambda: (GRID.to_sparse(), GRID.to_sparse()),
    "csr": lambda: (GRID.to_sparse_csr(), GRID.to_sparse_csr()),
    "nested": lambda: (torch.nested.nested_tensor([GRID, GRID[1:]]),) * 2,
    "complex": lambda: (GRID.cfloat(), GRID.cfloat()),
    "same bytes, conjugated": lambda: ((GRID * 1j).conj(), GRID * 1j),
    "meta": lambda: (GRID.to("meta"), GRID),
    "empty": lambda: (GRID[:0], GRID[:0]),
    "scalar": lambda: (GRID[1, 1], GRID[1, 2]),
    "freed": lambda: (freed_view(), GRID[1:]),
    "large": lambda: (torch.ones(70_000), torch.ones(70_000)),
    "numpy": lambda: (GRID.numpy() + 1e-6, GRID.numpy()),
    "numpy bf16": lambda: tuple(s.numpy().astype(ml_dtypes.bfloat16) for s in (GRID + 1, GRID)),
    "numpy, same bytes, transposed": lambda: (GRID.numpy().T, GRID.numpy()),
    "numpy, same bytes, swapped": lambda: (GRID.numpy().view(">f4"), GRID.numpy()),
    "numpy dates": lambda: (np.zeros(2, "M8[s]"), np.zeros(2, "M8[s]")),
    "numpy against torch": lambda: (GRID.numpy(), GRID),
}
CALLS = [
    lambda a, e: tensorcmp.assert_close(a, e),
    lambda a, e: tensorcmp.assert_close(a, e, equal_nan=True, check_dtype=False),
    lambda a, e: tensorcmp.assert_close(a, e, allow_subclasses=False),
    lambda a, e: tensorcmp.assert_close(a, e, check_stride=True),
    lambda a, e: tensorcmp.assert_close(a, e, atol=0.5),
    lambda a, e: tensorcmp.assert_close(a, e, atol=-1, rtol=0),
    lambda a, e: tensorcmp.assert_close(a, e, atol=2, rtol=0),
    lambda a, e: figures(tensorcmp.compare(a, e, name="out", require="total.mae<1")),
]


def outcome(call, actual, expected):
    try:
        return call(actual, expected)
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("odd", ODD)
def test_the_outcome_is_the_general_readers(odd, as_dict, monkeypatch):
    sides = [[GRID.numpy() if isinstance(s, np.ndarray) else GRID] * 9 + [s] for s in ODD[odd]()]
    if as_dict:
        sides = [{f"layer.{i}": tensor for i, tensor in enumerate(side)} for side in sides]
        sides[0] = dict(reversed(sides[0].items()))
    fast = [outcome(call, *sides) for call in CALLS]
    monkeypatch.setattr(_client, "read_plain", lambda *sides: None)
    assert fast == [outcome(call, *sides) for call in CALLS]


@pytest.mark.parametrize("tensor", [GRID, GRID[1:], GRID.numpy().astype(ml_dtypes.bfloat16)])
def test_plain_tensors_take_the_faster_reader(tensor, client):
    assert _plain.read_plain([tensor] * 9, (tensor,) * 9)
    assert client.compare([tensor] * 9, (tensor,) * 9).summaries[8].name == "[8]"
    assert not client.compare([tensor] * 9, [tensor] * 10)
