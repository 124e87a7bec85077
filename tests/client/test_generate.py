"""tensorcmp generate."""

import hashlib
import math

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy


@pytest.fixture
def generate(cli, tmp_path):
    def run(form, *flags):
        done = cli("generate", tmp_path / "x.npy", f"--input=x={form}", *flags)
        assert done.returncode == 0, done.stderr
        return np.load(tmp_path / "x.npy")

    return run


def test_the_bytes_never_change(cli, tmp_path):
    types = ["f64", "f32", "bf16", "f16", "f8e4m3fn", "i64", "u8", "i4", "bool", "c64"]
    recipes = ["normal", "uniform", "bools", "count", "special"]
    inputs = [
        f"--input={kind}.{recipe}={kind}:7,99:{recipe}" for kind in types for recipe in recipes
    ]
    assert cli("generate", tmp_path, "--raw", "--seed=12345", *inputs).returncode == 0
    content = b"".join(path.read_bytes() for path in sorted(tmp_path.iterdir()))
    assert hashlib.sha256(content).hexdigest()[:32] == "fe8d0bf12d5c4909a8ce95386aa69fe4"


def test_an_input_depends_on_its_seed_and_name_alone(cli, generate, tmp_path):
    alone = generate("f32:4,5", "--seed=3")
    inputs = ["--input=w=f32:4,5", "--input=x=f32:40", "--seed=3"]
    for out in ("all.safetensors", "folder"):
        assert cli("generate", tmp_path / out, *inputs).returncode == 0
    both = safetensors.numpy.load_file(tmp_path / "all.safetensors")
    assert both["x"][:20].tobytes() == alone.tobytes()
    assert np.array_equal(np.load(tmp_path / "folder/w.npy"), both["w"])
    assert not np.isin(both["w"], alone).any()
    assert not np.isin(generate("f32:4,5", "--seed=4"), alone).any()


def test_normal_and_uniform_have_their_distributions(generate):
    def distance(sample, distribution):
        return np.abs(np.vectorize(distribution)(np.sort(sample)) - np.linspace(0, 1, 10**5)).max()

    normal = generate("f64:100000:normal:3,2")
    assert distance(normal, lambda x: (1 + math.erf((x - 3) / 2 / 2**0.5)) / 2) < 0.006
    assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 0.012
    assert distance(generate("f32:100000:uniform:-1,3"), lambda x: (x + 1) / 4) < 0.006
    assert np.bincount(generate("i64:30000:uniform:0,2")) == pytest.approx([10**4] * 3, rel=0.03)
    assert generate("bool:10000:bools").mean() == pytest.approx(0.5, abs=0.02)


def test_integers_are_scaled_and_clamped(generate):
    usual = generate("u8:100000")
    assert (usual.mean(), usual.std()) == pytest.approx((127.5, 25.6), abs=0.3)
    wide = generate("i8:1000:normal:0,1000")
    assert np.isin(wide, [-128, 127]).mean() > 0.85
    assert np.isfinite(generate("f16:1000:normal:0,1e9")).all()


def test_counting_and_special_values(generate):
    assert generate("i8:2,100:count").ravel().tolist() == [n % 128 for n in range(200)]
    assert generate("bf16:300:count").view(ml_dtypes.bfloat16).tolist() == [
        n % 256 for n in range(300)
    ]
    special, limits = generate("f32:15:special"), np.finfo("f4")
    sizes = {0, 1, 1 + limits.eps, limits.smallest_subnormal, limits.tiny, limits.max, np.inf}
    assert set(special[:14:2]) == set(-special[1:14:2]) == sizes
    assert np.isnan(special[14]) and np.signbit(special[1])
    assert set(generate("i64:50:special")) == {0, 1, -1, -(2**63), 1 - 2**63, 2**63 - 1, 2**63 - 2}
    assert (generate("f32:()").shape, generate("f32:0,3").shape) == ((), (0, 3))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (["f32:3"], "write NAME=TYPE:SHAPE"),
        (["x=f33:3"], "f33"),
        (["x=f32:-1"], "-1"),
        (["x=f32:3:gauss"], "unknown recipe 'gauss'"),
        (["x=f32:3:normal:1"], "normal takes MEAN,DEVIATION"),
        (["x=f32:3:normal:0,-1"], "negative"),
        (["x=f32:3:uniform:2,1"], "above the highest"),
        (["x=u8:3:uniform:0,256"], "256"),
        (["x=f32:3", "x=f32:4"], "'x'"),
        (["../x=f32:3"], "../x"),
    ],
)
def test_bad_inputs_write_nothing(refusal, tmp_path, inputs, cause):
    assert cause in refusal("generate", tmp_path / "out", *(f"--input={each}" for each in inputs))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
