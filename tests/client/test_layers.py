"""--baseline, and the first bad layer."""

import numpy as np
import pytest

EXPECTED = np.linspace(1, 2, 3000)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def save(path, errors):
    """Each layer has this relative error."""
    np.savez(path, **{name: EXPECTED * (1 + error) for name, error in errors.items()})
    return path


def leads(report):
    total = report["total"]
    return total["firstFailure"]["name"], total.get("largestJump", {}).get("layer", {}).get("name")


@pytest.mark.parametrize(
    ("role", "rule"), [("baseline", []), ("bound", ["--rule=dot-product", "--ks=64"])]
)
def test_a_filter_does_not_hand_a_lone_operand_to_another_tensor(compare, refusal, role, rule):
    np.savez("x.npz", a=EXPECTED.astype("f4"), b=(EXPECTED + 0.1).astype("f4"))
    save("r.npz", {"a": 0, "b": 0})
    arguments = "x.npz", "r.npz", f"--{role}=third.npz", *rule
    save("third.npz", {"a": 1e9})
    for only_b in ("--include=b", "--exclude=a"):
        assert f"'b': it has no {role}" in refusal("compare", *arguments, only_b)
    save("third.npz", {"unrelated": 1e9 if role == "bound" else 0.1})
    compare(*arguments, "--include=b")


def test_the_baseline_gives_one_answer_by_every_route(compare, cli, start_server, tmp_path):
    files = save("x.npz", {"a": 0.02, "b": 0.05}), save("r.npz", {"a": 0, "b": 0})
    baseline = ["--baseline", save("good.npz", {"b": 0.02, "a": 0.0125}), "--factor=2"]
    server = ["--server", start_server("--allow-dir", tmp_path).address]
    for route, flags in {"IN_PROCESS": [], "STREAM": server}.items():
        a, b = compare(*files, *baseline, *flags, status=1)["summaries"]
        assert (a["verdict"], b["reasons"]) == ("VERDICT_PASS", ["REASON_BASELINE"])
        assert b["baseline"]["actualError"] == pytest.approx(0.1)
        assert b["baseline"]["baselineError"] == pytest.approx(0.04)
        assert (b["mismatchCount"], b["baselineRoute"]) == ("0", f"ROUTE_{route}")
    for name, error in {"x": 0.05, "r": 0, "good": 0.02}.items():
        np.save(name, EXPECTED * (1 + error))
    flags = ["--baseline=good.npy", "--factor=2", *server, "--file-ranges"]
    (ranged,) = compare("x.npy", "r.npy", *flags, status=1)["summaries"]
    assert (ranged["baseline"], ranged["baselineRoute"]) == (b["baseline"], "ROUTE_FILE_RANGE")
    compare(*files, *baseline[:2], "--factor=2.6")
    compare(*files, *baseline[:2], "--atol=0.03")
    by_l2 = compare(*files, *baseline[:2], "--baseline-metric=relativeL2", status=1)["summaries"][1]
    assert by_l2["baseline"]["errorLimit"] == pytest.approx(0.04, rel=1e-4)
    assert "actualError 0.1, baselineError 0.04" in cli("compare", *files, *baseline).stdout


def test_auto_gives_one_answer_by_every_route(compare, cli, start_server, tmp_path):
    for name, error in {"x": 0.05, "r": 0, "good": 0.02}.items():
        np.save(name, EXPECTED.reshape(30, 100) * (1 + error))
    server = ["--server", start_server("--allow-dir", tmp_path).address]
    for more in (["--rule=auto"], ["--baseline=good.npy"]):
        arguments = "x.npy", "r.npy", *more
        (local,), *others = (
            compare(*arguments, *flags, status=1)["summaries"]
            for flags in ([], server, [*server, "--file-ranges"])
        )
        assert local["reasons"] == ["REASON_AUTO"]
        assert [(s["actualRoute"], s["auto"]) for (s,) in others] == [
            (route, local["auto"]) for route in ("ROUTE_STREAM", "ROUTE_FILE_RANGE")
        ]
    done = cli("compare", *arguments, "--json=report.json")
    assert "as a whole are 0.05 of the tensor's size; the baseline explains 0.04" in done.stdout
    assert cli("show", "report.json").stdout == done.stdout


@pytest.mark.parametrize(
    ("setting", "rule"),
    [
        ("equal-nan = true", "AUTO"),
        ('precision = "tf32"', "AUTO"),
        ('require = "cosine>=0.5"', "AUTO"),
        ("factor = 3", "BASELINE"),
        ('baseline-metric = "both"', "BASELINE"),
        ("atol = 1", "BASELINE"),
        ("atol-rms = 1", "BASELINE"),
        ('require = "errorLimit<=1"', "BASELINE"),
    ],
)
def test_a_baseline_implies_the_rule_that_the_options_belong_to(compare, tmp_path, setting, rule):
    files = [save(name, {"a": 0, "b": 0}) for name in ("x.npz", "r.npz")] + ["--baseline=x.npz"]

    def rules(*flags):
        return [s["options"]["rule"][5:] for s in compare(*files, *flags)["summaries"]]

    flag = "--" + setting.replace(" = ", "=").replace('"', "").removesuffix("=true")
    assert rules(flag) == [rule, rule]
    for start, wanted in {"": [rule, rule], '[[tensors]]\nmatch = "b"\n': ["AUTO", rule]}.items():
        (tmp_path / "p.toml").write_text(f"version = 1\n{start}{setting}")
        assert rules("--policy=p.toml") == wanted


def test_a_baseline_is_never_ignored(refusal):
    files = save("x.npz", {"a": 0, "b": 0}), save("r.npz", {"a": 0, "b": 0})
    for flags, cause in [
        (["--baseline", save("short.npz", {"a": 0, "c": 0})], "'b': it has no baseline"),
        (["--baseline", save("nan.npz", {"a": 0, "b": np.nan})], "no known-good run"),
        (["--baseline=r.npz", "--rule=exact"], "--baseline is only for --rule auto or baseline"),
        (["--baseline=r.npz", "--rtol=1"], "rtol"),
        (["--baseline=r.npz", "--factor=inf"], "factor"),
        (["--baseline=none.npz"], "none.npz"),
        (["--rule=baseline"], "needs --baseline FILE"),
        (["--baseline=r.npz", "--factor=3", "--precision=f16"], "does not use precision"),
        (["--factor=3"], "need --baseline FILE"),
    ]:
        assert cause in refusal("compare", *files, *flags)


def test_the_first_failure_and_the_largest_jump_follow_the_files_order(compare, cli):
    errors = {"stem": 1e-3, "mix": 3e-3, "attend": 4e-3, "pool": 0.2, "head": 0.3}
    files = save("x.npz", errors), save("r.npz", dict.fromkeys(errors, 0))
    report = compare(*files, "--rtol=2e-3", status=1)
    assert leads(report) == ("mix", "pool")
    assert report["total"]["largestJump"]["before"] == pytest.approx(4e-3)
    text = cli("compare", *files, "--rtol=2e-3").stdout
    assert "first failure: mix" in text.lower()
    assert "firstFailure" not in compare(*files, "--rtol=1")["total"]


def test_sorted_names_are_taken_in_their_natural_order(compare):
    errors = {f"h.{n}": 0.5 if n >= 2 else 0 for n in sorted(range(12), key=str)}
    report = compare(save("x.npz", errors), save("r.npz", dict.fromkeys(errors, 0)), status=1)
    assert leads(report) == ("h.2", "h.2")
    assert report["total"]["inNameOrder"]


def test_a_jump_that_the_baseline_has_too_is_none(compare, start_server):
    good = {"z": 1e-4, "y": 1e-2, "x": 1e-2}
    files = save("x.npz", good | {"x": 0.05}), save("r.npz", dict.fromkeys(good, 0))
    assert leads(compare(*files, "--rtol=0.02", status=1)) == ("x", "y")
    for where in ([], ["--server", start_server().address]):
        assert leads(compare(*files, "--baseline", save("b.npz", good), *where, status=1)) == (
            "x",
            "x",
        )


def test_the_first_nan_is_the_largest_jump(compare):
    errors = {"c": 1e-3, "b": np.nan, "a": np.nan}
    files = save("x.npz", errors), save("r.npz", dict.fromkeys(errors, 0))
    assert leads(compare(*files, status=1)) == ("c", "b")


def test_the_baseline_is_permuted_as_actual_is(compare):
    expected = EXPECTED.reshape(30, 100)
    np.save("r", expected)
    for name, error in {"x": 0.03, "good": 0.02}.items():
        np.save(name, np.ascontiguousarray(expected.T) * (1 + error))
    report = compare("x.npy", "r.npy", "--baseline=good.npy", "--permute=1,0")
    assert report["summaries"][0]["baseline"]["baselineRelativeL2"] == pytest.approx(0.02)


def test_the_metric_is_chosen_by_its_name(compare, refusal):
    files = save("x.npz", {"a": 0.03}), save("r.npz", {"a": 0})
    files += "--baseline", save("good.npz", {"a": 0.02})
    for metric, error in {"maxAbs": 0.06, "relativeL2": 0.03}.items():
        (summary,) = compare(*files, "--baseline-metric", metric)["summaries"]
        assert summary["baseline"]["actualError"] == pytest.approx(error)
    assert "unknown metric" in refusal("compare", *files, "--baseline-metric=mae")
