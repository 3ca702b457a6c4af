"""The rows as text, as a Markdown table and as a plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tests.bench.renderer.run import Row

_WHOLE_FROM = 100


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= _WHOLE_FROM or value == int(value) else f"{value:#.3g}"


def _cells(row: Row) -> list[str]:
    kiln = "" if row.kiln is None else f"{_number(row.kiln)} {row.unit}"
    baseline = "" if row.baseline is None else f"{row.baseline_name}: {_number(row.baseline)}"
    ratio = "" if row.ratio is None else _number(row.ratio)
    goal = row.goal + {True: ": met", False: ": **missed**", None: ""}[row.met]
    return [row.work, kiln, baseline, ratio, f"**failed**: {row.error}" if row.error else goal]


def _detail(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name} {_detail(each)}" for name, each in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def line(row: Row) -> str:
    """All that is known of a row, but what its name says."""
    work, *cells = _cells(row)
    named = ("scene", "mode", "size", "worlds")
    details = {name: value for name, value in row.details.items() if name not in named}
    return "  ".join(filter(None, [f"{work:28}", *cells, _detail(details)]))


def markdown(rows: Sequence[Row]) -> str:
    table = [["work", "Kiln", "baseline", "ratio", "goal"], ["---"] * 5, *map(_cells, rows)]
    return "".join(f"| {' | '.join(' '.join(cell.split()) for cell in row)} |\n" for row in table)


def plot(rows: Sequence[Row], adapter: str, path: Path) -> None:
    """How many times as fast as MuJoCo Warp each frame is, by scene."""
    from matplotlib.figure import Figure  # noqa: PLC0415 (only a run with a plot needs it)

    ratios = {
        tuple(row.work.split(" ", 1)): row.ratio
        for row in rows
        if row.ratio and "scene" in row.details
    }
    scenes = list(dict.fromkeys(scene for scene, _ in ratios))
    works = list(dict.fromkeys(work for _, work in ratios))
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(scenes)
    for place, scene in enumerate(scenes):
        heights = [ratios.get((scene, work), 0) for work in works]
        offset = (place - (len(scenes) - 1) / 2) * width
        axes.bar(np.arange(len(works)) + offset, heights, width, label=scene)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xticks(range(len(works)), [work.replace(" ", "\n") for work in works])
    axes.set(ylabel="frames/s, times MuJoCo Warp's", title=adapter)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=len(scenes), frameon=False)
    figure.savefig(path, dpi=100)
