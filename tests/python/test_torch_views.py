"""Views of a storage in PyTorch's zip files: their CRC, and what many of them cost."""

import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

pytestmark = pytest.mark.usefixtures("in_tmp_path")
MATRIX = torch.arange(300_000.0).reshape(600, 500)
VIEWS = {
    "whole": MATRIX,
    "start": MATRIX[:10],
    "middle": MATRIX[300:310],
    "end": MATRIX[590:],
    "column": MATRIX[:, 7],
    "transposed": MATRIX.T,
}


def save(tensors, path, compression=zipfile.ZIP_STORED):
    torch.save(tensors, "plain.pt")
    with zipfile.ZipFile("plain.pt") as plain, zipfile.ZipFile(path, "w", compression) as out:
        for name in plain.namelist():
            out.writestr(name, plain.read(name))


def spoil_crc(path, member):
    """Changes the CRC in both places that hold it, which is the same as changing the data."""
    with zipfile.ZipFile(path) as archive:
        (crc,) = (info.CRC for info in archive.infolist() if info.filename.endswith(member))
    good, bad = (value.to_bytes(4, "little") for value in (crc, crc ^ 1))
    Path(path).write_bytes(Path(path).read_bytes().replace(good, bad))


@pytest.fixture
def routes(start_server, tmp_path):
    server = ["--server", start_server("--allow-dir", tmp_path).address]
    return [[], server, [*server, "--file-ranges"]]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damage_is_found_whatever_part_is_read_and_by_whatever_route(compare, routes, compression):
    save(VIEWS, "x.pt", compression)
    np.savez("r.npz", **{name: view.numpy() for name, view in VIEWS.items()})
    for route in routes:
        summaries = compare("x.pt", "r.npz", "--rule=bitwise", *route)["summaries"]
    by_range = {s["name"] for s in summaries if s["actualRoute"] == "ROUTE_FILE_RANGE"}
    assert by_range == (set() if compression else {"whole", "start", "middle", "end"})
    spoil_crc("x.pt", "data/0")
    for route in routes:
        for summary in compare("x.pt", "r.npz", *route, status=2)["summaries"]:
            assert "CRC" in summary["error"]["message"], summary


def test_the_server_checks_an_npz_member_that_goes_by_file_range(compare, routes):
    for name in ("x.npz", "r.npz"):
        np.savez(name, big=np.arange(5_000_001.0), small=np.int8([1, 2, 3]))
    summaries = compare("x.npz", "r.npz", *routes[2])["summaries"]
    assert [s["actualRoute"] for s in summaries] == ["ROUTE_FILE_RANGE"] * 2
    spoil_crc("x.npz", "big.npy")
    big, small = compare("x.npz", "r.npz", *routes[2], status=2)["summaries"]
    assert big["actualRoute"] == "ROUTE_FILE_RANGE" and "CRC is wrong" in big["error"]["message"]
    assert small["verdict"] == "VERDICT_PASS"


@pytest.mark.parametrize("axis", [0, 1])
def test_many_views_inflate_their_storage_once(programs, axis):
    views = {str(i): view for i, view in enumerate(torch.rand(500, 500).unbind(axis))}
    save(views, "x.pt", zipfile.ZIP_DEFLATED)
    np.savez("r.npz", **{name: view.numpy() for name, view in views.items()})
    # A shell's counts take in those of the children that it has waited for.
    script = '"$0" compare x.pt r.npz --rule=bitwise >/dev/null && cat /proc/$$/io'
    counts = subprocess.check_output(["sh", "-c", script, programs / "tensorcmp"], text=True)
    assert int(re.search(r"rchar: (\d+)", counts)[1]) < 10 << 20
