"""Writes compile_commands.json, for clang-tidy and for editors."""

import json
import os
from pathlib import Path

from tools import workspace

# One that only GCC knows, and one that is only there for Bazel, whose value clang-tidy dislikes.
_DROPPED_FLAGS = ("-fno-canonical-system-headers", "-DKILN_ENVIRONMENT=")


def write() -> set[Path]:
    """Generates the headers that sources include, writes the file, and returns those sources."""
    workspace.build(*workspace.ask_bazel("query", "kind(genrule,//...)").split())
    output_base = workspace.ask_bazel("info", "output_base")
    graph = workspace.ask_bazel("aquery", "--output=jsonproto", "mnemonic(CppCompile,//...)")

    commands: dict[str, list[str]] = {}
    for action in json.loads(graph)["actions"]:
        compiler, *flags = action["arguments"]
        commands[flags[flags.index("-c") + 1]] = [
            # Clang finds the C++ library's headers from this name and the sysroot.
            compiler.removesuffix("gcc") + "g++",
            f"--sysroot={os.environ['CONDA_BUILD_SYSROOT']}",
            *(
                f"{output_base}/{flag}" if flag.startswith("external/") else flag
                for flag in flags
                if not flag.startswith(_DROPPED_FLAGS)
            ),
        ]

    entries = [
        {"directory": str(workspace.ROOT), "file": source, "arguments": arguments}
        for source, arguments in commands.items()
    ]
    (workspace.ROOT / "compile_commands.json").write_text(json.dumps(entries, indent=1))
    return {Path(source) for source in commands}


if __name__ == "__main__":
    write()
