"""One daemon hands its addresses to the next."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import kiln


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def worker_at(address):
    return kiln.list_adapters(address)[0].worker_process


def knock(address, stop):
    """Opens session after session. Returns the workers that served them."""
    workers = set()
    while not stop.is_set():
        with kiln.connect(address) as session:
            assert session.buffer([5]).numpy() == 5
            workers.add(session.adapter.worker_process)
    return workers


@pytest.mark.parametrize("by_signal", [False, True])
def test_an_upgrade_ends_no_session_and_turns_no_client_away(
    start, socket_path, eventually, by_signal
):
    tcp = free_address()
    flags = ["--listen", tcp, "--insecure", "--drain-timeout=600"]
    flags += ["--metrics-listen", free_address(), "--health-listen", free_address()]
    old = start(*flags)
    old_worker = worker_at(old.address)
    sessions = [
        kiln.connect(old.address),
        kiln.connect(old.address, shared_memory=False),
        kiln.connect(tcp),
    ]
    buffers = [session.buffer([1, 2]) for session in sessions]

    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        knocking = pool.submit(knock, old.address, stop)
        try:
            new = start(*flags, "--standby", until="standing by")
            assert worker_at(old.address) == old_worker
            assert (
                start(*flags, "--standby", until="another daemon is standing by").process.wait()
                == 1
            )
            if by_signal:
                old.process.terminate()
            else:
                drained = old.ask("drain")
                assert (drained["has_successor"], drained["addresses"]) == (
                    True,
                    [f"{old.address}.old1"],
                )
            new.logged("listening on")
            old.logged("draining")
        finally:
            stop.set()
    assert knocking.result() == {old_worker, worker_at(new.address)}
    assert worker_at(tcp) == worker_at(new.address) != old_worker

    # The old daemon is whole: it can even replace its worker.
    kiln.restart_adapter("cpu:0", f"{old.address}.old1")
    eventually(lambda: kiln.list_adapters(f"{old.address}.old1")[0].restarts)
    for session, buffer in zip(sessions, buffers, strict=True):
        assert old.process.poll() is None
        assert buffer.numpy().tolist() == [1, 2]
        session.close()
    assert old.process.wait() == 0
    assert {path.name for path in socket_path.parent.iterdir() if path.is_socket()} == {
        "kiln.sock",
        "kiln.sock.local",
    }
    assert kiln.connect(new.address).uses_shared_memory


def test_the_next_daemon_shows_a_draining_ones_sessions(start, eventually):
    old = start()
    session = kiln.connect(old.address, name="long run")
    buffer = session.buffer(shape=8 << 20, dtype="u1")
    new = start("--standby", until="standing by")
    old.run("drain")
    new.logged("listening on")

    (listed,) = eventually(lambda: kiln.list_sessions(new.address))
    assert (listed.name, listed.draining_at) == ("long run", f"{old.address}.old1")
    load = kiln.list_adapters(new.address)[0].load
    assert (load.sessions, load.device_bytes >= buffer.shape[0]) == (1, True)
    assert "1 (draining)  long run" in new.run("top", "--count=1").stdout
    session.close()
    eventually(lambda: not kiln.list_sessions(new.address))


def test_a_drained_daemon_frees_its_address_for_a_later_one(start):
    first = start()
    session = kiln.connect(first.address)
    assert first.ask("drain") == {
        "sessions": 1,
        "addresses": [f"{first.address}.old1"],
        "has_successor": False,
    }
    with pytest.raises(kiln.Error, match="stopping"):
        kiln.connect(first.address)

    second = start()
    later = kiln.connect(second.address)
    assert f"{first.address}.old2" in second.run("drain", "--timeout=0.1").stdout
    assert second.process.wait() == 0
    with pytest.raises(kiln.Error, match="stopping"):
        later.wait()

    assert session.buffer([3]).numpy() == 3
    session.close()
    assert first.process.wait() == 0


def test_a_standby_follows_a_daemon_that_dies_and_can_be_stopped(start):
    first = start("--standby")
    idle = start("--standby", until="standing by")
    idle.process.terminate()
    assert idle.process.wait() == 0
    assert kiln.connect(first.address).uses_shared_memory

    second = start("--standby", until="standing by")
    first.process.kill()
    second.logged("listening on")
    assert kiln.connect(second.address).buffer([3]).numpy() == 3


def test_a_daemon_that_is_stopping_hands_over_to_a_later_standby(start):
    first = start("--drain-timeout=600")
    session = kiln.connect(first.address)
    first.process.terminate()
    first.logged("draining")
    assert kiln.connect(start("--standby").address).number == 1
    assert session.buffer([3]).numpy() == 3


def test_a_standby_that_could_not_serve_exits_before_it_is_ready(start, tmp_path):
    first = start()
    (tmp_path / "pem").write_text("no PEM")
    tls = ["--tls-certificate", tmp_path / "pem", "--tls-key", tmp_path / "pem"]
    for flags, cause in [
        (tls, "--tls-certificate holds no certificate"),
        (["--start-timeout=0.001", "--max-restart-delay=0"], "needs an adapter that works"),
    ]:
        standby = start("--standby", *flags, until=cause)
        assert standby.process.wait() == 1
        assert "standing by" not in standby.log
    assert kiln.connect(first.address).uses_shared_memory


def test_a_standby_does_not_wait_for_ever_for_another_programs_port(start):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = f"127.0.0.1:{other.getsockname()[1]}"
        standby = start("--standby", "--metrics-listen", port, until=f"cannot listen on {port}")
        assert standby.process.wait() == 1
