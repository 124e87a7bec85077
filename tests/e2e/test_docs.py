"""The demo and the manual's grpcurl calls work as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


def test_the_demo_prints_the_readmes_report(root, programs):
    demo = [sys.executable, "-B", root / "examples/demo.py", programs]
    printed = subprocess.run(demo, check=True, capture_output=True, text=True).stdout
    assert "\nPASS  reference" in printed
    for start in ("FAIL  reference", "  rule ", "  mismatches "):
        (line,) = (line for line in printed.splitlines() if line.startswith(start))
        assert line in (root / "README.md").read_text()


@pytest.fixture
def address(start_server, tmp_path):
    """Of a server that allows tmp_path, which holds the manual's two sparse files."""
    for name, element in (("actual.bin", b"\0\0\x80\x3f"), ("expected.bin", bytes(4))):
        with open(tmp_path / name, "wb") as file:
            file.truncate(4 << 27)
            file.seek(4 * 100_000_000)
            file.write(element)
    return start_server("--allow-dir", tmp_path).address


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_grpcurl_calls_print_what_the_page_shows(root, address, page, tmp_path):
    pattern = r"```sh\n(grpcurl [^`]*)```\n\n```\w*\n([^`]*)```"
    examples = re.findall(pattern, (root / page).read_text())
    assert examples
    tools = Path(os.environ["GRPCURL"]).parent
    for command, shown in examples:
        command = command.replace("127.0.0.1:50051", address).replace("/data/", f"{tmp_path}/")
        run = subprocess.run(
            ["bash", "-c", command],
            capture_output=True,
            text=True,
            env=os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"},
        )
        assert run.stdout == shown, run.stderr
