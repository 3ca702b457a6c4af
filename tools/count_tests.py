"""Prints how many test cases passed and how many failed, from a file of Bazel's build events.

The events name the reports of one run; `bazel-testlogs` also holds those of earlier ones.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from xml.etree import ElementTree


def _cases(report: str) -> Iterator[bool]:
    """Whether each case of a JUnit report passed. Skipped ones count as neither."""
    try:
        cases = ElementTree.parse(url2pathname(urlparse(report).path)).iter("testcase")
    except ElementTree.ParseError:  # The test crashed while it wrote the report.
        return
    for case in cases:
        tags = {child.tag for child in case}
        if "skipped" not in tags:
            yield not tags & {"failure", "error"}


def outcomes(events: Path) -> Iterator[bool]:
    """Whether each case passed. A test that did not build or finish counts as one failure."""
    for event in map(json.loads, events.read_text().splitlines()):
        if result := event.get("testResult"):
            outputs = result.get("testActionOutput", [])
            reports = [output["uri"] for output in outputs if output["name"] == "test.xml"]
            cases = [passed for report in reports for passed in _cases(report)]
            yield from cases
            if result["status"] != "PASSED" and all(cases):
                yield False
        elif event.get("testSummary", {}).get("overallStatus") == "FAILED_TO_BUILD":
            yield False


if __name__ == "__main__":
    results = list(outcomes(Path(sys.argv[1])))
    print(results.count(True), results.count(False))
