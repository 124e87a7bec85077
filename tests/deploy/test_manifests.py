"""The deployment files, held to a real kube-apiserver and docker-compose, and run as written."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

TOOLS = Path(os.environ["TENSORCMP_DEPLOY_TOOLS"])
DEPLOY = Path(__file__).parents[2] / "deploy"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory, keys):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "users").write_text("s3cret,admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    etcd = [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{peer}"]
    api = [f"--etcd-servers={store}", f"--secure-port={port}", "--bind-address=127.0.0.1"]
    api += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    api += [f"--tls-cert-file={keys}/server.pem", f"--tls-private-key-file={keys}/server.key"]
    api += [f"--service-account-key-file={keys}/client.pem"]
    api += [f"--service-account-signing-key-file={keys}/client.key"]
    api += ["--service-account-issuer=test", "--token-auth-file=users"]
    api += ["--service-cluster-ip-range=10.0.0.0/24"]
    command = [TOOLS / "kubectl", f"--server=https://127.0.0.1:{port}", "--token=s3cret"]
    command += [f"--certificate-authority={keys}/ca.pem", f"--cache-dir={folder}/cache"]
    variables = {"KUBECONFIG": os.devnull, "HOME": str(folder)}

    def run(*arguments, **more):
        whole = [*command, *arguments]
        return subprocess.run(whole, capture_output=True, text=True, env=variables, **more)

    with contextlib.ExitStack() as stack:
        for name, flags in [("etcd", etcd), ("kube-apiserver", api)]:
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            process = subprocess.Popen([TOOLS / name, *flags], cwd=folder, stderr=log, env={})
            stack.enter_context(process)
            stack.callback(process.kill)
        strict = ["label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"]
        end = time.monotonic() + 180
        while run(*strict).returncode != 0:
            is_starting = process.poll() is None and time.monotonic() < end
            assert is_starting, (folder / "kube-apiserver.log").read_text()
            time.sleep(0.5)
        yield run


APPLY = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json"]


def accepted(kubectl, case):
    run = kubectl(*APPLY, "--kustomize", DEPLOY / case)
    assert run.returncode == 0, run.stderr
    return {item["kind"]: item["spec"] for item in json.loads(run.stdout)["items"]}


def test_a_mistyped_field_would_be_refused(kubectl):
    text = (DEPLOY / "sidecar/job.yaml").read_text().replace("shareProcess", "sharedProcess")
    assert "unknown field" in kubectl(*APPLY, "--filename=-", input=text).stderr


@pytest.fixture
def here(tmp_path):
    """Moves a manifest's words to the CPU, to loopback and into one folder."""
    (tmp_path / "token").write_text("s3cret")
    folders = ["/run/tensorcmp", "/etc/tensorcmp", "/var/cache/tensorcmp", "/data", "/reports"]
    changes = dict.fromkeys(folders, str(tmp_path))
    changes |= dict.fromkeys(["0.0.0.0:50051", "tensorcmp-pool:50051"], f"127.0.0.1:{free_port()}")
    changes |= {"0.0.0.0:9464": "127.0.0.1:0", "=cuda": "=cpu"}
    return lambda text: re.sub("|".join(map(re.escape, changes)), lambda m: changes[m[0]], text)


@pytest.fixture
def run_together(start_server, programs, here):
    def run(flags, command, variables):
        assert "--backend=cuda" in flags
        assert start_server(*map(here, flags)).address
        environment = {name: here(value) for name, value in variables.items()}
        command = [programs / command[0], *map(here, command[1:])]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def environment_of(container):
    return {entry["name"]: entry.get("value", "") for entry in container["env"]}


@pytest.mark.parametrize(("case", "kind"), [("sidecar", "Job"), ("pool", "Deployment")])
def test_the_servers_may_run_on_tainted_gpu_nodes(kubectl, case, kind):
    wanted = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
    assert wanted in accepted(kubectl, case)[kind]["template"]["spec"]["tolerations"]


def test_the_images_variables_lead_to_a_driver_where_gke_mounts_it(programs, tmp_path):
    folder = re.search(r"LD_LIBRARY_PATH=(\S+)", (DEPLOY.parent / "Dockerfile").read_text())[1]
    (tmp_path / "usr/local/nvidia/lib64").mkdir(parents=True)
    variables = {"LD_LIBRARY_PATH": f"{tmp_path}{folder}", "LD_DEBUG": "libs"}
    command = [programs / "tensorcmp-server", "--backend=cuda", "--listen=no address"]
    tried = subprocess.run(command, env=variables, capture_output=True, text=True).stderr
    assert "trying file=/usr/local/nvidia/lib64/libcuda.so.1" in tried.replace(str(tmp_path), "")


def test_the_sidecar(kubectl, run_together):
    pod = accepted(kubectl, "sidecar")["Job"]["template"]["spec"]
    (server,), (tests,) = pod["initContainers"], pod["containers"]
    assert server["resources"]["claims"] == tests["resources"]["claims"] == [{"name": "gpu"}]
    run = run_together(server["args"], tests["command"], environment_of(tests))
    assert "ok      stream\nok      file range" in run.stdout, run.stderr


def test_the_pool(kubectl, start_server, here, cli, programs, tmp_path):
    specs = accepted(kubectl, "pool")
    template = specs["Deployment"]["template"]
    labels = template["metadata"]["labels"]
    assert specs["Service"]["selector"] == labels
    assert specs["PodDisruptionBudget"]["selector"]["matchLabels"] == labels
    (server,) = template["spec"]["containers"]
    assert start_server(*map(here, server["args"])).address
    job = specs["Job"]
    (tests,) = job["template"]["spec"]["containers"]
    variables = {name: here(value) for name, value in environment_of(tests).items()}
    variables["PATH"] = f"{programs}:/usr/bin:/bin"
    assert job["completions"] == int(variables["SHARDS"]) + 1

    def run(name, indexes, **more):
        """Starts the pods together. Gives their statuses, the merge's first, and what it said."""
        pods = [
            subprocess.Popen(
                list(map(here, tests["command"])),
                env=variables | more | {"RUN": name, "JOB_COMPLETION_INDEX": str(index)},
                stderr=subprocess.PIPE,
                text=True,
            )
            for index in sorted(indexes, reverse=True)
        ]
        said = [pod.communicate()[1] for pod in pods]
        return [pod.returncode for pod in pods], said[0]

    layers = {f"y{n}": np.full(3, n) for n in range(20)}
    safetensors.numpy.save_file(layers, tmp_path / "expected.safetensors")
    cli(
        "manifest",
        tmp_path / "expected.safetensors",
        "--output",
        tmp_path / "expected.manifest.json",
    )
    for status, changed in enumerate([{}, {"y7": np.full(3, 8)}]):
        safetensors.numpy.save_file(layers | changed, tmp_path / "actual.safetensors")
        assert run(f"night{status}", range(9))[0] == [status] + [0] * 8
        summaries = json.loads((tmp_path / f"night{status}/report.json").read_text())["summaries"]
        assert [each["expectedRoute"] for each in summaries] == ["ROUTE_STORE"] * 20
    run("lost", set(range(8)) - {5})
    statuses, said = run("lost", [8], WAIT_SECONDS="1")
    assert statuses == [2] and "shard '5/8'" in said


def test_the_image_gets_authorities_where_grpc_looks_for_them(programs):
    text = (DEPLOY.parent / "Dockerfile").read_text()
    source, folder = re.search(r"cp (\S+/cacert.pem) (\S+)", text).groups()
    assert (DEPLOY.parent / source).read_text().count("BEGIN CERTIFICATE") > 50
    target = re.search(rf"install .* {folder}/cacert.pem (\S+)", text)[1]
    grpc = re.search(r"libgrpc\.so\S* => (\S+)", subprocess.getoutput(f"ldd {programs}/tensorcmp"))
    assert target.encode() + b"\0" in Path(grpc[1]).read_bytes()


def test_compose(run_together):
    command = [
        TOOLS / "docker-compose",
        "--file",
        DEPLOY / "compose.yaml",
        "config",
        "--format=json",
    ]
    services = json.loads(subprocess.check_output(command))["services"]
    server, tests = services["sidecar"], services["tests"]
    assert server["deploy"] == tests["deploy"]
    command = tests["entrypoint"] + tests["command"]
    run = run_together(server["command"], command, tests["environment"])
    assert "ok      stream\nok      file range" in run.stdout, run.stderr
