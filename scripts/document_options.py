"""Prints docs/options.md, from the help of the built programs."""

import re
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

_COMMAND = """# Options

<!-- `scripts/document_options.py build/bin` makes this page. -->

Defaults are in parentheses. Times are like `500ms` or `1m30s`, or in seconds.

## tensorcmp compare

Flags in **bold** are also [policy keys](cli.md#policy-files), Python keywords (with `_` for `-`)
and fields of the API's `Options`. There, `list_all_mismatches` is `--list-mismatches all`."""

_SERVER = """
## tensorcmp-server

Each flag also has a [variable](server.md)."""

# A flag is indented by ten spaces, and the further lines of its meaning by more.
_GROUP = re.compile(r"^(\S.*):\n((?: {10}--.*\n(?: {11}.*\n)*)+)", re.MULTILINE)


def _groups(*command: str | Path) -> list[tuple[str, str]]:
    """Gives the heading and the text of each group of flags in a command's help."""
    return _GROUP.findall(subprocess.check_output([*command, "--help"], text=True))


def _print_flags(group: str, width: int, bold: Collection[str] = ()) -> None:
    """Lists a group whose column of flags is `width` characters wide."""
    print()
    for entry in re.split(r"^ {10}(?=--)", group, flags=re.MULTILINE)[1:]:
        # A long flag has its line to itself, and that line ends with a space.
        end = entry.find(" \n") if " \n" in entry else width
        name, _, excluded = entry[:end].strip().partition(" Excludes: ")
        meaning = " ".join(entry[end:].split())
        if excluded:
            meaning += f" It excludes {excluded.replace(' ', ' and ')}."
        meaning = re.sub(r"'([^' ]*[*>][^' ]*)'|(--[a-z-]+)", r"`\1\2`", meaning)
        stars = "**" if name.split()[0][2:].replace("-", "_") in bold else ""
        print(f"- {stars}`{name}`{stars}: {meaning}")


def main() -> None:
    programs = Path(sys.argv[1])
    message = (Path(__file__).parents[1] / "proto/tensorcmp/v1/options.proto").read_text()
    fields = re.findall(r" ([a-z_]+) = \d+", message)
    print(_COMMAND)
    for heading, group in _groups(programs / "tensorcmp", "compare"):
        print(f"\n### {heading}")
        _print_flags(group, width=22, bold=fields)
    print(_SERVER)
    for _, group in _groups(programs / "tensorcmp-server"):
        _print_flags(group, width=20)


if __name__ == "__main__":
    main()
