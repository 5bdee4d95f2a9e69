import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.errors import Inconclusive, NotApplicable, UsageError, Violation
from conformance.reporting.results import Result, exit_status, printable
from conformance.reporting.run_folder import RunFolder
from conformance.runner.verdicts import verdict_of


@pytest.mark.parametrize(
    ("required", "advisory", "strict", "status"),
    [
        ("passed not-applicable", "failed inconclusive", False, 0),
        ("passed", "failed", True, 1),
        ("failed inconclusive", "", False, 1),
        ("passed inconclusive", "", False, 3),
        ("passed skipped", "", False, 3),
        ("not-applicable", "", False, 3),
        ("", "", False, 3),
    ],
)
def test_exit_status(required, advisory, strict, status):
    levels = {"required": required, "advisory": advisory}
    results = [Result("a", level, verdict) for level, verdicts in levels.items() for verdict in verdicts.split()]
    assert exit_status(results, strict) == status


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (None, "passed"),
        (Violation("wrong"), "failed"),
        (AssertionError("wrong"), "failed"),
        (Inconclusive("unknown"), "inconclusive"),
        (KeyError("our bug"), "inconclusive"),
        (NotApplicable("no such feature"), "not-applicable"),
    ],
)
def test_only_a_wrong_target_fails(error, verdict):
    assert verdict_of(error)[0] == verdict


@given(st.text(st.characters()))
def test_printable_text_has_no_control_characters(text):
    assert printable(text).replace("\n", "").replace("\t", "").isprintable()


def test_cases_that_never_ran_stay_in_the_results(tmp_path):
    folder, pending = RunFolder(tmp_path), [Result(name, "required", "inconclusive") for name in ("a/one", "b")]
    folder.begin({}, {})
    folder.expect(pending)
    folder.save(replace(pending[1], verdict="passed"))
    assert [(each.id, each.verdict) for each in folder.gather().results] == [("a/one", "inconclusive"), ("b", "passed")]


@pytest.mark.parametrize("name", ["index.html", "results.json"])
def test_files_that_are_not_ours_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="another --out"):
        RunFolder(tmp_path).begin({}, {})
    assert (tmp_path / name).read_text() == "mine"


def test_two_runs_cannot_share_a_folder(tmp_path):
    RunFolder(tmp_path).begin({}, {})
    with pytest.raises(UsageError, match="another run"):
        RunFolder(tmp_path).begin({}, {})


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 99}, "upgrade"),
        ({"scenarios": [{"id": "../up", "level": "required", "verdict": "passed"}]}, "damaged"),
        ({"scenarios": [{"id": "a", "level": "required", "verdict": "fine"}]}, "damaged"),
        ({"target": 3}, "damaged"),
    ],
)
def test_results_that_cannot_be_trusted_are_refused(tmp_path, change, complaint):
    saved = {"format": 1, "target": {}, "environment": {}, "scenarios": []} | change
    (tmp_path / "results.json").write_text(json.dumps(saved))
    with pytest.raises(UsageError, match=complaint):
        RunFolder(tmp_path).gather()
