"""Plays cases under OSMesa and under `kiln run`, and holds each picture to the limits."""

import argparse
import fnmatch
import re
import sys
import tempfile
from pathlib import Path

from tests.frameworks import agreement, renderers, report
from tests.frameworks.environments import ENVIRONMENTS, Environment

# Of a line on a silhouette, Kiln draws only the half that lies over its geom.
_FAR_SHARES = {("scene:geoms", "wireframe"): 0.06}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.frameworks", description=__doc__)
    add = parser.add_argument
    add("environment", choices=ENVIRONMENTS)
    add(
        "cases",
        nargs="*",
        default=["*"],
        metavar="CASE",
        help="any task, such as dm_control:dog-run, or a pattern for the environment's own cases,"
        " such as 'scene:*'; by default all of those",
    )
    add("--python", type=Path, help="one that has the environment's packages already")
    add("--pictures", type=Path, help="a folder for every view side by side, not only failures")
    add("--batch", action="store_true", help='draw the scenes with look="classic" instead')
    return parser.parse_args()


def _chosen(environment: Environment, patterns: list[str]) -> list[str]:
    cases = []
    for pattern in patterns:
        if matches := fnmatch.filter(environment.cases, pattern):
            cases += matches
        elif re.fullmatch(r"\w+:[^:*]+", pattern):
            cases.append(pattern)
        else:
            sys.exit(f"{pattern} matches none of {', '.join(environment.cases)}")
    return list(dict.fromkeys(cases))


def main() -> None:
    arguments = _parse()
    environment = ENVIRONMENTS[arguments.environment]
    cases = _chosen(environment, arguments.cases)
    if arguments.batch:
        cases = [case for case in cases if case.startswith("scene:")]
    python = arguments.python or environment.install()
    real = renderers.references(environment, python, cases)
    ours = (renderers.through_batch if arguments.batch else renderers.through_kiln)(python, cases)

    folder = arguments.pictures or Path(tempfile.gettempdir(), "kiln-frameworks")
    passes = []
    print(report.HEADING)
    for case in cases:
        if case not in real or case not in ours:
            print(f"{case} FAILED to play under {'Kiln' if case in real else 'OSMesa'}")
            passes.append(False)
            continue
        plain = next(iter(real[case].values()))["color"] if case.startswith("scene:") else None
        for view, expected in real[case].items():
            if arguments.batch and view not in ours[case]:
                continue
            found = agreement.measure(expected, ours[case][view], plain)
            faults = found.faults(_FAR_SHARES.get((case, view), agreement.FAR_SHARE))
            print(report.line(f"{case}, {view}", found, faults))
            passes.append(not faults)
            if faults or arguments.pictures:
                name = re.sub(r"\W+", "-", f"{environment.name} {case} {view}")
                report.save_side_by_side(expected, ours[case][view], folder / f"{name}.png")
    print(f"{environment.name}: {sum(passes)} views agree, {passes.count(False)} do not")
    if not all(passes):
        sys.exit(f"Those that were drawn are side by side in {folder}")


if __name__ == "__main__":
    main()
