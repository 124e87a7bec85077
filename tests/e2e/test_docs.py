"""The demo and the manual's commands work as written, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file


def test_the_demo_prints_the_readmes_report(root, programs):
    demo = [sys.executable, "-B", root / "examples/demo.py", programs]
    printed = subprocess.run(demo, check=True, capture_output=True, text=True).stdout
    assert "\nPASS  reference" in printed
    for start in ("FAIL  reference", "  rule ", "  why "):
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


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves(root):
    links = [
        (page, link)
        for page in (root / "README.md", root / "CHANGELOG.md", *root.glob("docs/*.md"))
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    ]
    assert links
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert not broken


@pytest.fixture
def check_opening(root, programs, in_tmp_path):
    """Runs a page's first command, with some words replaced. A shown "..." ends a cut line."""

    def check(page, replacements=()):
        text = (root / "docs" / page).read_text()
        for old, new in replacements:
            text = text.replace(old, str(new))
        opening = re.match(r"[^`]*```sh\n([^`]*)```\n\n```\n([^`]*)```", text)
        command, shown = opening.groups()
        variables = {"PATH": f"{programs}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
        run = subprocess.run(
            ["bash", "-c", command], capture_output=True, text=True, env=os.environ | variables
        )
        pattern = ".*".join(map(re.escape, shown.split("...")))
        assert re.fullmatch(pattern, run.stdout), run.stdout + run.stderr

    return check


def test_the_kernel_page_opens_with_real_output(check_opening):
    a, b = np.random.default_rng(0).integers(-8, 9, (2, 256, 256)) / 8
    out = (a @ b).astype(ml_dtypes.bfloat16)
    out[64:80, 32:48] = 0
    out[240:] = np.nan
    save_file({"y": out}, "out.safetensors")
    save_file({"y": (a @ b).astype(np.float32)}, "ref.safetensors")
    save_file({"y": np.arange(256)[:, None] < 240}, "valid.safetensors")
    check_opening("kernels.md")


def save_layers(name, weights, dtype=np.float32, biases=(0, 0, 0, 0)):
    layers, y = {}, np.random.default_rng(1).normal(size=(32, 64))
    for index, weight in enumerate(weights):
        y = layers[f"layer{index}"] = (y @ weight + biases[index]).astype(dtype)
    save_file(layers, f"{name}.safetensors")


def test_the_layers_page_opens_with_real_output(check_opening):
    weights = np.random.default_rng(0).normal(size=(4, 64, 64)) / 8
    save_layers("f32", weights)
    save_layers("good", weights, np.float16)
    save_layers("new", weights, np.float16, biases=(0, 0, 0.01, 0))
    check_opening("layers.md")


def test_the_quantized_page_opens_with_real_output(check_opening):
    weights = np.random.default_rng(0).normal(size=(3, 64, 64)) / 8
    scales = np.abs(weights).max(1, keepdims=True) / 127
    quantized = np.round(weights / scales) * scales
    quantized[2] *= 1.25
    save_layers("f32", weights)
    save_layers("int8", quantized)
    check_opening("quantized.md")


def test_the_pool_page_opens_with_real_output(check_opening, start_server, tmp_path):
    expected = np.linspace(1, 2, 1 << 20, dtype=np.float32).reshape(1024, 1024)
    np.save("ref.npy", expected)
    np.save("out.npy", np.nextafter(expected, np.float32(0)))
    (tmp_path / "token").write_text("s3cret\n")
    pool = ",".join(start_server("--token-file", tmp_path / "token").address for _ in range(2))
    check_opening("operations.md", [("127.0.0.1:50051,127.0.0.1:50052", pool)])


def test_the_sidecar_page_opens_with_real_output(check_opening, start_server, tmp_path):
    server = start_server("--listen", "unix:" + str(tmp_path / "s"), "--allow-dir", tmp_path)
    places = [("unix:/tmp/tensorcmp.sock", server.address), ("/tmp/tensors", tmp_path)]
    check_opening("sidecar.md", places)


def test_the_page_of_options_is_current(root, programs):
    script = [sys.executable, "-B", root / "scripts/document_options.py", programs]
    assert subprocess.check_output(script, text=True) == (root / "docs/options.md").read_text()


def test_grpcurl_lists_the_service(start_server, grpcurl):
    assert (
        "tensorcmp.v1.ComparisonService\n"
        in grpcurl("-plaintext", start_server().address, "list").stdout
    )


def test_the_tosa_page_opens_with_real_output(check_opening):
    entry = {"mode": "ULP", "data_type": "FP16", "shape": [2, 3], "ulp_info": {"ulp": 0.5}}
    test = {"ofm_name": ["result"], "meta": {"compliance": {"tensors": {"result": entry}}}}
    Path("desc.json").write_text(json.dumps(test))
    reference = np.arange(1, 7).reshape(2, 3) / 3
    np.save("ref.npy", reference)
    reference[1, 0] += 0.001
    np.save("out.npy", reference.astype("f2"))
    check_opening("tosa.md")
