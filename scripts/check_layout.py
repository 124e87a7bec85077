"""Fails on an #include that the layout forbids. docs/architecture.md shows the layout."""

import re
import sys
from pathlib import Path

# Each folder may use only those before it. The server and the client never use each other.
_LAYERS = ["base", "proto", "kernels", "core", "net"]
_ENDS = ["server", "client"]
# The folders of what is generated from proto/, and of outside libraries, with who may use them.
_MESSAGES = r"tensorcmp/v1/|google/protobuf/"
_GRPC = r"grpc(pp)?/|.*\.grpc\.pb\.h"
_USERS = [
    (_GRPC, ("net/", "server/", "client/remote/")),
    (_MESSAGES, ("core/", "net/", "server/", "client/")),
    (r"cuda[_.]|cub/|thrust/|nvtx3/", ("kernels/cuda/", "kernels/element/")),
    (r"client/remote/", ("client/remote/", "client/cli/")),
    (r"client/cli/", ("client/cli/",)),
    (r"client/python/", ("client/python/",)),
    (
        r"client/(formats|report)/",
        tuple(f"client/{each}/" for each in ["formats", "report", "gtest", "cli", "python"]),
    ),
]


def is_allowed(user: str, header: str) -> bool:
    if any(re.match(pattern, header) and not user.startswith(users) for pattern, users in _USERS):
        return False
    own, other = user.split("/")[0], header.split("/")[0]
    if other == own or other not in [*_LAYERS, *_ENDS, "tests", "bench", "examples", ".."]:
        return True
    return other in _LAYERS[: _LAYERS.index(own) if own in _LAYERS else None]


def main() -> int:
    root = Path(sys.argv[1])
    faults = 0
    for folder in [*_LAYERS, *_ENDS]:
        for file in sorted((root / folder).rglob("*")):
            if file.suffix not in (".h", ".cc", ".cu", ".cuh"):
                continue
            user = file.relative_to(root).as_posix()
            for header in re.findall(r'^\s*#\s*include\s*["<](.+)[">]', file.read_text(), re.M):
                if not is_allowed(user, header):
                    print(f"{user} may not include {header}")
                    faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
