"""All that `mjr_render` reads of an `MjvScene`, copied so that it can be drawn later."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from kiln import layouts
from kiln.layouts import ClassicBlending, ClassicShape
from kiln.mujoco._classic import structs, view
from kiln.mujoco._classic.expansion import GeomExpander, MeshData
from kiln.mujoco._classic.geoms import GeomConverter, paint_segments
from kiln.mujoco._classic.settings import settings_of
from kiln.mujoco._classic.structs import Records
from kiln.mujoco._classic.view import View

_FLAGS = {
    name.removeprefix("mjRND_").lower(): int(value)
    for name, value in mujoco.mjtRndFlag.__members__.items()
    if name.startswith("mjRND_")
}
_NO_LIGHTS = np.zeros(view.MAX_LIGHTS, layouts.CLASSIC_LIGHT)
_FARTHEST = mujoco.mjMAXVAL


@dataclass(frozen=True, slots=True)
class Drawing:
    """It names assets by the model's ids, so any session's renderer of that model can draw it."""

    width: int
    height: int
    view: View | None
    """None if the scene has no camera yet, and so nothing to draw."""
    flags: frozenset[str]
    """Such as "cull_face"."""
    settings: Records
    lights: Records
    geoms: Records
    """As `GeomConverter` gives them."""
    hulls: Sequence[int]
    own_meshes: Sequence[tuple[slice, MeshData]]
    """The geoms whose mesh is none of the model's."""
    labelled: Sequence[int]
    """The indices of the scene's geoms that have text."""


class Recorder:
    """Keeps what `mjr_makeContext` copies of a model, but for its assets."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._converter, self._expander = GeomConverter(model), GeomExpander(model)
        self._of_model = settings_of(model)
        self._of_model["has_color_pass_depth"] = True
        self._last_settings: tuple[object, Records] = None, self._of_model

    def record(self, scene: mujoco.MjvScene, width: int, height: int, eye: int | None) -> Drawing:
        values = scene.flags.tolist()
        flags = frozenset(name for name, index in _FLAGS.items() if values[index])
        given = structs.geoms(scene)
        labelled = np.flatnonzero(given["label"]).tolist()
        seen = None
        if min(camera.frustum_near for camera in scene.camera) >= mujoco.mjMINVAL:
            seen = view.view_of(scene, width, height, eye)
        elif len(given):
            raise mujoco.FatalError("mjvScene frustum_near too small in mjr_render")

        if "segment" in flags:
            given, lights, ambient = given[given["segid"] >= 0], _NO_LIGHTS, 0.0
            geoms = self._converter.convert(given)
            paint_segments(geoms, given["segid"], by_id="idcolor" in flags)
        else:
            lights, ambient = view.lights_of(scene, shadows="shadow" in flags)
            geoms = self._converter.convert(given)
        hulls = self._converter.hulls_of(geoms)
        geoms, own_meshes = self._expanded(scene, given, geoms)
        settings = self._settings(flags, ambient, seen.scale if seen else 1)
        return Drawing(
            width, height, seen, flags, settings, lights, geoms, hulls, own_meshes, labelled
        )

    def _expanded(
        self, scene: mujoco.MjvScene, given: Records, geoms: Records
    ) -> tuple[Records, list[tuple[slice, MeshData]]]:
        if geoms["shape"].all():
            return geoms, []
        others = geoms["shape"] == ClassicShape.NONE
        runs, own_meshes, count = [geoms], [], len(geoms)
        for run, data in self._expander.pieces(scene, given[others], geoms[others]):
            if data is not None:
                # What has exploded is not drawn.
                if not (np.abs(data["vertices"]) < _FARTHEST).all():
                    continue
                run["shape"] = ClassicShape.MESH
                own_meshes.append((slice(count, count + len(run)), data))
            runs.append(run)
            count += len(run)
        return np.concatenate(runs), own_meshes

    def _settings(self, flags: frozenset[str], ambient: float, scale: float) -> Records:
        """It is the same array for as long as its values are."""
        if self._last_settings[0] != (flags, ambient, scale):
            settings, is_lit = self._of_model.copy(), "segment" not in flags
            settings["ambient"] = ambient
            for name in ("fog_start", "fog_end"):
                settings[name] *= (is_lit and "fog" in flags) / scale
            settings["haze"] *= "haze" in flags
            settings["shows_reflections"] = "reflection" in flags
            settings["is_wireframe"] = is_lit and "wireframe" in flags
            settings["is_multisampled"] *= is_lit
            blending = ClassicBlending.ADDITIVE if "additive" in flags else ClassicBlending.ALPHA
            settings["blending"] = blending if is_lit else ClassicBlending.OPAQUE
            self._last_settings = (flags, ambient, scale), settings
        return self._last_settings[1]
