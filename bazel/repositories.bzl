"""Repositories for what Kiln builds against: the pixi environment, and the libraries that it lacks."""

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

def _pypi_archive_impl(ctx):
    # pip takes whichever of the release's files has this hash.
    ctx.file("pin.txt", "{} --hash=sha256:{}".format(ctx.attr.requirement, ctx.attr.sha256))
    python = _environment_prefix(ctx) + "/bin/python"
    pip = ctx.execute([python, "-m", "pip", "download", "--no-deps", "-r", "pin.txt", "-d", "download"])
    if pip.return_code:
        fail("Cannot download {}:\n{}".format(ctx.attr.requirement, pip.stderr))
    archive = ctx.path("download").readdir()[0]
    if archive.basename.endswith(".whl"):  # Bazel 7 does not know that these are zip files.
        ctx.symlink(archive, "download/wheel.zip")
        archive = "download/wheel.zip"
    ctx.extract(archive, stripPrefix = ctx.attr.folder)
    ctx.delete("download")
    ctx.symlink(ctx.attr.build_file, "BUILD.bazel")

pypi_archive = repository_rule(
    _pypi_archive_impl,
    attrs = {
        "build_file": attr.label(),
        "folder": attr.string(doc = "The part of the archive that is taken."),
        "requirement": attr.string(doc = "NAME==VERSION."),
        "sha256": attr.string(doc = "Of a wheel, or of a source archive."),
    },
    doc = "Takes a library that conda-forge lacks from a package on PyPI.",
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
