"""The manual's shell lines, on the built programs and in a folder of their own."""

import base64
import contextlib
import json
import os
import re
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

import models
import numpy as np
import pages
import pytest
import tomllib

import kiln

BUILT = Path.cwd()
STAND_INS = pages.ROOT / "tests" / "manual" / "stand_ins.sh"


def lines_of(page):
    return "".join(pages.blocks(page, "sh"))


@pytest.fixture
def shell(monkeypatch):
    """Runs a script, and gives its output. What it leaves running ends with the test."""
    started = []

    def run(script):
        script = script.replace("/tmp/kiln.sock", f"{folder}/kiln.sock")
        # A daemon in the background would hold a pipe open.
        with Path("output").open("w") as output:
            command = ["bash", "-c", f"source {STAND_INS}\n{script}"]
            started.append(subprocess.Popen(command, stdout=output, process_group=0))
        assert started[-1].wait() == 0, Path("output").read_text()
        return Path("output").read_text()

    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("BUILT", str(BUILT))
        monkeypatch.setenv("KILN_DAEMON", str(BUILT / "kilnd"))
        monkeypatch.setenv("PYTHONPATH", str(Path(kiln.__file__).parents[1]))
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("XDG_CACHE_HOME", folder)
        monkeypatch.delenv("KILN_ADDRESS", raising=False)
        with contextlib.chdir(folder):
            models.write_glb(Path("robot.glb"))
            yield run
        for process in started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_the_readme(shell):
    Path("my_simulation.py").write_text("import kiln\nprint('imported', kiln.__name__)")
    output = shell(lines_of("README.md"))
    assert "cpu:0" in output
    assert "imported kiln" in output
    assert '"backend": "cpu"' in output
    labels = np.load("frames/label.npy")
    assert labels.shape == (256, 128, 128)
    assert set(np.unique(labels)) == {-1, 0, 1}


def test_the_command_line(shell):
    Path("blur.slang").write_text(pages.blocks("docs/kernels.md", "slang")[0])
    models.write_mjcf(Path("scene.xml"))
    Path("evaluate.py").write_text("import mujoco\nprint(mujoco.MjrContext.__module__)")
    output = shell(lines_of("docs/command-line.md"))
    assert "kiln.mujoco._standin" in output
    assert "cpu:0" in output
    assert re.search(r"registers\D+[1-9]", output)
    labels = np.load("frames/label.npy")
    assert len(labels) == 72
    assert (labels[:, labels.shape[1] // 2, labels.shape[2] // 2] == 0).all()
    assert Path("frames/color.gif").read_bytes().startswith(b"GIF")


def test_the_configuration(shell):
    (text,) = pages.blocks("docs/daemon.md", "toml")
    Path("kilnd.toml").write_text(text)
    in_force = tomllib.loads(shell(lines_of("docs/daemon.md")))
    expected = tomllib.loads(text) | {"max-sessions": 32, "memory-limit": 60 << 30}
    assert {key: in_force[key] for key in expected} == expected


def test_operations(shell):
    shell("kilnd --backends cpu")
    with (
        kiln.connect(adapter="cpu", name="ended") as ended,
        kiln.connect(adapter="cpu", name="kept") as kept,
    ):
        data = kept.buffer([1.0, 2.0])
        output = shell(lines_of("docs/operations.md"))
        assert re.search(r"^1 +ended +cpu:0", output, re.MULTILINE)
        with pytest.raises(kiln.Error) as failure:
            ended.wait()
        assert failure.value.code == "CANCELLED"
        assert "traceEvents" in json.loads(Path("trace.json").read_text())

        # The old daemon goes on serving its session, once the new one has the address.
        shell('until grep -q "listening on" new.log; do sleep 0.02; done')
        with kiln.connect(adapter="cpu", name="new"):
            assert [each.name for each in kiln.list_sessions() if not each.draining_at] == ["new"]
        assert data.numpy().tolist() == [1, 2]


def test_a_token_and_tls(shell):
    on_the_server, on_the_client = (
        block.replace("gpu-1", "localhost") for block in pages.blocks("docs/security.md", "sh")
    )
    shell(on_the_server.replace("0.0.0.0:7788", "127.0.0.1:0"))
    port = re.search(r"listening on 127.0.0.1:(\d+)", Path("kilnd.log").read_text())[1]
    output = shell(on_the_client.replace("7788", port))
    assert "cpu:0" in output
    assert '"backend": "cpu"' in output


def test_the_stand_in_for_hip(shell):
    Path("bazel-bin").symlink_to(BUILT)
    shell(lines_of("docs/backends.md"))
    assert [adapter.backend for adapter in kiln.list_adapters()] == ["hip", "hip"]


def test_a_textures_argument_in_json(shell):
    shell("kilnd --listen unix:///tmp/kiln.sock")
    grpcurl = ["grpcurl", "-plaintext", "-d", "@", f"unix://{Path.cwd()}/kiln.sock"]

    def call(method, **request):
        command = [*grpcurl, f"kiln.v1.Device/{method}"]
        return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))

    session = call("OpenSession")["session"]

    def ask(method, **request):
        return call(method, session=session, **request)

    source = """[shader("compute")] [numthreads(1, 1, 1)]
        void show(Sampler2D<float> image) {
          printf("%g", image.SampleLevel(float2(1.1, 1.4), 0));
        }"""
    kernel = ask("CreateKernel", kernel={"source": source})["kernel"]
    layout = {"width": 4, "height": 4, "channels": 1, "channel_type": "CHANNEL_TYPE_FLOAT32"}
    texture = ask("CreateTexture", levels=2, **layout)["texture"]
    buffer = ask("CreateBuffer", size_bytes=16)["buffer"]
    ask("Upload", buffer=buffer, data=base64.b64encode(struct.pack("4f", 1, 2, 3, 4)).decode())

    (argument,) = pages.blocks("docs/kernels.md", "json")
    image = json.loads(argument.replace("HANDLE", texture))
    commands = [
        {"copy_to_texture": {"texture": texture, "buffer": buffer, "level": 1}},
        {"dispatch": {"kernel": kernel, "threads": [1], "args": {"image": image}}},
    ]
    # Clamped to the last column, and repeated to the first row.
    assert ask("Wait", ticket=ask("Submit", commands=commands)["ticket"])["printed"] == "2"
