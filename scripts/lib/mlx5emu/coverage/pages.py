# SPDX-License-Identifier: GPL-2.0-or-later
"""The results as HTML. genhtml would take longer than most runs do."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from .results import File, Share, function_share, line_share, text_of

INDEX = "index.html"
FOLDER = "coverage-pages"

STYLE = """
body { font-family: sans-serif; margin: 2em }
td, th { padding: .1em 1.5em .1em 0; text-align: left }
pre i { color: #666; font-style: normal; user-select: none }
.ran, .not { display: inline-block; min-width: 100% }
.ran { background: #d7f5d7 } .not { background: #ffd7d7 }
"""


def _page(title: str, body: Iterable[str]) -> bytes:
    return "\n".join([
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        f"<h1>{escape(title)}</h1>", *body, ""]).encode(errors="replace")


def _cell(share: Share) -> str:
    return (f'<td><meter max="{share.of}" value="{share.ran}"></meter> {share}'
            if share.of else "<td>")


def _table(rows: Iterable[tuple[str, str, Sequence[File]]]) -> str:
    """Each has a name, a link, and the files that it sums up."""
    return "".join([
        "<table><tr><th><th>Functions<th>Lines",
        *(f'\n<tr><td><a href="{link}">{escape(name)}</a>'
          f"{_cell(function_share(files))}{_cell(line_share(files))}"
          for name, link, files in rows), "</table>"])


def _page_name(file: File) -> str:
    return file.name.replace("/", "-") + ".html"


def _listing(file: File) -> list[str]:
    """The marks + and - are for those who cannot tell the colours."""
    text = escape("\n".join(text_of(file.source)), quote=False).split("\n")
    text += [""] * (max(file.lines) - len(text))
    return [
        f"<i>{number:6}   </i>{line}" if (ran := file.lines.get(number)) is None
        else f'<span class=ran id={number}><i>{number:6} + </i>{line}</span>'
        if ran
        else f'<span class=not id={number}><i>{number:6} - </i>{line}</span>'
        for number, line in enumerate(text, 1)]


def _file_page(file: File) -> bytes:
    missed = ", ".join(
        f'<a href="#{line}">{escape(name)}</a>'
        for name, (line, ran) in file.functions.items() if not ran)
    return _page(file.name, [
        f'<p><a href="../{INDEX}">All files</a>. Functions: '
        f"{function_share([file])}. Lines: {line_share([file])}.",
        f"<p>Never entered: {missed}" if missed else "",
        "" if file.source else "<p>The source was not found.",
        "<pre>", *_listing(file), "</pre>"])


def write(top: Path, drivers: Mapping[str, list[File]],
          files: Mapping[str, File]) -> None:
    shutil.rmtree(top / FOLDER, ignore_errors=True)
    (top / FOLDER).mkdir()
    for file in files.values():
        (top / FOLDER / _page_name(file)).write_bytes(_file_page(file))
    body = [_table((name, f"#{name}", own) for name, own in drivers.items())]
    for name, own in drivers.items():
        body += [f'<h2 id="{name}">{name}</h2>', _table(
            (file.name, f"{FOLDER}/{quote(_page_name(file))}", [file])
            for file in own)]
    (top / INDEX).write_bytes(_page("Coverage of the drivers", body))
