"""A bundle's summary.html: one printed page that says what is certified, what was mocked and what was not run.

It is built as a tree, so text from a cluster or a user can only ever be text. Every list has a limit, so that it fits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from conformance.reporting.results import Result, Run, printable

Manifest = Mapping[str, Any]
_MEANINGS = {
    "conformant": "Everything required and applicable passed.",
    "partial": "Not certified:",
    "failed": "Not certified:",
}
_UNJUDGED = {"inconclusive": "Inconclusive", "skipped": "Skipped", "not-applicable": "Not applicable"}
_MOST_CLAIMS, _MOST_ROWS = 6, 4
_STYLE = """
@page { margin: 12mm 14mm }
body { font: 9pt/1.35 system-ui, sans-serif; color: #1d2733; max-width: 182mm; margin: 0 auto; overflow-wrap: anywhere }
@media screen { body { font-size: 11pt; max-width: 222mm; padding: 8mm } }
h1 { font-size: 1.8em; line-height: 1.15; margin: 0 0 .3em }
h2 { font-size: 1.15em; margin: .9em 0 .25em; border-bottom: 1px solid #aab2bd; break-after: avoid }
p { margin: .2em 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .1em 1em .1em 0 }
th { white-space: nowrap }
.facts th { width: 11.5em }
.profile, .warning { border-left: 4px solid; padding: .2em .7em; margin: .4em 0 }
.profile b { font-size: 1.2em }
.conformant { border-color: #1a7f37 } .partial, .warning { border-color: #9a6700 } .failed { border-color: #c01616 }
code { font: .92em ui-monospace, monospace }
footer { margin-top: 1em; color: #56606c; font-size: .9em }
@media print {
  .crowded { font-size: 7.5pt; line-height: 1.2 }
  .crowded h1 { font-size: 1.4em } .crowded h2 { margin-top: .6em } .crowded .profile b { font-size: 1em }
  .crowded .profile, .crowded th, .crowded td { padding-block: 0 }
}
"""
# From the roomiest: the style, each list's share of its room, and the characters in a line and lines in a Letter page.
_LAYOUTS = (("", 1, 88, 53), ("crowded", 1, 106, 70), ("crowded", 0.6, 106, 70), ("crowded", 0.25, 106, 70))


def summary_page(run: Run, manifest: Manifest) -> str:
    page = Element("html", lang="en")
    head = SubElement(page, "head")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width")
    policy = {"http-equiv": "Content-Security-Policy", "content": "default-src 'none'; style-src 'unsafe-inline'"}
    SubElement(head, "meta", policy)
    about = manifest["about"]
    title = "GPU conformance: " + (f"{about['product']} {about['version']}" if about else _cut(run.title, 120))
    _add(head, "title", title)
    SubElement(head, "style").text = _STYLE
    for style, share, width, height in _LAYOUTS:
        body = _Sections(run, manifest, share).body(title)
        body.set("class", style)
        if _lines_in(body, width) <= height:
            break
    page.append(body)
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


@dataclass(frozen=True)
class _Sections:
    run: Run
    manifest: Manifest
    share: float  # of the usual room for each list

    def body(self, title: str) -> Element:
        body = Element("body")
        _add(body, "h1", title)
        for section in (self._subject, self._verdicts, self._passed, self._failed, self._not_run, self._mocked):
            section(body)
        self._hardware(body)
        self._reproduction(body)
        return body

    def _subject(self, body: Element) -> None:
        about, provider = self.manifest["about"], self.run.environment.get("provider")
        cluster = "an existing cluster" if provider == "existing" else f"clusters that the suite made ({provider})"
        facts = {
            "Organisation": about.get("organisation", "Not stated"),
            "Contact": about.get("contact", ""),
            "Date of the run": self.manifest["date"].replace("T", " ").replace("Z", " UTC"),
            "Software": _cut(
                f"{self.run.title}, on Kubernetes {self.run.environment.get('kubernetes')}, in {cluster}", 200
            ),
        }
        _facts(body, facts.items())

    def _verdicts(self, body: Element) -> None:
        verdicts, is_brief = (
            {result.id: result.verdict for result in self.run.results},
            len(self.manifest["profiles"]) > 3,
        )
        for name, claim in self.manifest["profiles"].items():
            counts = Counter(verdicts.get(case, "did not run").replace("-", " ") for case in claim["cases"])
            tally = [f"{counts.pop('passed', 0)} of its {len(claim['cases'])} cases passed"]
            tally += [f"{count} {verdict}" for verdict, count in counts.most_common()]
            reasons = f" {self._listed(claim['reasons'], 130, '; ')}." if claim["reasons"] else ""
            box = SubElement(body, "p", {"class": f"profile {claim['status']}"})
            meaning = f" {_MEANINGS[claim['status']]}{reasons}" * (not is_brief)
            heading = _add(box, "b", f"Profile {name}: {claim['status']}" + ", on mock GPUs" * self.run.has_mock_gpus)
            heading.tail = printable(f" — {', '.join(tally)}.{meaning}")
        if self.run.target.get("self_check"):
            _add(body, "p", "This is a self-check of the suite. It is not about NVIDIA's software.").set(
                "class", "warning"
            )

    def _passed(self, body: Element) -> None:
        conformant = {
            name: claim for name, claim in self.manifest["profiles"].items() if claim["status"] == "conformant"
        }
        _add(body, "h2", "What is certified")
        if not conformant:
            _add(body, "p", "Nothing, since no profile is conformant. What passed is listed for information.")
        elif len(conformant) < len(self.manifest["profiles"]):
            _add(body, "p", f"Only the cases of {', '.join(conformant)}.")
        certified = {case for claim in conformant.values() for case in claim["cases"]}
        passed = [result for result in self.run.results if result.verdict == "passed"]
        cases = [result for result in passed if result.is_case and (result.id in certified or not conformant)]
        if len(cases) <= _MOST_CLAIMS:
            rows = [(case.id, _cut(case.claim, 160) or "Passed") for case in cases]
        else:
            rows = [(f"{len(cases)} cases passed", self._listed(_by_scenario(case.id for case in cases), 520))]
        held = [result.id.partition("/")[2] for result in passed if result.is_invariant]
        _facts(body, [*rows, ("Invariants that held", self._listed(held, 260))])

    def _failed(self, body: Element) -> None:
        sorts = defaultdict(list)
        for result in (result for result in self.run.results if result.verdict == "failed" and not result.is_part):
            sorts["Waived" if result.is_waived else result.level.capitalize()].append(result.id)
        if sorts:
            _add(body, "h2", "What failed")
            _facts(body, [(sort, self._listed(sorts[sort], 220)) for sort in ("Required", "Waived", "Advisory")])

    def _not_run(self, body: Element) -> None:
        _add(body, "h2", "What was not run")
        if self.manifest["profiles"].keys() == {"health"}:
            _add(body, "p", "No fault was injected, and no pod was started on a GPU: the profile health only reads.")
        present = {result.id for result in self.run.results}
        absent = {
            case: None for claim in self.manifest["profiles"].values() for case in claim["cases"] if case not in present
        }
        nodes = [name for name, node in self.manifest["inventory"].get("nodes", {}).items() if node.get("left_out")]
        rows = [
            (word, self._unjudged([result for result in self.run.results if result.verdict == verdict]))
            for verdict, word in _UNJUDGED.items()
        ]
        rows += [("Not selected", self._listed(_by_scenario(absent), 200))]
        rows += [("Nodes not judged", self._listed(nodes, 120))]
        _facts(body, [*rows, ("Other profiles", self._listed(self.manifest["profiles_not_run"], 200) or "None")])

    def _unjudged(self, results: Sequence[Result]) -> str:
        """With the reasons, if there is room."""
        cases = [result for result in results if not result.is_invariant]
        reasons = [f"{case.id} ({_cut(case.message.rstrip('.'), 110)})" if case.message else case.id for case in cases]
        names = reasons if len(cases) <= 2 else _by_scenario(case.id for case in cases)
        return self._listed([*names, *(result.id for result in results if result.is_invariant)], 280)

    def _mocked(self, body: Element) -> None:
        _add(body, "h2", "What was mocked")
        if self.run.has_mock_gpus:
            _add(body, "p", "The GPUs were mocks, so this says nothing about real GPUs, NVIDIA's driver or CUDA.")
        mocked, real = (
            [*dict.fromkeys(name.rpartition("/")[2] for name in self.manifest[sort])] for sort in ("mocked", "real")
        )
        mocked, real = ([name.partition("@")[0] for name in names] for names in (mocked, real))
        real.sort(key=lambda name: ":" in name)  # the images go last
        _facts(
            body,
            [
                ("Mocked", self._listed(mocked, 380, "; ") or "Nothing that the suite can detect"),
                ("Real", self._listed(real, 380, "; ")),
            ],
        )

    def _hardware(self, body: Element) -> None:
        _add(body, "h2", "Mock GPUs" if self.run.has_mock_gpus else "GPUs")
        table, rows = SubElement(body, "table"), self.manifest["hardware"]
        columns = {"model": "Model", "nodes": "Nodes", "gpus": "GPUs", "driver": "Driver", "cuda": "CUDA"}
        heading = SubElement(table, "tr")
        for title in columns.values():
            _add(heading, "th", title)
        for row in rows[:_MOST_ROWS]:
            line = SubElement(table, "tr")
            for key in columns:
                _add(line, "td", _cut(str(row[key]), 50) or "not shown")
        if further := rows[_MOST_ROWS:]:
            _add(body, "p", f"And {sum(row['nodes'] for row in further)} more nodes of other kinds, in manifest.json.")
        if self.run.environment.get("provider") != "existing":
            _add(body, "p", "Some cases ask for other nodes or GPUs.")

    def _reproduction(self, body: Element) -> None:
        _add(body, "h2", "How to check and reproduce it")
        command = self.manifest["reproduce"]
        whole = (
            command
            if len(command) <= 400
            else "The command is too long for this page; see `reproduce` in manifest.json."
        )
        _add(
            body,
            "p",
            f"With gpu-conformance {self.manifest['suite_version']}, check this bundle offline, or run it again:",
        )
        for line in ("gpu-conformance verify BUNDLE.tar.gz", whole):
            _add(SubElement(body, "p"), "code", line)
        notes = ["The maker of this bundle ran the tests. Only a signature shows who that was."]
        notes += ["Names and addresses are pseudonyms."] * self.manifest["anonymized"]
        if omitted := self.manifest["omitted_files"]:
            notes += [f"{omitted} logs, dumps or pages were left out for their size."]
        _add(body, "footer", " ".join([*notes, "Every verdict is in results.json."]))

    def _listed(self, names: Sequence[str], room: int, separator: str = ", ") -> str:
        shown: list[str] = []
        for name in names:
            if shown and len(separator.join([*shown, name])) > room * self.share:
                return separator.join([*shown, f"and {len(names) - len(shown)} more"])
            shown.append(_cut(name, room))
        return separator.join(shown)


def _lines_in(body: Element, width: int) -> int:
    """An estimate. A heading takes twice the room."""
    sizes = {"h1": 2, "h2": 2, "p": 1, "tr": 1, "footer": 1}
    blocks = [(sizes[block.tag], len("".join(block.itertext()))) for block in body.iter() if block.tag in sizes]
    return sum(size * (1 + size * length // width) for size, length in blocks)


def _by_scenario(ids: Iterable[str]) -> list[str]:
    cases = defaultdict(list)
    for name in ids:
        cases[name.partition("/")[0]].append(name)
    return [f"{scenario} ({len(same)} cases)" if same[1:] else same[0] for scenario, same in cases.items()]


def _cut(text: str, room: int) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= room else line[: room - 1] + "…"


def _facts(body: Element, rows: Iterable[tuple[str, str]]) -> None:
    """Those that have a value."""
    table = SubElement(body, "table", {"class": "facts"})
    for name, value in (row for row in rows if row[1]):
        line = SubElement(table, "tr")
        _add(line, "th", name)
        _add(line, "td", value)


def _add(parent: Element, tag: str, text: str) -> Element:
    element = SubElement(parent, tag)
    element.text = printable(text)
    return element
