"""Files that are compiled into a program."""

load("@rules_cc//cc:defs.bzl", "cc_library")

_HEADER = """\
#pragma once

#include <map>
#include <string_view>

namespace {namespace} {{

// The bytes of each embedded file, by its path from {package}/.
const std::map<std::string_view, std::string_view>& {function}();

}}  // namespace {namespace}
"""

_SOURCE = """\
#include "{package}/{name}.h"

{arrays}
const std::map<std::string_view, std::string_view>& {namespace}::{function}() {{
  static const auto* const files = new std::map<std::string_view, std::string_view>{{
{entries}  }};
  return *files;
}}
"""

_ARRAY = """\
static const unsigned char kFile{index}[] = {{
#embed <{package}/{path}> suffix(,)
0}};
"""

_ENTRY = """\
      {{"{path}", {{reinterpret_cast<const char*>(kFile{index}), sizeof kFile{index} - 1}}}},
"""

def embedded_files(name, srcs, function, **kwargs):
    """A library whose header, NAME.h, declares a function that returns the bytes of files.

    Args:
      name: the library.
      srcs: paths of files in this package, which may be generated.
      function: the function's qualified name, such as "kiln::render::KernelFiles".
      **kwargs: passed to cc_library.
    """
    namespace, _, function = function.rpartition("::")
    names = {"function": function, "name": name, "namespace": namespace, "package": native.package_name()}
    files = [dict(names, index = index, path = path) for index, path in enumerate(srcs)]
    source = _SOURCE.format(
        arrays = "".join([_ARRAY.format(**file) for file in files]),
        entries = "".join([_ENTRY.format(**file) for file in files]),
        **names
    )
    for out, text in {name + ".cc": source, name + ".h": _HEADER.format(**names)}.items():
        native.genrule(name = "write_" + out, outs = [out], cmd = "cat >$@ <<'END'\n{}END".format(text))
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        copts = ["--embed-dir=.", "--embed-dir=$(BINDIR)"],
        additional_compiler_inputs = srcs,
        **kwargs
    )
