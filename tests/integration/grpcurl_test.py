"""Runs the shell lines of docs/grpc.md, and other calls that only plain gRPC can make."""

import base64
import json
import os
import re
import shutil
import signal
import stat
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

KILND = str(Path("kilnd").absolute())


def start_daemon(*flags, program=KILND, backends="cpu"):
    command = [program, "--backends", backends, "--drain-timeout", "0", *flags]
    daemon = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    for line in daemon.stderr:
        if match := re.search("listening on (.*)", line):
            return daemon, match[1]
    raise AssertionError("the daemon did not start")


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder, "kiln.sock")


@pytest.fixture
def address(socket_path):
    daemon, listening = start_daemon("--listen", f"unix://{socket_path}")
    yield listening
    daemon.terminate()
    daemon.communicate(timeout=30)
    assert daemon.returncode == 0


def grpcurl(address, method, requests, *flags):
    command = ["grpcurl", "-plaintext", *flags, "-d", "@", address, f"kiln.v1.{method}"]
    return subprocess.run(
        command, input=requests, capture_output=True, text=True, timeout=60, check=False
    )


def call(address, method, **request):
    result = grpcurl(address, method, json.dumps(request))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(address, method, **request):
    result = grpcurl(address, method, json.dumps(request))
    assert result.returncode != 0, result.stdout
    return " ".join(result.stderr.split())


def health_command(address, method, service):
    request = json.dumps({"service": service})
    return ["grpcurl", "-plaintext", "-d", request, address, f"grpc.health.v1.Health/{method}"]


def health(address, service=""):
    return json.loads(subprocess.check_output(health_command(address, "Check", service)))["status"]


def test_the_documented_lines(address):
    script = "".join(re.findall("```sh\n(.*?)```", Path("docs/grpc.md").read_text(), re.DOTALL))
    output = subprocess.check_output(
        ["bash", "-euo", "pipefail", "-c", script],
        env=os.environ | {"KILN_ADDRESS": address},
        text=True,
    )
    assert '"backend": "cpu"' in output
    assert '"status": "SERVING"' in output
    assert int(re.search(r'"device_ns": "(\d+)"', output)[1]) > 0
    rows = [line.split() for line in output.splitlines()]
    assert ["10", "20", "30", "40"] in rows
    assert ["2", "2", "2", "2"] in rows
    ranges = next(row for row in reversed(rows) if row not in ([], ["{}"]))
    assert list(map(float, ranges)) == pytest.approx([2, 4])


def test_ray_queries_read_what_is_uploaded(address):
    session = call(address, "Device/OpenSession")["session"]

    def in_session(method, **request):
        return call(address, method, session=session, **request)

    scene = in_session("Render/CreateScene", worlds=2)["scene"]
    in_session("Render/AddInstances", scene=scene, instances=[{"plane": {}}])
    made = in_session("Render/CreateRayQueries", scene=scene, shape=[1])
    buffers = {each["name"]: each["buffer"] for group in made["arrays"].values() for each in group}
    for name, values in {"origins": (0, 0, 2, 0, 0, 3), "directions": (0, 0, -5, 0, 4, -3)}.items():
        data = base64.b64encode(struct.pack("6f", *values)).decode()
        in_session("Device/Upload", buffer=buffers[name], data=data)
    in_session("Device/Submit", commands=[{"render": {"sensor": made["ray_queries"]}}])
    ranges = base64.b64decode(in_session("Device/Download", buffer=buffers["range"])["data"])
    assert struct.unpack("2f", ranges) == pytest.approx([2, 5])


def test_every_call_of_a_session_is_served(address):
    def listed(service):
        names = subprocess.check_output(["grpcurl", "-plaintext", address, "list", service])
        return {name.removeprefix("kiln.v1.") for name in names.decode().split()}

    methods = listed("kiln.v1.Device") | listed("kiln.v1.Render")
    assert {"Device.Submit", "Render.CreateCamera"} < methods
    for method in methods - {"Device.OpenSession", "Device.Connect"}:
        assert "no such session" in refusal(address, method, session="none"), method


def test_one_world_of_two_is_recoloured_and_drawn(address):
    session = call(address, "Device/OpenSession")["session"]

    def make(method, **request):
        return call(address, method, session=session, **request)

    def holding(data):
        buffer = make("Device/CreateBuffer", size_bytes=len(data))["buffer"]
        make("Device/Upload", buffer=buffer, data=base64.b64encode(data).decode())
        return buffer

    scene = make("Render/CreateScene", worlds=2, max_instances=1)["scene"]
    material = make("Render/CreateMaterial", material={"base_color": [1, 1, 0]})["material"]
    make("Render/AddInstances", scene=scene, instances=[{"plane": {}, "material": material}])
    make("Render/AddLights", scene=scene, lights=[{"kind": "KIND_AMBIENT"}])
    colors = make("Render/GetWorldBuffer", scene=scene, name="colors")["array"]
    assert (colors["shape"], colors["dtype"]) == (["2", "1", "3"], "float32")
    camera = make("Render/CreateCamera", scene=scene, width=1, height=1, position=[0, 0, 1])

    mask, cyan = holding(bytes([0, 1])), holding(struct.pack("6f", 0, 1, 1, 0, 1, 1))
    rows = {"source": cyan, "destination": colors["buffer"], "row_bytes": 12, "rows": 2}
    render = {"sensor": camera["camera"], "mask": mask}
    make("Device/Submit", commands=[{"copy_rows": rows | {"mask": mask}}, {"render": render}])
    picture = make("Device/Download", buffer=camera["arrays"]["outputs"][0]["buffer"])["data"]
    assert list(base64.b64decode(picture)) == [0, 0, 0, 0, 255, 0]


def test_a_pose_is_given_as_seven_numbers(address):
    session = call(address, "Device/OpenSession")["session"]

    def make(method, **request):
        return call(address, method, session=session, **request)

    source = """import kiln.pose;
        [shader("compute")] [numthreads(1, 1, 1)]
        void k(uniform Pose p, RWStructuredBuffer<Pose> seen) { seen[0] = p; }"""
    kernel = make("Device/CreateKernel", kernel={"source": source})["kernel"]
    seen = make("Device/CreateBuffer", size_bytes=28)["buffer"]
    args = {"p": [1, 2, 3, 4, 5, 6, 7], "seen": {"buffer": seen}}
    make("Device/Submit", commands=[{"dispatch": {"kernel": kernel, "threads": [1], "args": args}}])
    data = base64.b64decode(make("Device/Download", buffer=seen)["data"])
    assert list(struct.unpack("7f", data)) == args["p"]


def test_a_dtype_must_fit_wherever_its_buffer_is_given(address):
    session = call(address, "Device/OpenSession")["session"]

    def make(method, **request):
        return call(address, method, session=session, **request)

    source = """[shader("compute")] [numthreads(1, 1, 1)]
        void k(RWStructuredBuffer<float4> x) { x[0] = 1; }"""
    kernel = make("Device/CreateKernel", kernel={"source": source})["kernel"]
    doubles = make("Device/CreateBuffer", size_bytes=48, dtype="float64")["buffer"]
    points = make("Device/CreateBuffer", size_bytes=48, dtype="float32", shape=[4, 3])["buffer"]
    poses = make("Render/CreateScene", worlds=4, bodies=1)["poses"]

    def dispatch(x):
        return {"commands": [{"dispatch": {"kernel": kernel, "threads": [1], "args": {"x": x}}}]}

    texels = {"width": 1, "height": 1, "channels": 4, "channel_type": "CHANNEL_TYPE_FLOAT32"}
    upload = {"texture": make("Device/CreateTexture", **texels)["texture"], "buffer": doubles}
    copy = {"source": doubles, "destination": poses}
    rows = {"source": points, "destination": poses, "row_bytes": 4, "rows": 4, "indices": doubles}
    for method, request, words in [
        ("Device/Submit", dispatch({"buffer": doubles}), "float64 [6] does not fit elements of"),
        ("Device/Submit", dispatch({"buffer": points}), "each has 16 bytes, not 12"),
        ("Device/Submit", dispatch({"buffer": poses}), "float32 [4, 1, 7] does not fit"),
        ("Device/Submit", dispatch({"buffer": points, "dtype": "int32"}), "finds int32"),
        ("Device/Submit", dispatch({"buffer": int(points)}), "gives its handle as a number"),
        ("Device/Submit", {"commands": [{"copy": copy}]}, "cannot be copied to float32"),
        ("Device/Submit", {"commands": [{"copy_rows": rows}]}, "needs uint32"),
        ("Device/Submit", {"commands": [{"copy_to_texture": upload}]}, "needs float32"),
        ("Render/CreateMesh", {"vertices": points, "triangles": points}, "needs uint32"),
        ("Device/CreateBuffer", {"size_bytes": 6, "dtype": "float32"}, "does not make up 6 bytes"),
        ("Device/CreateBuffer", {"size_bytes": 4, "dtype": "float"}, "float64, not 'float'"),
    ]:
        assert words in refusal(address, method, session=session, **request)
    make("Device/Submit", **dispatch({"buffer": doubles, "dtype": "float32"}))
    written = make("Device/Download", buffer=doubles, size_bytes=16)["data"]
    assert struct.unpack("4f", base64.b64decode(written)) == (1, 1, 1, 1)


def test_an_omitted_noise_seed_is_fresh_and_given_back(address):
    session = call(address, "Device/OpenSession")["session"]
    scene = call(address, "Render/CreateScene", session=session, worlds=1)["scene"]
    camera = {"session": session, "scene": scene, "width": 1, "height": 1}
    seeds = [
        call(address, "Render/CreateCamera", **camera, noise={"dropout": 0.5} | seed)["noise_seed"]
        for seed in ({}, {}, {"seed": 0})
    ]
    assert len(set(seeds)) == 3
    assert seeds[2] == "0"


def test_bad_requests_get_the_right_status_and_change_nothing(address):
    session = call(address, "Device/OpenSession")["session"]
    buffer = call(
        address, "Device/CreateBuffer", session=session, size_bytes=8 << 20, label="a\nb"
    )["buffer"]
    source = '[shader("compute")] [numthreads(1, 1, 1)] void k(uniform uint64_t n) {}'
    kernel = call(address, "Device/CreateKernel", session=session, kernel={"source": source})[
        "kernel"
    ]
    fill = {"fill": {"buffer": buffer, "pattern": 1}}

    def dispatch(threads=(1,), **fields):
        return {"commands": [fill, {"dispatch": {"kernel": kernel, "threads": threads, **fields}}]}

    for method, request, facts in [
        (
            "Upload",
            {"buffer": buffer, "offset": 2**64 - 1, "data": "AAAA"},
            ["OutOfRange", r"'a\nb'"],
        ),
        ("Download", {"buffer": buffer, "offset": (8 << 20) + 1}, ["OutOfRange", "8388608 bytes"]),
        ("Download", {"buffer": buffer}, ["ResourceExhausted", "in parts"]),
        ("Download", {"buffer": 7}, ["NotFound", "buffer with handle 7"]),
        ("Download", {"buffer": kernel}, ["InvalidArgument", "is a kernel"]),
        ("Release", {"handle": 7}, ["NotFound"]),
        ("Wait", {"ticket": 999}, ["NotFound", "ticket 999"]),
        (
            "CreateKernel",
            {"kernel": {"source": "void f() { x; }"}},
            ["InvalidArgument", "main.slang:1:"],
        ),
        ("Submit", {"commands": [{}]}, ["InvalidArgument", "empty"]),
        ("Submit", dispatch(args={"m": 1}), ["InvalidArgument", "commands[1]", "'m'"]),
        ("Submit", dispatch(args={"n": 1.5}), ["InvalidArgument", "whole number"]),
        ("Submit", dispatch(args={"n": "one"}), ["InvalidArgument", "'one'"]),
        ("Submit", dispatch(args={"n": 1}, threads=[]), ["InvalidArgument", "1 to 3 sizes"]),
        ("Submit", dispatch(packed_args="AAAA"), ["InvalidArgument", "24 bytes"]),
    ]:
        message = refusal(address, f"Device/{method}", session=session, **request)
        assert all(fact in message for fact in facts), message

    assert call(address, "Device/Download", session=session, buffer=buffer, size_bytes=3) == {
        "data": "AAAA"
    }
    call(address, "Device/Submit", session=session, **dispatch(args={"n": str(2**64 - 1)}))
    assert call(address, "Device/Download", session=session, buffer=buffer, size_bytes=3) == {
        "data": "AQAA"
    }
    assert "NotFound" in refusal(address, "Device/Wait", session="guess")
    assert "cpu:0" in refusal(address, "Device/OpenSession", adapter="tpu")


def test_a_session_ends_when_it_is_closed_or_its_lease_runs_out(address):
    closed = call(address, "Device/OpenSession")["session"]
    call(address, "Device/KeepSession", session=closed)
    call(address, "Device/CloseSession", session=closed)
    assert "NotFound" in refusal(address, "Device/KeepSession", session=closed)

    forgotten = call(address, "Device/OpenSession", lease_seconds=1)["session"]
    time.sleep(2)
    assert "lease" in refusal(address, "Device/KeepSession", session=forgotten)


def test_a_stream_is_answered_to_its_end(address):
    opening = '{"id": 1, "open_session": {}}'
    answered = grpcurl(
        address, "Device/Connect", opening + '{"id": 2, "create_buffer": {"size_bytes": 4}}'
    )
    assert answered.returncode == 0, answered.stderr
    assert "create_buffer" in answered.stdout
    assert (
        "does not follow 1"
        in grpcurl(address, "Device/Connect", opening + '{"id": 1, "wait": {}}').stderr
    )
    assert "open_session" in grpcurl(address, "Device/Connect", '{"id": 1, "wait": {}}').stderr


SLOW_OVERRUN = """
[shader("compute")] [numthreads(1, 1, 1)]
void k(RWStructuredBuffer<uint> flags) {
  uint go = 0;
  for (uint i = 0; i < 4000000000u && go == 0; ++i) InterlockedOr(flags[0], 0, go);
  flags[9] = 1;
}"""


def start_slow_overrun(address):
    """Returns the session, and a function that lets the kernel go on to its overrun."""
    session = call(address, "Device/OpenSession")["session"]
    kernel = call(address, "Device/CreateKernel", session=session, kernel={"source": SLOW_OVERRUN})[
        "kernel"
    ]
    flags = call(address, "Device/CreateBuffer", session=session, size_bytes=4)["buffer"]
    side = call(address, "Device/CreateStream", session=session)["stream"]
    dispatch = {"kernel": kernel, "threads": [1], "args": {"flags": {"buffer": flags}}}
    call(address, "Device/Submit", session=session, commands=[{"dispatch": dispatch}])
    fill = {"fill": {"buffer": flags, "pattern": 1}}
    return session, lambda: call(
        address, "Device/Submit", session=session, stream=side, commands=[fill]
    )


def adapter_of(address):
    return call(address, "Adapters/ListAdapters")["adapters"][0]


@pytest.mark.parametrize("ticket", [0, 4])
def test_a_wait_that_was_given_up_does_not_swallow_a_failure(address, ticket):
    session, let_go = start_slow_overrun(address)
    given_up = grpcurl(
        address,
        "Device/Wait",
        json.dumps({"session": session, "ticket": ticket}),
        "-max-time",
        "0.5",
    )
    assert "DeadlineExceeded" in given_up.stderr
    let_go()
    assert "OutOfRange" in refusal(address, "Device/Wait", session=session, ticket=ticket)
    assert call(address, "Device/Wait", session=session) == {"done": True}


def test_calls_that_were_given_up_leave_nothing_behind(address):
    session = call(address, "Device/OpenSession")["session"]
    scene = call(address, "Render/CreateScene", session=session, worlds=1, max_instances=1)["scene"]
    addition = {"session": session, "scene": scene, "instances": [{"plane": {}}]}
    worker = adapter_of(address)["worker_process"]
    os.kill(worker, signal.SIGSTOP)
    try:
        for method, request in [
            ("Device/CreateBuffer", {"session": session, "size_bytes": 1 << 20}),
            ("Render/AddInstances", addition),
        ]:
            given_up = grpcurl(address, method, json.dumps(request), "-max-time", "1")
            assert "DeadlineExceeded" in given_up.stderr
    finally:
        os.kill(worker, signal.SIGCONT)
    for _ in range(3):  # Each of these follows one more step of the undoing.
        used = call(address, "Device/GetStatistics", session=session).get("used_bytes", 0)
    assert int(used) < 1 << 20
    assert call(address, "Render/AddInstances", **addition)["instances"][0].get("index", 0) == 0


def test_a_leased_session_outlives_its_worker(address):
    session, _ = start_slow_overrun(address)
    os.kill(adapter_of(address)["worker_process"], signal.SIGKILL)
    assert "SIGKILL" in refusal(address, "Device/Wait", session=session)
    assert call(address, "Device/ResumeSession", session=session)["first_lost_ticket"] == "4"
    assert call(address, "Device/Wait", session=session) == {"done": True}


def test_an_event_whose_record_was_lost_is_not_reached(address):
    session, _ = start_slow_overrun(address)
    event = call(address, "Device/CreateEvent", session=session, label="filled")["event"]
    record = {"session": session, "commands": [{"record_event": {"event": event}}]}
    call(address, "Device/Submit", **record)
    os.kill(adapter_of(address)["worker_process"], signal.SIGKILL)
    assert "SIGKILL" in refusal(address, "Device/Wait", session=session)
    call(address, "Device/ResumeSession", session=session)
    for method, request in [
        ("Wait", {"event": event}),
        ("Submit", {"commands": [{"wait_event": {"event": event}}]}),
    ]:
        said = refusal(address, f"Device/{method}", session=session, **request)
        assert re.search("Aborted.*'filled'.*lost", said)
    call(address, "Device/Submit", **record)
    assert call(address, "Device/Wait", session=session, event=event) == {"done": True}


@pytest.fixture
def replace_worker(socket_path):
    """A function that swaps a live session's worker for a script, and gives address and session."""
    program = shutil.copy(KILND, socket_path.parent)
    worker = socket_path.with_name("kiln-worker")
    worker.symlink_to(Path("kiln-worker").resolve())
    daemon, address = start_daemon(
        "--listen",
        f"unix://{socket_path}",
        "--start-timeout=2",
        "--max-restart-delay=0.05",
        program=program,
    )

    def replace(script):
        session = call(address, "Device/OpenSession")["session"]
        worker.unlink()
        worker.write_text(f"#!/bin/sh\n{script}\n")
        worker.chmod(0o700)
        os.kill(adapter_of(address)["worker_process"], signal.SIGKILL)
        while "restarts" not in adapter_of(address):
            time.sleep(0.01)
        return address, session

    yield replace
    daemon.terminate()
    daemon.communicate(timeout=30)


def test_an_adapter_whose_worker_will_not_start_is_given_up(replace_worker, socket_path):
    address, session = replace_worker("sleep 0.1; exit 7")
    assert "exited with status 7" in refusal(address, "Device/Wait", session=session)
    adapter = adapter_of(address)
    assert adapter["state"] == "STATE_FAILED"
    assert "Unavailable" in refusal(address, "Device/OpenSession")
    assert health(address, adapter["uuid"]) == health(address) == "NOT_SERVING"

    worker = socket_path.with_name("kiln-worker")
    worker.unlink()
    worker.symlink_to(Path("kiln-worker").resolve())
    call(address, "Adapters/RestartAdapter", adapter="cpu:0")
    session = call(address, "Device/OpenSession")["session"]
    assert call(address, "Device/Wait", session=session) == {"done": True}
    assert health(address, adapter["uuid"]) == health(address) == "SERVING"


def test_an_adapter_fails_while_the_others_serve(socket_path, monkeypatch):
    monkeypatch.setenv("KILN_FAKE_HIP_FAIL", "hipDevicePrimaryCtxRetain:abort")
    daemon, address = start_daemon(
        f"--listen=unix://{socket_path}", "--max-restart-delay=0.05", backends="hip,cpu"
    )
    while adapter_of(address)["state"] != "STATE_FAILED":
        time.sleep(0.01)
    opened = call(address, "Device/OpenSession")
    assert "SIGABRT" in opened["warning"]
    assert health(address, adapter_of(address)["uuid"]) == "NOT_SERVING"
    assert health(address, opened["adapter"]["uuid"]) == health(address) == "SERVING"
    daemon.terminate()
    pauses = re.findall(r"hip:0 starts in (\d+) ms", daemon.communicate(timeout=30)[1])
    assert pauses[-1] == "320"  # The seventh, from 5 ms on.


def test_health_follows_a_fault_and_the_log_names_its_author_but_no_secret(socket_path):
    daemon, address = start_daemon("--listen", f"unix://{socket_path}", "--log-level=debug")
    opened = call(address, "Device/OpenSession", name="a\nb")
    session = opened["session"]
    source = """[shader("compute")] [numthreads(1, 1, 1)]
        void stray(uniform int* data, uniform uint64_t far) { data[far] = 1; }"""
    kernel = call(address, "Device/CreateKernel", session=session, kernel={"source": source})
    buffer = call(address, "Device/CreateBuffer", session=session, size_bytes=4)
    dispatch = {
        "kernel": kernel["kernel"],
        "threads": [1],
        "args": {"data": buffer, "far": 1 << 34},
    }

    command = health_command(address, "Watch", opened["adapter"]["uuid"])
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        states = (line.split('"')[3] for line in watch.stdout if "status" in line)
        assert next(states) == "SERVING"
        grpcurl(
            address,
            "Device/Submit",
            json.dumps({"session": session, "commands": [{"dispatch": dispatch}]}),
        )
        assert (next(states), next(states)) == ("NOT_SERVING", "SERVING")
        watch.terminate()

    listing = call(address, "Adapters/ListSessions")
    assert [(each["number"], each["faults"]) for each in listing["sessions"]] == [("1", 1)]
    daemon.terminate()
    log = daemon.communicate(timeout=30)[1]
    assert r"the fault is that of session 1 'a\nb' (kernel 'stray')" in log
    assert len(session) == 32
    assert session not in log + json.dumps(listing)


def test_the_daemon_serves_while_a_worker_is_slow_to_start(socket_path):
    program = shutil.copy(KILND, socket_path.parent)
    worker = socket_path.with_name("kiln-worker")
    # It lists the adapters, and from then on hangs.
    real = Path("kiln-worker").resolve()
    worker.write_text(f'#!/bin/sh\nmkdir "$0.ran" && exec {real}\nexec cat <&3 >/dev/null\n')
    worker.chmod(0o700)
    daemon, address = start_daemon("--listen", f"unix://{socket_path}", program=program)
    assert adapter_of(address)["state"] == "STATE_STARTING"
    assert "last_failure" not in adapter_of(address)
    daemon.terminate()
    daemon.communicate(timeout=30)


def test_a_session_whose_restoring_kills_workers_is_ended(replace_worker):
    # It says that it is ready, behind the message's length, and then takes no session on.
    address, session = replace_worker(r"printf '\2\0\0\0\10\1' >&3; sleep 0.2")
    assert "cannot be restored" in refusal(address, "Device/Wait", session=session)


def test_a_worker_that_hangs_while_it_restores_is_replaced(replace_worker):
    address, _ = replace_worker(r"printf '\2\0\0\0\10\1' >&3; exec cat <&3 >/dev/null")
    while adapter_of(address)["restarts"] < 2:
        time.sleep(0.05)
    assert "did not restore a session within 2 s" in adapter_of(address)["last_failure"]


def test_the_sockets_are_private_and_a_second_daemon_leaves_them_alone(address, socket_path):
    for path in socket_path.parent.iterdir():
        assert path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0
    second = subprocess.run(
        [KILND, "--listen", address], capture_output=True, text=True, timeout=60, check=False
    )
    assert second.returncode != 0
    assert "another daemon" in second.stderr
    assert call(address, "Adapters/ListAdapters")["adapters"]


def test_a_daemon_starts_where_one_was_killed(socket_path):
    for ending in (signal.SIGKILL, signal.SIGINT):
        daemon, listening = start_daemon("--listen", f"unix://{socket_path}")
        assert call(listening, "Device/OpenSession")["session"]
        daemon.send_signal(ending)
        daemon.communicate(timeout=30)  # The pipe closes only when the worker has gone too.
    assert not socket_path.exists()


def test_tcp_needs_a_flag():
    refused = subprocess.run(
        [KILND, "--listen", "127.0.0.1:0"], capture_output=True, text=True, check=False
    )
    assert refused.returncode != 0
    assert "--insecure" in refused.stderr


def test_every_call_over_tcp_needs_the_token_but_health_and_reflection(tmp_path):
    token = "0123456789abcdef"
    (tmp_path / "token").write_text(token)
    daemon, address = start_daemon("--listen=127.0.0.1:0", f"--token-file={tmp_path}/token")
    assert health(address) == "SERVING"
    for service in ("Adapters", "Device", "Render"):
        methods = subprocess.check_output(
            ["grpcurl", "-plaintext", address, "list", f"kiln.v1.{service}"], text=True
        ).split()
        assert methods
        for method in methods:
            assert "Unauthenticated" in refusal(address, method.removeprefix("kiln.v1.")), method
    header = ["-H", f"authorization: Bearer {token}"]
    assert grpcurl(address, "Device/OpenSession", "{}", *header).returncode == 0
    daemon.terminate()
    assert token not in daemon.communicate(timeout=30)[1]


def test_textures_events_changes_and_printing_need_only_unary_calls(address):
    session = call(address, "Device/OpenSession")["session"]

    def ask(method, **request):
        return call(address, f"Device/{method}", session=session, **request)

    source = """[shader("compute")] [numthreads(1, 1, 1)]
        void show(Sampler2D<float> image, uniform float u) {
          printf("%g;", image.SampleLevel(float2(u, 0.5), 0));
        }"""
    kernel = ask("CreateKernel", kernel={"source": source})["kernel"]
    layout = {"width": 2, "height": 1, "channels": 1, "channel_type": "CHANNEL_TYPE_FLOAT32"}
    texture = ask("CreateTexture", **layout)["texture"]
    buffer = ask("CreateBuffer", size_bytes=8)["buffer"]
    ask("Upload", buffer=buffer, data=base64.b64encode(struct.pack("2f", 2, 6)).decode())
    event = ask("CreateEvent", timed=True)["event"]

    def show(u):
        return {"kernel": kernel, "threads": [1], "args": {"image": {"texture": texture}, "u": u}}

    steps = [
        {"copy_to_texture": {"texture": texture, "buffer": buffer}},
        {"record_event": {"event": event}},
        {"wait_event": {"event": event}, "branch": 1},
        {"dispatch": show(0.25), "branch": 1, "label": "show"},
    ]
    launch = {"graph": ask("CreateGraph", commands=steps)["graph"]}
    changed = launch | {"changes": [{"step": "show", "dispatch": show(0.5)}]}
    commands = [{"launch_graph": changed}, {"launch_graph": launch}]
    done = ask("Wait", ticket=ask("Submit", commands=commands, timed=True)["ticket"])
    assert done["printed"] == "4;2;"
    assert [step["label"] for step in done["steps"]] == ["show", "show"]
    assert ask("Wait", event=event) == {"done": True}
    assert ask("TimeEvents", start=event, end=event) == {}
    assert ask("GetMemory")["device"]["blocks"] == "2"

    for command, fact in [
        (steps[2], "only graphs have branches"),
        ({"launch_graph": changed | {"changes": changed["changes"] * 2}}, "changed twice"),
        ({"launch_graph": launch | {"changes": [{"step": "hide"}]}}, "0 dispatches"),
        ({"copy_to_texture": {"texture": texture, "buffer": buffer, "level": 1}}, "no level 1"),
        ({"copy_from_texture": {"texture": texture, "buffer": buffer, "layer": 1}}, "no layer 1"),
        ({"copy_from_texture": {"texture": texture, "buffer": buffer, "offset": 1}}, "exceeds"),
        ({"generate_mips": {"texture": event}, "label": "blur"}, "step 'blur': handle"),
    ]:
        assert fact in refusal(address, "Device/Submit", session=session, commands=[command])


def test_a_loan_outlives_its_worker_and_needs_its_secret(address):
    lender, borrower = (call(address, "Device/OpenSession")["session"] for _ in range(2))
    source = call(address, "Device/CreateBuffer", session=lender, size_bytes=3)["buffer"]
    call(address, "Device/Upload", session=lender, buffer=source, data="AQID")
    loan = call(address, "Device/LendBuffer", session=lender, buffer=source, offset=1)["loan"]
    call(address, "Device/Release", session=lender, handle=source)
    mine = call(address, "Device/CreateBuffer", session=borrower, size_bytes=2)["buffer"]
    os.kill(adapter_of(address)["worker_process"], signal.SIGKILL)
    while "restarts" not in adapter_of(address):
        time.sleep(0.01)

    copy = {"session": borrower, "destination": mine}
    assert "NotFound" in refusal(address, "Device/CopyLoan", **copy, loan=loan | {"secret": ""})
    assert "OutOfRange" in refusal(
        address, "Device/CopyLoan", **copy, loan=loan, destination_offset=1
    )
    assert call(address, "Device/CopyLoan", **copy, loan=loan) == {"copied": True}
    assert call(address, "Device/Download", session=borrower, buffer=mine)["data"] == "AgM="
    call(address, "Device/Release", session=lender, handle=loan["handle"])
    assert "NotFound" in refusal(address, "Device/CopyLoan", **copy, loan=loan)


def test_shared_assets_need_only_unary_calls(address):
    maker, user = (call(address, "Device/OpenSession")["session"] for _ in range(2))
    layout = {"width": 3, "height": 1, "channels": 1, "key": "a2V5"}
    claim = call(address, "Device/FindTexture", session=maker, key="a2V5", claim=True)["claim"]
    assert call(address, "Device/FindTexture", session=user, key="a2V5") == {}
    data = call(address, "Device/CreateBuffer", session=maker, size_bytes=3)["buffer"]
    call(address, "Device/Upload", session=maker, buffer=data, data="AQID")
    call(address, "Device/CreateTexture", session=maker, **layout, data=data)
    call(address, "Device/Release", session=maker, handle=claim)
    call(address, "Device/CloseSession", session=maker)

    answer = call(address, "Device/FindTexture", session=user, key="a2V5")
    assert answer["options"] == layout
    mine = call(address, "Device/CreateBuffer", session=user, size_bytes=36)["buffer"]
    copy = {"texture": answer["found"]["texture"], "buffer": mine}
    mips = {"generate_mips": {"texture": copy["texture"]}}
    cloth = {"vertices": mine, "triangles": mine, "worlds": 1, "key": "a2V5"}
    for method, request, words in [
        ("Device/Submit", {"commands": [{"copy_to_texture": copy}]}, "is shared"),
        ("Device/CreateGraph", {"commands": [mips]}, "is shared"),
        ("Device/CreateTexture", layout, "needs its data"),
        ("Device/CreateTexture", layout | {"key": "", "data": mine}, "only a shared texture"),
        ("Render/CreateMesh", cloth, "cannot be shared"),
        ("Render/FindMesh", {}, "64 bytes, not 0"),
    ]:
        assert words in refusal(address, method, session=user, **request)
    call(address, "Device/Submit", session=user, commands=[{"copy_from_texture": copy}])
    assert (
        call(address, "Device/Download", session=user, buffer=mine, size_bytes=3)["data"] == "AQID"
    )


def test_a_flag_logs_each_driver_call(socket_path):
    daemon, listening = start_daemon("--listen", f"unix://{socket_path}", "--log-driver-calls")
    session = call(listening, "Device/OpenSession")["session"]
    call(listening, "Device/CreateBuffer", session=session, size_bytes=6 << 20)
    daemon.terminate()
    assert re.search(f"CreateSlab.*{6 << 20:#x}", daemon.communicate(timeout=30)[1])
