"""What a renderer runs at each step, and running it on the session's own stream."""

import kiln
from kiln.newton._arrays import Staging
from kiln.newton._passes import Context, Pass, inputs_of


class Steps:
    """The passes of a model, and its cameras with theirs."""

    cameras: dict[str, kiln.Camera]

    def __init__(self, context: Context, passes: list[Pass]) -> None:
        """`passes` are the model's, which come before those of cameras."""
        self._context, self._of_model = context, passes
        self._of_cameras: dict[kiln.Camera, list[Pass]] = {}
        self._staging: Staging | None = None
        self._is_latest = False
        self.cameras = {}
        context.session.on_resume(self._recover)

    def passes(self) -> list[Pass]:
        """Raises if the renderer has been released."""
        if self._context.scene.released:
            raise kiln.Error("the renderer has been released", "FAILED_PRECONDITION")
        live = [each for camera, each in self._of_cameras.items() if not camera.released]
        return self._of_model + [step for passes in live for step in passes]

    def add_camera(self, name: str, camera: kiln.Camera, passes: list[Pass]) -> None:
        """Places it at once, on the bodies as they stand. It waits, so no fault can undo that."""
        if passes:
            staging = Staging(self._context.session, inputs_of(passes))
            staging.load(None)
            self._context.run(passes, staging.buffers)
            camera.mounts[:1].numpy()
        self.cameras[name], self._of_cameras[camera] = camera, passes

    def drop_released_cameras(self) -> None:
        if self._context.scene.released:  # A released renderer must raise, and not draw nothing.
            return
        for name in [name for name, camera in self.cameras.items() if camera.released]:
            del self._of_cameras[self.cameras.pop(name)]

    def update(self, state: object) -> None:
        passes, staging = self.passes(), self._staging
        wanted = inputs_of(passes)
        if staging is None or tuple(staging.buffers) != wanted:
            staging = Staging(self._context.session, wanted)
        staging.load(state)
        self._staging, self._is_latest = staging, True
        self._context.run(passes, staging.buffers)

    def note_enqueued(self) -> None:
        """The scene will have a later state than the last update's."""
        self._is_latest = False

    def release(self) -> None:
        for camera in self.cameras.values():
            camera.release()
        self._of_model, self._of_cameras, self._staging = [], {}, None

    def _recover(self, lost: range) -> None:
        """Runs the last update again, whose arrays the session has sent again if it had to."""
        if lost and self._staging and self._is_latest and not self._context.scene.released:
            buffers = self._staging.buffers
            ran = [step for step in self.passes() if buffers.keys() >= set(step.reads.values())]
            self._context.run(ran, buffers)
