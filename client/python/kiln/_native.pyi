# Written by `./dev python -m nanobind.stubgen -m kiln._native`, then formatted by ruff.
# mypy: allow-any-generics

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

def postpone_drops_while(is_capturing: Callable) -> None: ...

class Mesh:
    pass

def create_mesh(
    session: Session,
    vertices: object,
    triangles: object,
    normals: object,
    uvs: object,
    colors: object,
    label: str,
) -> Mesh: ...
def create_deformable_mesh(
    session: Session,
    vertices: Buffer,
    worlds: int,
    triangles: object,
    uvs: object,
    colors: object,
    label: str,
) -> Mesh: ...
def create_height_field(
    session: Session, heights: object, rows: int, columns: int, label: str
) -> Mesh: ...

class Shading(enum.Enum):
    metallic_roughness = 1

    blinn_phong = 2

    unlit = 3

class AlphaMode(enum.Enum):
    auto = 0

    opaque = 1

    mask = 2

    blend = 3

class TextureMap:
    def __init__(self, texture: Texture, sampler: Sampler) -> None: ...

class MaterialOptions:
    def __init__(
        self,
        shading: Shading,
        base_color: Sequence[float],
        emissive: Sequence[float],
        glow: float,
        metallic: float,
        roughness: float,
        specular: float,
        shininess: float,
        alpha_cutoff: float,
        alpha_mode: AlphaMode,
        ignore_map_alpha: bool,
        uv_scale: Sequence[float],
        uv_offset: Sequence[float],
        normal_scale: float,
        base_color_map: TextureMap | None,
        metallic_roughness_map: TextureMap | None,
        normal_map: TextureMap | None,
        emissive_map: TextureMap | None,
        label: str,
    ) -> None: ...

class Material:
    pass

def create_material(session: Session, options: MaterialOptions) -> Material: ...
def create_buffer(session: Session, size_bytes: int, label: str) -> Buffer: ...
def create_host_buffer(session: Session, size_bytes: int, label: str) -> tuple[Buffer, int]: ...

class Ordering(enum.Enum):
    hold_stream = 0

    wait = 1

    by_caller = 2

class View:
    @property
    def address(self) -> int: ...
    @property
    def gpu_ordinal(self) -> int | None: ...

class Download:
    def done(self) -> bool: ...
    def wait(self) -> tuple[Buffer, int]: ...

class CopyRoute(enum.Enum):
    device_to_device = 0

    through_host = 1

def copy_across(
    source: Buffer,
    source_offset: int,
    source_stream: Stream | None,
    destination: Buffer,
    destination_offset: int,
    destination_stream: Stream | None,
    size_bytes: int,
    through_host: bool,
) -> CopyRoute: ...
def copy_rows(
    session: Session,
    source: Buffer,
    source_offset: int,
    row_bytes: int,
    destination: Buffer,
    destination_offset: int,
    pitch_bytes: int,
    rows: int,
    mask: Buffer | None,
    indices: Buffer | None,
    stream: Stream | None,
    completes_write: bool,
) -> Ticket: ...

class Argument:
    pass

class Buffer:
    def argument(self) -> Argument: ...
    def range_argument(self, offset: int, size_bytes: int, read_only: bool) -> Argument: ...
    def write(self, data: object, offset: int, stream: Stream | None) -> None: ...
    def write_from_gpu(
        self, writes: Sequence[tuple[str, int, int, int, int]], stream: Stream | None
    ) -> None: ...
    def read(self, out: object, offset: int, stream: Stream | None) -> None: ...
    def start_download(self, offset: int, size_bytes: int, stream: Stream | None) -> Download: ...
    def export(self, ordering: Ordering, gpu_stream: int) -> View: ...

class Tensor:
    def __init__(
        self,
        address: int,
        device: tuple[int, int],
        dtype: tuple[int, int, int],
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> None: ...
    @property
    def address(self) -> int: ...
    @property
    def device(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> tuple[int, int, int]: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def strides(self) -> list[int]: ...

def make_capsule(tensor: Tensor, owner: object, versioned: bool, copied: bool) -> object: ...
def read_capsule(capsule: object) -> Tensor: ...
def thread_has_cuda_context() -> bool: ...
def cuda_device_of(address: int) -> int | None: ...

class ArrayType:
    def __init__(
        self,
        name: str,
        size_bytes: int,
        runs: Sequence[tuple[str, int, int, str]],
        shape: Sequence[int],
    ) -> None: ...

def with_type(buffer: Argument, array_type: ArrayType | None) -> Argument: ...

class Conformance:
    def __init__(self, type_name: str, interface_name: str, number: int | None) -> None: ...

class CompileOptions:
    def __init__(self) -> None: ...
    @property
    def entry(self) -> str: ...
    @entry.setter
    def entry(self, arg: str, /) -> None: ...
    @property
    def file_name(self) -> str: ...
    @file_name.setter
    def file_name(self, arg: str, /) -> None: ...
    @property
    def files(self) -> dict[str, str]: ...
    @files.setter
    def files(self, arg: Mapping[str, str], /) -> None: ...
    @property
    def defines(self) -> dict[str, str]: ...
    @defines.setter
    def defines(self, arg: Mapping[str, str], /) -> None: ...
    @property
    def constants(self) -> dict[str, str]: ...
    @constants.setter
    def constants(self, arg: Mapping[str, str], /) -> None: ...
    @property
    def types(self) -> dict[str, Conformance]: ...
    @types.setter
    def types(self, arg: Mapping[str, Conformance], /) -> None: ...
    @property
    def generic_arguments(self) -> list[str]: ...
    @generic_arguments.setter
    def generic_arguments(self, arg: Sequence[str], /) -> None: ...
    @property
    def conformances(self) -> list[Conformance]: ...
    @conformances.setter
    def conformances(self, arg: Sequence[Conformance], /) -> None: ...
    @property
    def unchecked(self) -> bool: ...
    @unchecked.setter
    def unchecked(self, arg: bool, /) -> None: ...
    @property
    def fast_math(self) -> bool: ...
    @fast_math.setter
    def fast_math(self, arg: bool, /) -> None: ...
    @property
    def max_registers(self) -> int: ...
    @max_registers.setter
    def max_registers(self, arg: int, /) -> None: ...
    @property
    def line_info(self) -> bool: ...
    @line_info.setter
    def line_info(self, arg: bool, /) -> None: ...
    @property
    def label(self) -> str: ...
    @label.setter
    def label(self, arg: str, /) -> None: ...

class Kernel:
    @property
    def signature(self) -> dict[str, Any]: ...
    @property
    def statistics(self) -> dict[str, Any]: ...
    @property
    def cached(self) -> bool: ...
    @property
    def warnings(self) -> list[dict[str, Any]]: ...

class Model:
    @property
    def bounds(self) -> tuple[list[float], list[float]]: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def nodes(
        self,
    ) -> list[tuple[bytes, int | None, list[float], list[float], list[float], list[int]]]: ...

def load(session: Session, path: str | os.PathLike) -> Model: ...
def add_model(
    scene: Scene,
    model: Model,
    options: InstanceOptions,
    bodies: Sequence[tuple[bytes, int]],
    label_per_part: bool,
    addition: Addition,
) -> list[Instance]: ...

class Shape:
    @staticmethod
    def plane(half_extents: Sequence[float] | None) -> Shape: ...
    @staticmethod
    def box(half_extents: Sequence[float]) -> Shape: ...
    @staticmethod
    def sphere(radius: float) -> Shape: ...
    @staticmethod
    def ellipsoid(radii: Sequence[float]) -> Shape: ...
    @staticmethod
    def capsule(radius: float, half_length: float) -> Shape: ...
    @staticmethod
    def cylinder(radius: float, half_length: float) -> Shape: ...
    @staticmethod
    def mesh(mesh: Mesh) -> Shape: ...

class InstanceOptions:
    def __init__(
        self,
        body: int | None,
        position: Sequence[float],
        quat_wxyz: Sequence[float],
        scale: Sequence[float],
        color: Sequence[float] | None,
        label: int,
        material: Material | None,
        casts_shadow: bool,
    ) -> None: ...

class Instance:
    @property
    def index(self) -> int: ...
    def remove(self) -> None: ...

class LightKind(enum.Enum):
    directional = 1

    point = 2

    spot = 3

    ambient = 4

    headlight = 5

    sky = 6

class LightOptions:
    def __init__(
        self,
        kind: LightKind,
        color: Sequence[float],
        specular_color: Sequence[float] | None,
        body: int | None,
        position: Sequence[float],
        direction: Sequence[float],
        attenuation: Sequence[float],
        inner_degrees: float,
        outer_degrees: float,
        exponent: float,
        shadow: float,
        sky_map: TextureMap | None,
    ) -> None: ...

class Light:
    @property
    def index(self) -> int: ...
    def remove(self) -> None: ...

class Addition:
    def __init__(self) -> None: ...
    def withdraw(self) -> None: ...

AS_ADDED: int = 2143308620

class Scene:
    def poses(self) -> Buffer: ...
    def add(self, shape: Shape, options: InstanceOptions, addition: Addition) -> Instance: ...
    def add_light(self, options: LightOptions, addition: Addition) -> Light: ...
    def index_of_mesh(self, mesh: Mesh) -> int: ...
    def index_of_material(self, material: Material) -> int: ...
    def world_array(self, name: str) -> Array: ...
    def add_camera(self, options: CameraOptions) -> Sensor: ...
    def add_spinning_lidar(
        self,
        elevations_degrees: Sequence[float],
        columns: int,
        first_azimuth_degrees: float,
        end_azimuth_degrees: float | None,
        options: LidarOptions,
    ) -> Sensor: ...
    def add_table_lidar(
        self, directions: object, origins: object, times: object, rows: int, options: LidarOptions
    ) -> Sensor: ...

def create_scene(
    session: Session,
    worlds: int,
    bodies: int,
    max_instances: int | None,
    max_materials: int | None,
    max_lights: int | None,
    label: str,
) -> Scene: ...

class RangeNoise:
    def __init__(
        self, stddev: Sequence[float], dropout: float, seed: int | None, first_world: int
    ) -> None: ...

class Intrinsics:
    def __init__(self, fx: float, fy: float, cx: float, cy: float) -> None: ...

class Lens(enum.Enum):
    pinhole = 1

    radial_tangential = 2

    fisheye = 3

    orthographic = 4

class Encoding(enum.Enum):
    srgb = 1

    linear = 2

class CameraOptions:
    def __init__(
        self,
        width: int,
        height: int,
        fov_y_degrees: float | None,
        intrinsics: Intrinsics | None,
        height_metres: float | None,
        lens: Lens | None,
        distortion: Sequence[float],
        body: int | None,
        position: Sequence[float],
        look_at: Sequence[float] | None,
        quat_wxyz: Sequence[float] | None,
        near: float | None,
        far: float | None,
        outputs: Sequence[str],
        channels: int,
        encoding: Encoding,
        supersampling: int,
        mipmaps: bool,
        shadows: bool,
        cull_backfaces: bool,
        ignore_body: bool,
        ignore_bodies: Sequence[int],
        noise: RangeNoise | None,
        label: str,
    ) -> None: ...

class LidarOptions:
    def __init__(
        self,
        body: int | None,
        position: Sequence[float],
        quat_wxyz: Sequence[float],
        near: float | None,
        far: float | None,
        outputs: Sequence[str],
        sweep_seconds: float,
        cull_backfaces: bool,
        ignore_body: bool,
        ignore_bodies: Sequence[int],
        noise: RangeNoise | None,
        label: str,
    ) -> None: ...

class Frame:
    def check_current(self) -> None: ...
    def check_drawn(self) -> None: ...
    def stream(self) -> Stream: ...
    def ticket(self) -> Ticket: ...
    def buffer(self, name: str) -> Buffer: ...
    def export(self, name: str) -> View: ...
    def copy(self) -> Frame: ...
    def wait(self) -> tuple[int, list[tuple[str, int]]] | None: ...
    def done(self) -> bool: ...

class Array:
    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def dtype(self) -> str: ...
    def buffer(self) -> Buffer: ...

class Sensor:
    @property
    def noise_seed(self) -> int | None: ...
    def outputs(self) -> list[Array]: ...
    def facts(self) -> list[Array]: ...
    def settings(self) -> list[Array]: ...

def render(
    sensors: Sequence[Sensor], mask: Buffer | None, stream: Stream | None, timed: bool, label: str
) -> list[Frame]: ...

class LocalDaemon:
    @property
    def address(self) -> str: ...
    @property
    def tcp_address(self) -> str: ...
    @property
    def process_id(self) -> int: ...

def start_daemon(program: str | os.PathLike, flags: Sequence[str]) -> LocalDaemon: ...

class Credentials:
    def __init__(self, token: str, tls_ca: str, tls_certificate: str, tls_key: str) -> None: ...

def list_adapters(address: str, credentials: Credentials) -> dict[str, Any]: ...
def list_sessions(address: str, credentials: Credentials) -> dict[str, Any]: ...
def end_session(number: int, address: str, credentials: Credentials) -> None: ...
def restart_adapter(adapter: str, address: str, credentials: Credentials) -> None: ...
def connect(
    address: str,
    adapter: str,
    name: str,
    shared_memory: bool,
    credentials: Credentials,
    staging_buffers: int | None,
    staging_buffer_bytes: int | None,
    listener: int,
) -> tuple[Session, list[str]]: ...

class Session:
    def compile(self, source: str, options: CompileOptions) -> Kernel: ...
    def compile_file(self, path: str | os.PathLike, options: CompileOptions) -> Kernel: ...
    def check(self, source: str, architecture: str, options: CompileOptions) -> dict[str, Any]: ...
    def check_file(
        self, path: str | os.PathLike, architecture: str, options: CompileOptions
    ) -> dict[str, Any]: ...
    def dispatch(
        self,
        kernel: Kernel,
        threads: object | None,
        args: object | None,
        stream: Stream | None,
        timed: bool,
        label: str,
    ) -> Ticket: ...
    def copy(
        self,
        source: Buffer,
        source_offset: int,
        destination: Buffer,
        destination_offset: int,
        size_bytes: int,
        stream: Stream | None,
        timed: bool,
        label: str,
    ) -> Ticket: ...
    def fill(
        self,
        buffer: Buffer,
        pattern: int,
        offset: int,
        size_bytes: int,
        stream: Stream | None,
        timed: bool,
        label: str,
    ) -> Ticket: ...
    def record_event(self, event: Event, stream: Stream | None) -> Ticket: ...
    def wait_event(self, event: Event, stream: Stream | None) -> Ticket: ...
    def memory(self) -> dict[str, Any]: ...
    def keep_memory(self, keep_bytes: int, on_host: bool) -> None: ...
    def trim_memory(self) -> int: ...
    @property
    def adapter(self) -> dict[str, Any]: ...
    @property
    def number(self) -> int: ...
    @property
    def uses_shared_memory(self) -> bool: ...
    def create_stream(self, label: str) -> Stream: ...
    def create_event(self, timed: bool, label: str) -> Event: ...
    def begin_capture(self) -> Capture: ...
    def wait(self) -> None: ...
    def hold_gpu_stream(self, gpu_stream: int) -> None: ...
    def resume(self) -> dict[str, Any]: ...
    def statistics(self) -> dict[str, Any]: ...
    def finish_setup(self) -> None: ...
    def conclude(self) -> None: ...
    def close(self) -> None: ...
    def abort(self) -> None: ...

def setup_stream() -> Stream: ...

class ChannelType(enum.Enum):
    unorm8 = 1

    srgb8 = 2

    float16 = 3

    float32 = 4

    uint8 = 5

    int8 = 6

    uint32 = 7

    int32 = 8

class Filter(enum.Enum):
    linear = 1

    nearest = 2

class Address(enum.Enum):
    repeat = 1

    clamp = 2

    mirror = 3

    border = 4

class Sampler:
    def __init__(
        self, texel_filter: Filter | None, mip_filter: Filter | None, address: Sequence[Address]
    ) -> None: ...

class Texture:
    @property
    def levels(self) -> int: ...
    @property
    def uses_sampler_hardware(self) -> bool: ...
    def argument(self) -> Argument: ...
    def sampled(self, sampler: Sampler, level: int) -> Argument: ...
    def read(self, out: object, level: int, layer: int | None, stream: Stream | None) -> None: ...

def create_texture(
    session: Session,
    width: int,
    height: int,
    depth: int,
    layers: int,
    levels: int,
    channel_type: ChannelType,
    channels: int,
    software_sampling: bool,
    label: str,
) -> Texture: ...
def copy_to_texture(
    session: Session,
    texture: Texture,
    level: int,
    layer: int | None,
    buffer: Buffer,
    offset: int,
    stream: Stream | None,
    timed: bool,
    label: str,
    completes_write: bool,
) -> Ticket: ...
def copy_from_texture(
    session: Session,
    texture: Texture,
    level: int,
    layer: int | None,
    buffer: Buffer,
    offset: int,
    stream: Stream | None,
    timed: bool,
    label: str,
) -> Ticket: ...
def generate_mips(
    session: Session, texture: Texture, stream: Stream | None, timed: bool, label: str
) -> Ticket: ...

class Stream:
    pass

class Ticket:
    @property
    def number(self) -> int: ...
    def wait(self) -> tuple[int, list[tuple[str, int]]] | None: ...
    def done(self) -> bool: ...

class Event:
    def wait(self) -> None: ...
    def done(self) -> bool: ...
    def elapsed_ns_since(self, start: Event) -> int: ...

class Graph:
    def launch(
        self,
        changes: Sequence[tuple[str, object, object]],
        stream: Stream | None,
        timed: bool,
        label: str,
    ) -> Ticket: ...

class Capture:
    def end(self, label: str) -> Graph: ...
    def discard(self) -> None: ...
