"""Filters, renaming, positions, and other shapes."""

import itertools
import re
import shlex

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def save(path, names):
    """The first tensor is 0, the second 1, and so on."""
    np.savez(path, **{name: np.full(2, i) for i, name in enumerate(names)})
    return path


def names(report):
    return [summary["name"] for summary in report["summaries"]]


def test_filters(compare, refusal):
    files = [save(path, ["h.0.w", "h.0.b", "h.1.w", "out[0]"]) for path in ("x.npz", "r.npz")]
    assert names(compare(*files, "--include=h.*", "--exclude=*.b")) == ["h.0.w", "h.1.w"]
    assert names(compare(*files, "--include", "out[0]", "--include=*.b")) == ["h.0.b", "out[0]"]
    assert compare(*files, "--exclude=z")["notes"] == ["no name matches 'z'"]
    assert "leave no tensor" in refusal("compare", *files, "--exclude=*")
    assert "no name matches 'z'" in refusal("compare", *files, "--include=h*", "--include=z")


def test_a_lone_tensor_meets_the_one_that_the_filters_leave(compare, refusal):
    np.save("one.npy", [1, 1])
    many = save("x.npz", "abc")
    assert names(compare("one.npy", many, "--include=b")) == ["b"]
    compare(many, "one.npy", "--include=c", status=1)
    assert "leave no tensor" in refusal("compare", "one.npy", "one.npy", "--exclude=one")
    compare(save("one.npz", "a"), many, "--include=b", status=1)


def test_renaming(compare, refusal):
    actual, expected = save("x.npz", ["m.l0", "m.l1"]), save("r.npz", ["0/out", "1/out"])
    report = compare(actual, expected, r"--rename=^m\.=", r"--rename=l(\d)=\1/out", "--rename=z=y")
    assert [summary["actualName"] for summary in report["summaries"]] == ["m.l0", "m.l1"]
    assert report["notes"] == ["none of actual's names matches 'z'"]
    for rename, cause in [
        (r"\d=", "both 'm.l0' and 'm.l1' would be called 'm.l'"),
        ("(=x", "missing )"),
        ("(l)=$1", r"\1, not $1"),
        (r"l=\2", "cannot rename"),
        ("l", "PATTERN=REPLACEMENT"),
    ]:
        assert cause in refusal("compare", actual, expected, f"--rename={rename}")


@pytest.mark.parametrize(
    "content",
    [
        'a:0 b\nb "c d"',
        '\ufeff# ours, theirs\r\n\r\n"a:0","b"\r\nb;"c d";\r\n',
        'a:0 -> b\nb\t"c d"',
    ],
)
def test_a_map_file(compare, tmp_path, content):
    (tmp_path / "map").write_bytes(content.encode())
    compare(save("x.npz", ["a:0", "b", "e"]), save("r.npz", ["b", "c d", "e"]), "--name-map=map")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a b\nc", "line 2 must have two"), ("a b c", "line 1"), (",a", "line 1"), ("", "no names"),
     ("a b\na c", "'a' two names"), ("a b", "both 'a' and 'b'")],
)  # fmt: skip
def test_a_faulty_map_file(refusal, tmp_path, content, cause):
    (tmp_path / "map").write_text(content)
    assert cause in refusal("compare", save("x.npz", "ab"), "x.npz", "--name-map=map")


def test_positions(compare):
    assert names(compare(save("x.npz", "ba"), save("r.npz", "ab"), "--by-position")) == ["a", "b"]
    extra = compare(save("x.npz", "xyz"), "r.npz", "--by-position", status=1)["summaries"][2]
    assert (extra["name"], extra["reasons"]) == ("z", ["REASON_MISSING"])


def test_a_name_with_no_partner_shows_the_nearest(cli, compare, refusal):
    actual = save("x.npz", ["same", "model.ln.gamma", "model.attn.weight"])
    expected = save("r.npz", ["same", "attn.weight", "ln.weight"])
    printed = cli("compare", actual, expected).stdout
    assert "missing from actual (nearest: 'model.attn.weight')" in printed
    assert "missing from expected (nearest: 'attn.weight')" in printed
    report = compare(actual, expected, "--allow-missing")
    assert names(report) == ["same"]
    assert report["notes"][1] == "left out what only expected has: 'attn.weight', 'ln.weight'"
    assert "no tensor has a partner" in refusal(
        "compare", actual, expected, "--allow-missing", "--exclude=same"
    )


def test_thousands_of_names_still_find_their_nearest(compare):
    layers = [f"layers.{number}.weight" for number in range(2000)]
    report = compare(
        save("x.npz", [f"module.{n}" for n in layers]), save("r.npz", layers), status=1
    )
    assert [s["nearestName"] for s in report["summaries"][2000:]] == layers


def test_other_shapes_need_reshape(compare):
    np.save("x.npy", np.arange(6))
    np.save("r.npy", np.arange(6).reshape(2, 3))
    np.save("short.npy", np.arange(5))
    assert compare("x.npy", "r.npy", status=1)["summaries"][0]["reasons"] == ["REASON_SHAPE"]
    compare("x.npy", "r.npy", "--reshape")
    compare("short.npy", "r.npy", "--reshape", status=1)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_permute_is_numpys_transpose(compare, order):
    cube = np.arange(60).reshape(3, 4, 5)
    np.savez_compressed("x.npz", cube=cube, bias=np.arange(3))
    np.savez("r.npz", cube=cube.transpose(order).copy(), bias=np.arange(3))
    compare("x.npz", "r.npz", "--permute", ",".join(map(str, order)))


def test_permute_by_letters_and_its_faults(compare, refusal):
    image = np.arange(120).reshape(2, 3, 4, 5)
    np.save("x.npy", image)
    np.save("r.npy", image.transpose(0, 3, 1, 2))
    compare("x.npy", "r.npy", "--permute=nhwc:NCHW")
    assert "has the 2 axes" in refusal("compare", "x.npy", "r.npy", "--permute=1,0")
    for order in ("0,0,1,2", "1,2,3,4", "NHWC:NCHX", "NHWC:NC", "NNWC:NNCW"):
        assert "not an order of axes" in refusal("compare", "x.npy", "r.npy", f"--permute={order}")


@pytest.mark.parametrize(
    ("own", "other"), [("model.", ""), ("", "model."), ("a/module.", "net.base.")]
)
def test_a_prefix_that_parts_all_the_names_gets_its_flag(cli, compare, own, other):
    layers = [f"layers.{n}.{kind}" for n in range(30) for kind in ("weight", "bias")]
    np.savez("x.npz", **{own + name: np.ones(1) for name in layers}, head=np.ones(1))
    np.savez("r.npz", **{other + name: np.ones(1) for name in layers}, head=np.ones(1))
    (flag,) = re.findall(
        r"60 of actual's names differ .* give (--rename '.*')",
        cli("compare", "x.npz", "r.npz").stderr,
    )
    assert len(compare("x.npz", "r.npz", "--allow-missing", *shlex.split(flag))["summaries"]) >= 60


def test_names_that_are_not_plain_get_no_flag(cli):
    np.savez("x.npz", **{"';ls;'.a": np.ones(1), "';ls;'.b": np.ones(1)})
    np.savez("r.npz", a=np.ones(1), b=np.ones(1))
    assert "--rename" not in cli("compare", "x.npz", "r.npz").stderr
