"""Counts the machine instructions that the GPU's fast loops take for each pair, and finds spills.

A loop's count is that of the shortest way round it that fetches a whole step,
which is what a step takes if it holds no mismatch and no new extremum. It exits with 1 if a count
for sm_90 is over its budget, or if a kernel spills on any architecture that the file has code for.
"""

import argparse
import heapq
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# These are the first values of DType, with each one's bytes.
TYPES = [("f64", 8), ("f32", 4), ("f16", 2), ("bf16", 2), ("f8e4m3fn", 1), ("f8e5m2", 1), ("i8", 1)]
TYPES += [("i16", 2), ("i32", 4), ("i64", 8), ("u8", 1)]
# A budget goes by expected's bytes, and holds for the loops that take every metric.
BUDGETS: dict[int, float] = {4: 55, 2: 28, 1: 14}
PAIRINGS = [
    (1, 1),
    (2, 2),
    (3, 3),
    (2, 1),
    (3, 1),
    (4, 1),
    (5, 1),
    (4, 4),
    (5, 5),
    (6, 6),
    (10, 10),
]
FETCH, FETCH_BYTES = "LDGSTS", 16
ARITHMETIC = ("DFMA", "FFMA", "IDP")


class Instruction(NamedTuple):
    name: str
    is_conditional: bool
    target: int | None


class Kernel(NamedTuple):
    architecture: str
    name: str
    code: dict[int, Instruction]


def read_kernels(listing: str) -> Iterator[Kernel]:
    line = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+ )?([A-Z][\w.]*)([^;]*);")
    for part in listing.split("code for ")[1:]:
        for function in part.split("Function : ")[1:]:
            code = {}
            for address, guard, name, operands in line.findall(function):
                target = re.search(r"0x([0-9a-f]+)\s*$", operands) if name[:3] == "BRA" else None
                is_conditional = bool(guard) or (target is not None and "," in operands)
                code[int(address, 16)] = Instruction(
                    name, is_conditional, target and int(target[1], 16)
                )
            yield Kernel(part.split()[0], function.split()[0], code)


class Graph:
    """Holds a kernel's basic blocks, by their first addresses."""

    def __init__(self, code: dict[int, Instruction]) -> None:
        targets = {instruction.target for instruction in code.values()}
        self.blocks: dict[int, list[Instruction]] = {}
        self.next: dict[int, list[int]] = {}
        start = None
        for address, instruction in code.items():
            start = address if start is None else start
            self.blocks.setdefault(start, []).append(instruction)
            following = address + 16
            leaves = instruction.name.startswith(("BRA", "BRX", "EXIT", "RET"))
            if leaves or following in targets:
                goes_on = following in code and (instruction.is_conditional or not leaves)
                self.next[start] = [following] if goes_on else []
                self.next[start] += [] if instruction.target is None else [instruction.target]
                start = None

    def count(self, block: int, *names: str) -> int:
        return sum(instruction.name.startswith(names) for instruction in self.blocks[block])

    def shortest_path(self, start: int, end: int) -> list[int]:
        """Returns the blocks after `start`, up to and with `end`. There may be none."""
        queue: list[tuple[int, list[int]]] = [(0, [start])]
        seen: set[int] = set()
        while queue:
            length, path = heapq.heappop(queue)
            if path[-1] == end and len(path) > 1:
                return path[1:]
            for block in set(self.next.get(path[-1], [])) - seen:
                seen.add(block)
                heapq.heappush(queue, (length + len(self.blocks[block]), [*path, block]))
        return []


def count_per_pair(kernel: Kernel, pair_bytes: int) -> dict[str, float]:
    """Returns the count of each kind of instruction, the most frequent first."""
    graph = Graph(kernel.code)
    looping = [block for block in graph.blocks if graph.shortest_path(block, block)]
    fetch = max(looping, key=lambda block: graph.count(block, FETCH))
    path = graph.shortest_path(fetch, fetch)
    pairs = sum(graph.count(block, FETCH) for block in path) * FETCH_BYTES / pair_bytes
    arithmetic = sum(graph.count(block, *ARITHMETIC) for block in path)
    if not any(graph.count(block, "VOTE") for block in path) or not 0 < pairs <= arithmetic:
        raise SystemExit(f"{kernel.name} has no loop that fetches, screens and votes")
    names = Counter(each.name.split(".")[0] for block in path for each in graph.blocks[block])
    return {name: count / pairs for name, count in names.most_common()}


def find(kernels: list[Kernel], function: str, actual: int, expected: int) -> Kernel:
    """A mangled name spells the second type only if it differs from the first."""
    types = [actual] if actual == expected else [actual, expected]
    for kernel in kernels:
        is_wanted = (
            kernel.architecture == "sm_90" and f"{function}INS0_11TunedFormat" in kernel.name
        )
        if (
            is_wanted
            and [int(n) for n in re.findall(r"IL(?:NS_5DTypeE|S\d_)(\d+)E", kernel.name)] == types
        ):
            return kernel
    raise SystemExit(f"there is no sm_90 code of {function} for {TYPES[actual][0]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a program or library that holds the kernels")
    parser.add_argument("--kinds", action="store_true", help="list each loop's instructions")
    args = parser.parse_args()
    tool = os.environ.get("CUOBJDUMP", "cuobjdump")
    command = [tool, "--dump-sass", str(args.file)]
    # cuobjdump runs nvdisasm, which lies beside it.
    environment = os.environ | {"PATH": f"{Path(tool).parent}:{os.environ['PATH']}"}
    listing = subprocess.run(command, check=True, capture_output=True, text=True, env=environment)
    kernels = list(read_kernels(listing.stdout))
    faults = []
    print(f"{'sm_90, for each pair':22} Metrics  Budget  Verdict")
    for actual, expected in PAIRINGS:
        name = " and ".join(dict.fromkeys([TYPES[actual][0], TYPES[expected][0]]))
        size, budget = TYPES[actual][1] + TYPES[expected][1], BUDGETS[TYPES[expected][1]]
        loops = [
            count_per_pair(find(kernels, function, actual, expected), size)
            for function in ("ScanTiles", "CheckTiles")
        ]
        metrics, verdict = (sum(loop.values()) for loop in loops)
        print(f"{name:22} {metrics:7.1f} {budget:7} {verdict:8.1f}")
        for loop in loops if args.kinds else []:
            print("   ", ", ".join(f"{kind} {n:.2f}" for kind, n in loop.items() if n >= 0.05))
        if metrics > budget:
            faults.append(f"{name} is over its budget")
    tuned = [kernel for kernel in kernels if "TunedFormat" in kernel.name]
    for kernel in tuned:
        if any(each.name.startswith(("STL", "LDL")) for each in kernel.code.values()):
            faults.append(f"{kernel.name} spills on {kernel.architecture}")
    architectures = ", ".join(sorted({kernel.architecture for kernel in tuned}))
    print("\n".join(faults) or f"None of {len(tuned)} kernels spills, on {architectures}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
