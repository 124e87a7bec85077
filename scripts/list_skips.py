"""Lists the tests that a run skipped, and fails on a skip that is not expected.

It also fails if a file holds no test, or a failure that a skip in the same program has hidden.
"""

import argparse
import fnmatch
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def read_expected(path: Path, run: str) -> list[str]:
    """Each line of the file has a pattern for runs and one for tests, or a comment."""
    rows = (line.partition("#")[0].split() for line in path.read_text().splitlines())
    return [tests for runs, tests in filter(None, rows) if fnmatch.fnmatchcase(run, runs)]


def check_file(path: Path, expected: list[str]) -> Iterator[str]:
    """Prints each skip in a JUnit file, and yields what is wrong with it."""
    cases = list(ElementTree.parse(path).iter("testcase"))
    if not cases:
        yield f"{path.stem} ran no test"
    for case in cases:
        parts = dict.fromkeys([case.get("classname", ""), case.get("name", "")])
        name = f"{path.stem}:{'.'.join(filter(None, parts))}"
        if case.find("failure") is not None or case.find("error") is not None:
            yield f"{name} failed"
        elif case.find("skipped") is not None or case.get("status") in ("notrun", "disabled"):
            print(f"skipped {name}")
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in expected):
                yield f"{name} was skipped, which is not expected"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the run's name in the list of expected skips")
    parser.add_argument("results", type=Path, help="a folder of JUnit files")
    parser.add_argument("expected", type=Path, help="the list of expected skips")
    arguments = parser.parse_args()

    expected = read_expected(arguments.expected, arguments.run)
    files = sorted(arguments.results.glob("*.xml"))
    faults = [fault for file in files for fault in check_file(file, expected)]
    if not files:
        faults.append(f"there are no results in {arguments.results}")
    for fault in faults:
        print(f"{arguments.run}: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
