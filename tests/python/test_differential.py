"""generate and differential."""

import dataclasses
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

import tensorcmp

INPUTS = {"x": "f32:4,8", "n": (np.int64, [3], "uniform:0,9"), "h": "bf16:2"}

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def reference(x, n, h):
    return {"y": 2 * x, "rest": [n + 1, h]}


def test_the_inputs_are_the_commands(cli):
    assert (
        cli(
            "generate", ".", "--raw", "--seed=9", "--input=x=f32:4,8", "--input=h=bf16:2"
        ).returncode
        == 0
    )
    arrays, tensors = (tensorcmp.generate(INPUTS, 9, framework=name) for name in ("numpy", "torch"))
    assert [arrays[name].tobytes() for name in "xh"] == [
        Path(f"{name}.bin").read_bytes() for name in "xh"
    ]
    assert (arrays["h"].dtype, tensors["h"].dtype) == (ml_dtypes.bfloat16, torch.bfloat16)
    assert tensorcmp.compare(arrays, tensors, rule="bitwise")


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_failing_seed_is_kept_and_repeats(client, compare, framework):
    def sometimes(x, n, h):
        x *= 2 if x[0, 0] < 1 else 3  # In place, which the reference must not see.
        return {"y": x, "rest": [n + 1, h]}

    bad = [seed for seed in range(20) if tensorcmp.generate(INPUTS, seed)["x"][0, 0] >= 1]
    result = client.differential(sometimes, reference, INPUTS, seeds=20, framework=framework)
    assert not result
    assert result.failed_seeds == list(result.folders) == bad
    assert f"seed={bad[0]}, seeds=1 repeats it" in repr(result)
    folder = result.folders[bad[0]]
    compare(folder / "actual.safetensors", folder / "expected.safetensors", status=1)
    tensorcmp.save("inputs.safetensors", tensorcmp.generate(INPUTS, bad[0]))
    compare(folder / "inputs.safetensors", "inputs.safetensors", "--rule=bitwise")
    assert not client.differential(sometimes, reference, INPUTS, seed=bad[0], seeds=1, keep=None)
    assert client.differential(sometimes, reference, INPUTS, seeds=20, rtol=0.6)


def test_passing_seeds_are_kept_only_on_request():
    assert tensorcmp.differential(reference, reference, INPUTS)
    assert not list(Path().iterdir())
    assert list(
        tensorcmp.differential(reference, reference, INPUTS, seeds=2, keep_all=True).folders
    ) == [0, 1]


@pytest.mark.parametrize(
    "function", [lambda x: 1 / 0, lambda x: None, lambda x: {}, lambda x: "text"]
)
def test_no_result_is_an_error(function):
    with pytest.raises(tensorcmp.Error, match="seed=0, seeds=1 repeats it"):
        tensorcmp.differential(function, function, {"x": "f32:2"})
    assert Path("tensorcmp-fuzz/seed-0/inputs.safetensors").exists()


def test_no_seed_is_an_error():
    with pytest.raises(ValueError, match="at least one seed"):
        tensorcmp.differential(reference, reference, INPUTS, seeds=0)


@dataclasses.dataclass(frozen=True)
class Outputs:
    hidden: object
    count: int = 3


@pytest.mark.parametrize("framework", [np, torch])
@pytest.mark.parametrize("nest", [lambda y: y, lambda y: {"a": (y[::2], None, [1, 2])}, Outputs])
def test_one_buffer_may_serve_both_functions(framework, nest):
    out = framework.zeros(4, dtype=framework.float32)

    def run(factor):
        functions = (
            lambda x, by=by: nest(framework.multiply(x, by, out=out)) for by in (factor, 2)
        )
        return tensorcmp.differential(*functions, {"x": "f32:4"}, framework=framework.__name__)

    assert run(2)
    assert len(run(3).failed_seeds) == 10


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_reference_that_is_always_trivial_is_an_error(value):
    def trivial(x):
        return np.full(3, value, "f4")

    def one_of_two(x):
        return [trivial(x), np.maximum(x, 0)]

    with pytest.raises(tensorcmp.Error, match="the seeds tested nothing"):
        tensorcmp.differential(trivial, trivial, {"x": "f32:1"}, equal_nan=True)
    assert tensorcmp.differential(one_of_two, one_of_two, {"x": "f32:1"}, equal_nan=True)


def test_zeros_do_not_pass_for_small_gradients():
    assert not tensorcmp.differential(lambda x: 0 * x, lambda x: 1e-6 * x, {"x": "f32:9"})
