"""The host's side of the layouts that are written in Slang."""

# What the buffers of scenes and sensors hold.
SHARED_WITH_CLIENTS = ["kiln/per_world", "kiln/pose", "kiln/material", "kiln/light", "kiln/classic"]

def slang_layouts(name, out, dialect, modules, namespace = "kiln", srcs = [], without = [], **kwargs):
    """Generates a C++ header, or JSON, from the constants, enums and structs of Slang modules.

    Args:
      name: the rule.
      out: the file.
      dialect: "std" for plain C++20, "glm" for the renderer, "kernel" for the prelude, "json",
        or "enums" for JSON of those alone.
      modules: such as "kiln/pose" of kernels/library, or "layout" of `srcs`. Each follows its imports.
      namespace: the header's.
      srcs: Slang files besides the library's.
      without: the names to leave out.
      **kwargs: passed to genrule.
    """
    library = "//kernels/library:modules"
    arguments = [dialect, namespace, "$$folder"] + modules + ["-" + each for each in without]
    native.genrule(
        name = name,
        srcs = srcs + [library],
        outs = [out],
        cmd = "\n".join([
            "folder=$$(mktemp -d) && trap 'rm -r $$folder' EXIT",
            "mkdir $$folder/kiln && cp $(execpaths {}) $$folder/kiln".format(library),
        ] + ["cp $(execpath {}) $$folder".format(src) for src in srcs] + [
            "$(execpath //tools/layouts) {} >$@".format(" ".join(arguments)),
        ]),
        tools = ["//tools/layouts"],
        **kwargs
    )
