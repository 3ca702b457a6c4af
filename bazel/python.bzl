"""The Pythons that need a native module of their own, since nanobind's stable ABI starts at 3.12."""

# Each one's version, by the digits that its modules' names have.
BEFORE_STABLE_ABI = {
    "310": "3.10",
    "311": "3.11",
}

# With -I, which strip_include_prefix gives, these come before the environment's own.
_BUILD = """
cc_library(
    name = "headers",
    hdrs = glob(["include/**"]),
    strip_include_prefix = "include",
    visibility = ["//visibility:public"],
)
"""

def _python_headers_impl(ctx):
    script = ctx.path(Label("//:tools/pythons.py"))
    ctx.watch(script)
    copy = ctx.execute(["python", script, ctx.attr.version, "include"])
    if copy.return_code:
        fail("Cannot download Python {}:\n{}".format(ctx.attr.version, copy.stderr))
    ctx.file("BUILD.bazel", _BUILD)

_python_headers = repository_rule(_python_headers_impl, attrs = {"version": attr.string()})

def python_headers(name):
    """Declares @NAME310 and the like. Each is downloaded only if its module is built."""
    for digits, version in BEFORE_STABLE_ABI.items():
        _python_headers(name = name + digits, version = version)
