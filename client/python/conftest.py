"""One daemon for all the tests, and sessions on it over both transports."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from numpy.typing import ArrayLike

import kiln

SAXPY = """
[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, uniform float a, uniform uint n,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  if (id.x < n) y[id.x] += a * x[id.x];
}"""


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "new_numpy: it uses what the least NumPy lacks")
    # A shell starts its background jobs with Ctrl-C ignored, and some tests wait for one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Bazel names it by a relative path, and some tests change their folder.
    if daemon := os.environ.get("KILN_DAEMON"):
        os.environ["KILN_DAEMON"] = str(Path(daemon).absolute())


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("new_numpy") and np.lib.NumpyVersion(np.__version__) < "2.3.0":
        pytest.skip("this NumPy's conversions may take no copy=, and give read-only views")


@pytest.fixture(scope="session")
def kiln_daemon() -> Iterator[kiln.LocalDaemon]:
    with kiln.LocalDaemon(["--backends", "cpu", "--listen", "127.0.0.1:0", "--insecure"]) as daemon:
        yield daemon


@pytest.fixture
def remote(kiln_daemon: kiln.LocalDaemon) -> Iterator[kiln.Session]:
    with kiln.connect(kiln_daemon.tcp_address) as session:
        yield session


@pytest.fixture(params=["kiln_session", "remote"])
def session(request: pytest.FixtureRequest) -> kiln.Session:
    chosen: kiln.Session = request.getfixturevalue(request.param)
    assert chosen.uses_shared_memory == (request.param == "kiln_session")
    return chosen


@pytest.fixture
def saxpy(session: kiln.Session) -> kiln.Kernel:
    return session.compile(SAXPY, entry="saxpy")


@pytest.fixture
def worker_stopped(
    kiln_daemon: kiln.LocalDaemon,
) -> Callable[[], contextlib.AbstractContextManager[None]]:
    """Within its `with` block, every wait is endless."""

    @contextlib.contextmanager
    def stopped() -> Iterator[None]:
        worker = kiln.list_adapters(kiln_daemon.address)[0].worker_process
        assert worker > 0
        os.kill(worker, signal.SIGSTOP)
        try:
            while ") T " not in Path(f"/proc/{worker}/stat").read_text():
                os.sched_yield()
            yield
        finally:
            os.kill(worker, signal.SIGCONT)

    return stopped


@pytest.fixture(scope="session")
def gpu_daemon() -> Iterator[kiln.LocalDaemon]:
    with kiln.LocalDaemon() as daemon:
        if not any(adapter.backend == "cuda" for adapter in kiln.list_adapters(daemon.address)):
            pytest.skip("there is no NVIDIA GPU")
        yield daemon


@pytest.fixture
def gpu(gpu_daemon: kiln.LocalDaemon) -> Iterator[kiln.Session]:
    with kiln.connect(gpu_daemon.address, "cuda") as session:
        yield session


@pytest.fixture
def torch(gpu_daemon: kiln.LocalDaemon) -> ModuleType:
    module: ModuleType = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    return module


@pytest.fixture
def cupy(gpu_daemon: kiln.LocalDaemon) -> ModuleType:
    module: ModuleType = pytest.importorskip("cupy")
    return module


@pytest.fixture
def from_above(kiln_session: kiln.Session) -> Callable[..., dict[str, np.ndarray]]:
    """What rays down from a height of 10 meet of a model, at each of some points x, y."""

    def look(model: kiln.Model, points: ArrayLike) -> dict[str, np.ndarray]:
        rows = np.asarray(points, np.float32)
        scene = kiln_session.scene(worlds=len(rows), bodies=1)
        scene.add_model(model, label_per_part=True)
        scene.poses.write(np.array([[(x, y, 10, 1, 0, 0, 0)] for x, y in rows], np.float32))
        outputs = "albedo", "depth", "normal", "label"
        frame = scene.add_camera(1, 1, body=0, outputs=outputs, mipmaps=False).render()
        seen = {name: frame[name].numpy()[:, 0, 0] for name in outputs}
        return seen | {"height": np.where(seen["depth"] > 0, 10 - seen["depth"], np.nan)}

    return look
