"""A client's place on one adapter."""

from kiln._core import _buffer, _compile, _copies, _graph, _kernel, _memory, _texture, _work
from kiln._core._session_base import SessionBase
from kiln._scene import _image, _material, _mesh, _model, _scene, _sensor, _shared


class Session(SessionBase):
    """Owns all that it creates. See `connect`.

    It closes at the end of a `with` block, or once it and its objects are collected; but if an
    exception ends the block or the program, it aborts.

    Calls that return a `Ticket` do not wait, and a failure of their work is raised by the next wait
    or read. They go to the session's own stream unless `stream=` names another. `timed=True`
    asks for `Completion.device_ns`, and `label=` is what errors, timings and launches call it.
    """

    # Each call is written beside the objects that it makes or works on.
    compile = _compile.compile
    compile_file = _compile.compile_file
    check = _compile.check
    check_file = _compile.check_file
    wait_for_kernels = _compile.wait_for_kernels
    dispatch = _kernel.dispatch

    buffer = _buffer.buffer
    host_buffer = _buffer.host_buffer
    texture = _texture.texture
    copy = _copies.copy
    fill = _copies.fill
    memory = _memory.memory
    keep_memory = _memory.keep_memory
    trim_memory = _memory.trim_memory
    statistics = _memory.statistics

    stream = _work.stream
    event = _work.event
    wait_event = _work.wait_event
    capture = _graph.capture

    mesh = _mesh.mesh
    height_field = _mesh.height_field
    shared_mesh = _shared.shared_mesh
    shared_texture = _shared.shared_texture
    material = _material.material
    load = _model.load
    load_image = _image.load_image
    scene = _scene.scene
    render = _sensor.render
