"""JUnit, CSV, and reports that are shown again."""

import csv
import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

VERSION_1 = Path(__file__).with_name("report_v1.json")
ODD_NAMES = ['=1+1', '+A1', '-2', '@SUM(1)', '007', '1e5', 'TRUE', 'Mar1', "'x", ' =1']  # fmt: skip
PLAIN_NAMES = ["layer.0", 'a<b>&"c",;=d]]>', "слой", "decoder.1"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def mixed():
    """One tensor passes, one fails, one is missing and one cannot be read."""
    np.savez("x.npz", good=[1.0], bad=[1.0, 5.0], broken=np.array([{}]))
    np.savez("r.npz", good=[1.0], bad=[1.0, 2.0], lost=[1.0], broken=[1.0])
    return ["compare", "x.npz", "r.npz", "--require=total.mae<0.5", "--exclude=z"]


def rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_junit_and_csv_are_saved_beside_the_report(cli, mixed):
    done = cli(*mixed, "--junit=new/out.xml", "--csv=out.csv")
    assert (done.returncode, done.stdout) == (2, cli(*mixed).stdout)
    (suite,) = ET.parse("new/out.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "3", "1"]
    cases = {case.get("name"): case[0] for case in suite.iter("testcase")}
    assert [each.tag for each in cases.values()] == [
        "system-out",
        "failure",
        "failure",
        "error",
        "failure",
    ]
    assert cases["bad"].get("message") == "1 of 2 elements (50%) mismatch"
    assert "at [1]: actual 5, expected 2" in cases["bad"].text
    assert "no name matches 'z'" in suite.find("system-err").text
    table = rows("out.csv")
    assert [row["verdict"] for row in table] == ["PASS", "FAIL", "FAIL", "ERROR", "ERROR"]
    assert (table[1]["maxAbs"], table[1]["mismatchCount"], table[-1]["total.mae"]) == (
        "3",
        "1",
        "1",
    )


def test_names_stay_text(cli):
    controls = "a\x00\x1b\t\r\n\ufffe"
    for path in ("x.safetensors", "r.safetensors"):
        save_file(dict.fromkeys([*ODD_NAMES, *PLAIN_NAMES, controls], np.ones(1)), path)
    cli("compare", "x.safetensors", "r.safetensors", "--junit=out.xml", "--csv=out.csv")
    escaped = "a\\x00\\x1b\\x09\\x0d\\x0a"
    shown = {case.get("name") for case in ET.parse("out.xml").iter("testcase")}
    assert shown == {*ODD_NAMES, *PLAIN_NAMES, escaped + "\\ufffe"}
    shown = {row["name"] for row in rows("out.csv")[:-1]}
    assert shown == {*(f"'{name}" for name in ODD_NAMES), *PLAIN_NAMES, escaped + "\ufffe"}


def test_no_input_is_overwritten(refusal, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/x.csv").write_text("1")
    for arguments in (["a/x.csv", "gone"], ["a", "a"], ["a", "a", "--atol=-1"]):
        assert "would overwrite" in refusal("compare", *arguments, "--csv=./a/x.csv")
    assert (tmp_path / "a/x.csv").read_text() == "1"
    assert "would overwrite" in refusal("compare", "a", "a", "--csv=out", "--junit=./out")
    assert "cannot write a:" in refusal("compare", "a/x.csv", "a/x.csv", "--csv=a")


@pytest.mark.parametrize("form", ["text", "json", "junit", "csv"])
def test_show_prints_what_compare_would_have(cli, mixed, form):
    first = cli(*mixed, f"--format={form}", "--json=saved.json")
    again = cli("show", "saved.json", f"--format={form}")
    timeless = re.sub(r'time="[\d.]+"', 'time="0.000000"', first.stdout)
    assert (again.returncode, again.stdout) == (2, timeless)
    provenance = again.stderr.removesuffix(first.stderr)
    assert (
        provenance.startswith("ran 2") and "r.npz" in provenance
        if form == "text"
        else not provenance
    )


def test_a_report_of_version_1_opens_whole(cli):
    shown = cli("show", VERSION_1, "--format=json")
    assert shown.returncode == 1
    assert json.loads(shown.stdout) == json.loads(VERSION_1.read_text())
    Path("windows.json").write_bytes(
        b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n")
    )
    assert cli("show", "windows.json", "--format=json").stdout == shown.stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"formatVersion": 2, "more": 1}, "its format version is 2"),
        ({"formatVersion": None}, "no formatVersion"),
        ({"more": 1}, "newer tensorcmp"),
        ({"verdict": 77}, "unknown value 77"),
        ({"verdict": "VERDICT_PASS"}, "does not follow"),
        ({"summaries": []}, "no summaries"),
        ({"summaries": 1}, "no JSON report"),
    ],
)
def test_a_report_that_is_newer_or_not_whole_is_refused(refusal, change, cause):
    Path("saved.json").write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    assert cause in refusal("show", "saved.json")
