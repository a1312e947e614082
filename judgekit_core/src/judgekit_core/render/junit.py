"""Renders a report as JUnit XML: a test case for the verdict, and for each row with a status."""

from collections.abc import Iterator
from xml.etree import ElementTree

from judgekit_core.api.report import Section, Status, Table, printable
from judgekit_core.render.terminal import to_text


def to_junit(report: Section) -> str:
    """Return the report as a JUnit XML document."""
    suite = ElementTree.Element("testsuite", name=printable(f"judgekit: {report.title}"))
    for number, (group, name, status, message) in enumerate(_cases(report)):
        case = ElementTree.SubElement(
            suite, "testcase", classname=printable(f"judgekit.{group}"), name=printable(name)
        )
        # The file must agree with the exit code: a passing report has no failing case.
        if status == "fail" and report.exit_code:
            kind = "failure" if report.finished else "error"
            detail = ElementTree.SubElement(case, kind, message=printable(message))
        else:
            detail = ElementTree.SubElement(case, "system-out")
        detail.text = printable(message if number else to_text(report))
    for attribute, path in (("tests", "*"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(attribute, str(len(suite.findall(path))))
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _cases(report: Section) -> Iterator[tuple[str, str, Status | None, str]]:
    yield report.title, "verdict", "fail" if report.exit_code else report.status, report.summary
    for block in report.blocks:
        if isinstance(block, Section) and block.status:
            yield from _cases(block)
        elif isinstance(block, Table):
            for row, tone in block.toned():
                if tone:
                    figures = "; ".join(map(": ".join, zip(block.columns, row, strict=False)))
                    yield block.title or report.title, row[0], tone, figures
