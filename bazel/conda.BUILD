load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@kiln//bazel:python.bzl", "BEFORE_STABLE_ABI")
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

PREFIX = "%{prefix}"

HOST = "x86_64-conda-linux-gnu"

exports_files(glob(["bin/*"]))

filegroup(name = "empty")

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = [
        "-isystem" + PREFIX + "/include",
        "-isystem" + PREFIX + "/targets/x86_64-linux/include",  # CUDA's headers.
        "-isystem" + PREFIX + "/include/python3.12",
        # OpenEXR's headers include each other without their folders.
        "-isystem" + PREFIX + "/include/Imath",
        "-isystem" + PREFIX + "/include/OpenEXR",
        # Bazel does not track system headers, so a changed environment must change the flags.
        "-DKILN_ENVIRONMENT=%{environment_hash}",
        # The prebuilt Abseil has another ABI without it. Use ABSL_CHECK, since assert is dead.
        "-DNDEBUG",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-missing-field-initializers",
        "-pipe",
    ],
    compiler = "gcc",
    cpu = "k8",
    # Not all of PREFIX: Bazel builds under it, and would take Kiln's headers for the system's.
    cxx_builtin_include_directories = [
        PREFIX + "/include",
        PREFIX + "/lib",
        PREFIX + "/targets",
        PREFIX + "/" + HOST,
        "%{repository}",
    ],
    cxx_flags = [
        "-std=c++23",
        "-include",
        "%{repository}/precompiled.h",
    ],
    host_system_name = "local",
    link_flags = [
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-Wl,--as-needed",
        "-pthread",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = ["-O2"],
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {
        tool: "{}/bin/{}-{}".format(PREFIX, HOST, tool)
        for tool in "ar cpp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "conda",
)

# buildifier: disable=native-cc-toolchain
cc_toolchain(
    name = "cc",
    all_files = ":empty",
    compiler_files = ":empty",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":cc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

cc_library(
    name = "abseil",
    linkopts = "%{abseil}".split(" "),
)

cc_library(
    name = "protobuf",
    linkopts = ["-lprotobuf"],
    deps = [":abseil"],
)

cc_library(
    name = "grpc",
    linkopts = [
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "spdlog",
    defines = [
        "SPDLOG_COMPILED_LIB",
        "SPDLOG_FMT_EXTERNAL",
        "SPDLOG_SHARED_LIB",
    ],
    linkopts = [
        "-lspdlog",
        "-lfmt",
    ],
)

# Without digits it has the stable ABI, so that one wheel serves Python 3.12 and every later one.
[
    cc_library(
        name = "nanobind" + digits,
        srcs = ["nanobind/src/nb_combined.cpp"],
        hdrs = glob([
            "nanobind/ext/robin_map/include/**",
            "nanobind/include/**",
        ]),
        copts = [
            "-fno-strict-aliasing",
            "-fvisibility=hidden",
            "-w",
        ],
        defines = [] if digits else ["Py_LIMITED_API=0x030C0000"],
        includes = [
            "nanobind/ext/robin_map/include",
            "nanobind/include",
        ],
        textual_hdrs = glob(["nanobind/src/*"]),
        deps = ["@python{}//:headers".format(digits)] if digits else [],
    )
    for digits in [""] + BEFORE_STABLE_ABI.keys()
]

# Libraries that need only their link flags. Those of headers alone (CLI11, glm) need no target.
[
    cc_library(
        name = name,
        linkopts = ["-l" + library for library in libraries],
    )
    for name, libraries in {
        "boost_context": ["boost_context"],
        "boost_json": [
            "boost_json",
            "boost_container",
        ],
        "boost_url": ["boost_url"],
        "catch2_main": [
            "Catch2Main",
            "Catch2",
        ],
        "crypto": ["crypto"],
        "draco": [":libdraco.a"],  # Its decoder is less than half of it.
        "embree": ["embree4"],
        "gif": ["gif"],
        "grpc_reflection": ["grpc++_reflection"],
        "jpeg": ["turbojpeg"],
        "libevent": [
            "event_core",
            "event_pthreads",
        ],
        "meshoptimizer": ["meshoptimizer"],
        "openexr": [
            "OpenEXR",
            "Iex",
            "Imath",
        ],
        "png": ["png"],
        "prometheus": [
            "prometheus-cpp-pull",
            "prometheus-cpp-core",
        ],
        "pugixml": ["pugixml"],
        "rapidcheck": ["rapidcheck"],
        "tbb": ["tbb"],
        "tiff": ["tiff"],
        "tinyxml2": ["tinyxml2"],
        "urdfdom": [
            "urdfdom_model",
            "console_bridge",
        ],
        "utf8_validity": ["utf8_validity"],
        "webp": ["webp"],
        "zstd": ["zstd"],
    }.items()
]
