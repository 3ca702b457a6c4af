"""The stub and the manual are true to the package."""

import ast
import re
from pathlib import Path

from nanobind.stubgen import StubGen

import kiln
from kiln import _native


def declarations(stub):
    body = ast.parse(stub).body
    return [ast.unparse(node) for node in body if not isinstance(node, ast.Import | ast.ImportFrom)]


def test_the_stub_is_that_of_the_native_module():
    generator = StubGen(_native, quiet=True)
    generator.put(_native)
    written = Path(kiln.__file__).with_name("_native.pyi").read_text()
    assert declarations(written) == declarations(generator.get())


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
