"""Measures unchanged programs under `kiln run` and under OpenGL, and checks their pictures.

The peer is EGL where Kiln has a GPU, and OSMesa where it has not.
"""

import argparse
import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

import kiln
from tests.bench.opengl import job
from tests.bench.renderer import report
from tests.bench.renderer.run import Row
from tests.frameworks import agreement, renderers
from tests.frameworks.environments import ENVIRONMENTS
from tests.frameworks.view import Array

_ROOT = Path(__file__).resolve().parents[3]
_ENVIRONMENT_OF = {"lift": "robosuite", "walker": "newest"}
_TITLES = {"lift": "Lift, two cameras of 256x256", "walker": "walker, 84x84"}
_PARTS = ("lift", "walker", "lift-crowd", "walker-crowd")
_RESETS = 5
# A GPU's driver filters textures and places samples its own way.
_MOST_LEVELS = {"OSMesa": agreement.MEAN_LEVELS, "EGL": 2 * agreement.MEAN_LEVELS}
_LAST_WORDS = 1500


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench opengl", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", choices=_PARTS, help="by default all, or with no GPU the first two")
    add("--adapter", help="by default a GPU, or else the CPU")
    add("--processes", type=int, default=32, help="in a crowd")
    add("--seconds", type=float, default=2, help="of each timed phase")
    add(
        "--limit", type=float, default=120, help="the most seconds that one side of a part may take"
    )
    add("--out", type=Path, help="a folder for opengl.md")
    for work, environment in _ENVIRONMENT_OF.items():
        pins = f"tests/frameworks/pins/{environment}.txt"
        add(f"--{work}-python", type=Path, help=f"one that has the packages in {pins} already")
    return parser.parse_args()


def _run(command: Sequence[str], variables: Mapping[str, str], limit_seconds: float) -> None:
    with subprocess.Popen(
        command,
        cwd=_ROOT,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            said = process.communicate(timeout=limit_seconds)[0]
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise RuntimeError(f"status {process.returncode}: {said[-_LAST_WORDS:]}")


@dataclasses.dataclass(frozen=True)
class _Part:
    work: str
    processes: int
    adapter: kiln.Adapter
    arguments: argparse.Namespace

    @property
    def peer(self) -> str:
        return "EGL" if self.adapter.is_gpu else "OSMesa"

    @property
    def title(self) -> str:
        crowd = f", {self.processes} processes" if self.processes > 1 else ""
        return _TITLES[self.work] + crowd

    @property
    def reads_memory(self) -> bool:
        return self.processes > 1 and self.adapter.backend == "cuda"

    @property
    def reloads(self) -> bool:
        return self.processes == 1 and self.work == "lift"

    def play(self, *, through_kiln: bool) -> dict[str, Array]:
        """Gives the fields of `job.Figures`. The memory is all that this side takes."""
        python = getattr(self.arguments, f"{self.work}_python")
        python = python or ENVIRONMENTS[_ENVIRONMENT_OF[self.work]].install()
        idle_mib = job.gpu_mib() if self.reads_memory else 0
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
            result = Path(scratch, "figures.npz")
            command = [str(python), "-m", job.__name__, self.work, str(result)]
            command += [f"--processes={self.processes}", f"--seconds={self.arguments.seconds}"]
            command += ["--memory"] * self.reads_memory + [f"--resets={_RESETS}"] * self.reloads
            variables = {"MUJOCO_GL": self.peer.lower(), "OMP_NUM_THREADS": "1"}
            if through_kiln:
                daemon = stack.enter_context(kiln.LocalDaemon(["--wait-for-kernels"]))
                variables |= {"KILN_ADDRESS": daemon.address, "KILN_ADAPTER": self.adapter.uuid}
                variables |= renderers.checkout_libraries()
                command = [*renderers.kiln_run(), *command]
            _run(command, variables, self.arguments.limit)
            figures = dict(np.load(result))
        return figures | {"gpu_mib": figures["gpu_mib"].max() - idle_mib}


def _rows(part: _Part, ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> Iterator[Row]:
    """A ratio is how many times as good Kiln is."""

    def row(what: str, field: str, unit: str, least_ratio: float | None = None) -> Row:
        mine, peers = (float(side[field].sum()) for side in (ours, theirs))
        ratio = mine / peers if field.endswith("rate") else peers / mine
        made = Row(f"{part.title}: {what}", unit, mine, peers, part.peer, ratio)
        if least_ratio:
            made.goal, made.met = f"at least {least_ratio}", ratio >= least_ratio
        return made

    is_gpu, is_lift = part.adapter.is_gpu, part.work == "lift"
    if part.processes == 1:
        goal = (2 if is_lift else None) if is_gpu else 5
        yield row("rendering in a step", "step_ms", "ms", goal)
    else:
        yield row("rendering alone", "drawing_rate", "pictures/s", 8 if is_gpu else None)
        yield row("with physics", "stepping_rate", "pictures/s", 8 if is_gpu else None)
    if part.reads_memory:
        yield row("GPU memory", "gpu_mib", "MiB", 10)
    if part.reloads:
        yield row("rendering in a reset", "reset_ms", "ms")
        reload, most_ms = row("that, less drawing its pictures", "reload_ms", "ms"), 50
        reload.goal, reload.met = f"under {most_ms} ms", bool(ours["reload_ms"].sum() < most_ms)
        yield reload


def _measure(part: _Part) -> list[Row]:
    sides, failures = {}, []
    for name in (part.peer, "Kiln"):
        try:
            sides[name] = part.play(through_kiln=name == "Kiln")
        except Exception as error:  # The other side, and the other parts, are still worth having.
            failures.append(Row.failed(f"{part.title}, under {name}", error))
    if failures:
        for name, figures in sides.items():
            failures[0].details[name] = {
                field: float(values.sum())
                for field, values in figures.items()
                if field != "pictures"
            }
        return failures

    ours, theirs = sides["Kiln"], sides[part.peer]
    apart = agreement.levels_apart(ours["pictures"], theirs["pictures"])
    worst = float(apart.mean(axis=(-3, -2, -1)).max())
    rows = list(_rows(part, ours, theirs))
    for row in rows:
        row.details["levels_apart"] = worst
        if worst > _MOST_LEVELS[part.peer]:
            row.error = f"a picture is {worst:.1f} levels from {part.peer}'s"
    return rows


def main() -> None:
    arguments, start = _parse(), time.monotonic()
    with (
        kiln.LocalDaemon(["--wait-for-kernels"]) as daemon,
        kiln.connect(daemon.address, arguments.adapter) as session,
    ):
        adapter = session.adapter
    if not adapter.is_gpu:
        os.environ["CXX"] = "false"  # The daemons must do without a compiler.
    print(adapter.name, flush=True)
    rows: list[Row] = []
    for name in arguments.parts or _PARTS[: None if adapter.is_gpu else 2]:
        work, _, crowd = name.partition("-")
        for row in _measure(_Part(work, arguments.processes if crowd else 1, adapter, arguments)):
            print(" ", report.line(row), flush=True)
            rows.append(row)
        if arguments.out:  # Each time, so that a run that is cut short leaves what it has.
            arguments.out.mkdir(parents=True, exist_ok=True)
            (arguments.out / "opengl.md").write_text(report.markdown(rows))
    failures = sum(row.error is not None for row in rows)
    seconds = time.monotonic() - start
    print(f"{len(rows) - failures} measured, {failures} failed, in {seconds:.0f} s")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
