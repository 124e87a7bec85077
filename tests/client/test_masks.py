"""Masks, atol-rms and logits through the command and policy files."""

from pathlib import Path

import numpy as np
import pytest

VALID = np.array([[1, 1, 1], [1, 0, 0]], bool)
EXPECTED = np.arange(24, dtype="f4").reshape(2, 3, 4)
ACTUAL = np.where(VALID[..., None], EXPECTED, np.float32("nan"))
FILES = "x.npy", "r.npy"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", ACTUAL)
    np.save("r.npy", EXPECTED)
    np.save("m.npy", VALID[..., None])
    np.savez("x.npz", out=ACTUAL, other=ACTUAL, bias=EXPECTED[0, 0])
    np.savez("r.npz", out=EXPECTED, other=EXPECTED, bias=EXPECTED[0, 0])


def masked(report):
    return [summary.get("maskedCount") for summary in report["summaries"]]


def test_a_mask_gives_one_report_however_it_is_saved_and_sent(compare, start_server, tmp_path):
    whole = np.broadcast_to(VALID[..., None], EXPECTED.shape)
    np.save("ints.npy", VALID.astype("i8"))
    np.save("floats.npy", np.asfortranarray(whole, ">f4"))
    whole.tofile("whole.bin")
    VALID.tofile("small.bin")
    Path("m.csv").write_bytes(b"\xef\xbb\xbf1;1;1\r\n1;0;0\r\n")
    Path("words.csv").write_text("True,TRUE,true\nTrue,FALSE,False\n")
    server = "--server", start_server("--allow-dir", tmp_path).address
    options = "--atol-rms=0.01", "--logits"
    reports, routes = [], set()
    for mask in ("m.npy", "floats.npy", "whole.bin", "ints.npy", "small.bin", "m.csv", "words.csv"):
        shape = [] if mask in ("m.npy", "floats.npy", "whole.bin") else ["--mask-shape=2,3,1"]
        for place in ([], server, [*server, "--file-ranges"]):
            (summary,) = compare(*FILES, "--mask", mask, *shape, *options, *place)["summaries"]
            routes.add(summary["maskRoute"])
            reports.append({k: v for k, v in summary.items() if not k.endswith(("Route", "backs"))})
    assert all(report == reports[0] for report in reports)
    assert routes == {f"ROUTE_{name}" for name in ("IN_PROCESS", "INLINE", "STREAM", "FILE_RANGE")}
    assert (reports[0]["maskedCount"], reports[0]["logits"]["rowCount"]) == ("8", "4")
    assert reports[0]["options"]["atol"] == pytest.approx(
        0.01 * np.sqrt(np.mean(EXPECTED[VALID] ** 2))
    )


def test_masks_pair_up_by_name_and_a_lone_one_serves_all(compare, refusal):
    np.savez("named.npz", out=VALID[..., None])
    assert masked(compare("x.npz", "r.npz", "--mask=named.npz", status=1)) == ["8", None, None]
    assert masked(compare("x.npz", "r.npz", "--mask=m.npy", "--include=o*")) == ["8", "8"]
    assert "'bias': mask: its shape [2, 3, 1]" in refusal(
        "compare", "x.npz", "r.npz", "--mask=m.npy"
    )
    np.savez("typo.npz", out=VALID[..., None], ohter=VALID[..., None])
    report = compare("x.npz", "r.npz", "--mask=typo.npz", status=1)
    assert report["notes"] == ["typo.npz: no tensor has the name of the mask 'ohter'"]
    assert "no tensor has the name" in refusal("compare", *FILES, "--mask=typo.npz")


@pytest.mark.parametrize("policy", [None, "", "[[tensors]]\nmatch = ['o*', 'gone']"])
def test_a_named_mask_never_hides_another_tensors_errors(compare, policy):
    Path("p.toml").write_text(f"version = 1\n{policy}\nmask = 'named.npz'")
    given = "--mask=named.npz" if policy is None else "--policy=p.toml"
    np.savez("more.npz", out=ACTUAL, other=ACTUAL, gone=ACTUAL)
    np.savez("renamed.npz", old=ACTUAL, other=ACTUAL)
    for name, *arguments, wanted in [
        ("out", "x.npz", "r.npz", "--include=other", [None]),
        ("out", "x.npz", "r.npz", "--exclude=out", [None, None]),
        ("out", "x.npy", "r.npz", "--include=other", [None]),
        ("gone", "more.npz", "r.npz", "--allow-missing", [None, None]),
        ("gone", "r.npz", "more.npz", "--allow-missing", [None, None]),
        ("old", "renamed.npz", "r.npz", "--rename=old=out", "--exclude=bias", ["8", None]),
        ("old", "renamed.npz", "r.npz", "--rename=old=out", "--include=other", [None]),
    ]:
        np.savez("named.npz", **{name: VALID[..., None]})
        report = compare(*arguments, given, status=1)
        assert masked(report) == wanted, arguments
        is_noted = any("only serve tensors that are left out" in n for n in report.get("notes", []))
        assert is_noted == (not any(wanted)), arguments


def test_a_filter_does_not_bring_back_a_mask_that_the_flag_replaced(compare):
    np.savez("named.npz", out=VALID[..., None])
    Path("p.toml").write_text("version = 1\nmask = 'm.npy'")
    flags = "--policy=p.toml", "--mask=named.npz", "--include=other"
    assert masked(compare("x.npz", "r.npz", *flags, status=1)) == [None]


def test_a_section_looks_for_names_among_its_own_tensors(compare, refusal):
    Path("p.toml").write_text("version = 1\n[[tensors]]\nmatch = 'o*'\nmask = 'named.npz'")
    arguments = "x.npz", "r.npz", "--policy=p.toml"
    np.savez("named.npz", bias=VALID[..., None])
    assert masked(compare(*arguments)) == ["8", "8", None]
    np.savez("named.npz", bias=VALID, typo=VALID)
    assert "among the matches of line 2: named.npz: no tensor" in refusal("compare", *arguments)


@pytest.mark.parametrize("remote", [False, True])
def test_mistakes_are_named(refusal, start_server, remote):
    place = ["--server", start_server().address] if remote else []
    np.save("additive.npy", np.where(ACTUAL >= 0, 0, -np.inf))
    np.save("flat.npy", VALID)
    for name in ("scalar.npy", "same.npy"):
        np.save(name, np.float32(1))
    np.save("complex.npy", EXPECTED * 1j)
    for *arguments, text in [
        (*FILES, "--mask=additive.npy", "mask: its element 16 is -inf; a mask must be bool"),
        (*FILES, "--mask=flat.npy", "[2, 3] cannot be broadcast to [2, 3, 4]"),
        (*FILES, "--mask=complex.npy", "it must be bool, not c"),
        (*FILES, "--mask=m.npy", "--mask-shape=7", "m.npy: [2, 3, 1] cannot be reshaped to [7]"),
        (*FILES, "--mask-shape=7", "needs --mask"),
        (*FILES, "--mask=m.npy", "--json=m.npy", "m.npy"),
        (*FILES, "--ignore-below=nan", "ignore_below is nan"),
        (*FILES, "--atol-rms=1", "--atol=1", "only one of them"),
        (*FILES, "--atol-rms=1", "--rule=ulp", "does not use atol_rms"),
        (*FILES, "--top-k=3", "needs the option logits"),
        (*FILES, "--logits", "--top-k=65", "from 1 to 64"),
        (*FILES, "--require=meanKl<1", "needs the option logits"),
        ("scalar.npy", "same.npy", "--logits", "a scalar has none"),
        ("complex.npy", "r.npy", "--ignore-below=0", "no meaning for complex"),
    ]:
        assert text in refusal("compare", *arguments, *place)


def test_the_text_report_shows_what_the_options_did(cli):
    np.save("x.npy", np.array([[1, 3, -np.inf], [2, 1, -3e38]], "f4"))
    np.save("r.npy", np.array([[1, 3, -np.inf], [1, 2, -np.inf]], "f4"))
    flags = "--ignore-below", "-1e30", "--logits", "--atol-rms"
    failed = cli("compare", *FILES, *flags, 0.1, "--explain").stdout
    for text in ("2 of 4 elements", "2 masked", "0.1 * rms(expected)", "atol-rms 0.517"):
        assert text in failed
    assert "top1Agreement 0.5, topKOverlap 1, meanKl 0.2311, maxKl 0.4621 in row [1]" in failed
    assert "atol 1.162, top1Agreement 0.5" in cli("compare", *FILES, *flags, 0.6).stdout
    assert "every element is masked" in cli("compare", *FILES, "--ignore-below", 5).stdout
    assert "1 masked" in cli("compare", *FILES, "--ignore-below", "-inf").stdout


def test_a_policy_sets_them_by_name(compare, refusal):
    Path("policy").mkdir()
    np.save("policy/valid.npy", VALID)
    policy = Path("policy/p.toml")
    policy.write_text("""\
version = 1
atol-rms = 0.5
ignore-below = -inf
mask = "valid.npy"
mask-shape = [2, 3, 1]

[[tensors]]
match = "bias"
mask = false
atol = 0.25

[[tensors]]
match = "other"
logits = true
top-k = 2
require = "topKOverlap>=1"
""")
    arguments = "x.npz", "r.npz", "--policy", policy
    report = compare(*arguments)
    assert masked(report) == ["8", "8", "0"]
    out, other, bias = (summary["options"] for summary in report["summaries"])
    assert (out["atolRms"], other["topK"], bias["atol"]) == (0.5, 2, 0.25)
    assert "atolRms" not in bias
    np.save("one.npy", np.array([True, False])[:, None, None])
    assert masked(compare(*arguments, "--mask=one.npy")) == ["12", "12", "0"]
    assert "valid.npy" in refusal("compare", *arguments, "--json=policy/valid.npy")
    for line, text in [
        ("mask = true", "line 2: mask: it must be a file's path"),
        ("mask = 'none.npy'", "policy/none.npy"),
        ("mask-shape = [1]", "needs a mask"),
        ("mask-shape = [1.5]", "a list of sizes"),
        ("ignore-below = '-1'", "it must be a number, without quotes"),
    ]:
        policy.write_text(f"version = 1\n{line}")
        assert text in refusal("compare", *arguments)
