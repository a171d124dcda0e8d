"""The tree stays easy to find one's way in."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAX_FILES = 16
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")


def test_no_module_is_loose_at_the_top_of_the_package():
    modules = {path.name for path in (ROOT / "streamagg").glob("*.py")}
    assert modules == {"__init__.py", "__main__.py"}


@pytest.mark.parametrize("top", ["streamagg", "tests", "benchmarks", "services", "docs"])
def test_no_folder_is_crowded(top):
    folders = [ROOT / top, *(ROOT / top).glob("**/*/")]
    sizes = {
        folder: sum(path.is_file() for path in folder.iterdir())
        for folder in folders
        if folder.name != "__pycache__"
    }
    assert {folder: size for folder, size in sizes.items() if size > MAX_FILES} == {}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manuals_links_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in LINK.findall(page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
