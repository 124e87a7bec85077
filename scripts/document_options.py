"""Prints docs/options.md, from the help of a built command."""

import re
import subprocess
import sys
from pathlib import Path

_INTRODUCTION = """# Options

These are the flags of `tensorcmp compare`, with their defaults in parentheses. Those in **bold**
are also [policy keys](cli.md#policy-files), Python keywords (with `_` for `-`) and fields of the
API's `Options`. All three also have `list_all_mismatches`, which is `--list-mismatches all`.

<!-- `scripts/document_options.py build/bin` makes this page. -->"""


def main() -> None:
    command = [str(Path(sys.argv[1], "tensorcmp")), "compare", "--help"]
    text = subprocess.check_output(command, text=True).partition("Examples:")[0]
    message = (Path(__file__).parents[1] / "proto/tensorcmp/v1/options.proto").read_text()
    fields = re.findall(r" ([a-z_]+) = \d+", message)
    print(_INTRODUCTION)
    for heading, body in re.findall(r"^(\S.*):\n((?: {10}--.*\n(?: {32}.*\n)*)+)", text, re.M):
        print(f"\n## {heading}\n\n| Flag | Meaning |\n|---|---|")
        for entry in re.split(r"^ {10}(?=--)", body, flags=re.M)[1:]:
            # A long flag has its line to itself, and that line ends with a space.
            end = entry.find(" \n") if " \n" in entry else 22
            flag, meaning = entry[:end].strip(), entry[end:]
            name, _, excluded = flag.partition(" Excludes: ")
            meaning = " ".join(meaning.split()) + (
                f" It excludes {excluded.replace(' ', ' and ')}." if excluded else ""
            )
            meaning = re.sub(r"'([^' ]*[*>][^' ]*)'|(--[a-z-]+)", r"`\1\2`", meaning)
            bold = "**" if name.split()[0][2:].replace("-", "_") in fields else ""
            cells = [f"{bold}`{name}`{bold}", meaning]
            print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")


if __name__ == "__main__":
    main()
