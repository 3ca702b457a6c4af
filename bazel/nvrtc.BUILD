filegroup(
    name = "nvrtc",
    srcs = ["libnvrtc.so.12"] + glob(["libnvrtc-builtins.so.*"]),
    visibility = ["@kiln//server/precompile:__pkg__"],
)
