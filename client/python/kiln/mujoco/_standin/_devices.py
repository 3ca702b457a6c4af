"""Opens a session on the device that a program would have got from EGL."""

import os
import sys
from pathlib import Path

import kiln
from kiln import extend
from kiln.mujoco._standin import _job

_VISIBLE = "CUDA_VISIBLE_DEVICES"
# These also decide which GPU a number stands for.
_NUMBERING = ("CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_NAME_CHARACTERS = 60


def _visible() -> list[str] | None:
    listed = os.environ.get(_VISIBLE)
    return None if listed is None else [entry.strip() for entry in listed.split(",")]


def ordinal_for(device_id: int) -> int:
    """Which of the visible GPUs is meant by MUJOCO_EGL_DEVICE_ID, or else by robosuite's id.

    Programs give either an entry of CUDA_VISIBLE_DEVICES, or a place in that list.
    """
    if named := os.environ.get("MUJOCO_EGL_DEVICE_ID", "").strip():
        if not named.isdecimal():
            raise extend.refusal("MUJOCO_EGL_DEVICE_ID", "a GPU's number", named)
        device_id = int(named)
    visible = _visible() or []
    return visible.index(str(device_id)) if str(device_id) in visible else max(device_id, 0)


def _job_address(adapter: str | None, ordinal: int) -> str:
    """A job has a daemon for each GPU that it uses, so that it takes no memory on the others."""
    numbering = {name: os.environ[name] for name in (_VISIBLE, *_NUMBERING) if name in os.environ}
    if adapter:
        return _job.daemon_address(["--adapters", adapter], [numbering])
    visible = _visible()
    choices = [str(ordinal), "0"] if visible is None else [*visible[ordinal:][:1], visible[0]]
    return _job.daemon_address([], [numbering | {_VISIBLE: gpu} for gpu in dict.fromkeys(choices)])


def connect(ordinal: int) -> kiln.Session:
    """On the daemon at KILN_ADDRESS; or else at the default socket; or else on the job's."""
    adapter = os.environ.get("KILN_ADAPTER") or None
    program = Path(sys.argv[0] if sys.argv else "").name[:_NAME_CHARACTERS]
    name = program.encode(errors="replace").decode()
    address = None
    if (session := extend.connect_if_running(adapter, name)) is None:
        address = _job_address(adapter, ordinal)
        session = kiln.connect(address, adapter, name)
    if adapter or ordinal == 0 or not session.adapter.is_gpu:
        return session
    try:
        return kiln.connect(address, f"{session.adapter.backend}:{ordinal}", name)
    except kiln.Error as error:
        if error.code != "NOT_FOUND":
            raise
        # EGL numbers devices in its own way, and takes no notice of CUDA_VISIBLE_DEVICES.
        extend.warn(f"rendering on the first GPU, and not on the EGL device that is named: {error}")
        return session
