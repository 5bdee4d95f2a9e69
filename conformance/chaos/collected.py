"""The pytest module that runs the selected experiments."""

from pathlib import Path

import pytest
from chaoslib.experiment import run_experiment

from conformance.chaos.experiments import read_experiment, settings_of
from conformance.chaos.journal import judge
from conformance.chaos.session import Session, activate
from conformance.fixtures import Installation
from conformance.fixtures.plugin import PREPARED


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    cases = [case for case in metafunc.config.stash[PREPARED].selected or () if case.experiment]
    rows = [pytest.param(Path(case.experiment), id=case.id, marks=pytest.mark.scenario(case)) for case in cases]
    metafunc.parametrize("file", rows)


def test_experiment(operator: Installation, file: Path) -> None:
    session, experiment = Session(operator), read_experiment(file)
    operator.timeline.redactor.learn_values(settings := settings_of(experiment))
    experiment |= {"configuration": settings["configuration"]}  # a probe in it may answer otherwise a second time
    activate(session)
    try:
        journal = run_experiment(experiment, {"runtime": {"rollbacks": {"strategy": "always"}}})
    finally:
        activate(None)
        session.heal()
    judge(journal, session.last_finding)
