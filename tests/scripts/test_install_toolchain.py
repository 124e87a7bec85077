"""scripts/install-toolchain, against a loopback server and installers that only take notes."""

import functools
import hashlib
import http.server
import shutil
import subprocess
import threading

import pytest

INSTALLER = b'#!/bin/sh\necho "$0 $*" >>"$CALLS"\n'
TOOLS = ["bash", "curl", "realpath", "cat", "uname", "mkdir", "rm", "mv", "chmod", "sha256sum"]


@pytest.fixture
def install(root, tmp_path):
    """Runs the script with no conda of any kind on its PATH. Returns the run and the calls."""
    for folder in ("served", "path"):
        (tmp_path / folder).mkdir()
    (tmp_path / "served/micromamba").write_bytes(INSTALLER)
    (tmp_path / "list").write_text("zlib=1=0\n")
    (tmp_path / "calls").touch()
    for tool in TOOLS:
        (tmp_path / "path" / tool).symlink_to(shutil.which(tool))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def run(name="micromamba", trusted=True):
        environment = {
            "PATH": tmp_path / "path",
            "CALLS": tmp_path / "calls",
            "TENSORCMP_MICROMAMBA_URL": f"http://127.0.0.1:{server.server_port}/{name}",
            "TENSORCMP_MICROMAMBA_SHA256": hashlib.sha256(INSTALLER).hexdigest() if trusted else "",
        }
        command = [root / "scripts/install-toolchain", "list", "tool chain"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done, (tmp_path / "calls").read_text().splitlines()

    yield run
    server.shutdown()


def test_downloads_micromamba_and_installs_once_for_each_list(install, tmp_path):
    done, calls = install()
    assert done.returncode == 0, done.stderr
    assert calls[0].startswith(f"{tmp_path}/tool chain/micromamba create")
    assert calls[0].endswith("--override-channels --channel conda-forge --file list")
    assert len(install()[1]) == 1
    (tmp_path / "list").write_text("zlib=2=0\n")
    assert len(install(name="gone")[1]) == 2


def test_never_runs_a_download_with_another_hash(install, tmp_path):
    done, calls = install(trusted=False)
    assert (done.returncode, calls) == (1, [])
    assert "does not have the SHA-256 hash" in done.stderr
    assert list((tmp_path / "tool chain").iterdir()) == []


def test_says_when_the_download_fails(install):
    done, calls = install(name="gone")
    assert (done.returncode, calls) == (1, [])
    assert "cannot download" in done.stderr


@pytest.mark.parametrize("name", ["micromamba", "mamba", "conda"])
def test_prefers_an_installer_that_is_there(install, tmp_path, name):
    (tmp_path / "path" / name).write_bytes(INSTALLER)
    (tmp_path / "path" / name).chmod(0o755)
    assert install(name="gone")[1][0].startswith(f"{tmp_path}/path/{name} create")
