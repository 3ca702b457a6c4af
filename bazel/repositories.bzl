"""Repositories for what Kiln builds against: the pixi environment and Slang."""

# One for each way in which sources are compiled. GCC takes the one that fits, or else the text.
_PRECOMPILED_VARIANTS = {
    "optimized": "-O2",
    "sanitized": "-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all",
    "test": "-O0",
}

def _environment_prefix(ctx):
    prefix = ctx.getenv("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is not set: run Bazel as `./dev bazel`.")
    return prefix

def _installed_packages(ctx, prefix):
    """Each conda package's name, version and build. Those from PyPI bring no headers."""
    records = ctx.path(prefix + "/conda-meta").readdir(watch = "yes")
    return sorted([file.basename for file in records if file.basename.endswith(".json")])

def _precompile_header(ctx, prefix):
    ctx.file("precompiled.h", ctx.read(Label("//bazel:precompiled.h")))
    command = "$0/bin/x86_64-conda-linux-gnu-g++ -std=c++23 -fPIC -DNDEBUG -isystem$0/include {} " + \
              "-x c++-header precompiled.h -o precompiled.h.gch/{} &"
    jobs = [command.format(flags, name) for name, flags in _PRECOMPILED_VARIANTS.items()]
    ctx.execute(["sh", "-c", " ".join(["mkdir precompiled.h.gch;"] + jobs + ["wait"]), prefix])

def _conda_environment_impl(ctx):
    prefix = _environment_prefix(ctx)
    for tool in ["grpc_cpp_plugin", "protoc", "pytest", "python"]:
        ctx.symlink(prefix + "/bin/" + tool, "bin/" + tool)
    for folder in ["include", "src", "ext"]:
        ctx.symlink("{}/lib/python3.12/site-packages/nanobind/{}".format(prefix, folder), "nanobind/" + folder)
    _precompile_header(ctx, prefix)
    libraries = sorted([file.basename for file in ctx.path(prefix + "/lib").readdir()])
    abseil = [name for name in libraries if name.startswith("libabsl_") and name.endswith(".so")]
    ctx.template("BUILD.bazel", ctx.attr.build_file, {
        "%{abseil}": " ".join(["-l:" + name for name in abseil]),
        "%{environment_hash}": str(hash(" ".join(_installed_packages(ctx, prefix)))),
        "%{prefix}": prefix,
        "%{repository}": str(ctx.path(".")),
    })

conda_environment = repository_rule(
    _conda_environment_impl,
    attrs = {"build_file": attr.label()},
    doc = "Exposes the active pixi environment's compiler, libraries and tools.",
)

def _slang_wheel_impl(ctx):
    ctx.file("pin.txt", "slangpy=={} --hash=sha256:{}".format(ctx.attr.version, ctx.attr.sha256))
    python = _environment_prefix(ctx) + "/bin/python"
    pip = ctx.execute([python, "-m", "pip", "download", "--no-deps", "-r", "pin.txt", "-d", "wheel"])
    if pip.return_code:
        fail("Cannot download slangpy:\n" + pip.stderr)
    ctx.symlink(ctx.path("wheel").readdir()[0], "wheel/slangpy.zip")  # Bazel 7 does not know .whl.
    ctx.extract("wheel/slangpy.zip", stripPrefix = "slangpy")
    ctx.delete("wheel")
    ctx.symlink(ctx.attr.build_file, "BUILD.bazel")

slang_wheel = repository_rule(
    _slang_wheel_impl,
    attrs = {"build_file": attr.label(), "sha256": attr.string(), "version": attr.string()},
    doc = "Takes Slang's compiler library and headers from its makers' wheel.",
)

def _stub_repository_impl(ctx):
    package = ctx.attr.file.rpartition("/")[0] or "."
    ctx.file(package + "/BUILD")
    ctx.file(ctx.attr.file, ctx.attr.content)

stub_repository = repository_rule(
    _stub_repository_impl,
    attrs = {"content": attr.string(), "file": attr.string()},
    doc = "A repository of one .bzl file.",
)
