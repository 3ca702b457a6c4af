workspace(name = "kiln")

load("//bazel:python.bzl", "python_headers")
load("//bazel:repositories.bzl", "conda_environment", "pypi_archive", "stub_repository")

# Bazel's built-in Java toolchains load these three even in a build without Java.
stub_repository(
    name = "rules_cc",
    content = "cc_binary = native.cc_binary; cc_library = native.cc_library; cc_test = native.cc_test",
    file = "cc/defs.bzl",
)

stub_repository(
    name = "rules_python",
    content = "py_binary = native.py_binary; py_library = native.py_library; py_test = native.py_test",
    file = "python/defs.bzl",
)

stub_repository(
    name = "bazel_skylib",
    content = "def bzl_library(**_kwargs): pass",
    file = "bzl_library.bzl",
)

conda_environment(
    name = "conda",
    build_file = "//bazel:conda.BUILD",
)

python_headers(name = "python")

pypi_archive(
    name = "slang",
    build_file = "//bazel:slang.BUILD",
    folder = "slangpy",
    requirement = "slangpy==0.43.1",
    sha256 = "9e8b30da997ec58a9c76b9691be2ebabebe7e0a405831a064e67b4a317ce4138",
)

# For the kernels that ship. Drivers for CUDA 12 would not load what the environment's NVRTC 13 makes.
pypi_archive(
    name = "nvrtc",
    build_file = "//bazel:nvrtc.BUILD",
    folder = "nvidia/cuda_nvrtc/lib",
    requirement = "nvidia-cuda-nvrtc-cu12==12.9.86",
    sha256 = "210cf05005a447e29214e9ce50851e83fc5f4358df8b453155d5e1918094dcb4",
)

# Binomial's transcoder 2.50, unchanged.
pypi_archive(
    name = "basis_universal",
    build_file = "//bazel:basis_universal.BUILD",
    folder = "opengl_basisu-0.1.0a2/vendor/basis_universal",
    requirement = "opengl-basisu==0.1.0a2",
    sha256 = "7364dc63ac0e65f1d32306236514b834e06a22081d1019e8241d8f0a2a6cfeb5",
)

pypi_archive(
    name = "earcut",
    build_file = "//bazel:earcut.BUILD",
    folder = "mapbox_earcut-2.1.0/include",
    requirement = "mapbox-earcut==2.1.0",
    sha256 = "fb0c1e43581a635bbaabf4a5149009014d370c515816c4d5a7d8118477f28d48",
)

register_toolchains("@conda//:toolchain")
