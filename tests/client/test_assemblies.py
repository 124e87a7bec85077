"""Policies that make a side's tensors from pieces."""

import json
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.usefixtures("in_tmp_path")
JOB = ["ranks", "whole.safetensors", "--policy=p.toml"]


def save(whole, ranks, policy):
    os.makedirs("ranks", exist_ok=True)
    save_file({k: np.ascontiguousarray(v) for k, v in whole.items()}, JOB[1])
    for rank, tensors in enumerate(ranks):
        np.savez(f"ranks/rank{rank}", **tensors)
    Path("p.toml").write_text("version = 1\n" + policy)


def section(side="actual", **keys):
    return f"[[{side}]]\n" + "".join(
        f"{key.strip('_')} = {json.dumps(value)}\n" for key, value in keys.items()
    )


def test_the_manuals_tensor_parallel_model(root, compare, cli, start_server):
    rng = np.random.default_rng(0)
    shapes = {"embed": (1000, 64), "norm": (64,), "0.down": (64, 96)} | {
        f"0.{n}": (48, 64) for n in "qkv"
    }
    whole = {name: rng.integers(-99, 99, shape).astype("f4") for name, shape in shapes.items()}
    padded = np.pad(whole["embed"], [(0, 8), (0, 0)], constant_values=np.nan)
    ranks = [
        {
            "embed": np.split(padded, 12)[r].copy(),
            "norm": whole["norm"],
            "0.down": np.split(whole["0.down"], 12, 1)[r],
        }
        | {f"0.{n}": np.split(whole[f"0.{n}"], 12)[r] for n in "qkv"}
        for r in range(12)
    ]
    fused = {"0.qkv": np.concatenate([whole.pop(f"0.{n}") for n in "qkv"])}
    policy = (
        (root / "docs/sharded.md").read_text().split("```toml\nversion = 1\n")[1].split("```")[0]
    )
    save(whole | fused, ranks, policy)
    assert len(compare(*JOB, "--rule=bitwise")["summaries"]) == 4

    ranks[10]["0.k"] = ranks[10]["0.k"] + np.eye(4, 64, 5, "f4")
    ranks[11]["embed"][3, 7] += 1
    save(whole | fused, ranks, policy)
    for flags in ([], ["--server", start_server().address]):
        found = {
            s["name"]: s
            for s in compare(*JOB, "--explain", "--list-mismatches=all", *flags, status=1)[
                "summaries"
            ]
        }
        worst = found["embed"]["maxAbs"]
        assert (worst["index"], worst["actualHolder"]) == (["927", "7"], "rank11/embed")
        listed = [(e["index"], e["actualHolder"]) for e in found["0.qkv"]["mismatches"]]
        assert listed == [([str(88 + i), str(5 + i)], "rank10/0.k") for i in range(4)]
        assert found["0.qkv"]["diagnosis"]["actualHolder"] == "rank10/0.k"
    text = cli("compare", *JOB, "--explain").stdout
    assert (
        "lie in one shard: actual's rank10/0.k" in text
        and "[927, 7] in actual's rank11/embed" in text
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_assembly_is_numpys(compare, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 7 if seed % 8 else 130, rng.integers(1, 5) if seed % 8 else 3)
    whole = rng.integers(0, 99, shape).astype(rng.choice(["u1", "f2", "f4", "c16"]))
    axis, order = int(rng.integers(-len(shape), len(shape))), rng.permutation(len(shape))
    cuts = np.sort(rng.integers(0, shape[axis] + 1, rng.integers(1, 4)))
    starts = rng.integers(0, shape)
    stops = rng.integers(starts + 1, shape + 1)
    owners = np.zeros(shape, int)
    for rank, part in enumerate(np.split(owners, cuts, axis)):
        part[...] = rank

    def made(array):
        return array[tuple(map(slice, starts, stops))].transpose(order).reshape(-1, 1)

    expected, at = made(whole).copy(), rng.integers(made(whole).size)
    expected[at] += 1
    keys = {"slice": ", ".join(f"{a}:{b}" for a, b in zip(starts, stops, strict=True))}
    keys |= {"permute": order.tolist(), "reshape": [-1, 1]}
    policy = section(from_=r"rank\d", name="w", join=axis, **keys)
    save({}, [{"w": part} for part in np.split(whole, cuts, axis)], policy)
    np.savez("whole.npz", w=expected)
    (summary,) = compare("ranks", "whole.npz", JOB[2], "--rule=exact", status=1)["summaries"]
    (wrong,) = summary["mismatches"]
    assert (wrong["flatIndex"], wrong["actualHolder"]) == (str(at), f"rank{made(owners)[at, 0]}")


def test_errors_in_two_shards_are_not_put_down_to_one(compare):
    whole = np.ones((4, 6), "f4")
    ranks = [{"w": part.copy()} for part in np.split(whole, 2, 1)]
    ranks[0]["w"][[0, 3], 0] = ranks[1]["w"][1, 1] = 5
    save({"w": whole.ravel()}, ranks, section(from_=r"rank\d", name="w", join=1, reshape=[24]))
    assert "actualHolder" not in compare(*JOB, "--explain", status=1)["summaries"][0]["diagnosis"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_sum_over_ranks_is_rounded_once(compare, dtype):
    terms = np.random.default_rng(0).normal(size=(3, 5000)).astype(dtype)
    total = terms.astype("f8").sum(0)
    save(
        {"y": total.astype(dtype)},
        [{"y": term} for term in terms],
        section(from_=r"rank\d", name="y", sum=True),
    )
    compare(*JOB, "--rule=bitwise")


def test_a_fused_tensor_is_split_on_either_side_and_in_the_baseline(compare):
    parts = {name: np.full((2, 3), n + 1.0) for n, name in enumerate("qk")}
    save_file(parts, "parts.safetensors")
    for name, factor in {"fused": 1, "good": 1.001}.items():
        np.savez(name, qk=np.concatenate(list(parts.values()), 1) * factor)
    for side, files in {
        "expected": ["parts.safetensors", "fused.npz"],
        "actual": ["fused.npz", "parts.safetensors"],
    }.items():
        policy = section(side, from_="qk", name="q", slice=":, :3", keep=True)
        Path("p.toml").write_text(
            "version = 1\n" + policy + section(side, from_="qk", name="k", slice=":, -3:")
        )
        assert len(compare(*files, JOB[2])["summaries"]) == 2
    compare(*files, JOB[2], "--baseline=good.npz", "--factor=2")


@pytest.mark.parametrize(
    ("ranks", "keys", "cause"),
    [
        (
            [[1.0, 2], [1.0, 2], [1.0, 3]],
            {"replicated": True},
            "'rank0/w' and 'rank2/w' differ, first at their index [1]",
        ),
        ([[1.0, 2], [1.0, 2], None], {"replicated": True}, "it has 2 pieces, where others have 3"),
        ([[1.0, 2], [1.0]], {"sum": True}, "is f64 [2] and 'rank1/w' is f64 [1]"),
        ([[1, 2], [0, 0]], {"sum": True}, "i64 cannot be summed"),
        ([[1.0], [2]], {"join": 0}, "is f64 [1] and 'rank1/w' is i64 [1]"),
        ([[1.0], [[2.0]]], {"join": 0}, "cannot be joined along axis 0"),
        ([[1.0], [2.0]], {"join": 1}, "has no axis 1"),
        ([[1.0], [2.0]], {}, "add join, sum or replicated"),
        ([[1.0], [2.0]], {"join": 0, "slice": "0:3"}, "reaches past axis 0 of [2]"),
        ([[1.0], [2.0]], {"join": 0, "slice": "1:1"}, "the slice is empty"),
        ([[1.0], [2.0]], {"join": 0, "reshape": [3, -1]}, "cannot be reshaped"),
    ],
)
def test_pieces_that_do_not_fit_are_that_tensors_error(compare, ranks, keys, cause):
    pieces = [{"u": np.ones(1), "v": np.ones(1)} | ({"w": np.array(w)} if w else {}) for w in ranks]
    save({"w": np.array([1.0, 2])}, pieces, section(from_=r"rank\d/(.*)", name=r"\1", **keys))
    assert cause in compare(*JOB, "--include=w", status=2)["summaries"][0]["error"]["message"]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (section(from_="rank"), "line 2: no whole name matches 'rank'"),
        (section(name="w"), "line 2: it needs from"),
        (section(from_="(", name="w"), "missing )"),
        (section(from_="rank0", name=r"\1"), "line 2"),
        (section(from_="rank0", name="rank1"), "two tensors would be called 'rank1'"),
        (section(from_="rank0", join=0, sum=True), "only one of join, sum and replicated"),
        (section(from_="rank0", slice="1"), "line 4: slice: '1' is not a slice"),
        (section(from_="rank0", permute=[1, 1]), "no order of axes"),
        (section(from_="rank0", axis=0), "line 4: axis: it is unknown"),
        ("[actual]\nfrom = 'a'", "[[actual]], in two brackets"),
    ],
)
def test_a_mistaken_section_is_refused(refusal, policy, cause):
    save({"w": np.ones(2)}, [{"w": np.ones(1)}] * 2, policy)
    assert cause in refusal("compare", *JOB)


def test_a_slice_still_checks_the_crc(refusal):
    save({"w": np.ones(2)}, [{"w": np.ones(90_000)}], section(from_="rank0", name="w", slice=":2"))
    damaged = bytearray(Path("ranks/rank0.npz").read_bytes())
    damaged[500_000] ^= 1
    Path("ranks/rank0.npz").write_bytes(damaged)
    assert "CRC" in refusal("compare", *JOB)


def test_a_joined_tensor_is_approved_only_under_the_runs_policy(cli, refusal):
    policy = section(from_=r"rank\d", name="w", join=0)
    save({"w": np.zeros(2)}, [{"w": np.array([1.0])}, {"w": np.array([2.0])}], policy)
    cli("compare", *JOB, "--json=run.json")
    Path("p.toml").write_text("version = 1\n" + policy + "slice = '1:'")
    assert "p.toml is not as it was" in refusal("approve", "run.json", "--yes")
    Path("p.toml").write_text("version = 1\n" + policy)
    assert cli("approve", "run.json", "--yes").returncode == 0
    assert load_file(JOB[1])["w"].tolist() == [1, 2]
