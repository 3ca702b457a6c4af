"""`Graph.enqueue` where it waits. gpu_enqueue_test.py has it on streams, and in CUDA graphs."""

import os
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

X = np.arange(4, dtype="f4")


@pytest.fixture
def adding(session, saxpy):
    """A graph that adds twice `x` to `y`."""
    x, y = session.buffer(shape=4, label="x"), session.buffer(shape=4, label="y")
    with session.capture() as graph:
        session.dispatch(saxpy, 4, {"a": 2, "n": 4, "x": x, "y": y})
    return graph, x, y


def test_inputs_go_in_before_each_launch_and_outputs_come_after(adding):
    graph, x, y = adding
    results = np.zeros((3, 4), "f4")
    for step, result in enumerate(results):
        graph.enqueue(None, inputs={x: X + step}, outputs={y: result})
    assert_array_equal(results, 2 * np.cumsum([X, X + 1, X + 2], axis=0))
    graph.enqueue(
        0, inputs={x[1:3]: [0, 0], y: np.zeros(8, "f4")[::2]}, outputs={y[3:]: results[0, :1]}
    )
    assert results[0, 0] == 10
    assert y.numpy().tolist() == [4, 0, 0, 10]
    assert not graph.is_captured


def test_what_does_not_fit_is_refused_before_anything_runs(adding):
    graph, x, y = adding
    frozen = X.copy()
    frozen.flags.writeable = False
    for keywords, words in [
        ({"inputs": {x: X[:3]}}, r"buffer 'x' is float32 \[4\], not float32 \[3\]"),
        ({"inputs": {x: X.astype("f8")}}, "not float64"),
        ({"inputs": {"x": X}}, "a key of inputs"),
        ({"inputs": [X]}, "for each kiln.Buffer"),
        ({"inputs": {x: X}, "outputs": {y: frozen}}, "for buffer 'y'.*writable"),
        ({"outputs": {y: np.zeros(8, "f4")[::2]}}, "contiguous"),
        ({"outputs": {y: [0.0] * 4}}, "writable"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=words):
            graph.enqueue(None, **keywords)
    with pytest.raises(kiln.InvalidArgumentError, match="stream takes a CUDA or HIP stream"):
        graph.enqueue("default")
    assert not x.numpy().any()


def test_a_capture_can_replace_a_graphs_commands_unless_it_fails(session, adding):
    graph, _, y = adding
    with session.capture(replace=graph) as same:
        session.fill(y, 7)
    assert same is graph

    def fail_to_replace():
        with session.capture(replace=graph):
            session.fill(y, 8)
            graph.enqueue(None)

    with pytest.raises(kiln.Error, match="cannot be part of a graph"):
        fail_to_replace()
    graph.enqueue(None)
    assert y.numpy().tolist() == [7] * 4


def test_what_a_launch_prints_comes_by_the_sessions_end(kiln_daemon):
    printed = []
    with kiln.connect(kiln_daemon.address, on_print=printed.append) as session:
        kernel = session.compile(
            '[shader("compute")] [numthreads(1, 1, 1)] void main() { printf("rung\\n"); }'
        )
        with session.capture() as graph:
            session.dispatch(kernel, 1)
        graph.enqueue(None)
        graph.enqueue(None)
    assert "".join(printed) == "rung\nrung\n"


def test_an_interrupted_launch_still_runs_and_spoils_no_later_one(kiln_session, worker_stopped):
    word = kiln_session.buffer(shape=1, dtype="u4")
    with kiln_session.capture() as graph:
        kiln_session.fill(word, 3)
    graph.enqueue(None)
    kiln_session.fill(word, 0).wait()

    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with worker_stopped():
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            with pytest.raises(KeyboardInterrupt):
                graph.enqueue(None)
    finally:
        signal.signal(signal.SIGUSR1, before)
    graph.enqueue(None)
    assert word.numpy().tolist() == [3]


def test_a_launch_raises_once_the_daemon_has_gone():
    with kiln.LocalDaemon(["--backends", "cpu"]) as daemon:
        session = kiln.connect(daemon.address)
        with session.capture() as graph:
            session.fill(session.buffer(shape=1), 3)
        graph.enqueue(None)
    for call in (lambda: graph.enqueue(None), session.check_enqueued):
        with pytest.raises(kiln.Error) as raised:
            call()
        assert raised.value.code == "UNAVAILABLE"
    session.close()


def test_a_scene_says_when_a_per_world_buffer_has_widened(kiln_session):
    class Listener(list):
        def note(self):
            self.append(scene.sizes.shape[1])

    scene, heard = kiln_session.scene(2), Listener()
    scene.on_widen(heard.note)
    first = scene.sizes.shape[1]
    for _ in range(first + 1):
        assert scene.sizes.shape[1] == first
        assert heard == []
        scene.add_sphere(1)
    assert [scene.sizes.shape[1]] == heard != [first]


def test_an_output_that_only_the_array_interface_can_write_is_written(kiln_session):
    class Tensor:
        """As Warp's on the CPU, whose capsule NumPy takes for read-only."""

        values = np.zeros(3, "f4")
        __array_interface__ = values.__array_interface__
        __dlpack_device__ = values.__dlpack_device__

        def __dlpack__(self, *, stream=None):
            return self.values.__dlpack__(stream=stream)

    buffer = kiln_session.buffer(shape=3)
    with kiln_session.capture() as graph:
        kiln_session.fill(buffer, 2)
    graph.enqueue(None, outputs={buffer: Tensor()})
    assert Tensor.values.tolist() == [2, 2, 2]
