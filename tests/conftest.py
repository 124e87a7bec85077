import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


@pytest.fixture
def root():
    return Path(__file__).parent.parent


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def programs():
    return Path(os.environ["TENSORCMP_BIN"])


@pytest.fixture
def unsanitized(programs):
    if b"__asan_init" in (programs / "tensorcmp").read_bytes():
        pytest.skip("a sanitizer's own memory would count")


@pytest.fixture
def cli(programs):
    def run(*arguments, **variables):
        command = [programs / "tensorcmp", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)

    return run


@pytest.fixture
def compare(cli):
    """Runs tensorcmp compare, checks its exit status, and gives its report without provenance."""

    def run(*arguments, status=0):
        done = cli("compare", *arguments, "--format=json")
        assert done.returncode == status, done.stderr + done.stdout[:2000]
        return {k: v for k, v in json.loads(done.stdout).items() if k not in ("runs", "files")}

    return run


@pytest.fixture
def refusal(cli):
    """Runs a command that must end with status 2, and gives its last line."""

    def run(*arguments):
        done = cli(*arguments)
        assert done.returncode == 2, done.stderr + done.stdout[:2000]
        return done.stderr.splitlines()[-1]

    return run


class Server:
    """A real server on a free loopback port, with its log in a file."""

    def __init__(self, folder, flags, variables):
        self._log = Path(tempfile.mkdtemp(dir=folder), "log")
        command = [Path(os.environ["TENSORCMP_BIN"], "tensorcmp-server"), *map(str, flags)]
        defaults = {"TENSORCMP_SERVER_BACKEND": "cpu", "TENSORCMP_SERVER_LISTEN": "127.0.0.1:0"}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, stderr=log, env=os.environ | defaults | variables
            )

    @property
    def log(self):
        return self._log.read_text()

    def find(self, pattern):
        """Waits for the log to match."""
        for _ in range(6000):
            has_ended = self.process.poll() is not None
            if found := re.search(pattern, self.log):
                return found[1]
            assert not has_ended, self.log
            time.sleep(0.01)
        raise TimeoutError(self.log)

    @property
    def address(self):
        return self.find(r'listening on ([^\s"]+)[\s"]')

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Takes flags, and environment variables by name. The servers last until the run's end."""
    servers = []

    def start(*flags, **variables):
        servers.append(Server(tmp_path_factory.getbasetemp(), flags, variables))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder with a token, and NAME.pem and NAME.key for two authorities and what they sign."""
    folder = tmp_path_factory.mktemp("keys")
    (folder / "token").write_text("s3cret\n")

    def make(name, *more):
        command = [Path(os.environ["GRPCURL"]).with_name("openssl"), "req", "-x509", "-noenc"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca")
    make("other-ca")
    for name, ca in [("server", "ca"), ("client", "ca"), ("stranger", "other-ca")]:
        names = "subjectAltName=DNS:pool.test,IP:127.0.0.1"
        make(name, "-CA", f"{ca}.pem", "-CAkey", f"{ca}.key", "-addext", names)
    return folder


@pytest.fixture
def recipe(cli, root, tmp_path, monkeypatch):
    """Runs the command under a job page's heading, on tensors or dicts of them by file name."""
    import tensorcmp

    monkeypatch.chdir(tmp_path)
    pages = ("kernels.md", "layers.md", "quantized.md")
    guide = "".join((root / "docs" / page).read_text() for page in pages)

    def run(heading, **files):
        for name, tensors in files.items():
            tensorcmp.save(f"{name}.safetensors", tensors)
        command = re.search(rf"(?i)# .*{heading}.*\n[^#]*?```sh\ntensorcmp ([^`]*)```", guide)[1]
        words = shlex.split(command.replace("\\\n", " "))
        done = cli(*words, "--format=json")
        assert done.returncode < 2, done.stderr
        return [s["verdict"] == "VERDICT_PASS" for s in json.loads(done.stdout)["summaries"]]

    return run
