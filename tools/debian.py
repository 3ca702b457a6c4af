"""What the slow checks take from Debian's packages."""

import os
import shutil
import subprocess
import sys


def install(package: str, *, need: str) -> None:
    """Exits on a system without apt. `need` says what the package is for."""
    if not shutil.which("apt-get"):
        sys.exit(f"check: this needs {need}, which Debian has in {package}")
    apt = [*(["sudo"] if os.geteuid() else []), "apt-get", "--quiet", "--yes"]
    subprocess.check_call([*apt, "update"])
    subprocess.check_call([*apt, "install", "--no-install-recommends", package])
