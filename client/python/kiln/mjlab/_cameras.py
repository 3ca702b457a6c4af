"""An mjlab camera sensor's images."""

import torch
import warp as wp
from mjlab.sensor import CameraSensor

import kiln
from kiln.mjlab import _kernels
from kiln.mujoco import Renderer

# For each of mjlab's data types: Kiln's output, and mjlab's dtype and channels.
_DATA_TYPES = {
    "rgb": ("color", torch.uint8, 3),
    "depth": ("depth", torch.float32, 1),
    "segmentation": ("label", torch.int32, 2),
}


class CameraImages:
    """Tensors at fixed addresses, as mjlab's are, which each frame is copied into."""

    by_data_type: dict[str, torch.Tensor]
    """`[worlds, height, width, channels]`. They are whole after `finish`."""
    sensors: list[kiln.Sensor]
    outputs: dict[kiln.Buffer, torch.Tensor]

    def __init__(self, renderer: Renderer, sensor: CameraSensor, device: str) -> None:
        width, height = sensor.cfg.width, sensor.cfg.height
        wanted = {name: _DATA_TYPES[name] for name in sensor.cfg.data_types}
        names = [output for output, _, _ in wanted.values()]
        camera = renderer.add_camera(sensor.camera_idx, (width, height), outputs=names)
        shape = (renderer.scene.worlds, height, width)
        # The arguments of the kernel that turns labels into a segmentation.
        self._look_up: list[wp.array] = []
        self.by_data_type, self.sensors, self.outputs = {}, [camera], {}
        for name, (output, dtype, channels) in wanted.items():
            image = torch.zeros((*shape, channels), dtype=dtype, device=device)
            self.by_data_type[name] = image
            if output == "label":
                objects = torch.from_numpy(renderer.label_objects).to(device)
                pairs = [wp.from_torch(each.view(-1, 2), wp.vec2i) for each in (objects, image)]
                image = torch.zeros(shape, dtype=dtype, device=device)
                self._look_up = [wp.from_torch(image.view(-1)), *pairs]
            self.outputs[camera.outputs[output]] = image.view(camera.outputs[output].shape)

    def finish(self) -> None:
        if self._look_up:
            wp.launch(_kernels.look_up_labels, len(self._look_up[0]), self._look_up)
