"""Frames run general kernels until their own are compiled. On the CPU, that has to be asked for."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kiln

SIDE = 16
FLAGS = ("--specialize=all", "--log-level=info,compile=debug", "--log-driver-calls")


class Ball:
    """Seen from above, by plain frames and by a stored graph's."""

    def __init__(self, session):
        scene = session.scene()
        scene.add_sphere(radius=2)
        self.camera = scene.add_camera(
            SIDE, SIDE, lens="orthographic", height_metres=2, position=(0, 0, 5), outputs="depth"
        )
        with session.capture() as self.graph:
            self.camera.render()

    def check(self):
        across = (np.arange(SIDE) + 0.5) * 2 / SIDE - 1
        expected = 5 - np.sqrt(4 - across[:, None] ** 2 - across**2)
        depth = self.camera.outputs["depth"]
        for draw in (self.camera.render, self.graph.launch, lambda: self.graph.enqueue(None)):
            depth.write(np.zeros(depth.shape, "f4"))
            draw()
            assert_allclose(depth.numpy()[0], expected, rtol=1e-5)


def loaded(daemon):
    return re.findall(r"LoadKernel\(.*\) = (0x\w+)", daemon.log)


def in_each_graph(daemon):
    graphs = re.findall(r"CreateGraph\((.*)\)", daemon.log)
    return [frozenset(re.findall(r"Launch (0x\w+)", graph)) for graph in graphs]


def in_last_graphs(daemon):
    """The kernels of a Ball's two graphs, which must be the same."""
    (kernels,) = set(in_each_graph(daemon)[-2:])
    return kernels


def test_no_frame_needs_the_compiler(start):
    daemon = start(*FLAGS, CXX="/nonexistent")
    with kiln.connect(daemon.address) as session:
        ball = Ball(session)
        ball.check()
        daemon.logged("its frames keep a general kernel, which is slower: CPU kernels need g")
        with pytest.raises(kiln.Error, match="CPU kernels need g") as caught:
            session.wait_for_kernels()
        assert caught.value.code == "FAILED_PRECONDITION"
        kiln.restart_adapter("cpu:0", daemon.address)
        ball.check()


@pytest.mark.parametrize(("adapters", "draws"), [("gpus", True), ("none", True), ("all", False)])
def test_a_frame_can_be_made_to_wait_for_its_own_kernels(start, adapters, draws):
    daemon = start("--wait-for-kernels", f"--specialize={adapters}", CXX="/nonexistent")
    with kiln.connect(daemon.address) as session:
        if draws:
            Ball(session).check()
            session.wait_for_kernels()
        else:
            with pytest.raises(kiln.Error, match="CPU kernels need g"):
                Ball(session).check()


def test_a_frames_own_kernels_take_over_once_a_load_would_hold_up_nobody(
    start, holding, eventually, tmp_path
):
    daemon = start(*FLAGS, KILN_CACHE_FOLDER=str(tmp_path))
    with kiln.connect(daemon.address) as session, kiln.connect(daemon.address) as neighbour:
        with holding(neighbour):
            ball = Ball(session)
            ball.check()
            general = in_last_graphs(daemon)
            early = loaded(daemon)
            used_bytes = session.statistics().used_bytes
            daemon.logged(rf"session {session.number}: compile of kernel")
            for _ in range(20):
                ball.check()
            assert loaded(daemon) == early

        # They may take over between the plain frame and the stored graph.
        eventually(lambda: ball.check() or in_each_graph(daemon)[-1] != general)
        session.wait_for_kernels()
        ball.check()
        own = in_last_graphs(daemon)
        assert own - general == set(loaded(daemon)) - set(early)
        assert len(own) == len(general)
        assert session.statistics().used_bytes == used_bytes

    # With them in the cache, the next daemon starts on them.
    daemon.process.terminate()
    daemon.process.wait()
    daemon = start(*FLAGS, KILN_CACHE_FOLDER=str(tmp_path))
    with kiln.connect(daemon.address) as session:
        ball = Ball(session)
        ball.check()
        session.wait_for_kernels()
        assert in_last_graphs(daemon) == set(loaded(daemon))
        assert session.statistics().compiles == 0
