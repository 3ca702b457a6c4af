"""Measures the renderer beside its peers, through a private daemon, and checks every picture."""

import argparse
import dataclasses
import json
import sys
import time
from pathlib import Path

import kiln
from tests.bench.renderer import further_scenes, parts, report, rig, rough_terrain, scenes
from tests.bench.renderer.run import Row, Run

# The parts that have their whole size on the CPU adapter too.
_FULL_ON_CPU = ("embree", "meshes", "opencl")
_RAYS = 4096 * 64 * 64
_SCENES = (*scenes.NAMES, *further_scenes.NAMES)


def _positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{number} is less than 1")
    return number


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench renderer", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", choices=parts.PARTS, help="what to measure; by default all")
    add("--adapter", help="by default a GPU, or else the CPU")
    add("--no-peer", action="store_true", help="needs neither MuJoCo Warp nor OpenGL")
    add("--quick", action="store_true", help="tiny sizes, to see that it runs")
    add("--models", type=Path, help="a folder from `python -m tests.bench.renderer.scenes FOLDER`")
    add("--out", type=Path, help="a folder for renderer.json, renderer.md and renderer.png")
    add("--limit", type=_positive, default=3600, help="the most seconds that a part may take")
    add("--frames", type=_positive, help="how many a median is of; by default 9")
    add = parser.add_argument_group("for the parts `frames` and `further`").add_argument
    add("--scenes", nargs="+", choices=_SCENES, default=_SCENES)
    add("--modes", nargs="+", choices=rig.OUTPUTS, default=tuple(rig.OUTPUTS))
    add("--sizes", nargs="+", type=_positive, help="by default 64, 128 and 256")
    add(
        "--rays", type=_positive, help=f"in a frame; by default {_RAYS:,}, or on the CPU 1/64 of it"
    )
    arguments = parser.parse_args()
    if not arguments.parts:
        left_out = parts.NEED_PEER if arguments.no_peer else ()
        arguments.parts = [part for part in parts.PARTS if part not in left_out]
    elif arguments.no_peer and (needy := set(arguments.parts) & set(parts.NEED_PEER)):
        parser.error(f"{', '.join(needy)} cannot run with --no-peer")
    return arguments


def _save(rows: list[Row], adapter: kiln.Adapter, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    results = {"adapter": adapter.name, "rows": list(map(dataclasses.asdict, rows))}
    (folder / "renderer.json").write_text(json.dumps(results, indent=1))
    (folder / "renderer.md").write_text(report.markdown(rows))


def main() -> None:
    arguments = _parse()
    if "terrain" in arguments.scenes and "further" in arguments.parts and not arguments.models:
        rough_terrain.generated()  # Here, since many processes will read it at once.
    start = time.monotonic()
    rows: list[Row] = []
    with kiln.LocalDaemon(["--wait-for-kernels"]) as daemon:
        with kiln.connect(daemon.address, arguments.adapter) as session:
            adapter = session.adapter
        # A CPU would take hours over a GPU's sizes.
        is_quick = arguments.quick or not adapter.is_gpu
        run = Run(
            address=daemon.address,
            adapter=adapter.uuid,
            has_peer=not arguments.no_peer,
            is_quick=is_quick,
            models=arguments.models,
            scenes=list(arguments.scenes),
            sizes=arguments.sizes or ([32] if arguments.quick else [64, 128, 256]),
            modes=list(arguments.modes),
            rays=arguments.rays or _RAYS // (8192 if arguments.quick else 64 if is_quick else 1),
            frames=arguments.frames or (1 if arguments.quick else 9),
        )
        print(adapter.name, flush=True)
        if run.has_peer:
            parts.compile_peer(run, arguments.parts)
        for part in arguments.parts:
            print(f"{part}, at {time.monotonic() - start:.0f} s", flush=True)
            sized = (
                dataclasses.replace(run, is_quick=arguments.quick) if part in _FULL_ON_CPU else run
            )
            for row in parts.measure(part, sized, arguments.limit):
                print(" ", report.line(row), flush=True)
                rows.append(row)
                if arguments.out:  # Each time, so that a run that is cut short leaves what it has.
                    _save(rows, adapter, arguments.out)
            if arguments.out and part in ("frames", "further") and rows and rows[-1].ratio:
                report.plot(rows, adapter.name, arguments.out / "renderer.png")
    failures = sum(row.error is not None for row in rows)
    print(
        f"{len(rows) - failures} measured, {failures} failed, in {time.monotonic() - start:.0f} s"
    )
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
