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
def address(programs):
    command = [programs / "tensorcmp-server", "--backend=cpu", "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        yield next(line.split()[-1] for line in server.stderr if "listening on" in line)
        server.terminate()


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_grpcurl_calls_print_what_the_page_shows(root, address, page):
    pattern = r"```sh\n(grpcurl [^`]*)```\n\n```\w*\n([^`]*)```"
    examples = re.findall(pattern, (root / page).read_text())
    assert examples
    tools = Path(os.environ["GRPCURL"]).parent
    for command, shown in examples:
        run = subprocess.run(
            ["bash", "-c", command.replace("127.0.0.1:50051", address)],
            capture_output=True,
            text=True,
            env=os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"},
        )
        assert run.stdout == shown, run.stderr
