"""Races the Python package, the command and the server against their peers, on the CPU.

`./dev bench` runs it with PyTorch, the package and the folder examples on its path.
"""

import argparse
import ctypes
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import torch
from calls import noise, race_layouts, race_many
from chart import draw
from files import race_checkpoint, race_formats, race_general_types, race_transposed
from growth import measure_growth
from options import race_auto, race_logits, race_masks
from racing import Contender, race, set_rounds
from rivals import Case
from transport import race_command, race_server

import tensorcmp

_MEMORY_LIMIT_MIB = 64


def library_on_small_tensors(programs: Path, shrink: int) -> Contender:
    """The C++ benchmark's row, which makes its own like data and checks its own answers."""
    flags = [f"--shrink={shrink}", "--rounds=3", "--benchmark_filter=cpu/size/small-tensors"]
    command = [str(programs.parent / "tests/bench"), *flags]
    return Contender(
        "the C++ library",
        lambda: subprocess.run(command, capture_output=True, text=True),
        lambda finished: finished.returncode == 0,
        own_seconds=lambda finished: float(re.findall(r"([\d.]+) ms", finished.stdout)[0]) / 1e3,
    )


def load_layers(folder: Path) -> list[Case]:
    from safetensors.torch import load_file

    actual, expected = (load_file(folder / f"{name}.safetensors") for name in ("bf16", "f32"))
    return [Case(actual[name].clone(), expected[name].clone()) for name in expected]


def show_memory(row: str, actual: object, expected: object) -> None:
    def peak_mib() -> float:
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # Sets the peak to what is resident now.
    before = peak_mib()
    if not tensorcmp.compare(actual, expected):
        raise SystemExit("bench: equal tensors did not pass")
    extra = peak_mib() - before
    verdict = "meets" if extra < _MEMORY_LIMIT_MIB else "MISSES"
    print(f"{row:28} {extra:9.1f} MiB beyond the inputs; {verdict} {_MEMORY_LIMIT_MIB}")


def measure_memory(count: int, tensors: int) -> None:
    """It runs first, before there is freed memory that could be used again unseen."""
    for times in (1, 10):
        sides = (torch.ones(times * count) for _ in range(2))
        show_memory(f"memory/elements x{times}", *sides)
    side = int(count**0.5)
    show_memory("memory/transposed", *(torch.ones(side, side).T for _ in range(2)))
    rows = list(torch.ones(tensors, 1024))
    show_memory("memory/small-tensors", rows, rows)


def keep_freed_memory() -> None:
    """Spares the peers' temporary arrays their page faults, which on a virtual machine can take
    most of their time."""
    trim_threshold, mmap_max = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(mmap_max, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the two programs")
    parser.add_argument("--shrink", type=int, default=0, help="divide sizes by two to this power")
    parser.add_argument("--layers", type=Path, help="a folder that examples/dump_layers.py filled")
    parser.add_argument("--model", help="a pretrained model, for the row on checkpoints")
    parser.add_argument("--chart", type=Path, help="where to draw the main race, as SVG")
    parser.add_argument("--filter", default="", help="a pattern for the groups of rows to run")
    parser.add_argument("--rounds", type=int, help="time each row this many times")
    args = parser.parse_args()
    if args.rounds:
        set_rounds(args.rounds)
    os.environ.pop("TENSORCMP_SERVER", None)
    torch.manual_seed(0)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    print(f"PyTorch {torch.__version__}; it and tensorcmp have {torch.get_num_threads()} threads")
    count, tensors = 2**26 >> args.shrink, max(10_000 >> args.shrink, 100)

    def wants(group: str) -> bool:
        return re.search(args.filter, group) is not None

    if wants("memory"):
        measure_memory(count, tensors)
    if wants("growth"):
        measure_growth(args.programs, args.shrink)
    f32 = noise(count, torch.float32)
    if wants("server"):
        race_server(args.programs, f32)
    if wants("torch"):
        race("python/f32/plain-malloc", f32.ours(), f32.torch(target=15))
        race_command("command/f32/plain-malloc", args.programs, f32, target=8)
    keep_freed_memory()
    if wants("torch"):
        race_command("command/f32", args.programs, f32)
    if wants("peers"):
        rivals = [f32.torch(), f32.numpy(), *f32.polygraphy(), f32.torch_metrics()]
        medians = race("python/f32/noise", f32.ours(), *rivals)
        if args.chart:
            title = f"One comparison of {count:,} f32 pairs on {torch.get_num_threads()} cores"
            args.chart.write_text(draw(title, medians))
    if wants("data"):
        x, r = (side.view(256, -1) for side in (f32.actual, f32.expected))
        cases: dict[str, Callable[[], Case]] = {
            "f32/all-wrong": lambda: Case(x + 1, r),
            "bf16/noise": lambda: noise(count, torch.bfloat16),
            "f16/noise": lambda: noise(count, torch.float16),
            "i8/noise": lambda: noise(count, torch.int8),
            "bf16-f32/noise": lambda: noise(count, torch.bfloat16, torch.float32),
        }
        for name, make in cases.items():
            case = make()
            race(f"python/{name}", case.ours(), case.torch())
    if wants("layouts"):
        race_layouts("f32", f32)
        bf16 = noise(count, torch.bfloat16)
        race_layouts("bf16", Case(bf16.actual, bf16.expected, atol=0.125))  # So that it passes.
    if wants("masks"):
        race_masks("f32", f32)
        race_masks("bf16", noise(count, torch.bfloat16))
    if wants("auto"):
        race_auto(count)
    if wants("logits"):
        for length in (8, 100, 1000, 50_257, 500_000):
            race_logits(count // 2, length)
    if wants("types"):
        race_general_types(count)
    if wants("files"):
        race_formats(args.programs, count)
        race_transposed(args.programs, 4 * count)
        if args.model:
            race_checkpoint(args.programs, args.model)
    if wants("size"):
        for log2_size in range(10, 26 - args.shrink, 4):
            case = noise(2**log2_size, torch.float32)
            race(f"python/size/2^{log2_size}", case.ours(), case.torch())
            race(
                f"assert_close/size/2^{log2_size}",
                case.asserted(),
                case.torch(4 * (log2_size == 10)),
            )
    if wants("small-tensors"):
        small = [noise(1024, torch.float32) for _ in range(tensors)]
        race_many("small-tensors", small, 10, library_on_small_tensors(args.programs, args.shrink))
    if wants("layers") and args.layers:
        race_many("layers", load_layers(args.layers))


if __name__ == "__main__":
    main()
