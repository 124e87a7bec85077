"""tosa-verify beside Arm's tosa_verify. Arm's program also finds the limits that cases lie at."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), pytest.mark.filterwarnings("ignore")]
ARM = Path(sys.prefix, "tosa/tosa_tools/bin/tosa_verify")
ROUNDS = int(os.environ.get("TENSORCMP_TOSA_ROUNDS", "1"))
FLOATS = {"FP32": np.float32, "FP16": np.float16, "BF16": ml_dtypes.bfloat16}
FLOATS |= {"FP8E4M3": ml_dtypes.float8_e4m3fn, "FP8E5M2": ml_dtypes.float8_e5m2}
SMALL = {"FP6E2M3": ml_dtypes.float6_e2m3fn, "FP6E3M2": ml_dtypes.float6_e3m2fn}
SMALL |= {"FP4E2M1": ml_dtypes.float4_e2m1fn}
REALS = FLOATS | SMALL | {"FP8UE8M0": ml_dtypes.float8_e8m0fnu, "MXINT8": None}
INTEGERS = {"BOOL": "?", "INT4": "i1", "INT8": "i1", "INT16": "i2", "INT32": "i4"}
INTEGERS |= {"INT48": "i8", "INT64": "i8", "SHAPE": "i8"}
WITH_BOUND = ["DOT_PRODUCT", "ABS_ERROR", "PRECOMPUTED", "FROM_BLOCK", "FP_SPECIAL"]
KINDS = [(m, t) for m in [*WITH_BOUND, "REDUCE_PRODUCT", "LEGACY", "MAX_RELATIVE"] for t in FLOATS]
KINDS += [("EXACT", t) for t in REALS | INTEGERS] + [("ULP", t) for t in FLOATS | SMALL]
KINDS += [("BLOCKS", t) for t in ["FP8E4M3", "FP8E5M2", *SMALL, "MXINT8"]]
KINDS += [("RESCALE_INEXACT", t) for t in ["INT8", "INT16", "INT32"]]
KINDS += [("SUMS", t) for t in FLOATS]


def stored(kind, values):
    if kind == "MXINT8":
        return np.clip(np.nan_to_num(values * 64).round(), -128, 127).astype("i1").view("u1")
    if kind in INTEGERS:
        return values
    array = values.astype(REALS[kind])
    if kind in SMALL:
        bits = np.unpackbits(array.view("u1")[..., None], axis=-1, bitorder="little")
        bits = bits[..., : ml_dtypes.finfo(REALS[kind]).bits].reshape(*values.shape[:-1], -1)
        return np.packbits(bits, axis=-1, bitorder="little")
    return array.view("u1") if kind == "FP8E5M2" else array


def grid(kind):
    """Gives the type's finite values in order, by their rank, and how many there are."""
    if kind == "FP32":
        top = 0x7F7FFFFF
        return lambda n: np.copysign(np.uint32(abs(n - top)).view("f4"), n - top), 2 * top + 1
    if kind == "MXINT8":
        return lambda n: (n - 128) / 64, 256
    bits = ml_dtypes.finfo(REALS[kind]).bits
    values = np.arange(1 << bits).astype("u2" if bits > 8 else "u1").view(REALS[kind]).astype("f8")
    values = np.unique(values[np.isfinite(values)])
    return values.__getitem__, len(values)


def first_true(low, high, is_true):
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_true(middle) else (middle + 1, high)
    return low


@dataclass
class Case:
    entries: dict
    x: list
    r: list
    b: list

    def with_result(self, index, value, place=0):
        x = [array.copy() for array in self.x]
        x[place].flat[index] = value
        return replace(self, x=x)

    def flags(self):
        compliance = {"version": "1.0", "tensors": self.entries}
        text = json.dumps({"ofm_name": ["y"], "meta": {"compliance": compliance}})
        Path("desc.json").write_text(text)
        kinds = [entry["data_type"] for entry in self.entries.values()]
        flags = ["--test_desc", "desc.json"]
        results = {"imp": list(map(stored, kinds, self.x)), "ref": self.r, "bnd": self.b}
        for role, arrays in results.items():
            paths = [f"{role}{n}.npy" for n in range(len(arrays))]
            for path, array in zip(paths, arrays, strict=True):
                np.save(path, array)
            flags += [f"--{role}_result_file", ",".join(paths)] if paths else []
        return flags


def by_arm(flags):
    return subprocess.run([ARM, *flags], capture_output=True).returncode


def settings(rng, mode):
    def pick(*values):
        return values[rng.integers(len(values))]

    def some(**optional):
        return {key: value for key, value in optional.items() if rng.random() < 0.5}

    if mode in ("ULP", "BLOCKS"):
        return {"ulp_info": {"ulp": pick(0.5, 1, 2, 5)} | some(ulp_lower=pick(0, 1, 3))}
    if mode in ("DOT_PRODUCT", "SUMS"):
        k = pick(1, 2, 9, 40)
        limits = some(abs_bound=pick(0, 6 * k), variance_error_bound=pick(0.3 * k, 1.6 * k, 1e6))
        return {"dot_product_info": {"s": pick(-1, 0, 2, 3, 4, 5), "ksb": k} | limits}
    if mode in ("REDUCE_PRODUCT", "LEGACY"):
        return {"reduce_product_info": {"n": pick(1, 2, 5, 64)}}
    if mode == "MAX_RELATIVE":
        info = {"max": pick(0, 1, 250), "scale": pick(0, 0.006)}
        return {"max_relative_info": info | {"ulp_bound": pick(0, 2, 20, 30000)}}
    if mode == "ABS_ERROR":
        info = some(lower_bound=0.5, normal_divisor=2, bound_as_magnitude=True)
        return {"abs_error_info": info | some(base_bound=pick(1, 12), max_compare=pick(1e-4, 0.1))}
    return {}


def real_case(rng, mode, kind, is_odd):
    """All results are right but the one at the index, whose reference and bound may be odd."""
    value, count = grid(kind)
    shape = [2, 64] if mode != "SUMS" else [4, 64]
    ranks = count // 2 + rng.integers(-count // 3, count // 3, shape)
    x = np.vectorize(value, otypes="d")(ranks)
    r, index, top = x.copy(), rng.integers(x.size), float(value(count - 1))
    least = float(value(count // 2 + 1))
    usual = rng.choice([rng.normal(), float(value(rng.integers(count))), top, 5 * least])
    tiny = 1e-200 if mode == "BLOCKS" else 1e-310  # Times a scale, Arm's would underflow.
    odd = [0, -0.0, np.inf, -np.inf, np.nan, tiny, 1.01 * top, -1.3 * top, 1e6 * top, least / 3]
    r.flat[index] = rng.choice(odd) if is_odd else usual * rng.choice([1, rng.uniform(-1, 1)])
    b = 1 + np.abs(r) * rng.uniform(0, 2, shape) / (1 + np.abs(r))
    if mode in ("DOT_PRODUCT", "SUMS"):
        b = np.abs(r) * rng.uniform(1, 4, shape)
    elif mode == "PRECOMPUTED":
        b = np.abs(r) * 2.0 ** rng.integers(-20, 1, shape)
    elif mode == "FROM_BLOCK":
        b = 2.0 ** rng.integers(-30, 30, shape)
    elif mode == "REDUCE_PRODUCT":
        b.flat[index] = max(abs(r.flat[index]), 1) * rng.choice([1, 100, top, top * top])
    if rng.random() < 0.3 and is_odd:
        b.flat[index] = rng.choice([0, np.nan, np.inf, top, 0.5, -1, least])

    named = {"LEGACY": "REDUCE_PRODUCT", "BLOCKS": "ULP", "SUMS": "DOT_PRODUCT"}.get(mode, mode)
    entry = {"mode": named, "data_type": kind, "shape": shape} | settings(rng, mode)
    has_bound = mode in (*WITH_BOUND, "REDUCE_PRODUCT", "SUMS")
    case = Case({"y": entry}, [x], [r], [b] * has_bound)
    if mode == "BLOCKS":
        entry |= {"block_size": 32, "scale_tensor_name": "s"}
        scales = {"mode": "ULP", "data_type": "FP8UE8M0", "shape": [2, 2], "ulp_info": {"ulp": 1}}
        own = 2.0 ** rng.integers(-120, 120, (2, 2))
        ratio = rng.choice([0.5, 1, 1, 2], (2, 2))
        wanted = own * ratio
        if is_odd and rng.random() < 0.5:
            wanted.flat[index // 32] *= rng.choice([np.nan, 0.25, 0.4, 1.5, 0, np.inf])
            own.flat[index // 32] *= rng.choice([1, np.nan])
        case = Case({"y": entry, "s": scales}, [x, own], [r / ratio.repeat(32, 1), wanted], [])
    near = first_true(0, count - 1, lambda n: value(n) >= np.nan_to_num(r.flat[index]))
    return case, index, near


def real_cases(rng, mode, kind):
    value, count = grid(kind)
    for n in range(6):
        case, index, near = real_case(rng, mode, kind, is_odd=n < 4)
        results = [value(np.clip(near + rng.integers(-2, 3), 0, count - 1)), 0, np.nan]
        results += [case.r[0].flat[index], np.inf, -np.inf, value(count - 1), -value(near)]
        yield case.with_result(index, rng.choice(results)), False
    for _ in range(4):
        yield from at_a_limit(rng, mode, kind)


def at_a_limit(rng, mode, kind):
    """Gives the last result that passes on some path, and the first that fails."""
    value, count = grid(kind)
    for _ in range(50):
        case, index, near = real_case(rng, mode, kind, is_odd=False)
        way = rng.choice([-1, 1])
        steps = count - 1 - near if way > 0 else near

        def moved(n, case=case, index=index, near=near, way=way):
            return case.with_result(index, value(near + way * n))

        if mode == "SUMS":
            info, finfo = case.entries["y"]["dot_product_info"], ml_dtypes.finfo(REALS[kind])
            size = rng.uniform(0.3, 1.2) * np.sqrt(info["ksb"]) * 2 * 2.0 ** (-1 - finfo.nmant)
            signs = np.where(rng.random(case.r[0].shape) < rng.choice([0.5, 1]), 1, -1)
            steps = signs.size

            def moved(n, case=case, errors=size * signs):
                bound = np.abs(case.x[0]) + 1
                counted = np.arange(errors.size).reshape(errors.shape) < n
                return replace(case, r=[case.x[0] - errors * bound * counted], b=[bound])

        if by_arm(moved(0).flags()) == 0 and by_arm(moved(steps).flags()) == 2:
            limit = first_true(1, steps, lambda n, moved=moved: by_arm(moved(n).flags()) != 0)
            return [(moved(limit - 1), True), (moved(limit), True)]
    raise AssertionError("no case has a limit")


def integer_cases(rng, mode, kind):
    for n in range(14):
        is_unsigned = mode != "EXACT" and kind != "INT32" and n % 4 < 2
        dtype = np.dtype(INTEGERS[kind].replace("i", "u") if is_unsigned else INTEGERS[kind])
        r = rng.integers(0, 256, (3, 5, dtype.itemsize), "u1").view(dtype)[..., 0]
        r = r.view("u1") > 99 if kind == "BOOL" else r >> 1
        entry, b, x = {"mode": mode, "data_type": kind, "shape": [3, 5]}, [], r.copy()
        width, is_near = 0, n >= 6
        if mode != "EXACT":
            width = rng.integers(0 if is_near else -1, 4)
            b, entry["rescale_inexact_info"] = [r.copy()], {"unsigned_data": bool(is_unsigned)}
            b[0][1, 2:3] += np.array(width).astype(dtype)
        offset = [0, -1, width, width + 1][n % 4] if is_near else rng.integers(-9, 9)
        x[1, 2:3] += np.array(offset).astype(dtype)
        yield Case({"y": entry}, [x], [r], b), is_near


@pytest.mark.parametrize(("mode", "kind"), KINDS)
def test_the_verdicts_are_arms(cli, mode, kind):
    rng, statuses, near = np.random.default_rng(KINDS.index((mode, kind))), [], 0
    for _ in range(ROUNDS):
        for case, is_near in (real_cases if kind in REALS else integer_cases)(rng, mode, kind):
            flags = case.flags()
            done = cli("tosa-verify", *flags)
            assert done.returncode == by_arm(flags), f"{case.entries}\n{done.stdout}{done.stderr}"
            statuses.append(done.returncode)
            near += is_near
    assert set(statuses) == {0, 2}
    assert len(statuses) * len(KINDS) >= 1000 and 2 * near >= len(statuses)


def test_a_misfit_or_a_bad_description_has_arms_status(cli):
    ones = np.ones((2, 32))

    def case(x=ones, r=ones, b=(), **changes):
        entry = {"mode": "EXACT", "data_type": "FP32", "shape": [2, 32]} | changes
        return Case({"y": {k: v for k, v in entry.items() if v is not None}}, [x], [r], list(b))

    def check(flags, status, text):
        done = cli("tosa-verify", *flags)
        assert (done.returncode, by_arm(flags)) == (status, status), done.stderr
        assert text in done.stderr

    check(
        case(x=ones.T).flags(), 2, "imp0.npy: it has the shape [32, 2], where the test has [2, 32]"
    )
    check(case(r=ones.astype("f4")).flags(), 2, "ref0.npy: it holds f32, where the test has f64")
    check(case(b=[ones[0]]).flags(), 2, "bnd0.npy: it has the shape [32]")
    check(case(mode="ABS_ERROR").flags(), 2, "ABS_ERROR needs a bound")
    check(case(mode="CLOSE").flags(), 2, "TOSA has no mode 'CLOSE'")
    check(case(mode="ULP", data_type="MXINT8").flags(), 2, "only in a block-scaled output")
    check(case(mode="MAX_RELATIVE", data_type="FP4E2M1").flags(), 2, "no MAX_RELATIVE test for")
    check(case(b=[ones], mode="REDUCE_PRODUCT").flags(), 2, "needs n")
    check(case(ones[:0], ones[:0], shape=[0, 32]).flags(), 2, "has no elements")
    check(case(shape=None).flags(), 1, "'shape' not found")
    check([*case().flags(), "--ofm_name", "z"], 1, "says nothing of the output 'z'")
    check(case().flags()[:-2], 1, "--ref_result_file is required")
    blocks = case(scale_tensor_name="s", block_size=32)
    blocks.entries["s"] = {"mode": "EXACT", "data_type": "FP8UE8M0", "shape": [2, 1]}
    check(blocks.flags(), 1, "needs two files")
    flags = case().flags()
    Path("imp0.npy").write_bytes(Path("imp0.npy").read_bytes()[:-4])
    check(flags, 1, "truncated")
    Path("imp0.npy").unlink()
    check(flags, 1, "No such file")
