"""The verdict on journals that Chaos Toolkit itself wrote."""

import json

import pytest
from chaoslib.experiment import run_experiment

from conformance.chaos.experiments import settings_of
from conformance.chaos.journal import judge
from conformance.cli.catalog import select
from conformance.errors import Inconclusive, UsageError, Violation
from conformance.redaction import Redactor
from tests.support import ROOT


def call(activity_type, func, module="os", **arguments):
    provider = {"type": "python", "module": module, "func": func, "arguments": arguments}
    return {"type": activity_type, "name": func, "provider": provider}


def experiment(probe, method, rollbacks=()):
    hypothesis = {"title": "steady", "probes": [probe | {"tolerance": True}]}
    return {"title": "t", "description": "d", "steady-state-hypothesis": hypothesis, "method": method} | (
        {"rollbacks": list(rollbacks)} if rollbacks else {}
    )


@pytest.fixture(autouse=True)
def one_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").touch()


EXISTS, ABSENT = (call("probe", "exists", "os.path", path=path) for path in ("here", "absent"))
HARMLESS, CRASHING = call("action", "getcwd"), call("action", "remove", path="absent")
BREAKING = call("action", "remove", path="here")
EXITING = {"type": "action", "name": "false", "provider": {"type": "process", "path": "false"}}
EXITING_PROBE = EXITING | {"type": "probe"}


@pytest.mark.parametrize("probes", [[], [EXITING_PROBE | {"tolerance": 1}], [ABSENT | {"tolerance": False}]])
def test_a_steady_state_that_holds_passes(probes):
    assert judge(run_experiment(experiment(EXISTS, [HARMLESS, *probes]), {})) is None


def test_an_experiments_secrets_are_masked_wherever_they_come_from(monkeypatch):
    monkeypatch.setenv("FROM_OUTSIDE", "second-hunter")
    secrets = {"site": {"plain": "first-hunter", "other": {"type": "env", "key": "FROM_OUTSIDE"}}}
    redactor = Redactor()
    redactor.learn_values(settings_of(experiment(EXISTS, [HARMLESS]) | {"secrets": secrets}))
    assert "hunter" not in redactor.text("it printed first-hunter and second-hunter")
    fetched = {
        "token": {"type": "probe", "name": "n", "provider": {"type": "process", "path": "echo", "arguments": "Th1rd"}}
    }
    redactor.learn_values(settings_of(experiment(EXISTS, [HARMLESS]) | {"configuration": fetched}))
    assert "Th1rd" not in redactor.text("it printed Th1rd")


@pytest.mark.parametrize(
    ("given", "verdict", "reason"),
    [
        (experiment(EXISTS, [BREAKING]), Violation, "deviated: 'exists' gave False"),
        (experiment(ABSENT, [HARMLESS]), Inconclusive, "did not hold to begin with"),
        (experiment(EXISTS, [CRASHING]), Inconclusive, "'remove' failed: FileNotFoundError"),
        (experiment(EXISTS, [CRASHING, BREAKING]), Inconclusive, "did not take effect"),
        (experiment(EXISTS, [EXITING]), Inconclusive, "exited with 1"),
        (experiment(EXISTS, [HARMLESS, ABSENT]), Inconclusive, "'exists' is not true"),
        (experiment(EXISTS, [HARMLESS, EXITING_PROBE]), Inconclusive, "exited with 1"),
        (experiment(EXISTS, [HARMLESS, EXITING_PROBE | {"tolerance": 0}]), Inconclusive, "missed its tolerance"),
        (experiment(EXISTS, [HARMLESS, call("probe", "getcwd") | {"tolerance": "/"}]), Inconclusive, "missed its"),
        (experiment(EXISTS, [ABSENT | {"type": "action"}]), Inconclusive, "is not true"),
        (experiment(EXISTS, [EXISTS]), Inconclusive, "has no action"),
        (experiment(EXISTS, [HARMLESS], [CRASHING]), Inconclusive, "rollback failed"),
    ],
)
def test_anything_else_does_not(given, verdict, reason):
    with pytest.raises(verdict, match=reason):
        judge(run_experiment(given, {}))


def test_the_shipped_experiments_are_valid_from_any_folder():
    files = [f"experiments/{file.name}" for file in (ROOT / "experiments").iterdir()]
    assert len({case.id for case in select(files)}) == 6


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({"title": "t"}, "no valid experiment"),
        (experiment(EXISTS, [call("action", "no_such_fault", "conformance.chaos.actions")]), "no_such_fault"),
        ({"title": "t", "description": "d", "method": [HARMLESS]}, "could never fail"),
        (experiment(EXISTS, [HARMLESS]) | {"dry": "actions"}, "only be pretended"),
        (experiment(EXISTS, [HARMLESS]) | {"extensions": [{"name": "gpu-conformance", "setup": "x"}]}, "gpu-cluster"),
    ],
)
def test_a_bad_experiment_is_refused(tmp_path, content, complaint):
    (tmp_path / "mine.json").write_text(json.dumps(content, indent="\t"))
    with pytest.raises(UsageError, match=complaint):
        select(["mine.json"])
