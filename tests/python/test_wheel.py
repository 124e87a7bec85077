"""The wheel in clean environments, pip's way of building it, and the manual's examples."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

WHEELS = Path(os.environ["TENSORCMP_WHEELS"])
WHEEL = next(WHEELS.glob("*-abi3-*.whl"))
TOOLCHAIN = Path(os.environ["TENSORCMP_TOOLCHAIN"])
BARE = {"PATH": "/usr/bin:/bin"}
CHECK = """
import sys, tensorcmp
for client in (tensorcmp, tensorcmp.Client(sys.argv[1])):
    print(client.compare([1, 2, 3.5], [1, 2, 3]).summaries[0].max_abs.index)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_pip_alone_installs_it_and_it_loads_nothing_from_the_checkout(tmp_path, address, root):
    run(TOOLCHAIN / "env/bin/python", "-m", "venv", tmp_path, env=BARE)
    run(tmp_path / "bin/pip", "install", "--no-index", WHEEL, env=BARE)
    assert (
        run(tmp_path / "bin/python", "-c", CHECK, address, env=BARE, cwd=tmp_path) == "(2,)\n" * 2
    )
    package = next(tmp_path.glob("lib/*/site-packages/tensorcmp"))
    modules = [*package.glob("*.so"), *package.glob("*.bin")]
    assert len(modules) == 3
    # The programs share the engine with the module.
    assert all(module.stat().st_size < 2 << 20 for module in modules)
    for module in modules:
        for name, path in re.findall(r"(\S+) => (\S+)", run("ldd", module, env=BARE)):
            is_system = re.match(r"lib(c|m|dl|rt|pthread|resolv|gcc_s)\.so", name)
            assert is_system or (name.startswith("tensorcmp-") and path.startswith(str(tmp_path)))


def test_it_brings_the_command_and_the_server(tmp_path, start_server, monkeypatch, root):
    run(TOOLCHAIN / "env/bin/python", "-m", "venv", tmp_path, env=BARE)
    run(tmp_path / "bin/pip", "install", "--no-index", WHEEL, env=BARE)
    monkeypatch.setenv("TENSORCMP_BIN", str(tmp_path / "bin"))
    server = start_server("--metrics-listen=127.0.0.1:0")
    (first,) = re.findall(
        r"```sh\n(tensorcmp generate [^`]*)```\n\n```\n([^`]*)```", (root / "README.md").read_text()
    )
    variables = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""}
    as_module = first[0].replace("tensorcmp ", "python -m tensorcmp ")
    for script, more in [(first[0], {}), (as_module, {"TENSORCMP_SERVER": server.address})]:
        assert run("bash", "-ec", script, env=variables | more, cwd=tmp_path) == first[1]
    assert "ComparisonService" in run(os.environ["GRPCURL"], "-plaintext", server.address, "list")
    assert server.stop() == 0 and "CompareStream" in server.log


@pytest.mark.parametrize("version", ["3.10", "3.11"])
def test_older_pythons_have_a_wheel_of_their_own(version, address, tmp_path):
    install = ["install", "--no-index", "--find-links", WHEELS, "--only-binary=:all:", "--target=."]
    pip = [TOOLCHAIN / "env/bin/python", "-m", "pip"]
    run(*pip, *install, f"--python-version={version}", "tensorcmp", env=BARE, cwd=tmp_path)
    assert len(list(tmp_path.glob("tensorcmp/_native.*.so"))) == 1
    python = TOOLCHAIN / f"python-{version}/env/bin/python"
    assert run(python, "-B", "-c", CHECK, address, env=BARE, cwd=tmp_path) == "(2,)\n" * 2


def test_pip_builds_the_same_wheel_from_the_checkout(tmp_path, root):
    if Path(os.environ["TENSORCMP_BIN"]).parent != root / "build":
        pytest.skip("pip uses the default preset's build")
    run(TOOLCHAIN / "env/bin/python", "-m", "pip", "wheel", "--no-index", "-w", tmp_path, root)
    ours, pips = (zipfile.ZipFile(path) for path in (WHEEL, tmp_path / WHEEL.name))
    assert {i.filename: i.CRC for i in pips.infolist()} == {
        i.filename: i.CRC for i in ours.infolist()
    }


@pytest.mark.parametrize("modules", ["tensorcmp, torch, jax", "jax, torch, tensorcmp"])
def test_frameworks_may_be_imported_before_or_after(modules, address):
    assert run(sys.executable, "-c", f"import {modules}\n{CHECK}", address) == "(2,)\n" * 2


def test_it_shares_no_cpp_symbol_with_other_libraries():
    libraries = list(Path(os.environ["PYTHONPATH"]).glob("tensorcmp/**/*.so*"))
    listing = run(TOOLCHAIN / "env/bin/x86_64-conda-linux-gnu-nm", "-DP", *libraries)
    defined = re.findall(r"^(_Z[^@ ]+)\S* [^Uwv] ", listing, re.M)
    assert len(defined) > 10_000
    assert [name for name in defined if not name.endswith(".tc")] == []


def test_it_asks_no_more_of_the_system_than_its_tag_says():
    site = Path(os.environ["PYTHONPATH"])
    libraries = [*site.glob("tensorcmp/**/*.so*"), *site.glob("tensorcmp/*.bin")]
    listing = run(TOOLCHAIN / "env/bin/x86_64-conda-linux-gnu-objdump", "-p", *libraries)
    needs = "".join(re.findall(r"required from lib\S+:\n((?:    .*\n)+)", listing))
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs)) <= 28
    assert max(int(major) for major in re.findall(r"GCC_(\d+)", needs)) <= 7


def test_importing_it_imports_no_framework():
    code = "import sys, tensorcmp; print({'numpy', 'torch', 'jax', 'google'} & set(sys.modules))"
    assert run(sys.executable, "-c", code) == "set()\n"


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_the_gpu_checks_script_passes_on_host_tensors(root, address, framework):
    script = root / "scripts/gpu_frameworks.py"
    printed = run(sys.executable, script, framework, address, "--device=cpu")
    assert "transposed: cpu, ROUTE_STREAM" in printed


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/python.md", "docs/diagnosis.md", "docs/layers.md", "docs/testing.md"],
)
def test_the_manuals_examples_print_what_it_shows(root, page):
    examples = re.findall(r"```python\n([^`]*)```\n\n```\n([^`]*)```", (root / page).read_text())
    assert examples
    code, shown = ("".join(parts) for parts in zip(*examples, strict=True))
    assert run(sys.executable, "-c", code) == shown
