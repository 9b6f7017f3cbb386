import re
from pathlib import Path
from typing import get_args

import pytest

from kourai_tui import cli
from kourai_tui.proof.causes import Cause

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_every_page_is_in_the_readme_and_every_command_in_the_docs():
    readme, orders = PAGES[0].read_text(), (ROOT / "docs/orders.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in cli.COMMANDS if not re.search(rf"`(kourai )?{name}\b", orders)] == []


def test_the_proofs_page_lists_every_cause_with_what_to_do_about_it():
    page = (ROOT / "docs/proof.md").read_text()
    table = page.partition("| Cause |")[2].partition("\n\n")[0]
    assert re.findall(r"(?m)^\| `(\w+)` \| .+ \| .+ \|$", table) == list(get_args(Cause))
