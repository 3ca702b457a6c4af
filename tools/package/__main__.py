"""Makes an archive and wheels of Kiln, which take only glibc from their host."""

import argparse
from pathlib import Path

from tools import pythons, workspace
from tools.package import archive, wheel


def _report(package: Path) -> None:
    print(f"{package} ({package.stat().st_size / 2**20:.1f} MiB)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("--only", choices=["archive", "wheel"], help="make just this kind")
    parser.add_argument(
        "--python",
        action="append",
        choices=pythons.VERSIONS,
        help="make only the wheel for this Python; it may be repeated",
    )
    parser.add_argument(
        "--cuda",
        default="all",
        metavar="LIST",
        help="NVIDIA's architectures that get compiled kernels: all, none, or such as sm_80,sm_90",
    )
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="in place of dist/")
    parser.add_argument(
        "--with",
        dest="more",
        metavar="TARGET",
        nargs="+",
        action="extend",
        default=[],
        help="more Bazel targets or files for the archive: programs and #! scripts go in bin/, "
        "all else in share/",
    )
    options = parser.parse_args()
    if options.more and options.only == "wheel":
        parser.error("--with adds to the archive, not to the wheel")

    folder = workspace.callers_folder() / options.out if options.out else workspace.ROOT / "dist"
    folder.mkdir(parents=True, exist_ok=True)
    if options.only != "wheel":
        _report(archive.make(folder, options.more, cuda=options.cuda))
    if options.only != "archive":
        wheels = wheel.make(folder, options.python or pythons.VERSIONS, cuda=options.cuda)
        for each in sorted(set(wheels.values())):
            _report(each)


if __name__ == "__main__":
    main()
