"""The HTML report, in headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from browser import Browser

NAMES = "tbody td:nth-child(3)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None and "TENSORCMP_REQUIRE_BROWSER" not in os.environ:
        pytest.skip("Chromium is not installed")
    assert program, "Chromium is not installed"
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, cli, tmp_path):
    """Opens the page for two dicts of tensors, or of a command. It must load and raise nothing."""
    page = tmp_path / "report.html"

    def run(*arguments):
        if isinstance(arguments[0], dict):
            for name, tensors in zip("xr", arguments, strict=True):
                np.savez(tmp_path / name, **tensors)
            arguments = "compare", tmp_path / "x.npz", tmp_path / "r.npz", "--rtol=0.01"
        cli(*arguments, "--html", page)
        browser.open(page)
        return browser

    yield run
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []


def layers(count, shape):
    random = np.random.default_rng(0)
    expected = {f"layer{n}": random.normal(size=shape).astype("f4") for n in range(count)}
    noise = (1 + 1e-4 * random.normal(size=shape)).astype("f4")
    return {name: tensor * noise for name, tensor in expected.items()}, expected


def test_it_opens_on_the_failure_with_its_findings_and_pictures(show):
    actual, expected = layers(6, (64, 128))
    actual["layer3"][:16, 96:] = 0
    actual["layer4"] *= 1.02
    page = show(actual, expected)
    assert page.texts("h1") == ["FAIL 4 passed, 2 failed"]
    assert page.texts("#details h2") == ["FAIL layer3"]
    assert "actual is zero in [0:16, 96:128]" in page.texts(".findings li")[0]
    assert page.texts("#details .bar")[-1].endswith("ULPs")
    cells = page.texts(".maps .cell")
    assert (cells[0], cells[-1]) == (
        "rows 0:2, columns 96:100: up to 100%",
        "rows 14:16, columns 124:128: up to 100%",
    )
    page.click("#chart svg", across=0.76)
    assert page.texts("#details h2") == ["FAIL layer4"]
    page.click("tbody tr")
    assert page.texts("#details h2") == ["PASS layer0"]
    page.click("#leads button")
    assert page.texts("tr.chosen td:nth-child(3)") == ["layer3"]


def test_five_thousand_tensors_sort_filter_and_turn(show):
    actual, expected = layers(5000, (8, 8))
    for number in range(1, 5000, 2):
        actual[f"layer{number}"] *= 2 + (number == 4321)
    page = show(actual, expected)
    assert page.texts("#range") == ["1 to 200 of 5,000"]
    assert page.value("document.querySelectorAll('*').length") < 3000
    page.click("#next")
    assert page.texts(NAMES)[0] == "layer200"
    page.click("th:nth-child(7) button")
    assert page.texts(NAMES)[0] == "layer4321"
    page.click("th:nth-child(3) button")
    page.click("th:nth-child(3) button")
    assert page.texts(NAMES)[:2] == ["layer4999", "layer4998"]
    page.click("#failures")
    page.click("#filter")
    page.call("Input.insertText", text="R432")
    assert page.texts(NAMES) == [f"layer{number}" for number in range(4329, 4320, -2)]
    page.click("tbody tr:last-child")
    assert "3 times expected" in page.texts(".findings li")[0]
    page.click("tbody tr")
    assert "Only the worst tensors" in page.texts("#details")[0]
    assert 300 <= page.value("rows.filter((row) => row.diagnosis).length") <= 302


def test_names_stay_text(show):
    names = [
        "</script><b>x",
        "<img src=x onerror=alert(1)>",
        "<!--<script>",
        "&amp;\"'",
        "/*SCRIPT*/",
        "名",
    ]
    page = show(dict.fromkeys(names, np.zeros(9)), dict.fromkeys(names, np.ones(9)))
    assert page.texts(NAMES) == names
    assert page.texts("#details h2") == [f"FAIL {names[0]}"]
    assert names[0] in page.texts("#leads button")[0]
    assert page.texts("b, img") == []


def test_every_kind_of_row_can_be_opened(show):
    ones = np.ones(3)
    expected = {
        "nan": ones,
        "gone": ones,
        "shape": ones,
        "scalar": 1.0,
        "empty": [],
        "c": 1j * ones,
        "big": -1e308 * ones,
    }
    actual = {
        "nan": np.nan * ones,
        "shape": np.ones(4),
        "scalar": 2.0,
        "empty": [],
        "c": ones,
        "big": 1e308 * ones,
    }
    page = show(actual, expected)
    for number, name in enumerate(expected, 1):
        page.click(f"tbody tr:nth-child({number})")
        assert page.texts("#details h2")[0].endswith(name)
        assert "undefined" not in page.texts("#details")[0]


def test_a_saved_report_and_a_run_that_could_not_start(show, root):
    assert len(show("show", root / "tests/client/report_v1.json").texts(NAMES)) > 1
    page = show("compare", "none.npy", "none.npy")
    assert page.texts("#verdict") == ["ERROR"]
    assert "none.npy" in page.texts("#details")[0]
