"""JUnit XML, for CI systems. It has a failure or an error only where the gate has one."""

from pathlib import Path
from xml.etree import ElementTree

from conformance.reporting.results import Run, by_urgency, gate_line, printable, with_shortfalls

SUITE = "gpu-conformance"
_ELEMENTS = {"failed": "failure", "incomplete": "error", "passed": None}


def write_junit(run: Run, file: Path) -> None:
    results = by_urgency(with_shortfalls(run))
    kinds = [_ELEMENTS.get(result.standing, "skipped") for result in results]
    counts = {"tests": len(kinds), "failures": kinds.count("failure"), "errors": kinds.count("error")}
    counts["skipped"] = kinds.count("skipped")
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {name: str(count) for name, count in counts.items()})
    suite.set("name", printable(f"{SUITE}: {run.subject}"))
    suite.set("time", f"{sum(result.seconds for result in run.results):.1f}")
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in {"gate": run.decision.status, "summary": gate_line(run)}.items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    for result, kind in zip(results, kinds, strict=True):
        case = ElementTree.SubElement(
            suite, "testcase", classname=result.level, name=result.id, time=str(result.seconds)
        )
        if result.judged_on:
            own = ElementTree.SubElement(case, "properties")
            ElementTree.SubElement(own, "property", name="judged_on", value=printable(result.judged_on))
        if kind:
            problem = ElementTree.SubElement(case, kind, message=printable(result.explanation), type=result.word)
            problem.text = printable(f"{result.claim}\n\n{result.explanation}\n\nRepeat with: {result.command}")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
