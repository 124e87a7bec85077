"""notices.py FOLDER: prints the licences of the toolchain's libraries that were copied into FOLDER,
and of those that are compiled into ours. Run it with the toolchain's Python."""

import json
import sys
from pathlib import Path

COMPILED_IN = {
    "cli11",
    "cuda-cccl_linux-64",
    "cuda-nvtx-dev",
    "dlpack",
    "fast_float",
    "nanobind",
    "nlohmann_json",
    "tomlplusplus",
}


def main() -> None:
    copied = {path.name.removeprefix("tensorcmp-") for path in Path(sys.argv[1]).iterdir()}
    records = sorted(Path(sys.prefix, "conda-meta").glob("*.json"))
    records += Path(sys.prefix).parent.glob("cuda12/env/conda-meta/cuda-cudart-12*.json")
    for record in records:
        package = json.loads(record.read_text())
        names = {Path(file).name for file in package["files"] if ".so" in file}
        if package["name"] not in COMPILED_IN and copied.isdisjoint(names):
            continue
        print(f"== {package['name']} {package['version']}: {package['license']}\n")
        # The texts are in the installer's cache, unless that has been cleaned.
        for text in sorted(Path(package["extracted_package_dir"], "info/licenses").rglob("*")):
            if text.is_file():
                print(text.read_text(errors="replace"))


if __name__ == "__main__":
    main()
