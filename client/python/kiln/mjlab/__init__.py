"""Has mjlab's cameras and ray sensors drawn by Kiln, within mjlab's own CUDA graph."""

from mjlab.scene import scene
from mjlab.sensor import SensorContext
from mjlab.sim import Simulation

from kiln.mjlab._context import KilnSensorContext

__all__ = ["install", "uninstall"]

_own_sense_kernel = Simulation._sense_kernel


def install() -> None:
    """Environments that are made from now on sense through Kiln, on their simulation's device.

    They use the running daemon, or else start one that ends with this process.
    """
    scene.SensorContext = KilnSensorContext
    Simulation._sense_kernel = _sense_kernel


def uninstall() -> None:
    """Environments that are made from now on use mjlab's renderer. The others keep Kiln."""
    scene.SensorContext = SensorContext


def _sense_kernel(simulation: Simulation) -> None:
    """On a GPU mjlab captures this once, and on the CPU it calls it at each step."""
    if isinstance(context := simulation._sensor_context, KilnSensorContext):
        context.enqueue()
    else:
        _own_sense_kernel(simulation)
