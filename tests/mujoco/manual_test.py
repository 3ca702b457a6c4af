"""The guide's examples."""

import re
from pathlib import Path

import kiln


def test_the_guides_examples_run(kiln_daemon, monkeypatch):
    guide = Path(__file__).parents[2] / "docs" / "mujoco.md"
    monkeypatch.setattr(kiln, "LocalDaemon", lambda: kiln_daemon)  # It has the kernels already.
    names = {}
    for example in re.findall(r"```python\n(.*?)```", guide.read_text(), re.DOTALL):
        if "mjw." not in example:  # simulators_test.py runs those.
            exec(example, names)
    assert names["scan"].any()
    names["session"].close()
