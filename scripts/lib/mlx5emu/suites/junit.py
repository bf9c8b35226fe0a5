# SPDX-License-Identifier: GPL-2.0-or-later
"""Results as JUnit XML."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from .case import EXCUSED, FAILED, SKIPPED, Case

TAGS = {FAILED: "failure", SKIPPED: "skipped", EXCUSED: "skipped"}
NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _text(text: str) -> str:
    return NOT_XML.sub("\ufffd", text)


def _add(suite: ElementTree.Element, name: str, case: Case) -> None:
    element = ElementTree.SubElement(suite, "testcase", classname=name,
                                     name=_text(case.name),
                                     time=f"{case.seconds:.2f}")
    if tag := TAGS.get(case.outcome):
        why = case.excuse or case.output.strip().rpartition("\n")[2]
        ElementTree.SubElement(
            element, tag, message=_text(f"{case.outcome}: {why}")
        ).text = _text(case.output)
    if case.notes:
        ElementTree.SubElement(element, "system-err").text = _text(
            "".join(f"note: {note}\n" for note in case.notes))


def write(path: Path, name: str, cases: Sequence[Case]) -> None:
    tags = [TAGS.get(case.outcome) for case in cases]
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", name=name, tests=str(len(cases)), errors="0",
        failures=str(tags.count("failure")), skipped=str(tags.count("skipped")),
        time=f"{sum(case.seconds for case in cases):.2f}")
    for case in cases:
        _add(suite, name, case)
    ElementTree.indent(suites)
    ElementTree.ElementTree(suites).write(path, "utf-8", xml_declaration=True)
