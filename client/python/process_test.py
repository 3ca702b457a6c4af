"""Threads, signals, forks, deaths and exits."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

import kiln


def test_threads_share_a_session(session, saxpy):
    def work(factor):
        x = session.buffer(np.ones(50_000, "f4"))
        for _ in range(10):
            with session.buffer(shape=x.shape) as y:
                session.dispatch(saxpy, 50_000, {"a": factor, "n": 50_000, "x": x, "y": y})
                assert (y.numpy() == factor).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("wait", ["ticket", "session", "read", "write", "create"])
def test_ctrl_c_ends_a_wait_and_leaves_the_session_usable(session, worker_stopped, wait):
    data = np.ones(16 << 20, "i4")
    small, large = session.buffer([7], dtype="i4"), session.buffer(shape=data.shape, dtype="i4")
    call = {
        "ticket": lambda: session.fill(small, 7).wait(),
        "session": session.wait,
        "read": large.numpy,
        "write": lambda: large.write(data),
        "create": session.stream,
    }[wait]

    def interrupted():
        # The other thread can send it only if the wait has let go of the GIL.
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        call()

    with worker_stopped(), pytest.raises(KeyboardInterrupt):
        interrupted()
    assert small.numpy() == 7


def test_aborting_ends_the_wait_of_another_thread(kiln_session, worker_stopped):
    with worker_stopped(), ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(kiln_session.wait)
        kiln_session.abort()
        with pytest.raises(kiln.Error, match="closed"):
            waiting.result()


ENDLESS = """
[shader("compute")] [numthreads(1, 1, 1)]
void endless(RWStructuredBuffer<uint> started) {
  for (uint before = 0; before != 2;) InterlockedOr(started[0], 1, before);
}"""


def test_a_session_resumes_after_its_worker_is_killed(kiln_daemon, kiln_session):
    kept, started = kiln_session.buffer([1, 2]), kiln_session.host_buffer(shape=1, dtype="u4")
    view = kept.__array__(copy=False)
    ticket = kiln_session.dispatch(kiln_session.compile(ENDLESS), 1, {"started": started})
    while not started.array[0]:
        assert not ticket.done()
    worker = kiln.list_adapters(kiln_daemon.address)[0].worker_process
    assert worker > 0
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(kiln.Error) as failure:
        ticket.wait()
    assert failure.value.code == "ABORTED"
    assert ticket.number in kiln_session.resume()
    view[0] = 5
    assert kept.numpy().tolist() == [5, 2]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_the_session_alone_and_connects_again(kiln_daemon, session):
    buffer = session.buffer([1, 2])

    def child():
        with pytest.raises(kiln.Error, match="connect again after a fork"):
            buffer.numpy()
        buffer.release()
        session.close()
        kiln_daemon.close()
        assert kiln.connect(kiln_daemon.address).buffer([3]).numpy() == 3

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert buffer.numpy().tolist() == [1, 2]


ABSENT = """
import os, kiln
def look():
    try:
        kiln.connect("unix:///tmp/no/such/kiln.sock")
    except kiln.Error as error:
        print(error.code, flush=True)
look()
if os.fork() == 0:
    look()
else:
    os.wait()
"""


def test_a_fork_can_look_for_a_daemon_that_its_parent_did_not_find():
    output = subprocess.check_output([sys.executable, "-c", ABSENT], text=True, timeout=60)
    assert output.split() == ["UNAVAILABLE"] * 2


class Counter(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 9, (2,), np.int32)
    action_space = gymnasium.spaces.Discrete(10)

    def __init__(self, address):
        self.session = kiln.connect(address)
        self.state = self.session.buffer(shape=2, dtype="i4")

    def reset(self, *, seed=None, options=None):
        return self.state.numpy(), {}

    def step(self, action):
        self.session.fill(self.state, action)
        return self.state.numpy(), 0.0, False, False, {}

    def close(self):
        self.session.close()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_gymnasiums_forked_vector_env(kiln_daemon):
    envs = gymnasium.vector.AsyncVectorEnv(
        [lambda: Counter(kiln_daemon.address)] * 2, context="fork"
    )
    try:
        envs.reset()
        assert envs.step([3, 4])[0].tolist() == [[3, 3], [4, 4]]
    finally:
        envs.close()


EXIT = """
import sys, threading, numpy as np, kiln
daemon = kiln.LocalDaemon(["--backends", "cpu"])
sessions = [kiln.connect(address) for address in sys.argv[1:]]
buffers = [session.buffer(shape=1 << 16) for session in sessions]
views = np.from_dlpack(buffers[0]), buffers[0].__dlpack__(), sessions[1].host_buffer([1]).array
started = threading.Barrier(3)
def work(session):
    started.wait()
    while True:
        session.buffer(shape=1 << 16).numpy()
for session in sessions:
    threading.Thread(target=work, args=[session], daemon=True).start()
started.wait()
buffers[1].numpy()
"""


def test_exit_with_live_objects_and_threads_is_silent(kiln_daemon):
    command = [sys.executable, "-c", EXIT, kiln_daemon.address, kiln_daemon.tcp_address]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_daemon_lists_its_adapters_warns_of_the_cpu_and_ends(monkeypatch):
    with kiln.LocalDaemon(["--backends", "cuda,cpu"]) as daemon:
        assert kiln.list_adapters(daemon.address)[-1].backend == "cpu"
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setenv("KILN_ADDRESS", daemon.address)
        with pytest.warns(kiln.KilnWarning, match="using the CPU"):
            assert kiln.connect().adapter.state == "serving"
    with pytest.raises(kiln.Error) as failure:
        kiln.connect()
    assert failure.value.code == "UNAVAILABLE"


@pytest.mark.skipif("KILN_DAEMON" not in os.environ, reason="a wheel has its own daemon")
def test_a_missing_daemon_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("KILN_DAEMON")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(kiln.Error, match="there is no kilnd"):
        kiln.LocalDaemon()


def test_a_pickled_daemon_has_the_address_and_does_not_own_it(kiln_daemon):
    with pickle.loads(pickle.dumps(kiln_daemon)) as copied:
        assert copied.address == kiln_daemon.address
    assert kiln.list_adapters(copied.address)[0].state == "serving"


def test_connecting_to_a_daemon_object_points_to_its_address(kiln_daemon):
    with pytest.raises(kiln.InvalidArgumentError, match=r"give daemon\.address"):
        kiln.connect(kiln_daemon)
