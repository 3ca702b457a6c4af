"""Draws a view of each package under OSMesa and under Kiln, for docs/opengl.md.

./dev build && ./dev python -m tests.frameworks.pairs docs/images/opengl.jpg
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from tests.frameworks import agreement, renderers
from tests.frameworks.environments import ENVIRONMENTS

# An environment, a case and a view, by their title.
_VIEWS = {
    "robosuite PickPlace": ("robosuite", "robosuite:PickPlace", "start"),
    "Meta-World pick-place": ("metaworld", "metaworld:pick-place-v3", "later"),
    "FetchPush": ("robotics", "robotics:FetchPush-v4", "later"),
    "Gymnasium Ant": ("newest", "gymnasium:Ant-v5", "later"),
    "dm_control walker": ("newest", "dm_control:walker-walk", "later"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    path = parser.parse_args().picture
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    columns = figure.subplots(2, len(_VIEWS), subplot_kw={"xticks": [], "yticks": []}).T
    for (title, (name, case, view)), (above, below) in zip(_VIEWS.items(), columns, strict=True):
        python = ENVIRONMENTS[name].install()
        real = renderers.references(ENVIRONMENTS[name], python, [case])[case][view]
        ours = renderers.through_kiln(python, [case])[case][view]
        apart = agreement.measure(real, ours).mean_levels
        above.set_title(f"{title}\n{apart:.2f}/255 apart", fontsize=10)
        above.imshow(ours["color"])
        below.imshow(real["color"])
    for axes, name in zip(columns[0], ("Kiln", "OpenGL"), strict=True):
        axes.set_ylabel(name)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main()
