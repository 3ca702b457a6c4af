"""Metrics, health, `kiln top`, `kiln sessions` and `kiln doctor`."""

import http.client
import json
import os
import pty
import re
import signal
import subprocess
import termios
from pathlib import Path

import numpy as np
import pytest

import kiln

EMPTY = '[shader("compute")] [numthreads(1, 1, 1)] void nothing() {}'


def scrape(daemon):
    """Each series' value, by its name and its labels other than the adapter."""
    connection = http.client.HTTPConnection(daemon.logged("http://(.*)/metrics")[1])
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    lines = re.sub(r'{adapter="cpu:0"}|adapter="cpu:0",', "", text).splitlines()
    series = [line.rsplit(" ", 1) for line in lines if line.startswith("kiln_")]
    return {name: float(value) for name, value in series}


def test_metrics_follow_the_work_and_outlive_the_worker(start, holding, eventually, tmp_path):
    daemon = start(
        "--metrics-listen=127.0.0.1:0",
        "--max-sessions=1",
        "--memory-limit=64MiB",
        f"--cache-folder={tmp_path}",
    )
    documented = set(re.findall(r"`(kiln_\w+)`", Path("docs/operations.md").read_text()))
    assert {name.partition("{")[0] for name in scrape(daemon)} == documented

    session = kiln.connect(daemon.address)
    buffer = session.buffer(np.ones(1 << 20, "f4"))
    session.wait()
    found = scrape(daemon)
    assert found["kiln_copy_seconds_total"] > 0 == found["kiln_kernel_seconds_total"]
    assert found['kiln_pooled_bytes{heap="device"}'] == session.statistics().pooled_bytes >= 4 << 20

    kernels = [session.compile(EMPTY), session.compile(EMPTY)]
    with pytest.raises(kiln.Error):
        session.buffer(shape=(1 << 30,), dtype="u1")
    with pytest.raises(kiln.Error):
        kiln.connect(daemon.address)
    with holding(session):
        session.dispatch(kernels[0], threads=1)
        eventually(lambda: scrape(daemon)["kiln_queued_submissions"] == 2)
    session.wait()
    before = scrape(daemon)
    assert before["kiln_kernel_seconds_total"] > 0

    worker = kiln.list_adapters(daemon.address)[0].worker_process
    os.kill(worker, signal.SIGSTOP)
    assert scrape(daemon) == before
    os.kill(worker, signal.SIGKILL)
    daemon.logged("killed by SIGKILL")
    session.compile(EMPTY)
    assert buffer.numpy().all()
    found = scrape(daemon)
    assert found["kiln_requests_total"] > before["kiln_requests_total"]
    assert found.items() >= {
        "kiln_adapter_up": 1,
        "kiln_sessions": 1,
        "kiln_queued_submissions": 0,
        "kiln_worker_restarts_total": 1,
        "kiln_compiles_total": 2,
        'kiln_cache_hits_total{cache="memory"}': 1,
        'kiln_cache_hits_total{cache="disk"}': 1,
        'kiln_refused_requests_total{code="RESOURCE_EXHAUSTED"}': 1,
        'kiln_refused_callers_total{code="RESOURCE_EXHAUSTED"}': 1,
    }.items()  # fmt: skip

    tenant = f'{{tenant="{session.tenant}"}}'
    assert found[f"kiln_tenant_kernel_seconds_total{tenant}"] == found["kiln_kernel_seconds_total"]

    session.close()
    eventually(lambda: scrape(daemon)["kiln_sessions"] == 0)
    assert scrape(daemon)[f"kiln_tenant_peak_bytes{tenant}"] >= 4 << 20
    load = kiln.list_adapters(daemon.address)[0].load
    assert (load.device_bytes, load.refusals) == (0, {"RESOURCE_EXHAUSTED": 1})
    with kiln.connect(daemon.address):
        assert kiln.list_sessions(daemon.address)[0].kernel_ns == 0


def test_the_port_for_health_has_nothing_else(start):
    address = start("--health-listen=127.0.0.1:0").logged("health is at (.*)")[1]

    def call(method, request="{}"):
        command = ["grpcurl", "-plaintext", "-d", request, address, method]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    for service in ("", "cpu:0"):
        assert (
            '"SERVING"' in call("grpc.health.v1.Health/Check", f'{{"service": "{service}"}}').stdout
        )
    assert "Unimplemented" in call("kiln.v1.Adapters/ListAdapters").stderr


def test_top_and_sessions_show_who_holds_what_and_who_waits(start, holding, eventually):
    daemon = start("--session-queue-limit=3000")
    idle = kiln.connect(daemon.address, name="idle \x1b[2J")
    busy = kiln.connect(daemon.address, name="busy", shared_memory=False)
    kept = idle.buffer(shape=(8 << 20,), dtype="u1")
    local = kiln.connect(daemon.address, name="local")
    nothing = local.compile(EMPTY)
    with holding(local):
        eventually(lambda: kiln.list_sessions(daemon.address)[2].activity == "running")
        shown = daemon.run("top", "--count=1").stdout
        assert re.search(r"cpu:0 +serving +3 ", shown)
        rows = shown.splitlines()[4:7]
        assert re.fullmatch(
            rf"3 +local +cpu:0 +\S+ +{os.getpid()} .* running: kernel 'hold' for .* s", rows[0]
        )
        assert re.fullmatch(
            r"1 +idle \\x1b\[2J .* 8 MiB +0 MiB +0 MiB +0 +0% +0% +0 +idle", rows[1]
        )

        for _ in range(10):
            local.dispatch(nothing, threads=1)
        eventually(lambda: "queue full: kernel 'hold'" in daemon.run("sessions").stdout)
    views = daemon.run("top", "--json", "--count=2", "--interval=0.01").stdout.splitlines()
    assert [len(json.loads(view)["sessions"]) for view in views] == [3, 3]
    assert json.loads(views[0])["adapters"][0]["load"]["device_bytes"] >= kept.shape[0]

    assert daemon.ask("sessions", "end", busy.number) == {"ended": 2}
    with pytest.raises(kiln.Error, match="operator"):
        busy.wait()
    assert [each["name"] for each in daemon.ask("sessions")["sessions"]] == [
        "idle \x1b[2J",
        "local",
    ]
    assert "no session 2" in daemon.run("sessions", "end", 2, status=1).stderr


def test_top_fits_a_terminal(start):
    daemon = start()
    sessions = [kiln.connect(daemon.address) for _ in range(5)]
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (6, 80))
    subprocess.check_call(
        ["./kiln", "top", "--count=1", "--address", daemon.address], stdout=terminal
    )
    shown = os.read(screen, 1 << 16).decode()
    assert shown.startswith("\x1b[H")
    assert shown.count("\n") == 5 < 4 + len(sessions)


def test_an_operators_command_starts_no_daemon(socket_path):
    environment = os.environ | {"XDG_RUNTIME_DIR": str(socket_path.parent)}
    for command in ("top", "sessions", "trace", "drain"):
        result = subprocess.run(
            ["./kiln", command], env=environment, capture_output=True, check=False
        )
        assert (result.returncode, b"no kilnd serves" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("environment", "status", "expected"),
    [
        ({}, 0, {"daemon": "missing", "cpu:0 renderer": "ok", "cpu:0 kernels": "ok"}),
        ({"CXX": "/nonexistent"}, 0, {"cpu:0 renderer": "ok", "cpu:0 kernels": "missing"}),
        ({"KILN_HIP_LIBRARY": "/nonexistent"}, 0, {"hip": "missing", "opencl": "missing"}),
        ({"KILN_DAEMON": "/nonexistent"}, 1, {"kilnd": "problem"}),
        ({"KILN_ADDRESS": "unix:///nonexistent"}, 1, {"daemon": "problem"}),
    ],
)
def test_the_doctor_says_what_is_missing_and_what_to_do(socket_path, environment, status, expected):
    environment = os.environ | environment | {"XDG_RUNTIME_DIR": str(socket_path.parent)}
    result = subprocess.run(
        ["./kiln", "doctor", "--json"], env=environment, capture_output=True, check=False
    )
    findings = json.loads(result.stdout)["findings"]
    assert {each["subject"]: each["state"] for each in findings}.items() >= expected.items()
    assert all(bool(each["advice"]) == (each["state"] != "ok") for each in findings)
    assert result.returncode == status
