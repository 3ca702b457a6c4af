"""Formats Slang files. clang-format does not know Slang, but C# is near enough."""

import argparse
import subprocess
import sys
from pathlib import Path

_STYLE = """{
  BasedOnStyle: Google, ColumnLimit: 100, Cpp11BracedListStyle: true, BreakStringLiterals: false,
  AllowShortFunctionsOnASingleLine: All, AllowShortIfStatementsOnASingleLine: WithoutElse
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail instead")
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()
    command = ["clang-format", "--assume-filename=slang.cs", f"--style={_STYLE}"]
    unformatted = []
    for file in arguments.files:
        text = file.read_bytes()
        if (formatted := subprocess.check_output(command, input=text)) == text:
            continue
        if arguments.check:
            unformatted.append(str(file))
        else:
            file.write_bytes(formatted)
    if unformatted:
        sys.exit(f"not formatted: {' '.join(unformatted)}")


if __name__ == "__main__":
    main()
