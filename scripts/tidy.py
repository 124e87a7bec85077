"""Runs clang-tidy on source files, in the units in which a configured build compiles them.

Some checks look only at the file that clang-tidy is given, and not at those that it includes. So a
unit's sources are joined into one file, and the findings are traced back to them.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TOOLCHAIN = Path(sys.prefix)
CLANG = "clang++-22"
TRIPLE = "x86_64-conda-linux-gnu"
SYSTEM_FLAGS = [
    "-Wno-ignored-optimization-argument",
    f"--target={TRIPLE}",
    f"--gcc-toolchain={TOOLCHAIN}",
    f"--sysroot={TOOLCHAIN / TRIPLE / 'sysroot'}",
]
# Otherwise Highway has the same lines read once for each instruction set.
ONE_INSTRUCTION_SET = ["-DHWY_COMPILE_ONLY_STATIC", "-DHWY_BASELINE_TARGETS=HWY_AVX2"]


class Unit(NamedTuple):
    sources: tuple[Path, ...]
    flags: list[str]

    @property
    def header(self) -> str | None:
        """The header that the build precompiles for this unit."""
        return self.flags[-1] if self.flags[-2:-1] == ["-include"] else None


def read_units(build: Path) -> list[Unit]:
    """Where several targets compile the same sources, the first one's flags serve."""
    units: dict[tuple[Path, ...], Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        is_unity = file.parent.name == "Unity"
        names = re.findall(r'^#include "(.+)"', file.read_text(), re.M) if is_unity else [file]
        sources = tuple(Path(name).resolve() for name in names)
        words = shlex.split(entry["command"])
        units.setdefault(sources, Unit(sources, words[1 : words.index("-o")]))
    return list(units.values())


def choose_units(units: list[Unit], files: set[Path]) -> list[Unit]:
    """A file that this build leaves out borrows the flags of another in its folder."""
    chosen = [unit for unit in units if files.intersection(unit.sources)]
    for file in sorted(files.difference(*(unit.sources for unit in chosen))):
        near = (u for u in units for s in u.sources if s.match(f"{file.parent}/*{file.suffix}"))
        if (neighbour := next(near, None)) is None:
            sys.exit(f"tidy: the build compiles neither {file} nor any file beside it")
        chosen.append(Unit((file,), neighbour.flags))
    return chosen


def cuda_flags(stand_ins: Path) -> list[str]:
    """clang-tidy cannot read nvcc's command line."""
    # Clang's CUDA wrapper includes this header of cuRAND, which nothing here uses.
    (stand_ins / "curand_mtgp32_kernel.h").touch()
    cuda = TOOLCHAIN / "targets/x86_64-linux"
    folders = (cuda / "include", cuda / "include/cccl", stand_ins)
    language = "-std=c++20 -DNDEBUG -xcuda --cuda-host-only -nocudalib -Wno-unknown-cuda-version"
    return [*language.split(), f"--cuda-path={cuda}", "-I.", *(f"-isystem{f}" for f in folders)]


def precompile(unit: Unit, folder: str) -> tuple[str, str]:
    """Clang cannot read GCC's precompiled headers. Returns the header, and Clang's form of it."""
    header = unit.flags[-1]
    output = str(Path(folder, Path(header).parent.name + ".pch"))
    flags = [*SYSTEM_FLAGS, *unit.flags[:-2], "-w", "-fpch-instantiate-templates"]
    subprocess.run([CLANG, *flags, header, "-o", output], check=True)
    return header, output


def check(unit: Unit, precompiled: dict[str, str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        file = unit.sources[0]
        flags = cuda_flags(Path(folder)) if file.suffix == ".cu" else unit.flags
        libraries = next((pch for pch in precompiled.values() if "library_headers" in pch), None)
        if unit.header in precompiled:
            flags = [*flags[:-2], "-include-pch", precompiled[unit.header]]
        elif "-DPROTOBUF_USE_DLLS" in flags and libraries:
            # The build optimizes this unit otherwise than the libraries, which no check sees.
            flags = [*flags, "-O3", "-include-pch", libraries]
        places, lines = [], []
        for source in unit.sources:
            for number, line in enumerate(source.read_bytes().splitlines(), 1):
                places.append(f"{source}:{number}")
                lines.append(line + b"\n")
        if len(unit.sources) > 1:
            file = Path(folder, "unit" + file.suffix)
            file.write_bytes(b"".join(lines))
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", str(file), "--"]
        if "-DHWY_SHARED_DEFINE" in flags:
            flags = [*flags, *ONE_INSTRUCTION_SET]
        done = subprocess.run([*command, *SYSTEM_FLAGS, *flags], capture_output=True, text=True)
    if done.returncode != 0:
        place = re.escape(str(file)) + r":(\d+)"
        print(re.sub(place, lambda at: places[int(at[1]) - 1], done.stdout + done.stderr))
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    compiled = read_units(arguments.build)
    headers = [unit for unit in compiled if "c++-header" in unit.flags]
    units = choose_units(compiled, {file.resolve() for file in arguments.files})
    units.sort(key=lambda unit: -len(unit.sources))
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool, tempfile.TemporaryDirectory() as folder:
        precompiled = dict(pool.map(lambda unit: precompile(unit, folder), headers))
        failed = list(pool.map(lambda unit: check(unit, precompiled), units)).count(False)
    print(f"clang-tidy: {len(arguments.files)} files in {len(units)} units, of which {failed} fail")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
