"""Reads the README and docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^ *(```+|~~~+)(.*?)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)


def languages(page: str) -> set[str]:
    """Those of the page's fenced blocks; "" for one that names none."""
    return {language for _, language, _ in _BLOCK.findall((ROOT / page).read_text())}


def blocks(page: str, language: str) -> list[str]:
    """The page's blocks of that language, of which it must have some."""
    found = _BLOCK.findall((ROOT / page).read_text())
    texts = [text for _, its_language, text in found if its_language == language]
    assert texts, f"{page} has no {language}"
    return texts


def prose(page: str) -> str:
    """The page without its fenced blocks."""
    return _BLOCK.sub("", (ROOT / page).read_text())
