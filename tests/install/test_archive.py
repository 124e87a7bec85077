"""The archive works wherever it is unpacked, with nothing from the toolchain or the build."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    build = Path(os.environ["TENSORCMP_BIN"]).parent
    made = subprocess.check_output([ROOT / "scripts/archive", build, folder], cwd=ROOT, text=True)
    with tarfile.open(made.splitlines()[-1]) as archive:
        archive.extractall(folder / "moved here", filter="data")
    (top,) = (folder / "moved here").iterdir()
    return top


def test_nothing_is_loaded_from_the_checkout(prefix):
    for file in ("bin/tensorcmp", "bin/tensorcmp-server", "lib/libtensorcmp.so"):
        loaded = subprocess.check_output(["ldd", prefix / file], text=True, env={})
        assert f"{prefix}/" in loaded
        assert str(ROOT) not in loaded and "not found" not in loaded


def test_every_library_comes_with_its_licence(prefix):
    notices = (prefix / "share/tensorcmp/THIRD_PARTY.txt").read_text()
    for package in ("libgrpc", "libprotobuf", "openssl", "prometheus-cpp", "cli11"):
        assert re.search(rf"^== {package} \S+: \S", notices, re.MULTILINE)


def test_it_has_the_manuals_headers_with_what_they_include_and_no_other(prefix):
    include = prefix / "include/tensorcmp"
    ours = r"((?:base|kernels|core|net|client)/[\w/]+\.h)"
    wanted = re.findall(ours, (ROOT / "docs/library.md").read_text())
    assert len(set(wanted)) == 13
    for header in wanted:
        wanted += set(re.findall(f'#include "{ours}', (include / header).read_text())) - {*wanted}
    installed = (str(file.relative_to(include)) for file in include.rglob("*.h"))
    assert {name for name in installed if re.fullmatch(ours, name)} == set(wanted)


def test_the_programs_and_another_cmake_project_compare(prefix, tmp_path):
    configure = ["cmake", "-G", "Ninja", "-S", Path(__file__).parent, "-B", tmp_path]
    configure += [f"-Dtensorcmp_ROOT={prefix}", f"-DCMAKE_CXX_COMPILER={os.environ['CXX']}"]
    subprocess.run(configure, check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    # The toolchain's compiler would find its own copies, so see which headers it read.
    headers = subprocess.check_output(["ninja", "-C", tmp_path, "-t", "deps"], text=True)
    theirs = re.findall(r"^ +(.*/(?:absl|google|tensorcmp)/.*)", headers, re.MULTILINE)
    assert theirs and not [each for each in theirs if "/env/include/" in each]

    for name in ("y.npy", "r.npy"):
        np.save(tmp_path / name, np.arange(5.0))
    assert b"PASS  total: 2 passed" in subprocess.check_output("./headers", cwd=tmp_path, env={})
    address = f"unix:{tmp_path}/s"
    server = [prefix / "bin/tensorcmp-server", "--backend=cpu", "--listen", address]
    with subprocess.Popen(server, env={}) as process:
        try:
            compare = [prefix / "bin/tensorcmp", "compare", "y.npy", "r.npy", "--patience=1m"]
            for command in ([*compare, "--server", address], ["./user", address], ["./user"]):
                assert subprocess.check_output(command, cwd=tmp_path, env={}).startswith(b"PASS")
        finally:
            process.terminate()
