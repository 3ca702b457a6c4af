"""The Pythons that Kiln supports, which pixi downloads into its cache when one is first needed.

`pythons.py VERSION FOLDER` copies one's headers, for bazel/python.bzl.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_RELEASES = {
    "3.10": "3.10.22",
    "3.11": "3.11.17",
    "3.12": "3.12.15",
    "3.13": "3.13.16",
    "3.14": "3.14.8",
}
VERSIONS = tuple(_RELEASES)
RUNNING = "{}.{}".format(*sys.version_info)


def _ask(version: str, expression: str, *packages: str) -> Path:
    pixi = [os.environ["PIXI_EXE"], "exec", "--quiet", "--channel=conda-forge"]
    python = ["python", "-Ic", f"import sys, sysconfig; print({expression})"]
    specs = [f"--spec={each}" for each in (f"python=={_RELEASES[version]}", *packages)]
    command = [*pixi, *specs, "--", *python]
    return Path(subprocess.check_output(command, text=True).strip())


def interpreter(version: str, *packages: str) -> Path:
    """It lies outside the checkout, and has only these packages of conda-forge's."""
    return _ask(version, "sys.executable", *packages)


if __name__ == "__main__":
    wanted, folder = sys.argv[1:]
    shutil.copytree(_ask(wanted, "sysconfig.get_path('include')"), folder)
