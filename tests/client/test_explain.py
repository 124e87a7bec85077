"""--explain, by every route and from every kind of file."""

import json
import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """x.npy has rounding noise everywhere, and one tile that is doubled."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    expected = random.normal(size=(3, 200, 320)).astype("f4")
    actual = (expected + 1e-3 * random.normal(size=expected.shape)).astype("f4")
    actual[1, 64:96, 128:192] *= 2
    np.save("x.npy", actual)
    np.save("r.npy", expected)
    return actual, expected


def diagnosis(report):
    (summary,) = report["summaries"]
    return summary.get("diagnosis")


def test_the_text_says_why_where_and_what_would_pass(cli, compare, pair):
    text = cli("compare", "x.npy", "r.npy", "--explain").stdout
    assert "  why         Scaled: actual is 2 times expected in [1, 64:96, 128:192]" in text
    assert "  where       [0, 0, 0] to [2, 199, 319]" in text
    assert "far above the noise, [1, 64, 128] to [1, 95, 191]" in text
    (line,) = (line for line in text.splitlines() if line.startswith("  passes with"))
    for name in ("atol", "rtol"):
        shown = float(line.split(f"{name} ")[1].split()[0].rstrip(","))
        compare("x.npy", "r.npy", f"--{name}={shown}")
        compare("x.npy", "r.npy", f"--{name}={0.98 * shown}", status=1)


def test_there_is_none_without_the_flag_or_for_a_pass(compare, pair):
    assert diagnosis(compare("x.npy", "r.npy", status=1)) is None
    assert diagnosis(compare("x.npy", "r.npy", "--explain", "--atol=inf")) is None


def test_no_route_format_or_thread_count_changes_it(compare, start_server, pair, tmp_path):
    wanted = diagnosis(compare("x.npy", "r.npy", "--explain", "--threads=1", status=1))
    assert wanted["findings"][0]["cause"] == "CAUSE_SCALED"
    server = ["--server", start_server("--allow-dir", tmp_path).address]
    np.savez_compressed("x.npz", x=pair[0])
    np.save("fortran.npy", np.asfortranarray(pair[0]))
    for actual, *flags in [
        ("x.npy", "--threads=3"),
        ("x.npy", *server),
        ("x.npy", *server, "--file-ranges"),
        ("x.npz",),
        ("x.npz", *server, "--file-ranges"),
        ("fortran.npy",),
    ]:
        assert diagnosis(compare(actual, "r.npy", "--explain", *flags, status=1)) == wanted, flags


def test_a_saved_report_shows_the_same_text(cli, pair):
    first = cli("compare", "x.npy", "r.npy", "--explain", "--json=saved.json")
    assert cli("show", "saved.json").stdout == first.stdout


def test_a_server_says_that_it_cannot_read_a_stream_again(start_server):
    operand = {"dtype": "DATA_TYPE_U8", "shape": {"dims": [2]}, "streamed": {}}
    messages = [
        {"options": {"explain": True}},
        {"header": {"actual": operand, "expected": operand}},
        {"chunk": {"actual": "AQI=", "expected": "AQM="}},
        {"finish": {"pairCount": 1}},
    ]
    method = "tensorcmp.v1.ComparisonService/CompareStream"
    command = [os.environ["GRPCURL"], "-plaintext", "-d", "@", start_server().address, method]
    reply = subprocess.check_output(command, input="".join(map(json.dumps, messages)), text=True)
    summary = json.JSONDecoder().raw_decode(reply)[0]["summary"]
    assert summary["verdict"] == "VERDICT_FAIL"
    assert "keeps nothing of a stream" in summary["diagnosis"]["omitted"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda r: r.swapaxes(1, 2).reshape(r.shape), "axes 1 and 2"),
        (lambda r: -r, "the sign is flipped"),
        (lambda r: np.roll(r, 2, 1), "2 later along axis 1"),
        (lambda r: r + 0.5, "expected plus 0.5"),
        (lambda r: np.minimum(r, 1.5), "never goes above 1.5"),
        (lambda r: r.astype("f2").astype("f4"), "Rounded through f16"),
        (lambda r: r + np.arange(320, dtype="f4") % 7, "only on the index along axis 2"),
        (lambda r: np.where(np.arange(320) == 5, np.nan, r), "NaN in [:, :, 5]"),
        (lambda r: np.where(np.abs(r) > 3, np.inf, r), "overflow"),
    ],
)
def test_a_finding_names_its_particulars(compare, pair, spoil, words):
    np.save("x.npy", spoil(pair[1]))
    assert (
        words in diagnosis(compare("x.npy", "r.npy", "--explain", status=1))["findings"][0]["text"]
    )


def test_a_stretch_of_memory_that_is_no_box(compare, pair):
    actual = pair[1].copy()
    actual.flat[63_900:64_500] = np.arange(600) % 17 + 9
    np.save("x.npy", actual)
    (finding,) = diagnosis(compare("x.npy", "r.npy", "--explain", status=1))["findings"]
    assert "one stretch of memory, from [0, 199, 220] to [1, 1, 179]" in finding["text"]


@pytest.mark.parametrize("shape", [(), (1,), (2,), (1, 1, 3), (2,) * 12])
@pytest.mark.parametrize("values", [(0, 1), (1, 0), (np.nan, np.nan), (1e308, -1e308), (1, np.inf)])
def test_tiny_and_extreme_pairs(compare, tmp_path, shape, values):
    for name, value in zip("xr", values, strict=True):
        np.save(tmp_path / name, np.full(shape, value, "f8"))
    found = diagnosis(compare(tmp_path / "x.npy", tmp_path / "r.npy", "--explain", status=1))
    assert sum(map(int, found["heatMap"]["counts"])) == np.prod(shape)
