load("@rules_cc//cc:defs.bzl", "cc_library")

# Kiln asks only for plain pixels, so it leaves out the tables for these GPU formats.
UNUSED_TARGETS = "ASTC ATC BC7 BC7_MODE5 DXT1 DXT5A ETC2_EAC_A8 ETC2_EAC_RG11 FXT1 PVRTC1 PVRTC2"

cc_library(
    name = "basis_universal",
    srcs = ["transcoder/basisu_transcoder.cpp"],
    hdrs = glob(["transcoder/*.h"]),
    copts = [
        "-O1",  # More takes far longer to compile.
        "-fno-sanitize=undefined",
        "-fno-strict-aliasing",
        "-w",
    ],
    includes = ["transcoder"],
    local_defines = ["BASISD_SUPPORT_{}=0".format(name) for name in UNUSED_TARGETS.split(" ")],
    textual_hdrs = glob([
        "transcoder/*.inc",
        "transcoder/*.inl",
        "zstd/*.h",
    ]),
    visibility = ["@kiln//client/import:__subpackages__"],
    deps = ["@conda//:zstd"],
)
