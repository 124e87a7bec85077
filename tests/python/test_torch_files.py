"""What torch.save writes, read by the command."""

import argparse
import array
import collections
import decimal
import fractions
import json
import pickle
import random
import re
import resource
import subprocess
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("in_tmp_path")]
Output = collections.namedtuple("Output", "logits hidden")
PLAIN = "float64 float32 float16 bool complex64 complex128 "
PLAIN += "int8 int16 int32 int64 uint8 uint16 uint32 uint64"
NARROW = {"bfloat16": "bf16", "float8_e8m0fnu": "f8e8m0"} | {
    f"float8_{name}": f"f8{name}" for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")
}
SAVERS = {
    "zip": torch.save,
    "protocol 5": lambda value, path: torch.save(value, path, pickle_protocol=5),
    "old": lambda value, path: torch.save(value, path, _use_new_zipfile_serialization=False),
}


@pytest.fixture(params=SAVERS)
def save(request):
    return SAVERS[request.param]


@pytest.fixture
def listing(cli):
    return lambda path: json.loads(cli("inspect", path, "--format=json").stdout)


@pytest.mark.parametrize("name", [*PLAIN.split(), *NARROW])
def test_every_type_gives_the_report_of_the_same_values_in_npy(compare, name):
    dtype = getattr(torch, name)
    codes = np.random.default_rng(0).integers(0, 256, (5, 64), np.uint8)
    tensor = torch.from_numpy(codes).view(dtype)
    np.save("x.npy", codes.view(getattr(ml_dtypes, name, name)))
    np.save("r.npy", np.ones(tensor.shape))
    hints = [f"--actual-dtype={NARROW[name]}"] if name in NARROW else []
    wanted = compare("x.npy", "r.npy", *hints, status=1)
    savers = list(SAVERS.values())
    if name != "complex128" and "fnuz" not in name:
        savers.append(lambda value, path: safetensors.torch.save_file({"w": value}, path))
    for save in savers:
        save(tensor, "x.bin")
        assert compare("x.bin", "r.npy", status=1) == wanted


def test_packed_fp4(compare):
    packed = torch.arange(256, dtype=torch.uint8).view(16, 16)
    codes = torch.stack([packed & 15, packed >> 4], -1).flatten(1).numpy()
    np.save("r.npy", codes.view(ml_dtypes.float4_e2m1fn))
    torch.save(packed.T.contiguous().T.view(torch.float4_e2m1fn_x2), "x.pt")
    safetensors.torch.save_file({"w": packed.view(torch.float4_e2m1fn_x2)}, "x.safetensors")
    for path in ("x.pt", "x.safetensors"):
        compare(path, "r.npy", "--expected-dtype=f4e2m1", "--rule=bitwise")


def test_random_views_of_shared_storages(compare, save):
    choose = random.Random(0)
    views = {}
    for dtype in (torch.int8, torch.float32, torch.complex128):
        storage = (torch.randn(5000, dtype=torch.complex128) * 50).to(dtype)
        for number in range(60):
            rank = choose.randrange(5)
            shape = [choose.randrange(0 if number == 0 else 1, 7) for _ in range(rank)]
            strides = [choose.choice([0, 1, 2, 6, 36, 101]) for _ in range(rank)]
            view = storage.as_strided(shape, strides, choose.randrange(2000))
            if dtype.is_complex:
                view = choose.choice(
                    [view, view.conj(), torch._neg_view(view), torch._neg_view(view.conj())]
                )
            views[f"{dtype}{number}"] = view
    save(views, "x.pt")
    np.savez(
        "r.npz", **{name: view.resolve_conj().resolve_neg().numpy() for name, view in views.items()}
    )
    assert len(compare("x.pt", "r.npz", "--rule=bitwise")["summaries"]) == 180


def test_containers_name_their_tensors_by_dotted_path(listing, save):
    one = torch.ones(1)
    tagged = torch.nn.Parameter(one)
    tagged.tag = "x"
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    checkpoint = {
        "epoch": 3,
        "state": model.state_dict(),
        7: [one, (tagged, {"deep": torch.nn.Parameter(one)})],
        "out": Output(one, None),
        "args": argparse.Namespace(lr=0.1, weights=one),
        "history": [{"loss": 0.5, "array": np.ones(3), "big": 2**70, "bytes": b"x"}],
        ("a", 1): collections.defaultdict(list, x=one),
    }
    checkpoint["self"] = checkpoint
    save(checkpoint, "x.pth")
    found = listing("x.pth")
    assert [tensor["name"] for tensor in found["tensors"]] == [
        "epoch",
        *(f"state.{name}" for name in model.state_dict()),
        *("7.0", "7.1.0", "7.1.1.deep", "out.0", "args.lr", "args.weights"),
        *("history.0.loss", "history.0.array", "a.1.x"),
    ]
    assert found["notes"][0] == "x.pth: skipped what holds no number: '7.1.0'"
    assert found["notes"][1].endswith("both sides: 'history.0.big', 'history.0.bytes'")


def tagged(tensor, tag):
    tensor.tag = tag
    return tensor


def holders(n):
    """Every way for a checkpoint to hold a number."""
    module = torch.nn.LayerNorm(2)
    module.eps = n
    output = collections.OrderedDict(logits=torch.ones(1))
    output.loss = n
    return {
        "int": n,
        "float": n / 2,
        "bool": n == 1,
        "complex": complex(0, n),
        "huge": 2**70 + n,
        "rounded": [0.5, 2**60 + n],
        "table": [[0, 1.5], (2, n)],
        "ragged": [[0], [1, n]],
        "set": {n},
        "size": torch.Size([n]),
        "decimal": decimal.Decimal(n),
        "fraction": fractions.Fraction(n, 7),
        "bytes": bytes([n]),
        "buffer": array.array("f", [n]),
        "array": np.float32([200, n]),
        "scalar": np.float16(n),
        "objects": np.array([{"deep": n}]),
        "records": np.array([(n, 2)], "i4,f4"),
        "masked": np.ma.array([1, 2], mask=[n == 1, False]),
        "attribute": tagged(torch.ones(1), n),
        "parameter": tagged(torch.nn.Parameter(torch.ones(1)), torch.tensor(n)),
        "storage": torch.tensor([n]).storage(),
        "module": module,
        "output": output,
    }


def test_every_number_is_compared(compare, save):
    for name, n in [("x", 1), ("same", 1), ("other", 2)]:
        save(holders(n), f"{name}.pt")
    compare("x.pt", "same.pt")
    summaries = compare("x.pt", "other.pt", "--rule=exact", status=2)["summaries"]
    failed = {s["name"].split(".")[0] for s in summaries if s["verdict"] != "VERDICT_PASS"}
    assert failed == set(holders(1))


def test_numpy_arrays_and_lists_have_the_values_that_npz_gives_them(compare, save):
    values = np.random.default_rng(0).normal(size=(2, 3, 4)) * 50
    arrays = {code: values.astype(code) for code in ["f2", ">f4", "i1", ">i8", "?", "c16"]}
    arrays |= {"fortran": values.T, "axes": values.transpose(1, 0, 2), "step": values[:, ::2]}
    arrays |= {"empty": np.ones((0, 2)), "scalar": np.int16(-7), "list": values.tolist()}
    save(arrays | {"bf16": values.astype(ml_dtypes.bfloat16)}, "x.pt")
    np.savez("r.npz", **arrays, bf16=values.astype(ml_dtypes.bfloat16))
    assert len(compare("x.pt", "r.npz", "--rule=bitwise")["summaries"]) == len(arrays) + 1


def test_torchscripts_constants_are_compared(compare):
    for name, n in [("x", 1.0), ("same", 1.0), ("other", 2.0)]:
        constant = torch.full((2,), n)
        torch.jit.trace(lambda x, c=constant: x + c, torch.ones(2)).save(f"{name}.pt")
    compare("x.pt", "same.pt")
    summaries = compare("x.pt", "other.pt", status=1)["summaries"]
    assert [s["name"] for s in summaries if s["verdict"] == "VERDICT_FAIL"] == ["CONSTANTS.0"]


@pytest.mark.parametrize("convert", [torch.jit.script, lambda m: torch.jit.trace(m, torch.ones(2))])
def test_the_numbers_in_torchscripts_code_are_compared(compare, convert):
    for name, slope in [("x", 0.5), ("other", -0.5), ("same", 0.5)]:
        layers = torch.nn.LayerNorm(2), torch.nn.LeakyReLU(slope), torch.nn.LeakyReLU(0.25)
        convert(model := torch.nn.Sequential(*layers)).save(f"{name}.pt")
    compare("x.pt", "same.pt")
    summaries = compare("x.pt", "other.pt", status=1)["summaries"]
    assert [s["name"] for s in summaries if s["verdict"] == "VERDICT_FAIL"] == ["CODE"]
    torch.save(model.state_dict(), "weights.pt")
    assert "'CODE'" in compare("x.pt", "weights.pt")["notes"][-1]


def test_repeated_saves_to_one_file_are_refused(refusal, save):
    with open("x.pt", "wb") as file:
        for value in (0.0, 1.0):
            save(torch.tensor(value), file)
    assert re.search("several zip archives|goes on for", refusal("inspect", "x.pt"))


def test_a_dicts_attributes_are_found_once(listing, save):
    output = collections.OrderedDict(logits=torch.ones(1))
    output.logits, output.hidden, output.label = output["logits"], torch.ones(2), "x"
    save(output, "x.pt")
    assert [tensor["name"] for tensor in listing("x.pt")["tensors"]] == ["logits", "hidden"]


def test_a_whole_module_has_the_names_of_its_state_dict(compare, save):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    save(model, "x.pt")
    safetensors.torch.save_file(model.state_dict(), "r.safetensors")
    compare("x.pt", "r.safetensors", "--rule=bitwise")


def test_quantized_tensors_bring_their_scales(compare, save):
    r = torch.rand(4, 5)
    scales, zeros = torch.linspace(0.01, 0.05, 5), torch.arange(5)
    quantized = {
        "tensor": torch.quantize_per_tensor(r, 0.1, -3, torch.qint8),
        "wide": torch.quantize_per_tensor(r, 1e-3, 0, torch.qint32),
        "packed": torch.quantize_per_tensor(r, 0.1, 2, torch.quint4x2),
        "channel": torch.quantize_per_channel(r, scales, zeros, 1, torch.quint8),
    }
    save(quantized, "x.pt")
    save({name: tensor.dequantize() for name, tensor in quantized.items()}, "exact.pt")
    save(dict.fromkeys(quantized, r), "r.pt")
    compare("x.pt", "exact.pt", "--atol=0")
    compare("x.pt", "r.pt", "--require=maxSteps<=0.501", "--require=maxSteps>0.3")


def test_other_tensors_are_refused_by_name(listing, save):
    others = [torch.eye(2).to_sparse(), torch.ones(2, device="meta"), torch.ones(1).expand(2**40)]
    save([*others, torch.ones(2, dtype=torch.uint8).view(torch.bits8), torch.ones(1)], "x.pt")
    errors = [tensor.get("error", "none") for tensor in listing("x.pt")["tensors"]]
    for error, cause in zip(
        errors, ["sparse", "meta", "repeated elements", "bits8", "none"], strict=True
    ):
        assert cause in error


def rewrite(change):
    """Makes y.pt of x.pt, with its members compressed and passed through `change`."""
    with zipfile.ZipFile("x.pt") as old, zipfile.ZipFile("y.pt", "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            if (content := change(name.partition("/")[2], old.read(name))) is not None:
                new.writestr(name, content)
    return "y.pt"


def test_a_big_endian_file(compare):
    def swap(name, content):
        swapped = np.frombuffer(content, "u4").byteswap().tobytes() if name == "data/0" else content
        return b"big" if name == "byteorder" else swapped

    torch.save(torch.randn(3, 4, dtype=torch.complex64).T[1:], "x.pt")
    compare(rewrite(swap), "x.pt", "--rule=bitwise")


def test_nothing_in_a_pickle_is_run(listing, tmp_path):
    class Maker:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"w": torch.ones(1), "call": Maker()}, "x.pt")
    assert listing("x.pt")["notes"] == ["x.pt: skipped what holds no number: 'call'"]
    assert not (tmp_path / "made").exists()


def test_damage_is_named_with_the_file_and_the_tensor(refusal, tmp_path):
    torch.save({"w": torch.full((3, 2), 1234.5)}, "x.pt")
    for change, cause in [
        (lambda n, c: None if n == "data/0" else c, "'w': actual: y.pt: its storage '0' is not"),
        (lambda n, c: c[:-4] if n == "data/0" else c, "20 bytes in place of 24"),
        (lambda n, c: c.replace(b"K\x03K\x02", b"K\x04K\x02"), "reaches past the end"),
        (lambda n, c: c[:-9] if n == "data.pkl" else c, "y.pt: its pickle is truncated"),
    ]:
        assert cause in refusal("compare", rewrite(change), "x.pt")
    whole = (tmp_path / "x.pt").read_bytes()
    (tmp_path / "y.pt").write_bytes(whole.replace(np.float32(1234.5).tobytes(), bytes(4), 1))
    assert "'w': actual: y.pt: its data is damaged" in refusal("compare", "y.pt", "x.pt")


def test_every_truncation_of_the_old_format_is_an_error(cli, tmp_path):
    SAVERS["old"]({"w": torch.ones(2)}, "x.pt")
    whole = (tmp_path / "x.pt").read_bytes()
    (tmp_path / "cut").mkdir()
    for size in range(1, len(whole)):
        (tmp_path / f"cut/{size}.pt").write_bytes(whole[:size])
    tensors = json.loads(cli("inspect", "cut", "--format=json").stdout)["tensors"]
    assert ["truncated" in tensor["error"] for tensor in tensors] == [True] * (len(whole) - 1)


def test_nesting_and_expansion_have_limits(refusal):
    deep, wide = [torch.ones(1)], [torch.ones(1)]
    for _ in range(70):
        deep = [deep]
    for _ in range(40):
        wide = [wide, wide]
    for value, cause in [
        (deep, "64 levels of nesting"),
        (wide, "limit of"),
        ({"x" * 5000: deep}, "in a name"),
    ]:
        torch.save(value, "x.pt")
        assert cause in refusal("inspect", "x.pt")
    steps = pickle.PROTO + b"\2" + (pickle.NONE + pickle.POP) * 2**23
    assert "steps in its pickle" in refusal(
        "inspect", rewrite(lambda n, c: steps if "pkl" in n else c)
    )


def test_large_tensors_take_little_memory_beyond_mapped_files(programs):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    view = torch.arange(6001 * 5003, dtype=torch.int32).view(6001, 5003).T
    torch.save(view, "view.pt")
    np.save("r.npy", view.contiguous())
    torch.save(torch.zeros_like(view), "x.pt")  # It keeps the view's strides.
    for files in (["view.pt", "r.npy"], [rewrite(lambda _, content: content), "x.pt"]):
        command = [programs / "tensorcmp", "compare", *files, "--rule=bitwise", "--threads=1"]
        assert subprocess.check_output(command, preexec_fn=limit).startswith(b"PASS")
