"""What the manual and the comments point to exists."""

import os
import re
from functools import cache
from urllib.parse import unquote

from support import ROOT

TOPS = "apps|docs|host|idl|kernel|kernel-config|libfs|libl4|measure|servers|site_scons|stacks|tests"
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
SOURCE_SUFFIXES = (".c", ".cc", ".h", ".S", ".ld", ".idl", ".py", ".toml", ".sh", ".j2", ".in")

# A source file, a page or a folder. Examples of what a volume holds have other suffixes.
PATH = re.compile(
    rf"(?<![\w/.<-])(?:{TOPS})/(?:[\w./-]*\.(?:cc?|h|S|ld|idl|py|toml|sh|j2|md)\b|[\w/-]*(?=`))"
)
COMMENT = re.compile(r'//.*|/\*[\s\S]*?\*/|(?:^|\s)# .*|^\s*"""[\s\S]*?"""', re.MULTILINE)


@cache
def prose(page):
    return re.sub(r"^```[\s\S]*?^```", "", page.read_text(), flags=re.MULTILINE)


def links(page):
    """The file and the heading of each, but for those to the web."""
    for target, heading in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / unquote(target)).resolve() if target else page, heading


def headings(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {os.path.relpath(file, page.parent)}#{heading}"
        for page in PAGES
        for file, heading in links(page)
        if not file.exists() or (heading and heading not in headings(file))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index, *(file for file, _ in links(index))}
    assert [page for page in PAGES if page.parent != ROOT and page not in listed] == []


def test_named_paths_exist():
    # The changelog also speaks of what is gone.
    pages = (page for page in PAGES if page.name != "CHANGELOG.md")
    texts = {page: re.sub(r"\]\(.*?\)", "", page.read_text()) for page in pages}
    for top in TOPS.split("|"):
        for path in (ROOT / top).rglob("*"):
            if path.suffix in SOURCE_SUFFIXES or path.name == "SConscript":
                texts[path] = "\n".join(COMMENT.findall(path.read_text()))
    named = [(file, path) for file, text in texts.items() for path in PATH.findall(text)]
    assert len(named) > 100
    missing = [
        f"{file.relative_to(ROOT)}: {path}"
        for file, path in named
        if "NAME" not in path and not (ROOT / path).exists()
    ]
    assert not missing, "\n".join(missing)
