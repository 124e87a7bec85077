"""Tables of numbers, as programs, people and spreadsheets save them."""

import itertools
import json

import numpy as np
import pytest

TABLE = np.array([[1.5, -2, 3e-7], [np.nan, np.inf, -np.inf], [0, 1234.25, -0.125]])
CELLS = [["1.5", "-2", "3e-07"], ["nan", "inf", "-inf"], ["0", "1234.25", "-0.125"]]
SPELLINGS = [
    str,
    str.upper,
    '"{}"'.format,
    lambda cell: {"nan": "-NaN", "inf": "+Infinity", "1.5": "+1.50", "-0.125": "-.125"}.get(
        cell, cell
    ),
]
FRAMES = [
    "{}",
    "\ufeff{}\n",
    "\n\n{}\n\n \t\n",
    "# shape 3 3\n// 1 2 3\n{} # done\n% 4 5 6",
    "Output of layer 3\n\n{}",
    "a|b 1|Δt\n{}\n",
    "sep=;\nRun of 2024-01-05 on the card\nx0|x1|x2\n{}\n",
]


@pytest.fixture
def text(tmp_path):
    def write(content, name="x.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read(compare, text, tmp_path):
    """Checks that the text holds exactly these values, and gives the report."""

    def check(content, values, *flags):
        np.save(tmp_path / "r.npy", values)
        return compare(text(content), tmp_path / "r.npy", "--rule=exact", "--equal-nan", *flags)

    return check


@pytest.mark.parametrize("trails", [False, True])
def test_every_way_of_saving_a_table_gives_the_same_summary(compare, tmp_path, trails):
    for folder in ("text", "npy"):
        (tmp_path / folder).mkdir()
    separators = [" ", "   ", "\t", ",", ", ", " ; ", ";"]
    ways = itertools.product(separators, ["\n", "\r\n", "\r"], SPELLINGS, FRAMES)
    for number, (separator, newline, spell, frame) in enumerate(ways):
        rows = [separator.join(map(spell, row)) + separator * trails for row in CELLS]
        content = frame.replace("|", separator).format("\n".join(rows)).replace("\n", newline)
        (tmp_path / f"text/{number}.{['txt', 'CSV', 'tsv'][number % 3]}").write_bytes(
            content.encode()
        )
        np.save(tmp_path / f"npy/{number}.npy", TABLE)
    flags = ["--rule=exact", "--equal-nan", *["--empty-cells=skip"] * trails]
    summaries = compare(tmp_path / "text", tmp_path / "npy", *flags)["summaries"]
    assert len(summaries) == number + 1
    assert len({json.dumps(summary | {"name": 0, "pairId": 0}) for summary in summaries}) == 1


@pytest.mark.parametrize(
    "shape", [(), (1, 1), (7,), (1, 7), (7, 1), (3, 1, 5), (1500, 9), (1, 99_999)]
)
def test_random_bits_survive_savetxt(read, tmp_path, shape):
    values = np.asarray(np.random.default_rng(0).integers(0, 2**63, shape)).view(np.float64)
    np.savetxt(tmp_path / "saved", np.atleast_2d(values.squeeze()), "%.17g", ",", header="1 2")
    read((tmp_path / "saved").read_bytes(), values)


def test_whole_numbers_are_integers(compare, read, text):
    assert read("9007199254740993 -1", np.array([2**53 + 1, -1]))
    assert read("18446744073709551615 0", np.array([2**64 - 1, 0], np.uint64))
    assert read("True false", np.array([True, False]))
    assert read('" 1" "2 "\n\v3 4.5', np.array([[1, 2], [3, 4.5]]))
    # As floats these two would be within the default tolerance.
    compare(text("100000000"), text("100000001", "r.txt"), status=1)


def test_hints_settle_what_the_text_leaves_open(read):
    read("0.1 0.2", np.float32([0.1, 0.2]), "--actual-dtype=f32")
    read("1 2 3\n4 5 6\n7 8", np.arange(1, 9).reshape(2, 2, 2), "--actual-shape=2,2,2")
    read("a;b\n1,5;-2,25e1\n", np.array([1.5, -22.5]), "--decimal-comma")
    read("0,1\n0.5,2\n", np.array([0.5, 2]), "--skip-lines=1")
    read("0,1\n0.5,2\n", np.array([[0, 1], [0.5, 2]]), "--skip-lines=0")


def test_empty_cells_are_never_dropped_where_they_could_be_nans(cli, compare, tmp_path):
    """Every pattern of NaNs in small tables, as pandas writes them."""
    for folder in ("text", "npy"):
        (tmp_path / folder).mkdir()
    patterns = [
        np.reshape(holes, shape)
        for shape in [(1, 3), (2, 2), (3, 1), (3, 2)]
        for holes in itertools.product([False, True], repeat=shape[0] * shape[1])
        if any(holes)
    ]
    forms = [(",", "csv"), ("\t", "tsv"), (";", "csv"), ("\t", "txt")]
    ways = list(itertools.product(patterns, forms, [False, True]))
    for number, (holes, (separator, extension), has_header) in enumerate(ways):
        values = np.where(holes, np.nan, np.arange(holes.size).reshape(holes.shape) + 0.5)
        rows = [["" if np.isnan(value) else str(value) for value in row] for row in values]
        rows[:0] = [["a", "b", "c"][: holes.shape[1]]] * has_header
        lines = [separator.join(row) or '""' for row in rows]
        (tmp_path / f"text/{number}.{extension}").write_text("\n".join(lines) + "\n")
        np.save(tmp_path / f"npy/{number}.npy", values)
    flags = ["--rule=exact", "--equal-nan", "--empty-cells=nan"]
    assert len(compare(tmp_path / "text", tmp_path / "npy", *flags)["summaries"]) == len(ways)
    listed = json.loads(cli("inspect", tmp_path / "text", "--format=json").stdout)["tensors"]
    assert [each for each in listed if "--empty-cells nan" not in each.get("error", "")] == []


def test_a_separator_may_end_each_line_where_something_rules_out_a_nan(read, compare, text):
    for content in ("1, 2, \n3, 4, \n", "1, 2,\n3, 4,\n", "a,b,\n1,2,\n3,4,\n", "1 2\t\n3 4\t\n"):
        compare(text(content, "x.csv"), text("1 2\n3 4", "r.txt"))
    read("1.5,2,\n3,4,\n", [[1.5, 2], [3, 4]])
    dumps = text("1.5,2,\n"), text("1.5,2,\n", "r.txt")
    assert "--empty-cells skip" in str(compare(*dumps, status=2))
    compare(*dumps, "--shape=2")


def test_a_blank_line_in_a_single_column_may_be_a_nan(compare, refusal, text):
    assert "line 2: a blank line" in refusal("inspect", text("1\n\n2\n3\n", "x.csv"))
    compare(text("1\r\r\n2\r\r\n3\r\r\n", "x.csv"), text("1\n\n2\n3", "r.txt"))


def test_whatever_is_skipped_or_assumed_is_noted(read):
    assert "title or header before line 3" in read("Title\n\n1 2", [1, 2])["notes"][0]
    assert "--decimal-comma" in read("1,5\n2,25", [[1, 5], [2, 25]])["notes"][0]
    assert "spare tabs, as in line 1" in read("1\t\t3\n4\t5", [[1, 3], [4, 5]])["notes"][0]
    assert "notes" not in read("# Title\n1 2", [1, 2])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,5;2,5\n", "line 1: both commas and other separators"),
        ("1,5\t2,5\n", "--decimal-comma"),
        ('"1,5","2,5"\n', "'1,5' is not a number; if those are decimal commas"),
        ("1,05\n2,5\n", "line 1: a zero leads"),
        ("3\n2,5\n", "--decimal-comma"),
        ("1,234.5;2\n", "both commas and other"),
        ("1 2 3\r\n4 5\r\n", "line 2: the row has 2 numbers, and the first has 3"),
        ("1,,3\n", "line 1: a cell is empty"),
        ("1,2\n,4\n", "line 2: a cell is empty"),
        ("1\t\t3\n4\t\t6\n7\t8\t9\n", "line 1: a cell is empty"),
        ("-0,5\n1,5\n", "line 1: -0 comes before the comma"),
        ("The final loss is 0.25\n1 2\n", "line 1: it may be a title or hold a result"),
        ('1\n""\n', "line 2: a cell is empty"),
        ("1 2\nx y\n3 4\n", "line 2: 'x' is not a number"),
        ("1 2\n3 4\ntotal 10\n", "line 3: 'total'"),
        ("Run\nloss 1.5\naccuracy 0.9\n", "line 2: it has words beside its numbers"),
        ("1.0f 2.0f\n3 4\n", "line 1: '1.0f'"),
        ("1 2.O 3\n4 5 6\n", "line 1: '2.O'"),
        ("x 2 3\n4 5 6\n", "line 1: 'x' is not a number; --skip-lines"),
        ("Run 3\n4 5\n", "line 1: it may be a title or a damaged row"),
        ("NA\n1\n", "line 1: 'NA'"),
        ("1\n#N/A\n#DIV/0!\n", "line 2: '#N/A'"),
        ("#DIV/0!\n1\n", "line 1: '#DIV/0!'"),
        ("\u22121 \u22122\n3 4\n", "line 1: '\u22121'"),
        ("0,1,2\n0.5,1,2\n", "line 1: it may number the columns"),
        (",a,b\n0,0.5,1\n", "line 1: the first column has no name"),
        ("1 2\n".encode("utf-16"), "UTF-16"),
        ('"1 234"\n5\n', "line 1: '1 234'"),
        ("\ta\tb\n0\t0.5\t1\n", "the first column has no name"),
        ("a b\n", "no row of numbers"),
        ("", "is empty"),
        ("1" * 5000, "limit of 4096 bytes in a cell"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused_with_its_cause(refusal, text, content, cause):
    message = refusal("inspect", text(content))
    assert cause in message and "x.txt: " in message


def test_hints_are_checked(refusal, text):
    assert "line 2: i8 cannot hold 300" in refusal("inspect", text("1\n300"), "--dtype=i8")
    assert "has 3 numbers" in refusal("inspect", text("1 2 3"), "--shape=2,2")
    assert "'1.234,5' is not a number with a" in refusal(
        "inspect", text("1.234,5"), "--decimal-comma"
    )
