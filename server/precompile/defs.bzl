"""The step of the build that compiles the daemon's own kernels for the CPU."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _kernel_bundle_impl(ctx):
    ctx.actions.run(
        executable = ctx.executable._precompile,
        arguments = [ctx.executable._compiler.path, ctx.outputs.out.path],
        tools = [ctx.executable._compiler],
        outputs = [ctx.outputs.out],
        env = {
            "CXX": find_cpp_toolchain(ctx).compiler_executable,
            # Sanitizers report in tests, which have the suppressions for libraries.
            "ASAN_OPTIONS": "detect_leaks=0",
            "TSAN_OPTIONS": "report_bugs=0",
        },
        mnemonic = "Precompile",
        progress_message = "Compiling the renderer for the CPU",
    )

kernel_bundle = rule(
    _kernel_bundle_impl,
    attrs = {
        "out": attr.output(mandatory = True),
        # In the "exec" configuration, Bazel would build both of these a second time.
        "_compiler": attr.label(default = "//:kiln-compiler", executable = True, cfg = "target"),
        "_precompile": attr.label(default = ":precompile", executable = True, cfg = "target"),
    },
    toolchains = use_cpp_toolchain(),
    doc = "Runs `precompile`, with the compiler that builds Kiln.",
)
