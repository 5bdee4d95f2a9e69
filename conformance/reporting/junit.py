"""JUnit XML, for CI systems."""

from pathlib import Path
from xml.etree import ElementTree

from conformance.reporting.results import Run, printable

_ELEMENTS = {"failed": "failure", "inconclusive": "error", "skipped": "skipped", "not-applicable": "skipped"}


def write_junit(run: Run, file: Path) -> None:
    kinds = ["skipped" if result.excused else _ELEMENTS.get(result.verdict) for result in run.results]
    counts = {"tests": len(kinds), "failures": kinds.count("failure"), "errors": kinds.count("error")}
    counts["skipped"] = kinds.count("skipped")
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {name: str(count) for name, count in counts.items()})
    suite.set("name", printable(f"gpu-conformance: {run.title}"))
    suite.set("time", f"{sum(result.seconds for result in run.results):.1f}")
    for result, kind in zip(run.results, kinds, strict=True):
        case = ElementTree.SubElement(
            suite, "testcase", classname=result.level, name=result.id, time=str(result.seconds)
        )
        if kind:
            problem = ElementTree.SubElement(case, kind, message=printable(result.explanation), type=result.verdict)
            problem.text = printable(f"{result.claim}\n\n{result.explanation}\n\nRepeat with: {result.command}")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
