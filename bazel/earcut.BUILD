load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "earcut",
    hdrs = ["mapbox/earcut.hpp"],
    includes = ["."],
    visibility = ["@kiln//client/import:__subpackages__"],
)
