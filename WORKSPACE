workspace(name = "kiln")

load("//bazel:python.bzl", "python_headers")
load("//bazel:repositories.bzl", "conda_environment", "slang_wheel", "stub_repository")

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

slang_wheel(
    name = "slang",
    build_file = "//bazel:slang.BUILD",
    sha256 = "9e8b30da997ec58a9c76b9691be2ebabebe7e0a405831a064e67b4a317ce4138",
    version = "0.43.1",
)

register_toolchains("@conda//:toolchain")
