"""Compiling, arguments, tickets and graphs."""

import pickle
from types import MappingProxyType

import numpy as np
import pytest

import kiln

ECHO = """
#include "pair.slang"
[shader("compute")] [numthreads(1, 1, 1)]
void echo(uniform bool flag, uniform uint64_t big, uniform float3 vector, uniform float2x2 matrix,
          uniform Pair pair, RWStructuredBuffer<float> seen) {
  seen[0] = flag ? SCALE : 0;
  seen[1] = float(big >> 60);
  seen[2] = vector.z;
  seen[3] = matrix[0][1];
  seen[4] = pair.count * pair.weight;
}"""


def test_arguments_of_every_kind(session, tmp_path):
    (tmp_path / "echo.slang").write_text(ECHO)
    (tmp_path / "pair.slang").write_text("struct Pair { int count; float weight; }")
    echo = session.compile_file(tmp_path / "echo.slang", defines={"SCALE": 10})
    assert (echo.entry, echo.group_size, echo.parameters["flag"]) == ("echo", (1, 1, 1), "bool")
    plain = {
        "flag": True,
        "big": 15 << 60,
        "vector": (1, 2, 3.5),
        "matrix": [[1, 2], range(3, 5)],
        "pair": {"count": -3, "weight": 0.5},
    }
    typed = {
        "flag": np.True_,
        "big": np.uint64(15 << 60),
        "vector": np.array([1, 2, 3.5], "f4"),
        "matrix": np.array([[1, 3], [2, 4]]).T,
        "pair": np.array([(-3, 0.5)], [("count", "i4"), ("weight", "f4")])[0],
    }
    for args, threads in ((plain, (1, 1)), (typed, np.int32(1)), (typed, np.ones(3, int))):
        seen = session.buffer(shape=5)
        session.dispatch(echo, threads, MappingProxyType(args | {"seen": seen}))
        assert seen.numpy().tolist() == [10, 15, 3.5, 2, -1.5]


def test_wrong_arguments_are_refused_at_once(session, saxpy):
    x, released = session.buffer(shape=4), session.buffer(shape=4, label="gone")
    released.release()
    endless = []
    endless.append(endless)
    for change, words in [
        ({"b": 1}, "'b' is not among its parameters"),
        ({"n": -1}, "'n' .* takes a whole number"),
        ({"n": 1 << 64}, "'n' holds an integer of more than 64 bits"),
        ({"a": "two"}, "'a' holds a str"),
        ({"a": None}, "'a' holds a NoneType"),
        ({"a": endless}, "'a' is nested more than 32 deep"),
        ({"x": np.zeros(4)}, "'x' .* takes a buffer.*session.buffer"),
        ({"x": released}, "'gone' has been released"),
        ({1: 1}, "is a str, not 1"),
    ]:
        with pytest.raises(kiln.Error, match=words):
            session.dispatch(saxpy, 4, {"a": 1, "n": 4, "x": x, "y": x} | change)
    for threads in (-1, 1.5, np.float32(2), (), (1, 1, 1, 1), "4", None):
        with pytest.raises(kiln.InvalidArgumentError, match="threads takes"):
            session.dispatch(saxpy, threads, {})


def test_tickets(session, saxpy):
    x = session.buffer(shape=4)
    args = {"a": 1, "n": 4, "x": x, "y": x}
    timed, untimed = session.dispatch(saxpy, 4, args, timed=True), session.dispatch(saxpy, 4, args)
    assert isinstance(timed.wait().device_ns, int)
    assert untimed.wait().device_ns is None
    assert untimed.done()


def test_a_dropped_ticket_fails_the_next_read(session, saxpy):
    x = session.buffer(shape=4)
    session.dispatch(saxpy, 5, {"a": 1, "n": 5, "x": x, "y": x})
    with pytest.raises(kiln.Error, match="saxpy") as failure:
        x.numpy()
    assert failure.value.code == "OUT_OF_RANGE"
    assert pickle.loads(pickle.dumps(failure.value)).code == "OUT_OF_RANGE"


def test_a_compile_error_has_diagnostics_and_pickles(kiln_session):
    with pytest.raises(kiln.CompileError) as failure:
        kiln_session.compile("\nvoid f() { missing(); }", file_name="f.slang")
    error = pickle.loads(pickle.dumps(failure.value))
    first = error.diagnostics[0]
    assert (first.severity, first.file, first.line, first.column) == ("error", "f.slang", 2, 12)
    assert (type(error), str(error)) == (kiln.CompileError, str(failure.value))


def test_a_graph_runs_only_when_launched(session, saxpy):
    x, y = session.buffer([1, 2], dtype="f4"), session.buffer(shape=2)
    with session.capture() as step:
        session.dispatch(saxpy, 2, {"a": 2, "n": 2, "x": x, "y": y})
        with pytest.raises(kiln.Error, match="has not ended"):
            step.launch()
    assert not y.numpy().any()
    step.launch()
    step.launch()
    assert y.numpy().tolist() == [4, 8]


def test_an_exception_ends_a_capture(session):
    x = session.buffer([1.0])
    with pytest.raises(kiln.Error, match="cannot be part of a graph"), session.capture():
        x.numpy()
    assert x.numpy() == 1


def test_a_pose_is_given_as_seven_numbers(session):
    kernel = session.compile("""import kiln.pose;
        [shader("compute")] [numthreads(1, 1, 1)]
        void echo(uniform Pose one, uniform Pose two[2], RWStructuredBuffer<Pose> seen) {
          seen[0] = one; seen[1] = two[0]; seen[2] = two[1];
        }""")
    poses, seen = np.arange(21.0).reshape(3, 7), session.buffer(shape=(3, 7))
    session.dispatch(kernel, 1, {"one": poses[0].tolist(), "two": poses[1:], "seen": seen})
    np.testing.assert_array_equal(seen.numpy(), poses)
    with pytest.raises(kiln.InvalidArgumentError, match=r"'one' .* 7 numbers .* not a list of 6"):
        session.dispatch(kernel, 1, {"one": [0] * 6, "two": poses[1:], "seen": seen})
