"""What has changed between two reports, and the choice of tensors to show."""

import csv
import html
import io
import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

VERSION_1 = Path(__file__).with_name("report_v1.json")

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def night(cli):
    """Saves a report whose tensors have these shares of the allowance. None leaves actual out."""

    def run(path, shares, *flags):
        save_file({name: np.full(4, 100.0) for name in shares}, "r.safetensors")
        actual = {name: np.full(4, 100.0 + s) for name, s in shares.items() if s is not None}
        save_file(actual, "x.safetensors")
        return cli(
            "compare",
            "x.safetensors",
            "r.safetensors",
            "--atol=1",
            "--rtol=0",
            f"--json={path}",
            *flags,
        )

    return run


@pytest.fixture
def diff(cli):
    def run(*flags, status):
        done = cli("diff", "old.json", "new.json", "--format=json", *flags)
        assert done.returncode == status, done.stdout + done.stderr
        changes = json.loads(done.stdout).get("changes", [])
        return [(each["kind"].removeprefix("CHANGE_KIND_"), each["name"]) for each in changes]

    return run


def test_every_kind_of_change_is_listed_worst_first(night, diff):
    both = {"same": (0.5, 0.5), "broke": (0.5, 2), "shattered": (0, 9), "nan": (0, np.nan)}
    both |= {"lost": (0, None), "worse": (2, 3), "stuck": (2, 2), "crept": (0.2, 0.3)}
    both |= {"close": (0.95, 0.99), "noise": (1e-4, 1e-3), "better": (0.9, 0.1), "fixed": (2, 0)}
    night("old.json", {name: pair[0] for name, pair in both.items()} | {"gone": 0})
    night("new.json", {name: pair[1] for name, pair in both.items()} | {"new": 0, "new-bad": 1.5})
    assert diff(status=1) == [
        *(("NEWLY_FAILS", name) for name in ("nan", "shattered", "broke", "new-bad")),
        *(("VANISHED", name) for name in ("lost", "gone")),
        ("WORSE", "worse"),
        *(("DRIFTED", name) for name in ("close", "crept")),
        ("NEWLY_PASSES", "fixed"),
        ("APPEARED", "new"),
    ]
    assert ("DRIFTED", "crept") not in diff("--drift=0.6", status=1)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [({"a": 0.1}, {"a": 0.9}, 0), ({"a": 2}, {"a": 9}, 0), ({}, {"a": 0}, 0), ({"a": 0}, {}, 1)],
)
def test_only_a_regression_is_status_1(night, diff, old, new, status):
    night("old.json", old | {"b": 0, "c": 0})
    night("new.json", new | {"b": 0, "c": 0})
    assert len(diff(status=status)) == 1


def test_a_new_error_and_gates_count(cli, night, diff):
    gates = ["--require=total.mae<0.4", "--require=maxAbs<0.6"]
    night("old.json", {"a": 0.1, "b": 0.1}, *gates)
    night("new.json", {"a": 0.5, "b": 0.7}, *gates)
    assert diff(status=1) == [
        ("NEWLY_FAILS", "total.mae<0.4"),
        ("NEWLY_FAILS", "b"),
        ("DRIFTED", "a"),
    ]
    np.savez("x.npz", a=np.array([{}]), b=np.full(4, 100.0))
    cli("compare", "x.npz", "r.safetensors", "--json=new.json")
    assert diff(status=1) == [("NEWLY_ERRS", "a")]


def test_what_is_no_whole_result_is_refused(cli, night, refusal):
    night("old.json", {"a": 0, "b": 0})
    cli("compare", "gone", "r.safetensors", "--json=new.json")
    assert "the new report" in refusal("diff", "old.json", "new.json")
    assert "the old report" in refusal("diff", "new.json", "old.json")
    night("new.json", {"a": 0, "b": 0}, "--shard=0/2")
    assert "merge the shards first" in refusal("diff", "new.json", "old.json")
    assert "drift" in refusal("diff", "old.json", "old.json", "--drift=-1")


def test_a_report_of_version_1_can_be_either_side(cli, night):
    assert cli("diff", VERSION_1, VERSION_1).returncode == 0
    night("new.json", {"a": 0, "b": 0})
    changes = json.loads(cli("diff", VERSION_1, "new.json", "--format=json").stdout)["changes"]
    vanished = {each["name"] for each in changes if each["kind"] == "CHANGE_KIND_VANISHED"}
    assert vanished == {each["name"] for each in json.loads(VERSION_1.read_text())["summaries"]}


def test_names_and_labels_stay_text(cli, night):
    name = "<script>a|b`c`[d](e)*f*@g\n\x1b"
    night("old.json", {name: 0.5, "b": 0}, "--label", f"commit={name}")
    night("new.json", {name: 2, "b": 0})
    shown = {
        f: cli("diff", "old.json", "new.json", f"--format={f}").stdout
        for f in ("text", "markdown", "html")
    }
    assert not any("\x1b" in text for text in shown.values())
    assert "<script>a|b`c`[d](e)*f*@g\\x0a\\x1b" in shown["text"] and "50%" in shown["text"]
    for form in ("html", "markdown"):
        assert not re.search(r"<script|a\|b|\[d\]|@g", shown[form])
        assert html.unescape(shown[form]).count("<script>a|b`c`[d](e)*f*@g\\x0a\\x1b") == 2


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--failures-only"], ["b", "d", "e"]),
        (["--top=3"], ["e", "d", "b"]),
        (["--sort=maxAbs"], ["e", "d", "b", "c", "a"]),
        (["--sort=snrDb", "--top=2", "--failures-only"], ["e", "d"]),
    ],
)
def test_a_selection_never_shortens_what_is_saved(cli, night, flags, names):
    shares = {"a": 0.1, "b": 2, "c": 0.9, "d": 3, "e": np.nan}
    first = night("all.json", shares, *flags, "--format=csv", "--junit=all.xml")
    for done in (first, cli("show", "all.json", *flags, "--format=csv")):
        rows = list(csv.DictReader(io.StringIO(done.stdout)))
        assert (done.returncode, [row["name"] for row in rows[:-1]]) == (1, names)
    cli("show", "all.json", *flags, "--json=again.json")
    for path in ("all.json", "again.json"):
        assert [each["name"] for each in json.loads(Path(path).read_text())["summaries"]] == list(
            shares
        )
    assert len(list(ET.parse("all.xml").iter("testcase"))) == 5


def test_a_selection_says_what_it_leaves_out(night, refusal):
    done = night("all.json", {"a": 0, "b": 0}, "--failures-only", "--html=none.html")
    assert done.returncode == 0 and "0 of 2" in done.stdout
    assert "unknown figure 'speed'" in refusal("show", "all.json", "--sort=speed")
