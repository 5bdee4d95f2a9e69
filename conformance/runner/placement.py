"""`run --fast`: which cases a simulated cluster can judge, and which of its verdicts need real kubelets after all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from conformance.clusters.capabilities import OF_SIMULATION, ONLY_SIMULATED, Capability
from conformance.config.plans import read_plan
from conformance.reporting.confirmation import Confirmations
from conformance.reporting.results import Result
from conformance.reporting.run_folder import RunFolder
from conformance.runner.cases import Case
from conformance.runner.environment import pending_results
from conformance.runner.own_environment import OwnEnvironment

Shown = Callable[[Result], Result]  # what a line of progress makes of a result


def run_fast(environment: OwnEnvironment, run_cases: Callable[[OwnEnvironment, Shown], None]) -> None:
    """First all that can be simulated, so that each installation on real kubelets is made only once."""
    cases, settings = environment.selected or (), environment.settings
    confirmations = Confirmations(RunFolder(settings.out))
    simulation = environment.simulation
    simulated = [case for case in cases if simulation and _suits_simulation(case)]
    if simulation and simulated:
        run_cases(replace(simulation, selected=simulated), lambda result: result)
    again = [case for case in simulated if not _needs_simulation(case) and confirmations.is_open(case.id)]
    for pending in pending_results(again, settings):
        confirmations.set_aside(pending)
    if real := [case for case in cases if case in again or case not in simulated]:
        try:
            run_cases(replace(environment, selected=real), confirmations.verdict_of)
        finally:
            confirmations.conclude()


def _suits_simulation(case: Case) -> bool:
    return _needs_simulation(case) or OF_SIMULATION.issuperset([*_needs(case), *case.prefers])


def _needs_simulation(case: Case) -> bool:
    return not ONLY_SIMULATED.isdisjoint(_needs(case))


def _needs(case: Case) -> Sequence[Capability]:
    operations = read_plan(Path(case.plan)).operations if case.plan else ()
    return [*case.capabilities, *(need for operation in operations for need in operation.definition.fault.needs)]
