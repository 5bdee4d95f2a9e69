"""What the page opens on: the gate, what was tested, what was mocked, and the bugs. Allure's report lies behind it."""

from collections.abc import Mapping, Sequence
from html import escape
from textwrap import shorten

from conformance.reporting.allure_results import anchor_of, image_of, picture_of
from conformance.reporting.bugs import Bug, bugs_of
from conformance.reporting.own_files import DIFF_PAGE
from conformance.reporting.results import Result, Run, counted, gate_line, printable, upstream_url
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.subject import mocked_in, versions_of

_GIST = 230
_STYLE = """
#gate { display: flex; gap: 16px; padding: 6px 16px; color: white; font: 600 14px/20px sans-serif; background: #9a6700 }
#gate.passed { background: #1a7f37 } #gate.failed { background: #c01616 }
#gate button { margin-left: auto; color: inherit; font: inherit; text-decoration: underline; cursor: pointer;
  background: none; border: 0; white-space: nowrap }
#overview { position: fixed; inset: 0; z-index: 100000; overflow: auto; background: #f5f6f8; color: #1d2733;
  font: 14px/1.5 system-ui, sans-serif; color-scheme: light; overflow-wrap: anywhere }
#overview main { max-width: 1090px; margin: 0 auto; padding: 24px }
#overview h1 { font: 700 26px/1.3 system-ui, sans-serif; margin: 0 }
#overview h2 { font: 700 17px/1.3 system-ui, sans-serif; margin: 0 0 8px }
#overview main > h2 { margin-top: 24px }
#overview p, #overview pre { margin: 6px 0 }
#overview a, #overview button, #overview summary { color: #1f5fbf; cursor: pointer; font: inherit }
#overview button { background: none; border: 0; padding: 0; text-decoration: underline }
#overview a { text-decoration: underline }
#overview section, #overview header, #overview .bug { background: white; border: 1px solid #dde3ea;
  border-radius: 8px; padding: 14px 18px; margin-bottom: 12px }
#overview header { border-left: 8px solid var(--tone) }
#overview h1, #overview .word { color: var(--tone) }
#overview { --tone: #9a6700 } #overview .failed { --tone: #c01616 } #overview .passed { --tone: #1a7f37 }
#overview .word { font: 700 12px/1 system-ui, sans-serif; text-transform: uppercase; margin-right: 6px }
#overview .columns { display: grid; gap: 0 12px; grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)) }
#overview dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 16px; margin: 0 }
#overview dt { color: #66717e } #overview dd { margin: 0 }
#overview nav { display: flex; gap: 20px }
#overview ul { list-style: none; margin: 6px 0; padding: 0 }
#overview summary { display: list-item }
#overview .bug > summary { color: inherit }
#overview summary b { font-weight: 700; font-size: 15px }
#overview summary .seen { display: block; margin: 2px 0 0 16px }
#overview [open] > summary .seen { display: none }
#overview img { display: block; max-width: 100%; margin: 10px 0 }
#overview pre { font: 12px/1.5 monospace; white-space: pre-wrap; background: #f5f6f8; padding: 10px;
  border-radius: 6px }
#overview pre.report { user-select: all; max-height: 480px; overflow: auto }
:has(> [data-testid=test-result-description]) { display: flex; flex-direction: column }
:has(> [data-testid=test-result-description]) > * { flex-shrink: 0 }
[data-testid=test-result-description] { order: -1 }
:has(> [data-testid=test-result-description]) > :first-child { order: -2 }
html:has(#overview:not([hidden])) { overflow: hidden }
"""
# Allure owns the address's fragment, so the history remembers which of the two was showing.
_SCRIPT = """
function showOverview(shown) { document.getElementById("overview").hidden = !shown; }
function turnTo(overview) { history.pushState({overview}, "", "#"); showOverview(overview); }
if (!location.hash) history.replaceState({overview: true}, "");
showOverview(!location.hash);
addEventListener("popstate", event => showOverview(Boolean(event.state && event.state.overview)));
"""


def overview(run: Run, folder: RunFolder, reports: Mapping[str, str]) -> str:
    status, line, bugs = run.decision.status, _text(gate_line(run)), bugs_of(run.results)
    links = ['<button onclick="turnTo(false)">All results</button>']
    links += [f'<a href="{DIFF_PAGE}">What differs from the other run</a>'] * (folder.path / DIFF_PAGE).is_file()
    parts = [
        f'<header class="{status}"><h1>{_headline(run, bugs)}</h1><p>{line}</p><nav>{"".join(links)}</nav></header>',
        f'<div class="columns">{_facts("Tested", _tested(run))}{_facts("Mocked", mocked_in(run))}</div>',
        "<h2>Bugs</h2>" * bool(bugs),
        *(_bug(bug, folder, reports[bug.id], is_open=at == 0) for at, bug in enumerate(bugs)),
        _without_verdict(run),
        _listed("Notes", [_text(note) for note in run.notes]),
    ]
    return (
        f'<style>{_STYLE}</style><div id="gate" role="status" class="{status}">{line}'
        f'<button onclick="turnTo(true)">Overview</button></div>'
        f'<div id="overview"><main>{"".join(parts)}</main></div><script>{_SCRIPT}</script>'
    )


def _headline(run: Run, bugs: Sequence[Bug]) -> str:
    gating = sum(bug.standing == "failed" for bug in bugs)
    counts = [counted(gating, "bug")] * bool(gating)
    counts += [f"{len(bugs) - gating} {'more ' * bool(gating)}advisory or excused"] * (len(bugs) > gating)
    return f"Gate {run.decision.status}" + f": {', and '.join(counts)}" * bool(counts)


def _tested(run: Run) -> dict[str, str]:
    cases = [result for result in run.results if result.is_case and not result.is_finding]
    judged = sum(result.verdict in ("passed", "failed") for result in cases)
    versions = {name: version for name, version in versions_of(run).items() if name != "Chart"}
    return versions | {"Cases": f"{judged} of {len(cases)} judged" + f", in the shard {run.shard}" * bool(run.shard)}


def _facts(heading: str, facts: Mapping[str, str]) -> str:
    rows = "".join(f"<dt>{_text(name)}</dt><dd>{_text(fact)}</dd>" for name, fact in facts.items())
    return f"<section><h2>{heading}</h2>{f'<dl>{rows}</dl>' if rows else 'Nothing'}</section>"


def _bug(bug: Bug, folder: RunFolder, report: str, is_open: bool) -> str:
    lead, url = bug.lead, upstream_url(bug.upstream)
    return "".join(
        [
            f'<details class="bug"{" open" * is_open}><summary>{_word(bug.standing)}<b>{_text(bug.id)}</b> ',
            f'· {counted(len(bug.results), "result")}<span class="seen">{_text(_gist(lead))}</span></summary>',
            f"<p>{_text(lead.claim)}</p>",
            image_of(picture_of(lead, folder)),
            f"<pre>{_text(lead.explanation)}</pre>",
            f"<ul>{''.join(f'<li>{_link(result)}</li>' for result in bug.results)}</ul>",
            f'<p>Upstream: <a href="{escape(url)}" rel="noreferrer">{_text(bug.upstream)}</a></p>' * bool(url),
            f"<details><summary>The report to paste into an issue, also in {_text(bug.report)}</summary>",
            f'<pre class="report">{_text(report)}</pre></details></details>',
        ]
    )


def _gist(failure: Result) -> str:
    return shorten(failure.message.partition("\nIn: ")[0].replace("\n", ". "), _GIST, placeholder=" …")


def _without_verdict(run: Run) -> str:
    missing = [result for result in run.results if result.standing == "incomplete"]
    rows = [f"{_link(result)}: {_text(result.message[:300])}" for result in missing]
    return _listed("Without a verdict", [*map(_text, run.decision.shortfalls), *rows])


def _listed(heading: str, rows: Sequence[str]) -> str:
    return f"<h2>{heading}</h2><section><ul>{''.join(f'<li>{row}</li>' for row in rows)}</ul></section>" * bool(rows)


def _link(result: Result) -> str:
    return f'{_word(result.word)}<a href="#{anchor_of(result.id)}">{_text(result.id)}</a>'


def _word(word: str) -> str:
    return f'<span class="word {word}">{word}</span>'


def _text(text: str) -> str:
    return escape(printable(text))
