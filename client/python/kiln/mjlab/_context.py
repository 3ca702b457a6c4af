"""What mjlab's scene and simulation know as the renderer."""

import mujoco
import torch
import warp as wp
from mjlab.sensor import SensorContext

import kiln
from kiln import extend
from kiln.mjlab._cameras import CameraImages
from kiln.mjlab._fields import ModelFields, Scenery
from kiln.mjlab._rays import RayScanner
from kiln.mujoco import Renderer


class KilnSensorContext(SensorContext):  # type: ignore[misc]
    """A step calls `prepare`, then `enqueue` or the CUDA graph that holds it, then `finalize`."""

    renderer: Renderer

    def _create_context(self, mj_model: mujoco.MjModel) -> None:
        adapter = f"cuda:{self.wp_device.ordinal}" if self.wp_device.is_cuda else "cpu"
        self._session = extend.connect_or_start(adapter, "mjlab")
        # mjlab has checked that its cameras agree on these. They also see what its rays do.
        look = self.camera_sensors[0].cfg if self.has_cameras else None
        groups = self._raycast_geom_groups().union(look.enabled_geom_groups if look else ())
        self.renderer = renderer = Renderer(
            self._session,
            mj_model,
            worlds=self._data.nworld,
            geom_groups=sorted(groups),
            textures=bool(look and look.use_textures),
            skybox=self.has_cameras,
            shadows=bool(look and look.use_shadows),
        )
        device = wp.device_to_torch(self.wp_device)
        self._images = {
            s.camera_idx: CameraImages(renderer, s, device) for s in self.camera_sensors
        }
        self._scanners = [RayScanner(renderer, mj_model, s) for s in self.raycast_sensors]
        self._parts: list[CameraImages | RayScanner] = [*self._images.values(), *self._scanners]
        self._has_scenery = bool(renderer.fixed_geoms.size)
        self.recreate()

    def recreate(self, *_: object, **__: object) -> None:
        """mjlab has replaced the arrays of some fields by ones with a row for each world."""
        arguments = self.renderer, self._model, self._data
        self._fields = ModelFields(*arguments)
        needs_room = self._has_scenery and not self._is_waited_for()
        self._scenery = Scenery(*arguments, self._fields) if needs_room else None

    def _is_waited_for(self) -> bool:
        return not self.wp_device.is_cuda

    def prepare(self) -> None:
        self._session.check_enqueued()
        super().prepare()
        self._fields.follow()
        if self._scenery:
            self._scenery.follow()

    def enqueue(self) -> None:
        for scanner in self._scanners:
            scanner.aim()
        self.renderer.enqueue(
            self._data.struct,
            self.wp_device.stream if self.wp_device.is_cuda else None,
            model=self._fields.streamed,
            sensors=[sensor for part in self._parts for sensor in part.sensors],
            inputs={key: each for part in self._scanners for key, each in part.inputs.items()},
            outputs={key: each for part in self._parts for key, each in part.outputs.items()},
        )
        for part in self._parts:
            part.finish()

    def get_rgb(self, cam_idx: int) -> torch.Tensor:
        return self._image(cam_idx, "rgb")

    def get_depth(self, cam_idx: int) -> torch.Tensor:
        return self._image(cam_idx, "depth")

    def get_segmentation(self, cam_idx: int) -> torch.Tensor:
        return self._image(cam_idx, "segmentation")

    def _image(self, camera: int, data_type: str) -> torch.Tensor:
        images = self._images[camera].by_data_type if camera in self._images else {}
        if data_type not in images:
            raise kiln.InvalidArgumentError(
                f"no sensor on camera {camera} has {data_type!r} among its data_types"
            )
        return images[data_type]

    @property
    def render_context(self) -> None:
        raise kiln.Error(
            "Kiln draws this environment, so it has no MuJoCo Warp render context: see `renderer`",
            "FAILED_PRECONDITION",
        )
