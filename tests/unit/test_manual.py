# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's links lead somewhere, and its index leads everywhere."""

import re

import pytest

from mlx5emu import paths

ROOT = paths.PROJECT.resolve()
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(INDEX.parent.rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
SOURCE = ["examples", "hw", "include", "patches", "scripts", "tests",
          "meson.build", "meson_options.txt"]


def prose(page):
    """The page without its blocks of code."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them of headings, with numbers for the repeats."""
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
             for heading in re.findall(r"^#+ (.*)", prose(page), re.M)]
    return {f"{name}-{repeat}" if repeat else name
            for name in names for repeat in range(names.count(name))}


def links(page):
    """Each relative link, with its file and its anchor."""
    text = re.sub(r"`[^`]*`", "", prose(page))
    for link in (re.findall(r"\]\(([^)\s]+)", text) +
                 re.findall(r"^\[[^]]+\]: +(\S+)", text, re.M)):
        if not re.match(r"\w+:", link):
            name, _, anchor = link.partition("#")
            yield link, (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", PAGES,
                         ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_resolves(page):
    assert [link for link, file, anchor in links(page)
            if not file.exists() or anchor and anchor not in anchors(file)
            ] == []


def test_each_page_that_the_source_names_exists():
    files = [file for name in SOURCE
             for file in [ROOT / name, *(ROOT / name).rglob("*")]
             if file.is_file() and "__pycache__" not in file.parts]
    named = {(str(file.relative_to(ROOT)), page) for file in files
             for page in re.findall(r"\bdocs/[\w/-]+\.md\b",
                                    file.read_text(errors="replace"))}
    assert len(named) > 10
    assert sorted((file, page) for file, page in named
                  if not (ROOT / page).is_file()) == []


def test_the_index_leads_to_each_page():
    unseen, waiting = set(MANUAL) - {INDEX}, [INDEX]
    while waiting:
        found = unseen & {file for _, file, _ in links(waiting.pop())}
        unseen -= found
        waiting += found
    assert unseen == set()
