"""An mjlab camera sensor's images."""

import torch
from mjlab.sensor import CameraSensor

import kiln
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
        # Each pair is one number, and the background's comes first: a gather is then far quicker.
        pairs = torch.from_numpy(renderer.label_objects).to(device).roll(1, 0)
        self._label_objects = pairs.view(torch.int64).flatten()
        self._labels: torch.Tensor | None = None
        self.by_data_type, self.sensors, self.outputs = {}, [camera], {}
        for name, (output, dtype, channels) in wanted.items():
            image = torch.zeros((*shape, channels), dtype=dtype, device=device)
            self.by_data_type[name] = image
            if output == "label":
                image = self._labels = torch.zeros(shape, dtype=dtype, device=device)
            self.outputs[camera.outputs[output]] = image.view(camera.outputs[output].shape)

    def finish(self) -> None:
        if self._labels is not None:
            pairs = self.by_data_type["segmentation"].view(torch.int64).flatten()
            torch.index_select(self._label_objects, 0, self._labels.flatten() + 1, out=pairs)
