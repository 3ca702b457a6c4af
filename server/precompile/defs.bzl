"""The step of the build that compiles the daemon's own kernels."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

# One for each major version, whose later minor versions run the same code.
CUDA_ARCHITECTURES = ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"]

# Every GPU runs the first.
SPIRV_ARCHITECTURES = ["spirv64-nofp64", "spirv64-cpu"]

_ChoiceInfo = provider("What an `architectures` flag names.", fields = ["architectures"])

def _architectures_impl(ctx):
    value = ctx.build_setting_value
    chosen = {"all": ctx.attr.known, "none": []}.get(value, value.split(","))
    for architecture in chosen:
        if architecture not in ctx.attr.known:
            fail("'{}' is not all, none, or one of {}".format(architecture, ", ".join(ctx.attr.known)))
    return _ChoiceInfo(architectures = chosen)

architectures = rule(
    _architectures_impl,
    attrs = {"known": attr.string_list()},
    build_setting = config.string(flag = True),
    doc = "A flag that is `all`, `none`, or some of `known` with commas between them.",
)

def _kernel_bundle_impl(ctx):
    if ctx.attr.only_if_in and ctx.attr.name not in ctx.attr.only_if_in[_ChoiceInfo].architectures:
        ctx.actions.write(ctx.outputs.out, "")
        return
    compiler = find_cpp_toolchain(ctx).compiler_executable
    ctx.actions.run(
        executable = ctx.executable._precompile,
        arguments = [ctx.executable._compiler.path, ctx.attr.backend, ctx.attr.name, ctx.outputs.out.path],
        inputs = ctx.files.nvrtc,
        tools = [ctx.executable._compiler],
        outputs = [ctx.outputs.out],
        env = {
            "CXX": compiler,
            "KILN_CLANG": compiler.rpartition("/")[0] + "/clang-19",
            # Sanitizers report in tests, which have the suppressions for libraries.
            "ASAN_OPTIONS": "detect_leaks=0",
            "TSAN_OPTIONS": "report_bugs=0",
        } | {"KILN_NVRTC_LIBRARY": library.path for library in ctx.files.nvrtc[:1]},
        mnemonic = "Precompile",
        progress_message = "Compiling the renderer for " + ctx.attr.name,
    )

kernel_bundle = rule(
    _kernel_bundle_impl,
    attrs = {
        "backend": attr.string(mandatory = True),
        "nvrtc": attr.label_list(doc = "The library, and then the files that it needs."),
        "only_if_in": attr.label(doc = "A flag. Unless it names this architecture, the bundle is empty."),
        "out": attr.output(mandatory = True),
        # In the "exec" configuration, Bazel would build both of these a second time.
        "_compiler": attr.label(default = "//:kiln-compiler", executable = True, cfg = "target"),
        "_precompile": attr.label(default = ":precompile", executable = True, cfg = "target"),
    },
    toolchains = use_cpp_toolchain(),
    doc = "Runs `precompile` for the architecture NAME. It takes the compilers of the environment that builds Kiln.",
)
