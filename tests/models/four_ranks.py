"""One of test_ranks.py's four ranks, which split a real model, save it, and compare it live."""

import json
import resource
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from safetensors.torch import load_file
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)

import tensorcmp

rank, weights = int(sys.argv[1]), sys.argv[2]
dist.init_process_group(
    "gloo", init_method=Path("store").absolute().as_uri(), rank=rank, world_size=4
)
line, square = init_device_mesh("cpu", (4,)), init_device_mesh("cpu", (2, 2))
found = {}


def note(name, function, *arguments, **options):
    try:
        report = function(*arguments, **options)
        found[name] = None if report is None else json.loads(report.to_json())
    except (AssertionError, TypeError, tensorcmp.Error) as error:
        found[name] = f"{type(error).__name__}: {error}"


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


# This comes first, while the peak is still the present.
for size in (1 << 20, 1 << 26):
    large = DTensor.from_local(torch.ones(size // 1024, 256), line, [Shard(1)])
    before = peak_mib()
    assert tensorcmp.compare(large, large, rule="auto")
found["growth"] = peak_mib() - before
del large

whole = {name: tensor for name, tensor in load_file(weights).items() if ".attn.bias" not in name}
layouts = [
    (line, [Shard(0)]),
    (line, [Shard(-1)]),
    (square, [Shard(0), Shard(-1)]),
    (square, [Replicate(), Shard(0)]),
]
split = {
    name: distribute_tensor(tensor, *layouts[number % 4], src_data_rank=None).clone()
    for number, (name, tensor) in enumerate(whole.items())
}
checkpoint.save(split, checkpoint_id="same")
note("same", tensorcmp.compare, split, tensorcmp.load(weights), rule="bitwise", allow_missing=True)

name = "transformer.h.3.mlp.c_fc.weight"
split[name] = distribute_tensor(whole[name], line, [Shard(1)], src_data_rank=None).clone()
if rank == 2:
    split[name].to_local()[5, 6] += 1
checkpoint.save(split | {"step": 7}, checkpoint_id="changed")
note("changed", tensorcmp.compare, split, tensorcmp.load(weights), explain=True, allow_missing=True)
note("close", tensorcmp.assert_close, [split[name]], [whole[name]])
note("matches", tensorcmp.assert_matches, split[name], whole[name])
note("other split", tensorcmp.assert_close, split[name], split[name].redistribute(line, [Shard(0)]))

values = torch.arange(3.0)
note("uneven", tensorcmp.assert_close, distribute_tensor(values, line, [Shard(0)]), values)
note(
    "partial",
    tensorcmp.assert_close,
    DTensor.from_local(values * rank, line, [Partial()]),
    values * 6,
)
note(
    "diverged",
    tensorcmp.assert_close,
    DTensor.from_local(values + (rank == 3), line, [Replicate()]),
    values,
)
note("max", tensorcmp.compare, DTensor.from_local(values, line, [Partial("max")]), values)
note("other names", tensorcmp.compare, {rank: split[name]}, {rank: whole[name]})
Path(f"{rank}.json").write_text(json.dumps(found))
dist.destroy_process_group()
