"""Every link in the manual leads somewhere, and every page can be reached."""

from urllib.parse import urlsplit

import pytest
from docs.pages import NAMES, ROOT, page


def targets(name):
    """Each relative link, with the file and the anchor that it names."""
    here = page(name).path
    parts = [(link, urlsplit(link)) for link in page(name).links]
    return [
        (link, (here.parent / to.path).resolve() if to.path else here, to.fragment)
        for link, to in parts
        if not to.scheme
    ]


@pytest.mark.parametrize("name", NAMES)
def test_every_link_and_anchor_resolves(name):
    broken = [
        link
        for link, path, anchor in targets(name)
        if not (path.is_relative_to(ROOT) and path.exists()) or (anchor and anchor not in page(path).anchors)
    ]
    assert broken == []


def test_every_page_and_picture_is_within_two_clicks_of_the_readme():
    first = {path for _, path, _ in targets("README.md")}
    second = {path for linked in first if linked.suffix == ".md" and linked.exists() for _, path, _ in targets(linked)}
    assert {path for path in (ROOT / "docs").rglob("*") if path.is_file()} - first - second == set()
