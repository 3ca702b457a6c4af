"""What a program keeps of its frames."""

import os
import signal
import time

import numpy as np
import pytest
import torch

import kiln

SPIN = """
[shader("compute")] [numthreads(1, 1, 1)]
void spin(uniform uint turns, RWStructuredBuffer<uint> flag) {
  uint stop = 0;
  for (uint i = 0; i < turns && stop == 0; ++i) InterlockedOr(flag[0], 0, stop);
}"""


class Lift:
    """One pixel that looks down at a plane, whose depth tells the frames apart."""

    def __init__(self, session):
        self.session = session
        self.scene = session.scene(bodies=1)
        self.scene.add_plane(body=0)
        self.camera = self.scene.add_camera(1, 1, outputs=("depth",))
        self.draw(1).wait()

    def move_to(self, depth):
        self.scene.poses.write([[(0, 0, -depth, 1, 0, 0, 0)]])

    def draw(self, depth):
        self.move_to(depth)
        return self.camera.render()

    def delay(self, turns):
        flag = self.session.buffer(shape=1, dtype="u4")
        self.session.dispatch(self.session.compile(SPIN), 1, {"turns": turns, "flag": flag})


@pytest.mark.parametrize(
    "keep",
    [
        torch.from_dlpack,
        np.from_dlpack,
        pytest.param(lambda output: np.asarray(output, copy=False), marks=pytest.mark.new_numpy),
    ],
)
def test_a_replay_buffer_holds_each_frame(kiln_session, keep):
    lift, random = Lift(kiln_session), np.random.default_rng(0)
    replay = {}
    for step in range(1, 200):
        replay[step] = keep(lift.draw(step)["depth"])
        if step % 3 == 0:  # The memory of those that go is used again.
            del replay[random.choice(list(replay))]
    kiln_session.close()
    assert {step: depth.item() for step, depth in replay.items()} == {step: step for step in replay}


def test_a_loop_of_exports_takes_no_more_memory(kiln_session):
    lift, used_bytes = Lift(kiln_session), set()
    for step in range(1, 20):
        depth = torch.from_dlpack(lift.draw(step)["depth"])
        if step > 2:
            used_bytes.add(kiln_session.statistics().used_bytes)
    assert (depth.item(), len(used_bytes)) == (19, 1)


def test_a_view_of_the_outputs_shows_each_frame_without_a_wait(kiln_session):
    lift = Lift(kiln_session)
    view = torch.from_dlpack(lift.camera.outputs["depth"])
    for depth in (2, 3):
        lift.delay(10_000_000)
        lift.draw(depth)
        assert view.item() == depth


def test_a_captured_frame_is_kept_by_its_copy(kiln_session):
    lift = Lift(kiln_session)
    with kiln_session.capture() as step:
        frame = lift.camera.render()
    copies = []
    for depth in (2, 3):
        lift.move_to(depth)
        step.launch()
        copies.append(frame.copy())
    with pytest.raises(kiln.Error, match=r"frame\.copy\(\).*sensor\.outputs"):
        torch.from_dlpack(frame["depth"])
    assert [torch.from_dlpack(each["depth"]).item() for each in copies] == [2, 3]
    assert [each.numbers.numpy().item() for each in copies] == [2, 3]
    assert torch.from_dlpack(frame["depth"].__dlpack__(copy=True)).item() == 3


def test_several_sensors_are_drawn_in_one_call(session):
    near, far = Lift(session), Lift(session)
    near.move_to(2)
    far.move_to(7)
    frames = session.render([near.camera, far.camera], indices=[0])
    assert [frame["depth"].numpy().item() for frame in frames] == [2, 7]
    assert session.render([]) == []


def test_a_fault_loses_a_frame_but_no_write(kiln_daemon, session):
    def listing():
        return kiln.list_adapters(kiln_daemon.address)[0]

    lift = Lift(session)
    tiles = session.texture(shape=(4, 4), levels="all")
    rows = session.buffer(shape=(3, 2))
    lift.delay(2_000_000_000)
    frame = lift.draw(5)
    download = frame["depth"].numpy_async()
    tiles.write(np.full((4, 4), 3, "f4"))
    assert rows.write([[1, 2]], indices=[1]) is None
    command = rows[2:].write(rows[1:2])
    session.statistics()  # The worker has now taken all of that.
    before = listing()
    os.kill(before.worker_process, signal.SIGKILL)
    while listing().restarts == before.restarts:
        time.sleep(0.005)

    assert command.number in session.resume()
    depth = frame["depth"]
    for read in (depth.numpy, depth.numpy_async, download.wait, frame.copy, frame.poses.numpy):
        with pytest.raises(kiln.Error, match="lost"):
            read()
    assert lift.camera.render()["depth"].numpy().item() == 5
    assert (tiles.numpy() == 3).all()
    assert rows.numpy().tolist() == [[0, 0], [1, 2], [0, 0]]


def test_a_frame_that_failed_never_reads_as_the_one_before(session):
    lift, side = Lift(session), session.stream()
    flag = session.buffer(shape=1, dtype="u4")
    session.dispatch(session.compile(SPIN), 1, {"turns": 2_000_000_000, "flag": flag})
    lift.draw(2)
    refused = lift.camera.render(stream=side)  # The sensor is busy on its first stream.
    session.fill(flag, 1, stream=side)
    for _ in range(2):
        with pytest.raises(kiln.Error, match="stream"):
            refused["depth"].numpy()
