"""The Python blocks of each page run as they are, in order, in an empty folder."""

import re
from pathlib import Path

import pytest

import neurohw

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SLOW_PAGES = {"chip.md"}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def with_marks(page):
    return pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [], id=page.name)


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES if BLOCK.search(text_of(page))])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = text_of(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The blank lines make a traceback give the line of the page.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", FENCE.sub("", text_of(page))):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_api_page_has_every_public_name():
    named = set(re.findall(r"`(\w+)[`(]", text_of(ROOT / "docs" / "api.md")))
    assert not set(neurohw.__all__) - named


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+\.py)`", text_of(ROOT / "docs" / "architecture.md"))
    assert paths
    assert not [path for path in paths if not (ROOT / path).exists() and not (ROOT / "neurohw" / path).exists()]
