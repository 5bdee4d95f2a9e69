"""Failures are grouped by bug, in every output, and a waiver can name one."""

import json
import tarfile
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.errors import UsageError
from conformance.failing_steps import step_name
from conformance.reporting.bug_reports import write_bug_reports
from conformance.reporting.bugs import bugs_of
from conformance.reporting.gate import Gate, as_recorded
from conformance.reporting.overview import overview
from conformance.reporting.results import Result, Run
from conformance.reporting.run_folder import RunFolder, read_run
from conformance.reporting.terminal import summary
from conformance.reporting.waiver_drafts import write_waivers
from conformance.reporting.waivers import read_waivers
from tests.support import ROOT, command

TODAY = datetime.now(UTC).date()
SECRET, PORTS = "NVIDIA/gpu-operator#3208", "NVIDIA/gpu-operator#2979"
FINE = Result("fine", "required", "passed")
QUICK = settings(derandomize=True, max_examples=60, deadline=None)


def failed(name, step="it works", seen="", **fields):
    message = f"Expected: {step}\nSeen: {seen or name}"
    return replace(Result(name, "required", "failed", message, steps=[step_name(step)], started=1.0), **fields)


def part(case, name):
    return replace(case, id=f"{case.id}/{name}", message=name, seen_in=case.id)


def offence(name, *cases, level="required"):
    return Result(f"invariant/{name}", level, "failed", f"wrong\nIn: {', '.join(cases)}", seen_in=cases[0])


def run(*results):
    return as_recorded(Run({"name": "gpu-operator"}, {}, [*results, FINE]))


def grouped(*results):
    return [[result.id for result in bug.results] for bug in bugs_of(results)]


SEVEN = [
    failed("retry/new", "it retries", upstream=SECRET),
    failed("ports/same", "it refuses", upstream=PORTS),
    failed("retry/ready", "it retries", upstream=SECRET),
    failed("status", "it is notReady", upstream=SECRET),
    failed("ports/default", "it refuses", upstream=PORTS),
    offence("no-collisions/port", "ports/same", "ports/default"),
    offence("status-truth/stale", "status", "retry/ready"),
]
LEFT = failed("leftovers/a"), failed("leftovers/b")


def test_seven_failures_read_as_two_bugs_in_the_terminal_and_in_results_json(tmp_path):
    RunFolder(tmp_path).settle(run(*SEVEN))
    saved = json.loads((tmp_path / "results.json").read_text())["bugs"]
    assert {bug["id"]: bug["results"] for bug in saved} == {
        "bug/gpu-operator-3208": ["retry/new", "retry/ready", "status", "invariant/status-truth/stale"],
        "bug/gpu-operator-2979": ["ports/same", "ports/default", "invariant/no-collisions/port"],
    }
    lines = list(summary(read_run(tmp_path), Path("index.html")))
    assert [line for line in lines if line.startswith("Bug ")] == [
        "Bug 1 of 2: bug/gpu-operator-3208, 4 results",
        "Bug 2 of 2: bug/gpu-operator-2979, 3 results",
    ]
    assert lines.count("    Expected: it retries") == 1


@pytest.mark.parametrize(
    ("results", "count"),
    [
        ([failed("a/one"), failed("a/two")], 1),
        ([failed("a/one"), failed("a/two", "another step")], 2),
        ([failed("a/one", upstream=SECRET), failed("a/two", upstream=PORTS)], 2),
        ([failed("a"), failed("b")], 2),
        ([failed("a", seen="pod-x7k2p crashed"), failed("b", seen="pod-q9zzt crashed")], 1),
        ([failed("plan/a"), failed("plan/b")], 2),
        ([failed("explore/effect/a"), failed("explore/effect/b")], 2),
        ([*LEFT, part(LEFT[0], "service"), part(LEFT[1], "role")], 2),
        ([*LEFT, part(LEFT[0], "service"), part(LEFT[1], "service")], 1),
        ([failed("a"), offence("no-panic/x", "a")], 1),
        ([failed("a"), offence("no-panic/x", "a", "fine")], 2),
        ([failed("a"), failed("b"), offence("no-panic/x", "a", "b")], 3),
        ([failed("a"), offence("no-forbidden/x", "a", level="advisory")], 2),
        ([offence("limits/parallel", "fine"), offence("limits/unavailable", "fine")], 1),
        ([offence("limits/parallel", "fine"), offence("no-panic/x", "fine")], 2),
        ([replace(FINE, verdict="inconclusive")], 0),
    ],
)
def test_what_makes_two_failures_one_bug(results, count):
    assert len(grouped(*results)) == count


@st.composite
def failures(draw):
    names = draw(st.lists(st.sampled_from(["a/x", "a/y", "b", "c/x", "plan/p"]), unique=True, min_size=1))
    text, levels = st.text(min_size=1, max_size=12).filter(str.strip), st.sampled_from(["required", "advisory"])
    upstreams, steps = st.sampled_from(["", SECRET, PORTS]), st.sampled_from(["it works", "a: [b] *"]) | text
    cases = [
        failed(name, " ".join(draw(steps).split()), upstream=draw(upstreams), level=draw(levels)) for name in names
    ]
    parts = [part(case, "left") for case in cases if draw(st.booleans())]
    shown_by = st.lists(st.sampled_from([*names, "fine"]), min_size=1, unique=True)
    return [*cases, *parts, *(offence(name, *draw(shown_by), level=draw(levels)) for name in ("i/x", "i/y", "j/x"))]


@QUICK
@given(failures(), st.randoms())
def test_each_failure_is_in_one_bug_whatever_the_order(results, chance):
    def by_id(results):
        return {bug.id: {result.id for result in bug.results} for bug in bugs_of(results)}

    assert sorted(name for names in by_id(results).values() for name in names) == sorted(each.id for each in results)
    assert by_id(chance.sample(results, len(results))) == by_id(results)


def waived(tmp_path, text, *results):
    (tmp_path / "w.yaml").write_text(f"waivers: [{{reason: Known, expires: 2999-01-01, {text}}}]")
    return Gate(waivers=read_waivers(str(tmp_path / "w.yaml"))).applied(run(*results), TODAY)


@pytest.mark.parametrize("name", ["bug/gpu-operator-2979", f"'{PORTS}'", "bug/ports/default"])
def test_a_waiver_covers_all_of_its_bug_and_no_other(tmp_path, name):
    judged = waived(tmp_path, f"bug: {name}", *SEVEN)
    assert [(bug.id, bug.standing) for bug in bugs_of(judged.results)] == [
        ("bug/gpu-operator-3208", "failed"),
        ("bug/gpu-operator-2979", "waived"),
    ]


def test_the_waiver_of_a_fixed_bug_is_stale(tmp_path):
    judged = waived(tmp_path, f"bug: '{PORTS}'", replace(SEVEN[1], verdict="passed"))
    assert judged.notes == ["Stale waiver: bug/gpu-operator-2979 passes"]


@pytest.mark.parametrize(
    "text",
    ["bug: ports", "bug: 'bug/*'", "bug: bug/a, scenario: a", "scenario: a, results: a", "bug: bug/a, results: []"],
)
def test_a_bad_waiver_of_a_bug_is_refused_with_its_place(tmp_path, text):
    with pytest.raises(UsageError, match=r"waiver 1: .*; "):
        waived(tmp_path, text)


@QUICK
@given(failures())
def test_a_draft_lets_its_own_run_pass(tmp_path_factory, results):
    file, judged = tmp_path_factory.mktemp("draft") / "w.yaml", run(*results)
    write_waivers(judged, file)
    assert file.exists() == (judged.decision.status == "failed")
    again = Gate(waivers=read_waivers(str(file)) if file.exists() else []).applied(judged, TODAY)
    assert again.decision.status == "passed"


@pytest.mark.parametrize("new", [offence("quiescence/x", "status"), failed("status", "it recovers", upstream=SECRET)])
def test_a_draft_hides_no_new_failure_of_the_same_cases(tmp_path, new):
    write_waivers(run(*SEVEN), tmp_path / "w.yaml")
    later = run(*(result for result in SEVEN if result.id != new.id), new)
    judged = Gate(waivers=read_waivers(str(tmp_path / "w.yaml"))).applied(later, TODAY)
    assert [result.id for result in judged.results if result.gates] == [new.id]


def test_report_drafts_the_waivers_of_a_saved_run(tmp_path):
    with tarfile.open(ROOT / "tests/released/bundle.tar.gz") as bundle:
        bundle.extractall(tmp_path, filter="data")
    (tmp_path / "index.html").unlink()  # the sample has a note in its place
    assert "Drafted 1 waiver" in command("report", tmp_path, f"--write-waivers={tmp_path}/w.yaml").stdout
    assert command("report", tmp_path, f"--waivers={tmp_path}/w.yaml", f"--out={tmp_path}-waived").returncode == 0


def test_a_draft_overwrites_nothing(tmp_path):
    (tmp_path / "w.yaml").write_text("mine")
    with pytest.raises(UsageError, match="exists; choose another name"):
        write_waivers(run(*SEVEN), tmp_path / "w.yaml")
    assert (tmp_path / "w.yaml").read_text() == "mine"
    with pytest.raises(UsageError, match="cannot write"):
        write_waivers(run(*SEVEN), tmp_path / "absent/w.yaml")


def test_a_released_run_gets_a_report_with_its_steps_and_its_change(tmp_path):
    with tarfile.open(ROOT / "tests/released/bundle.tar.gz") as bundle:
        bundle.extractall(tmp_path, filter="data")
    (report,) = write_bug_reports(as_recorded(read_run(tmp_path)), RunFolder(tmp_path)).values()
    assert (
        """\nkubectl patch NVIDIADriver default --type merge --patch '{"spec": {"secretEnv": "driver-env"}}'"""
        in report
    )
    assert "\n+  secretEnv: driver-env\n" in report and "Kubernetes: 1.34.3" in report
    assert (tmp_path / "bugs/gpu-operator-3208.md").read_text().endswith(report)


def test_a_report_has_no_path_of_this_machine_but_keeps_those_of_the_nodes(tmp_path):
    command = (
        "gpu-conformance run /srv/jo/p.yaml '--checkout=/srv/jo/my op' --image=driver=/srv/jo/d.tar --set=a=/run/x"
    )
    seen = f"/srv/jo/my op/main.go:1 in {tmp_path}/x and {Path.home()}/y reads /run/x"
    (report,) = write_bug_reports(run(failed("plan/p", seen=seen, command=command)), RunFolder(tmp_path)).values()
    assert "CHECKOUT/main.go:1 in OUT/x and ~/y reads /run/x" in report
    assert "run p.yaml '--checkout=CHECKOUT' --image=driver=d.tar --set=a=/run/x" in report


def test_only_our_own_bug_reports_are_replaced_or_deleted(tmp_path, capsys):
    folder = RunFolder(tmp_path)
    folder.bugs.mkdir()
    (mine := folder.bugs / "gpu-operator-2979.md").write_text("mine")
    folder.settle(run(*SEVEN))
    write_bug_reports(run(*SEVEN), folder)
    assert len(list(folder.bugs.iterdir())) == 2 and "is in the way" in capsys.readouterr().err
    folder.begin({}, {})
    assert (list(folder.bugs.iterdir()), mine.read_text()) == ([mine], "mine")


def page_of(judged, tmp_path):
    folder = RunFolder(tmp_path)
    return overview(judged, folder, write_bug_reports(judged, folder))


def test_the_page_opens_on_the_gate_then_what_was_tested_and_mocked_then_the_bugs(tmp_path):
    judged = replace(run(*SEVEN), target={"name": "gpu-operator", "revision": "v9", "stand_ins": ["toolkit"]})
    page = page_of(judged, tmp_path).partition("<main>")[2]
    places = [page.index(text) for text in ("Gate failed: 2 bugs", "<dd>v9", "<dd>toolkit", "bug/gpu-operator-3208")]
    assert places == sorted(places) and "diff.html" not in page
    (tmp_path / "diff.html").touch()
    assert 'href="diff.html"' in page_of(judged, tmp_path)


@QUICK
@given(st.text(min_size=1).filter(str.strip) | st.just('"><script>x</script></pre><img src=x>'))
def test_any_text_stays_text_on_the_page(tmp_path_factory, text):
    def tags(text):
        found, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append((tag, [name for name, _ in attributes]))
        judged = run(failed("a", message=text, claim=text, upstream=text, command=text))
        judged = replace(judged, target={"name": text, "revision": text, "stand_ins": [text]}, notes=[text])
        parser.feed(page_of(judged, tmp_path_factory.mktemp("page")))
        return found

    assert tags(text) == tags("plain")
