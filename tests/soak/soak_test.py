"""A short run of each of the command's parts. `./dev check soak` is the long one."""

import subprocess


def run(*arguments):
    return subprocess.check_output(["tests/soak/kiln-soak", "--adapter=cpu", *arguments], text=True)


def test_a_short_soak_passes():
    assert "passed: 12 faults" in run("--faults=12", "--clients=4")


def test_the_pause_is_measured_for_each_kind_of_fault():
    said = run("--pause", "--clients=2", "--memory=8MiB", "--faults=2")
    assert [line.split(":")[0] for line in said.splitlines()[1:]] == ["a bad address", "a kill"]
