"""A short run of each of the command's parts. `./dev check soak` is the long one."""

import re
import subprocess
import sys


def run(*arguments):
    return subprocess.check_output(["tests/soak/kiln-soak", "--adapter=cpu", *arguments], text=True)


def test_a_short_soak_passes():
    said = run("--faults=12", "--clients=4", "--painter", sys.executable, "tests/soak/painter.py")
    assert re.search(r"passed: 12 faults .* [1-9]\d* of them painted", said)


def test_ordinary_render_loops_notice_no_fault():
    said = run("--loops", "--faults=60", "--memory=16MiB")
    assert re.search(r"passed: 16 loops .* 60 faults", said)


def test_a_loop_is_measured_alone_and_beside_each_kind_of_neighbour():
    assert len(re.findall(r": \d+ Hz", run("--neighbours", "--seconds=1"))) == 4


def test_the_pause_is_measured_for_each_kind_of_fault():
    said = run("--pause", "--clients=2", "--memory=8MiB", "--faults=2")
    assert [line.split(":")[0] for line in said.splitlines()[1:]] == ["a bad address", "a kill"]
