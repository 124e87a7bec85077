"""The check of the includes, on small trees."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("user", "header", "is_allowed"),
    [
        ("core/a.cc", '"kernels/a.h"', True),
        ("client/remote/a.cc", "<grpcpp/channel.h>", True),
        ("server/a.cc", '"net/a.h"', True),
        ("base/a.h", '"kernels/a.h"', False),
        ("kernels/a.cu", '"core/a.h"', False),
        ("kernels/a.cc", '"tensorcmp/v1/report.pb.h"', False),
        ("kernels/cpu/a.cc", "<cuda_runtime.h>", False),
        ("core/a.cc", '"net/a.h"', False),
        ("core/a.cc", '"../server/a.h"', False),
        ("core/a.cc", '"tensorcmp/v1/service.grpc.pb.h"', False),
        ("server/a.cc", '"client/lib/a.h"', False),
        ("client/cli/a.cc", '"server/a.h"', False),
        ("client/lib/a.h", '"client/remote/a.h"', False),
        ("client/lib/a.cc", '"client/formats/a.h"', False),
        ("client/lib/a.cc", '"tests/a.h"', False),
    ],
)
def test_includes(root, tmp_path, user, header, is_allowed):
    (tmp_path / user).parent.mkdir(parents=True)
    (tmp_path / user).write_text(f"#include {header}\n")
    command = [sys.executable, root / "scripts/check_layout.py", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True)
    complaint = "" if is_allowed else f"{user} may not include {header[1:-1]}\n"
    assert (run.returncode, run.stdout) == (int(not is_allowed), complaint)
