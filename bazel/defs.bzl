"""Kiln's conventions for libraries and tests."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

def kiln_library(name, srcs = None, hdrs = None, **kwargs):
    """A C++ library, by default of NAME.h and NAME.cc where they exist.

    Args:
      name: the library.
      srcs: its sources, if not NAME.cc.
      hdrs: its headers, if not NAME.h.
      **kwargs: passed to cc_library.
    """
    cc_library(
        name = name,
        srcs = srcs or native.glob([name + ".cc"], allow_empty = True),
        hdrs = hdrs or native.glob([name + ".h"], allow_empty = True),
        **kwargs
    )

def kiln_test(name, srcs = None, deps = [], daemon = False, data = [], env = {}, **kwargs):
    """A Catch2 test, by default of NAME.cc.

    Args:
      name: the test.
      srcs: its sources, if not NAME.cc.
      deps: what it tests.
      daemon: whether it starts a kiln::LocalDaemon.
      data: files that it reads.
      env: its environment.
      **kwargs: passed to cc_test.
    """
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = ["-O0"],  # Optimising Catch2's macros takes far longer than it saves.
        deps = deps + ["//tests:status_matchers", "@conda//:catch2_main"],
        data = data + (["//:kilnd"] if daemon else []),
        env = env | ({"KILN_DAEMON": "$(rootpath //:kilnd)"} if daemon else {}),
        **kwargs
    )

def kiln_pytest(name, data = [], **kwargs):
    """A pytest test of NAME.py, which runs in a folder laid out like the repository.

    Args:
      name: the test.
      data: programs and files that it uses.
      **kwargs: passed to sh_test.
    """

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        srcs = ["@conda//:bin/pytest"],
        args = ["-p", "no:cacheprovider", "$(rootpath {}.py)".format(name)],
        data = data + [name + ".py"],
        **kwargs
    )
