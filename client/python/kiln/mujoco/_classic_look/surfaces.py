"""The parts of a scene that take their surfaces from a model's materials."""

from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._part import Part

MATERIAL_FIELDS = (
    *("mat_rgba", "mat_texid", "mat_texrepeat", "mat_texuniform"),
    *("mat_emission", "mat_specular", "mat_shininess", "mat_reflectance"),
)


class Surfaced(Part):
    """Its `fields` include `MATERIAL_FIELDS`."""

    reads_assets = True

    def _materials(self, batch: Batch) -> dict[str, object]:
        """For a kernel: surfaces.slang's `Materials`."""
        context = self._context
        counts = {"count": context.model.nmat, "textures": context.model.ntex}
        counts |= {"roles": _versions.TEXTURE_ROLES, "rgb_role": _versions.RGB_ROLE}
        maps = context.device.upload(maps=context.materials.maps(batch))
        return counts | maps | batch.on_device(MATERIAL_FIELDS)
