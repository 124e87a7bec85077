"""Policy files."""

from pathlib import Path

import numpy as np
import pytest

NAMES = ["h.0.weight", "h.0.bias", "logits", "größe"]
# Files like this one, of format version 1, must always give these results.
VERSION_1 = """\
version = 1
rtol = 0.1  # For all.
atol = 0
require = "total.meanCosine>=0.9"

[[tensors]]
match = ["*.weight", "größe"]
rule = "ulp"
ulps = 1e9
equal-nan = true

[[tensors]]
match = "logits"
rtol = 1e-3
require = ["cosine>=0.99", "maxAbs<1"]
list-mismatches = 2
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, factor in {"x.npz": 1.01, "r.npz": 1, "good.npz": 1.02}.items():
        np.savez(path, **dict.fromkeys(NAMES, np.linspace(1, 2, 5, dtype="f4") * factor))


def flags(content):
    Path("p.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "x.npz", "r.npz", "--policy=p.toml"


def options(report):
    return [summary["options"] for summary in report["summaries"]]


def test_each_tensor_gets_the_options_of_its_sections(compare, start_server):
    report = compare(*flags(VERSION_1), status=1)
    weight, bias, logits, size = options(report)
    assert weight == size
    assert (weight["rule"], weight["ulps"], weight["equalNan"]) == ("RULE_ULP", 1e9, True)
    assert (bias["rtol"], bias["atol"], logits["rtol"], logits["atol"]) == (0.1, 0, 1e-3, 0)
    assert [len(summary.get("gates", [])) for summary in report["summaries"]] == [0, 0, 2, 0]
    assert [summary["verdict"][8:] for summary in report["summaries"]] == [
        "PASS",
        "PASS",
        "FAIL",
        "PASS",
    ]
    assert len(report["summaries"][2]["mismatches"]) == 2
    assert [gate["gate"] for gate in report["total"]["gates"]] == ["total.meanCosine>=0.9"]
    served = compare(*flags(VERSION_1), "--server", start_server().address, status=1)
    assert (options(served), served["total"]) == (options(report), report["total"])


def test_flags_replace_the_top_and_sections_replace_both(compare):
    _, bias, logits, _ = options(compare(*flags(VERSION_1), "--rtol=0.5", "--atol=2"))
    assert (bias["rtol"], bias["atol"], logits["rtol"], logits["atol"]) == (0.5, 2, 1e-3, 2)
    later = VERSION_1 + '[[tensors]]\nmatch = "*t"\nequal_nan = false\n'
    assert not options(compare(*flags(later), status=1))[0].get("equalNan")


def test_a_total_gate_alone_can_fail_the_run(compare):
    compare(*flags('version = 1\nrule = "none"\nrequire = "total.meanCosine>2"'), status=1)


def test_a_baseline_serves_the_tensors_that_keep_its_rule(compare, refusal):
    policy = 'version = 1\nfactor = 0.6\n[[tensors]]\nmatch = "{}"\nrule = "exact"'
    report = compare(*flags(policy.format("logits")), "--baseline=good.npz", status=1)
    assert [s.get("reasons") for s in report["summaries"]] == [
        None,
        None,
        ["REASON_MISMATCH"],
        None,
    ]
    assert "uses the baseline" in refusal(
        "compare", *flags(policy.format("*")), "--baseline=good.npz"
    )


def test_a_pattern_that_matches_nothing_is_reported(compare, cli):
    policy = flags('version = 1\nrtol = 1\n\n[[tensors]]\nmatch = ["logits", "*.wieght"]\natol = 0')
    assert compare(*policy)["notes"] == ["p.toml: line 4: no name matches '*.wieght'"]
    assert "no name matches '*.wieght'" in cli("compare", *policy).stderr


def test_a_section_that_matches_nothing_is_an_error_unless_it_is_optional(compare, refusal):
    section = 'version = 1\nrtol = 1\n[[tensors]]\nmatch = ["{}"]\nrequire = "maxAbs<0"\n'
    message = refusal("compare", *flags(section.format("logtis")))
    for part in ("line 3: no name matches 'logtis'", "optional = true", "'logits'"):
        assert part in message
    assert "notes" not in compare(*flags(section.format("logtis") + "optional = true"))
    compare(*flags(section.format("logits") + "optional = true"), status=1)
    compare(*flags(section.format("logits")), "--exclude=logits")
    assert "true or false" in refusal("compare", *flags(section.format("*") + 'optional = "no"'))


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + VERSION_1, VERSION_1.replace("\n", "\r\n"), VERSION_1.replace('"', "'").strip()],
)
def test_editors_habits_change_nothing(compare, saved):
    assert compare(*flags(saved), status=1) == compare(*flags(VERSION_1), status=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1: it has no version"),
        ("\nversion = 2", "line 2: its version is 2"),
        ("version = 1\n\nrtoll = 1", "line 3: unknown key 'rtoll'"),
        ("version = 1\n[[tensors]]\nmatch = '*'\nversion = 1", "line 4: unknown key 'version'"),
        ("version = 1\n[[tensor]]\nmatch = '*'", "line 2: unknown key 'tensor'"),
        ("version = 1\n[tensors]\nmatch = '*'", "line 2: each section must start with [[tensors]]"),
        ("version = 1\n[[tensors]]\nrtol = 1", "line 2: [[tensors]] needs a pattern"),
        ("version = 1\nrtol = '1'", "line 2: rtol: it must be a number"),
        ("version = 1\nrtol = nan", "line 2: rtol: it must be a number"),
        ("version = 1\nrtol = 0,1", "line 2"),
        ("version = 1\n[*.bias]", "line 2"),
        ("version = 1\n[[[tensors]]]", "line 2"),
        ("version = 1\n\u00e9cart = 1", "line 2"),
        ("version = 1\nrtol = 1\u3002", "line 2"),
        ("version = 1\nrule = \u201cclose\u201d", "line 2: only comments and values in straight"),
        ("version = 1\n'\u00e9cart' = 1", "line 2: only comments"),
        ("version = 1\nrtol = 1='\u00e9'", "line 2: only comments"),
        ("version = 1\nx = {a = 1, '\u00e9' = 1}", "line 2: only comments"),
        ('version = 1\nmask = """\\\u00e9"""', "line 2"),
        ('version = 1\nmask = """\\\n\u00e9"""\nrtoll = 1', "line 4: unknown key"),
        ("version = 1\nrtol = 1\nrtol = 2", "line 3"),
        ("version = 1\nequal-nan = true\nequal_nan = true", "it is given twice"),
        ("version = 1\nrule = 'near'", "line 2: rule: unknown rule 'near'"),
        ("version = 1\nrequire = 'cosine=1'", "line 2: require"),
        ("version = 1\nrule = 'none'", "gate"),
        ("version = 1\n[[tensors]]\nmatch = '*'\nrequire = 'total.mae<1'", "line 4"),
        ("version = 1\n[[tensors]]\nmatch = 'l*'\nulps = 2", "line 2, for tensor 'logits'"),
        (VERSION_1.encode("utf-16"), "UTF-16"),
        (VERSION_1.encode("latin-1"), "utf-8"),
    ],
)
def test_a_fault_is_named_with_its_line(refusal, content, cause):
    message = refusal("compare", *flags(content))
    assert "p.toml" in message
    assert cause in message


@pytest.mark.parametrize(
    "match", ['"""gr\\\n  öß\\\ne"""', "[  # größe\n 'größe', # ß\n \"größe\"]", "'''größe'''"]
)
def test_a_pattern_may_go_beyond_ascii_in_any_kind_of_string(compare, match):
    policy = f"version = 1\nrtol = 1\n[[tensors]]\nmatch = {match}\nrtol = 2\n"
    assert [each["rtol"] for each in options(compare(*flags(policy)))] == [1, 1, 1, 2]


def test_the_parsers_message_quotes_no_control_character(refusal):
    message = refusal("compare", *flags("version = 1\nexplain = f\x1b[2J"))
    assert "line 2" in message
    assert "\x1b" not in message


def test_no_report_overwrites_the_policy(refusal):
    refusal("compare", *flags(VERSION_1), "--json=p.toml")
    assert Path("p.toml").read_text() == VERSION_1


def test_choices_are_spelled_as_on_the_command_line(compare):
    policy = 'version = 1\nrule = "baseline"\nbaseline-metric = "relativeL2"\n'
    report = compare(*flags(policy), "--baseline=good.npz")
    assert options(report)[0]["baselineMetric"] == "BASELINE_METRIC_RELATIVE_L2"
    for text, edition in {"0.90": "EDITION_0_90", "1.0": "EDITION_1_0"}.items():
        policy = f'version = 1\nrule = "dot-product"\nks = 4\nedition = "{text}"\n'
        report = compare(*flags(policy), "--bound=r.npz", status=1)
        assert options(report)[0]["edition"] == edition


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "x = {{ {} = 1 }}", 'x = """a""""\n{} = 1'])
@pytest.mark.parametrize("part", ["a", '"=#"'])
def test_a_very_long_dotted_key_is_refused(refusal, form, part):
    key = ".".join([part] * 150_000)
    message = refusal("compare", *flags("version = 1\n" + form.format(key)))
    assert "limit of 16 parts in a dotted key" in message


def test_dots_in_texts_and_comments_are_no_key(compare):
    dots = "a." * 50
    patterns = f"""["*", "\\"{dots}", '{dots}\\', '''\n{dots}''']"""
    compare(*flags(f"version = 1 # it's {dots}\n[[tensors]]\nmatch = {patterns}\nrtol = 0.1"))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (lambda: "#" * (16 << 20), "16777216 bytes"),
        (lambda: "a = [" + "1," * (1 << 21) + "]", "2097152 keys and values"),
        (lambda: "".join(f"a{n}.b = 1\n" for n in range(1001)), "1000 dotted keys"),
    ],
)
def test_a_policy_past_a_limit_is_refused(refusal, tmp_path, text, limit):
    (tmp_path / "huge.toml").write_text("version = 1\n" + text())
    assert limit in refusal("compare", "x.npz", "r.npz", "--policy", tmp_path / "huge.toml")
