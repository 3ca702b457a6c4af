"""Frames a second against MuJoCo Warp: each scene at each size and mode, and its lidar."""

import functools
import statistics
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.bench.renderer import agreement, caster, further_scenes, scenes
from tests.bench.renderer.peer_process import PeerProcess
from tests.bench.renderer.rig import Rig
from tests.bench.renderer.run import Row, Run
from tests.bench.renderer.scenes import Poses

_GOAL = 10
_LEAST_GOAL = 5
_CHECKSUM_WORLDS = 16
_TIMED_FRAMES = 3
_LOADING_THREADS = 40


class _Case(NamedTuple):
    scene: str
    mode: str
    size: int
    worlds: int

    def __str__(self) -> str:
        if self.mode == "lidar":
            return f"{self.scene} lidar"
        return f"{self.scene} {self.mode} {self.size}x{self.size}"


def modes_of(run: Run, scene: str) -> list[str]:
    return [mode for mode in run.modes if mode != "lidar" or scene in scenes.NAMES]


def _cases(run: Run, scene: str) -> Iterator[_Case]:
    """Each casts the same number of rays."""
    for mode in modes_of(run, scene):
        if mode == "lidar":
            rays = len(caster.LIDAR_ELEVATIONS_DEGREES) * caster.LIDAR_COLUMNS
            yield _Case(scene, mode, 1, max(run.rays // rays, 1))
        else:
            yield from (_Case(scene, mode, s, max(run.rays // s**2, 1)) for s in run.sizes)


def compile_peer(run: Run, scene: str, mode: str) -> None:
    from tests.bench.renderer.peer import PeerRig  # noqa: PLC0415

    PeerRig(run.poses(scene, 1), 1, 1, mode)


def _prepare(run: Run, poses: Poses, case: _Case) -> Rig:
    rig = Rig(run.connect(), poses, case.worlds, case.size, case.mode)
    rig.sensor.render().wait()  # Compiles.
    return rig


def _measure(run: Run, poses: Poses, case: _Case, rig: Rig, apart: PeerProcess | None) -> Row:
    device_ms = rig.device_ms(min(run.frames, _TIMED_FRAMES))
    row = Row(str(case), "ms", rig.wall_ms(run.frames), baseline_name="MuJoCo Warp")
    assert row.kiln is not None
    checksum = 0
    for picture in rig.pictures(slice(-_CHECKSUM_WORLDS, None)).values():
        checksum = zlib.crc32(picture.data, checksum)
    row.details = case._asdict() | {"device_ms": device_ms, "checksum": f"{checksum:08x}"}
    try:
        rig.check()
        if run.has_peer:
            from tests.bench.renderer.peer import PeerRig  # noqa: PLC0415

            peer = apart or PeerRig(poses, case.worlds, case.size, case.mode)
            row.baseline = peer.wall_ms(run.frames)
            row.details |= agreement.compare(rig.pictures(), peer.pictures())
            row.ratio = row.baseline / row.kiln
    except Exception as error:  # The times are still worth showing, though they do not count.
        row.error = Row.failed(row.work, error).error
    return row


def _measure_all(run: Run, names: Sequence[str]) -> Iterator[Row]:
    # All are loaded and compiled side by side, and before any is timed.
    of_scenes = {name: cases for name in names if (cases := list(_cases(run, name)))}
    # Poses depend on how many are drawn, so both sides must ask for the same number.
    posed = {
        name: functools.partial(run.poses, name, max(case.worlds for case in cases))
        for name, cases in of_scenes.items()
    }
    large = further_scenes.LARGE if run.has_peer and not run.is_quick else ()
    peers = {
        case: PeerProcess(posed[scene], case.worlds, case.size, case.mode)
        for scene in large
        for case in of_scenes.get(scene, ())
    }
    prepared = []
    with ThreadPoolExecutor(_LOADING_THREADS) as pool:
        for scene, cases in of_scenes.items():
            poses = posed[scene]()
            prepared += [(case, poses, pool.submit(_prepare, run, poses, case)) for case in cases]
    for peer in peers.values():
        peer.wait_until_idle()
    for case, poses, future in prepared:
        try:
            rig = future.result()
            with rig.session:
                yield _measure(run, poses, case, rig, peers.get(case))
        except Exception as error:
            yield Row.failed(str(case), error)


def measure(run: Run) -> Iterator[Row]:
    return _with_means(run, scenes.NAMES)


def measure_further(run: Run) -> Iterator[Row]:
    return _with_means(run, further_scenes.NAMES)


def _with_means(run: Run, names: Sequence[str]) -> Iterator[Row]:
    rows = []
    for row in _measure_all(run, [name for name in run.scenes if name in names]):
        rows.append(row)
        yield row
    times = [row.kiln for row in rows if row.kiln and not row.error]
    if times:
        yield Row(f"geometric mean of {len(times)} frames", "ms", statistics.geometric_mean(times))
    if ratios := [row.ratio for row in rows if row.ratio]:
        all_count = len(ratios) == len(rows)
        for work, ratio, goal in [
            (f"geometric mean of {len(ratios)} ratios", statistics.geometric_mean(ratios), _GOAL),
            ("the least ratio", min(ratios), _LEAST_GOAL),
        ]:
            yield Row(work, ratio=ratio, goal=f"at least {goal}", met=all_count and ratio >= goal)
