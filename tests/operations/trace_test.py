"""`kiln trace`, and the ranges that profilers see."""

import contextlib
import itertools
import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import kiln

PROFILER = str(Path("tests/doubles/libfake_profiler.so").absolute())
ADD = """
[shader("compute")] [numthreads(64, 1, 1)]
void add(uint3 id : SV_DispatchThreadID, uniform int amount, RWStructuredBuffer<int> x) {
  x[id.x] += amount;
}"""


def timestamps(session):
    return session.statistics().driver_calls["RecordTimestamp"]


@contextlib.contextmanager
def tracing(daemon, session, file, eventually):
    command = [
        "./kiln",
        "trace",
        "--seconds=3",
        "--json",
        "--out",
        file,
        "--address",
        daemon.address,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:
        before = timestamps(session)
        eventually(lambda: session.buffer([1]).numpy() and timestamps(session) > before)
        yield
        assert json.load(recorder.stdout)["dropped"] == 0
    assert recorder.returncode == 0


def test_a_trace_shows_requests_compiles_and_each_streams_work(start, eventually, tmp_path):
    daemon = start()
    session = kiln.connect(daemon.address, name='my "run"')
    add = session.compile(ADD)
    x = session.buffer(shape=(1 << 20,), dtype="i4", label="x")
    side = session.stream(label="side")
    with session.capture(label="tick") as tick:
        session.dispatch(add, threads=64, args={"amount": 1, "x": x}, label="first")
    with session.capture(label="long") as long:
        for _ in range(300):
            session.dispatch(add, threads=64, args={"amount": 1, "x": x})
    scene = session.scene()
    scene.add_plane()
    camera = scene.add_camera(4, 4, position=(0, 0, 2), outputs="depth")
    camera.render().wait()
    assert timestamps(session) == 0

    with tracing(daemon, session, tmp_path / "trace.json", eventually):
        assert "another trace" in daemon.run("trace", "--out", tmp_path / "second", status=1).stderr
        session.compile(ADD)
        x.write(np.full(4, 7, "i4"), offset=0)
        tick.launch()
        long.launch().wait()
        started = time.monotonic_ns()
        args = {"amount": 1, "x": x}
        ticket = session.dispatch(
            add, threads=1 << 20, args=args, stream=side, label="big", timed=True
        )
        device_ns, ended = ticket.wait().device_ns, time.monotonic_ns()
        assert camera.render()["depth"].numpy() == pytest.approx(2)
        with kiln.connect(daemon.address, name="brief") as brief:
            brief.wait()
    assert x.numpy()[[0, 4, 64]].tolist() == [309, 302, 1]

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    titles = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    assert titles[1, 0] == r"""session 1 'my \"run\"' on cpu:0, of """ + session.tenant
    assert titles[2, 0] == f"session 2 'brief' on cpu:0, of {session.tenant}"
    spans = [event for event in events if event["ph"] == "X"]
    shown = {(titles[span["pid"], span["tid"]], span["cat"], span["name"]): span for span in spans}
    assert shown.keys() >= {
        ("requests", "request", "create_kernel"),
        ("requests", "request", "submit"),
        ("compiles", "compile", "cache hit for kernel 'add'"),
        ("default stream", "copy", "write to buffer 'x'"),
        ("default stream", "kernel", "kernel 'add' of step 'first' in graph 'tick'"),
        ("default stream", "graph", "graph 'long'"),
        ("default stream", "kernel", "kernel 'draw'"),
    }
    big = shown["stream 'side'", "kernel", "kernel 'add' of step 'big'"]
    assert 0 < big["dur"] * 1e3 <= device_ns
    assert started <= big["ts"] * 1e3 <= (big["ts"] + big["dur"]) * 1e3 <= ended
    for row in titles:
        for first, second in itertools.pairwise(s for s in spans if (s["pid"], s["tid"]) == row):
            assert first["ts"] + first["dur"] <= second["ts"] + 0.01

    before = timestamps(session)
    tick.launch().wait()
    assert timestamps(session) == before


def test_a_trace_that_cannot_be_had_is_refused_at_once(start, tmp_path):
    daemon = start()
    assert "at most 60" in daemon.run("trace", "--seconds=61", status=2).stderr
    said = daemon.run("trace", "--seconds=60", "--out", tmp_path / "no" / "file", status=1).stderr
    assert "cannot write" in said
    assert daemon.ask("trace", "--seconds=0.01", "--out", tmp_path / "empty")["spans"] == 0
    assert json.loads((tmp_path / "empty").read_text())["traceEvents"] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_trace_ends_with_its_command_and_spares_the_last(start, eventually, tmp_path, ending):
    daemon = start()
    session = kiln.connect(daemon.address)
    file = tmp_path / "trace.json"
    file.write_text("earlier")

    def is_traced():
        before = timestamps(session)
        session.buffer([1]).numpy()
        return timestamps(session) > before

    command = ["./kiln", "trace", "--seconds=60", "--out", file, "--address", daemon.address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        assert "recording" in recorder.stderr.readline()
        eventually(is_traced)
        recorder.send_signal(ending)
    assert file.read_text() == "earlier"
    assert ending == signal.SIGKILL or list(tmp_path.iterdir()) == [file]

    eventually(lambda: not is_traced())
    daemon.run("trace", "--seconds=0.01", "--out", file)
    assert "traceEvents" in json.loads(file.read_text())
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("variable", ["NVTX_INJECTION64_PATH", "LD_PRELOAD"])
def test_a_profiler_sees_labels_as_ranges(start, variable):
    daemon = start(**{variable: PROFILER})
    with kiln.connect(daemon.address) as session:
        x = session.buffer(shape=(64,), dtype="i4", label="x")
        args = {"amount": 1, "x": x}
        session.dispatch(session.compile(ADD), threads=64, args=args, label="update").wait()
        assert timestamps(session) == 0
    assert "push fill of buffer 'x'\npop\npush kernel 'add' of step 'update'\npop\n" in daemon.log
