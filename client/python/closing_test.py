"""However a session ends, its last kernel's text and failure are not dropped in silence."""

import subprocess
import sys

import pytest

import kiln

LAST = """
[shader("compute")] [numthreads(1, 1, 1)]
void last(RWStructuredBuffer<float> x) { printf("last words"); x[1] = 1; }"""


def overrun(session):
    return session.dispatch(session.compile(LAST), 1, {"x": session.buffer(shape=1)})


def test_a_with_block_raises_its_last_failure(session, capsys):
    with pytest.raises(kiln.Error, match="'last'.*out of bounds"), session:  # noqa: RUF043
        overrun(session)
    assert capsys.readouterr().out == "last words"
    with pytest.raises(kiln.Error, match="closed"):
        session.wait()


def test_an_exception_aborts_a_with_block(session, worker_stopped):
    buffer = session.buffer(shape=1)

    def fail():
        with session:
            session.fill(buffer, 1)
            raise KeyError

    with worker_stopped(), pytest.raises(KeyError):
        fail()


@pytest.mark.parametrize("ending", ["", "del session"])
def test_a_session_that_is_never_closed_reports_too(ending):
    program = f"""
import kiln
daemon = kiln.LocalDaemon(["--backends", "cpu"])
session = kiln.connect(daemon.address, "cpu")
session.dispatch(session.compile({LAST!r}), 1, dict(x=session.buffer(shape=1)))
{ending}"""
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "last words"
    assert result.stderr.count("out of bounds") == 1
