"""Quantized tensors in files, in process and through a server."""

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def address(start_server, tmp_path_factory):
    return start_server("--allow-dir", tmp_path_factory.getbasetemp()).address


@pytest.fixture
def check(compare, address):
    """Holds every route's figures to NumPy's, given the values and the steps."""

    def run(arguments, x, r, steps):
        figures = []
        for place in ([], [f"--server={address}"], [f"--server={address}", "--file-ranges"]):
            (summary,) = compare(*arguments, *place)["summaries"]
            figures.append(
                {k: v for k, v in summary.items() if "Route" not in k and k != "fallbacks"}
            )
        assert figures[0] == figures[1] == figures[2]
        errors = abs(x - r) / steps
        assert summary["maxSteps"]["value"] == errors.max() > 0.4
        assert int(summary["maxSteps"]["flatIndex"]) == errors.argmax()
        assert summary["metrics"]["mae"] == pytest.approx(abs(x - r).mean(), rel=1e-11)
        return summary

    return run


def packed(values):
    codes = values.view(np.uint8) & 15
    return codes[..., ::2] | codes[..., 1::2] << 4


def test_one_scale_and_zero_point(check, compare):
    r = RANDOM.normal(size=(40, 50)).astype(np.float32)
    q = (np.round(r / 0.05) - 3).astype(np.int8)
    np.save("r.npy", r)
    q.tofile("q.bin")
    flags = ["q.bin", "r.npy", "--dtype=i8", "--scale=0.05", "--zero-point", "-3"]
    check(flags, (q + 3.0) * 0.05, r, 0.05)
    q[7, 7] += 2
    q.tofile("q.bin")
    assert compare(*flags, status=1)["summaries"][0]["mismatchCount"] == "1"
    compare(*flags, "--steps=2.5")


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_scale_for_each_channel_follows_permute_and_reshape(check, axis):
    shape = [7 if each == axis else 1 for each in range(3)]
    scales, zeros = RANDOM.uniform(0.05, 1, shape), RANDOM.integers(100, 150, shape)
    r = RANDOM.normal(size=(7, 7, 7))
    q = (np.round(r / scales) + zeros).astype(np.uint8)
    np.savez("q.npz", w=q, w_scale=scales.ravel(), w_zero=zeros.ravel())
    flags = ["q.npz", "r.npy", "--scale=*_scale", "--zero-point=*_zero", f"--actual-axis={axis}"]
    arrays = [(q - zeros) * scales, r, np.broadcast_to(scales, r.shape)]
    for change, more in [
        (lambda array: array, []),
        (lambda array: array.transpose(2, 0, 1), ["--permute=2,0,1"]),
        (lambda array: array.transpose(2, 0, 1).reshape(49, 7), ["--permute=2,0,1", "--reshape"]),
    ]:
        np.save("r.npy", change(r))
        check(flags + more, *map(change, arrays))


@pytest.mark.parametrize("rows", [8, 1100])  # The second has too many scales for a header.
@pytest.mark.parametrize("kind", ["MXFP4", "NVFP4"])
def test_fp4_checkpoints(check, kind, rows):
    block, whole, scale_type = (
        (32, 1.0, ml_dtypes.float8_e8m0fnu)
        if kind == "MXFP4"
        else (16, 2.0**-5, ml_dtypes.float8_e4m3fn)
    )
    r = RANDOM.normal(size=(rows, 2048)).astype(np.float32)
    largest = abs(r).reshape(rows, -1, block).max(-1)
    stored = (
        2 ** np.ceil(np.log2(largest / 6)) if kind == "MXFP4" else largest / 6 / whole
    ).astype(scale_type)
    scales = stored.astype(np.float64).repeat(block, -1) * whole
    q = (r / scales).astype(ml_dtypes.float4_e2m1fn)
    tensors = {
        "w_packed": packed(q),
        "w_scale": stored.view(np.uint8),
        "w_2": np.array(whole, np.float32),
    }
    save_file(tensors, "q.safetensors")
    np.save("r.npy", r)
    flags = ["--unpack=f4e2m1", "--scale=*_packed=*_scale", "--global-scale=*_packed=*_2"]
    flags.append("--scale-dtype=" + ("f8e8m0" if kind == "MXFP4" else "f8e4m3fn"))
    spacing = np.select([abs(r) >= 4 * scales, abs(r) >= 2 * scales], [2, 1], 0.5)
    summary = check(
        ["q.safetensors", "r.npy", *flags], q.astype(np.float64) * scales, r, spacing * scales
    )
    assert "fallbacks" not in summary


def test_many_scales_down_the_rows_of_packed_integers(check):
    scales = RANDOM.uniform(0.7, 1, (101, 702)).astype(np.float16)
    steps = scales.astype(np.float64).repeat(3, 0)[:302]
    r = RANDOM.normal(size=steps.shape)
    q = np.round(r / steps).astype(np.int8)
    packed(q).tofile("q.bin")
    np.save("scales.npy", scales)
    np.save("r.npy", r.T)
    flags = ["--dtype=i4", "--scale=scales.npy", "--block=3", "--axis=0", "--permute=1,0"]
    check(["q.bin", "r.npy", *flags], (q * steps).T, r.T, steps.T)


def test_a_shared_scale_serves_both_sides_and_no_wide_tensor(compare):
    np.savez("x.npz", q=np.int8([1, 2]), ids=np.int64([5]))
    np.savez("r.npz", q=np.int8([2, 1]), ids=np.int64([6]))
    report = compare("x.npz", "r.npz", "--scale=0.1", status=1)
    assert [s["verdict"] for s in report["summaries"]] == ["VERDICT_PASS", "VERDICT_FAIL"]
    assert report["summaries"][0]["maxSteps"]["value"] == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--zero-point=1", "need --scale"),
        ("--scale=1 --zero-point=*_zero", "is found for no tensor"),
        ("--expected-scale=2", "--expected-scale '2' fits no tensor"),
        ("--scale=*_scale", "fits no tensor"),
        ("--scale=*", "needs a suffix"),
        ("--scale=0,5", "the scale: 0,5: No such file"),
        ("--scale=inf", "not finite"),
        ("--scale=two.npy", "several axes have that length; give the axis"),
        ("--scale=two.npy --axis=0 --scale-dtype=f8e8m0", "f64 cannot be read as f8e8m0"),
        ("--scale=1 --global-scale=two.npy", "one real number"),
        ("--scale=1 --zero-point=two.npy", "the zero point has the shape [2]"),
        ("--unpack=i4", "finds no u8 tensor"),
        ("--unpack=i8", "only a 4-bit type"),
    ],
)
def test_flags_that_do_not_fit_are_refused(refusal, flags, cause):
    np.save("q.npy", np.ones((2, 2), np.int8))
    np.save("r.npy", np.ones((2, 2)))
    np.save("two.npy", np.ones(2))
    assert cause in refusal("compare", "q.npy", "r.npy", *flags.split())
