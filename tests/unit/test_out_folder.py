"""The `--out` folder loses nothing: neither the user's files, nor what a killed run had found."""

import json
from dataclasses import replace

import pytest

from conformance.cli.main import main
from conformance.errors import UsageError
from conformance.reporting.allure_results import write_allure_results
from conformance.reporting.gate import as_recorded
from conformance.reporting.merging import gathered
from conformance.reporting.results import Result, Run
from conformance.reporting.run_folder import RunFolder

PENDING = Result("a/one", "required", "inconclusive", "Did not run")
PASSED = replace(PENDING, verdict="passed", started=1.0)


def begun(folder, *results):
    """As a worker leaves it. The lock of `begin` would outlast the test."""
    folder.raw_allure_results.mkdir(parents=True)
    folder.settle(Run({"name": "reference"}, {}, []))
    folder.expect([PENDING])
    for result in results:
        folder.save(result)
        folder.save_further(result.id, "invariants", [])
        (folder.evidence(result.id) / "events.txt").write_text("ours")
    return folder


def files_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "name",
    [
        "scenarios/test_mine.py",
        "scenarios/a.one/notes.txt",
        "scenarios/a.one/logs/dmesg.log",
        "rounds/1/notes.txt",
        "allure-results/history/history.json",
        "allure-results/9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d-result.json",
    ],
)
def test_a_new_run_deletes_the_earlier_one_and_none_of_the_users_files(tmp_path, name):
    folder = begun(RunFolder(tmp_path))
    begun(folder.round(1), PASSED)
    write_allure_results(as_recorded(gathered(folder)), folder)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    folder.begin({}, {})
    assert files_in(tmp_path) == {"results.json", name}


@pytest.mark.parametrize(
    "name", ["index.html", "junit.xml", "allure-results/environment.properties", "scenarios/mine/events.txt"]
)
def test_a_file_of_the_users_with_one_of_our_names_stops_the_run_before_anything_is_deleted(tmp_path, name):
    folder = begun(RunFolder(tmp_path), PASSED)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = files_in(tmp_path)
    with pytest.raises(UsageError, match="would be overwritten"):
        folder.begin({}, {})
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--baseline={out}", "overwrite its --baseline"),
        ("--baseline={out}/results.json", "overwrite its --baseline"),
        ("--baseline={out}/rounds/1", "overwrite its --baseline"),
        ("--bundle={out}/results.json", "where the reports go"),
        ("--bundle={out}/index.html", "where the reports go"),
        ("--bundle={out}", "where the reports go"),
    ],
)
def test_an_input_or_a_bundle_among_the_reports_is_refused(tmp_path, option, complaint, capsys):
    out = tmp_path / "out"
    if "baseline" in option:
        begun(begun(RunFolder(out)).round(1))
    assert main(["run", "--target=reference", "--profile=seeds", f"--out={out}", option.format(out=out)]) == 2
    assert complaint in capsys.readouterr().err


def test_a_run_that_was_killed_before_its_invariants_is_incomplete(tmp_path):
    folder = begun(RunFolder(tmp_path))
    folder.save(PASSED)
    run = as_recorded(gathered(folder))
    assert ([each.id for each in run.results if each.gates], run.decision.status) == (
        ["invariant/not-judged"],
        "incomplete",
    )


@pytest.mark.parametrize("name", ["a.one.result", "a.one.invariants", "a.one.parts", "expected.json"])
def test_an_empty_file_of_a_full_disk_never_breaks_the_report(tmp_path, name):
    folder = begun(RunFolder(tmp_path), PASSED)
    (tmp_path / ".running" / name).write_text("")
    assert as_recorded(gathered(folder)).decision.status == ("passed" if name == "expected.json" else "incomplete")


def test_the_finished_rounds_of_a_killed_run_are_reported(tmp_path):
    folder = begun(RunFolder(tmp_path))
    for number, results in enumerate([[PASSED], [replace(PASSED, verdict="failed", started=2.0)], []], start=1):
        begun(folder.round(number), *results)
    assert main(["report", str(tmp_path)]) == 0
    (result,) = json.loads((tmp_path / "results.json").read_text())["scenarios"]
    assert (result["verdict"], result["rounds"]) == ("failed", {"passed": 1, "failed": 1, "inconclusive": 1})
    assert (tmp_path / "scenarios/a.one/events.txt").exists()


def test_a_killed_run_keeps_its_waivers_and_strictness(tmp_path):
    (tmp_path / "w.yaml").write_text("waivers: [{scenario: a, reason: Known, expires: 2099-01-01}]")
    folder = begun(RunFolder(tmp_path / "out"), replace(PASSED, verdict="failed"))
    folder.save_gate_options({"waivers": [str(tmp_path / "w.yaml")], "strict": True})
    assert main(["report", str(folder.path)]) == 0
    gate = json.loads((folder.path / "results.json").read_text())["gate"]
    assert (gate["status"], gate["strict"]) == ("passed", True)


def test_a_case_and_its_offence_share_no_attachment(tmp_path):
    failed = replace(PASSED, verdict="failed")
    folder = begun(RunFolder(tmp_path), failed)
    folder.save_further("a/one", "invariants", [replace(failed, id="invariant/no-panic/x", seen_in="a/one")])
    write_allure_results(as_recorded(gathered(folder)), folder)
    results = [json.loads(file.read_text()) for file in folder.allure_results.glob("*-result.json")]
    sources = {attachment["source"] for result in results for attachment in result["attachments"]}
    assert [(folder.allure_results / source).read_text() for source in sources] == ["ours", "ours"]


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyError("our bug")])
def test_an_exception_of_ours_is_one_line_and_never_exit_1(tmp_path, error, monkeypatch, capsys):
    def broken(*_):
        raise error

    begun(RunFolder(tmp_path), PASSED)
    monkeypatch.setattr("conformance.reporting.publish.write_junit", broken)
    assert main(["report", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert error.args[-1] in line
