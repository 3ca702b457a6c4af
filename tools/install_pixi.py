"""Installs pixi from conda-forge into the folder given, for `./dev`."""

import asyncio
import sys

import rattler


async def install(prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], ["pixi=0.69"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
