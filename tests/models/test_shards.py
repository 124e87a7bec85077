"""Eight workers on a real model's layers."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
import torch
from find_bad_layer import run_layers, run_with_bug

import tensorcmp

JOB = ["new.safetensors", "f32.safetensors", "--baseline=good.safetensors", "--explain"]
JOB += ["--require=total.meanCosine>=0.9999"]


@pytest.mark.usefixtures("in_tmp_path")
def test_their_merge_is_one_run_and_a_killed_one_is_named(programs, cli, compare, refusal):
    tensorcmp.save("new.safetensors", run_with_bug("tile", "transformer.h.3.attn.c_proj"))
    tensorcmp.save("f32.safetensors", run_layers(torch.float32))
    tensorcmp.save("good.safetensors", run_layers(torch.bfloat16))

    def start(index, *more):
        flags = [f"--shard={index}/8", f"--json=shards/{index}.json", *more]
        return subprocess.Popen(
            [programs / "tensorcmp", "compare", *JOB, *flags], stdout=subprocess.DEVNULL
        )

    assert {worker.wait() for worker in [start(index) for index in range(8)]} <= {0, 1}
    merged = json.loads(cli("merge", "shards", "--format=json").stdout)
    del merged["runs"], merged["files"]
    assert merged == compare(*JOB, status=1)
    assert merged["total"]["firstFailure"]["name"] == "transformer.h.3.attn.c_proj"

    # This one waits for a server, and is killed with its earlier report still in the folder.
    earlier = Path("shards/5.json").read_text()
    with start(5, f"--server=unix:{os.getcwd()}/none", "--patience=1m") as worker:
        while Path("shards/5.json").read_text() == earlier and worker.poll() is None:
            time.sleep(0.01)
        worker.kill()
    assert "shard '5/8'" in refusal("merge", "shards")
