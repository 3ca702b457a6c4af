"""Files laid out with all the libraries that they load, so that the whole can be moved."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wheel.wheelfile import WheelFile

from tools import workspace
from tools.package import elf, metadata, notices

# Where NVIDIA's wheels for CUDA 13 and 12 put NVRTC. The Python package knows them too.
_NVRTC_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib")
# A process must have only one unwinder, so this library keeps its name.
_UNWINDER = "libgcc_s.so.1"


def _repair(files: Mapping[Path, Path], top: Path, libraries: Path, search: set[Path]) -> None:
    """Has auditwheel check the files, strip them, and add their libraries under unique names."""
    # It takes only wheels, and puts libraries in a folder that starts with the wheel's name.
    name, folder = libraries.parts
    with tempfile.TemporaryDirectory() as scratch:
        wheel = Path(scratch, f"{name}-0-py3-none-{metadata.PLATFORM}.whl")
        with WheelFile(wheel, "w", zipfile.ZIP_STORED) as packed:
            for place, source in files.items():
                packed.writestr(str(place), source.read_bytes())
        command = [sys.executable, "-m", "tools.package.repair", "repair", str(wheel)]
        command += [f"--plat={metadata.PLATFORM}", "--only-plat", "--no-update-tags", "--strip"]
        command += [f"--lib-sdir=/{folder}", f"--wheel-dir={scratch}/out", "-z0"]
        # The sysroot's startup code marks programs as x86-64-v2, which has no tag of its own.
        command.append("--disable-isa-ext-check")
        environment = {
            "PATH": os.pathsep.join(map(str, elf.tool_folders())),
            "AUDITWHEEL_LD_LIBRARY_PATH": os.pathsep.join(map(str, search)),
        }
        subprocess.check_call(command, cwd=workspace.ROOT, env=environment)
        shutil.unpack_archive(Path(scratch, "out", wheel.name), top, "zip")
    shutil.rmtree(top / f"{name}-0.dist-info")


def install(files: Mapping[Path, Path], top: Path, libraries: Path, python_site: Path) -> None:
    """Copies files, and the libraries that they load, with their licences.

    Args:
        files: the source of each file, by its place.
        top: the folder that all places are relative to.
        libraries: the place for the libraries, two folders deep.
        python_site: the place where programs also look for NVIDIA's wheel of NVRTC.
    """
    loads = {place: elf.libraries_of(file) for place, file in files.items() if elf.is_elf(file)}
    loaded = {library for each in loads.values() for library in each}
    _repair(files, top, libraries, search={library.parent for library in loaded})
    elf.strip(workspace.environment_prefix() / "lib" / _UNWINDER, top / libraries / _UNWINDER)

    # These share a process with users' code, which may have its own protobuf, gRPC or OpenSSL.
    in_clients = {each for place in loads if place.parent.name != "bin" for each in loads[place]}
    runtime = {each for each in in_clients if each.name.startswith(("libstdc++", _UNWINDER))}
    private = set().union(*map(elf.own_symbols, in_clients - runtime))

    def finish(file: Path) -> None:
        is_program, is_binary = file.parent.name == "bin", elf.is_elf(file)
        file.chmod(0o755 if is_program or is_binary else 0o644)
        if not is_binary:
            return
        elf.forget_environment(file)
        elf.make_private(file, private)
        if is_program:
            nvrtc = [top / python_site / each for each in _NVRTC_FOLDERS]
            elf.search_in(file, [top / libraries, *nvrtc])
        elif file.parent == top / libraries:
            elf.weaken_unique_symbols(file)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(finish, [file for file in top.rglob("*") if file.is_file()]))
    notices.write(top / libraries / "LICENSES.txt", (library.resolve() for library in loaded))
