"""The package as users meet it: its names, its types and its manual."""

import ast
import pickle
import re
import traceback
from pathlib import Path

import kiln
from kiln import _native


def test_the_package_carries_its_native_modules_types():
    stub = ast.parse(Path(kiln.__file__).with_name("_native.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    assert declared == {name for name, value in vars(_native).items() if callable(value)}


def test_pickles_and_tracebacks_name_no_private_module():
    error = kiln.CompileError("no", diagnostics=[kiln.Diagnostic("error", "a.slang", 1, 2, "no")])
    assert traceback.format_exception_only(error) == ["kiln.CompileError: no\n"]
    assert b"kiln._" not in pickle.dumps([error, kiln.RangeNoise(), kiln.Bounds((), ())])


def test_a_public_alias_does_not_rename_what_it_stands_for():
    assert kiln.Data.__module__ == "typing"


def run_examples(page, daemon, monkeypatch):
    """Gives the names that they define."""
    manual = Path(__file__).parents[2] / "docs" / page
    monkeypatch.setattr(kiln, "LocalDaemon", lambda: daemon)  # It has the kernels already.
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL):
        exec(example, names)
    return names


def test_the_manuals_examples_run(kiln_daemon, kiln_session, monkeypatch):
    names = run_examples("python.md", kiln_daemon, monkeypatch)
    names["test_new_memory_is_zero"](kiln_session)
    names["session"].close()


def test_the_sensor_guides_examples_run(kiln_daemon, monkeypatch):
    run_examples("sensors.md", kiln_daemon, monkeypatch)["session"].close()
