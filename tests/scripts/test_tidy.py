"""scripts/tidy.py, with the real clang-tidy and the project's checks, on a build of small files."""

import json
import shutil
import subprocess
import sys

import pytest

CLEAN = (
    "namespace {\n\nint One() { return 1; }\n\n}  // namespace\n\nint Two() { return 2 * One(); }\n"
)
# The analyzer follows paths only in the file that clang-tidy is given.
FAULTY = "int Divide(int number) {\n  const int zero = 0;\n  return number / zero;\n}\n"
UNUSED = "namespace other {\nint Three();\n}\nusing other::Three;\n"


@pytest.fixture
def tidy(root, tmp_path):
    """The build compiles first.cc and second.cc as one unit, and leaves out third.cc."""
    shutil.copy(root / ".clang-tidy", tmp_path)
    unit = tmp_path / "build/Unity/unity_cxx.cxx"
    unit.parent.mkdir(parents=True)
    unit.write_text(f'#include "{tmp_path}/first.cc"\n#include "{tmp_path}/second.cc"\n')
    entry = {"file": str(unit), "command": f"c++ -std=c++20 -o unit.o -c {unit}"}
    (tmp_path / "build/compile_commands.json").write_text(json.dumps([entry]))

    def run(second="", third=""):
        files = {"first.cc": CLEAN, "second.cc": second, "third.cc": third}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        command = [sys.executable, root / "scripts/tidy.py", "build", *files]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_passes_clean_files(tidy):
    done = tidy()
    assert (done.returncode, done.stdout) == (
        0,
        "clang-tidy: 3 files in 2 units, of which 0 fail\n",
    )


@pytest.mark.parametrize("name", ["second", "third"])
@pytest.mark.parametrize(("text", "line"), [(FAULTY, 3), (UNUSED, 4)])
def test_names_the_file_and_line_of_a_finding(tidy, tmp_path, name, text, line):
    done = tidy(**{name: text})
    assert done.returncode == 1
    assert f"{tmp_path}/{name}.cc:{line}:" in done.stdout
