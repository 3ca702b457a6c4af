"""A real Ray cluster that stays on loopback."""

import contextlib
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

# Ray reads these as it is imported, and its nodes inherit them.
os.environ |= {
    # Despite its name, on any system this has Ray use loopback, and not look for a route outside.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Has Ray blank CUDA_VISIBLE_DEVICES where no GPU is reserved. The machine's own stay unused.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
    "CUDA_VISIBLE_DEVICES": "99",
    "HIP_VISIBLE_DEVICES": "99",
    # Shares import the tests' functions.
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]]),
}

import ray
from ray.cluster_utils import Cluster

# Ray asks the cloud's metadata server about any TPU that it finds, unless it is given their number.
_NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 0, "num_gpus": 0, "resources": {"TPU": 0}}
_QUICK_TO_MISS_A_NODE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    """The head node, to which this process is connected."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        # Even with the dashboard and statistics off, this process asks metadata servers which cloud
        # it is in, and reports that statistics are off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        # A token keeps the machine's other users out. Ray would leave its own in the home folder.
        token = Path(folder, "token")
        token.write_text(os.urandom(32).hex())
        patch.setenv("RAY_AUTH_TOKEN_PATH", str(token))
        patch.setenv("RAY_TMPDIR", folder)
        nodes = Cluster()
        try:
            nodes.add_node(
                include_dashboard=False,
                no_monitor=True,
                _system_config=_QUICK_TO_MISS_A_NODE,
                **_NODE,
            )
            nodes.connect()
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


@pytest.fixture
def kill_second_node(cluster: Cluster) -> Callable[[], None]:
    """Sees that there is a node with the label `role=second`, and gives what kills it."""
    if not cluster.worker_nodes:
        cluster.add_node(labels={"role": "second"}, **_NODE)
    (node,) = cluster.worker_nodes

    def kill() -> None:
        # Ray's workers would outlive their raylet for a moment, as they would not their machine.
        (raylet,) = node.all_processes["raylet"]
        workers = _children(raylet.process.pid)
        cluster.remove_node(node, allow_graceful=False)
        for worker in workers:
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)

    return kill


def _children(parent: int) -> list[int]:
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            if f"\nPPid:\t{parent}\n" in status.read_text():
                children.append(int(status.parent.name))
    return children
