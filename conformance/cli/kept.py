"""`up` and `down`."""

import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from conformance.cli.catalog import select, with_plan_version
from conformance.cli.status import description, export_line
from conformance.clusters.claims import is_held
from conformance.clusters.kind.docker import claims_folder, engine_info
from conformance.clusters.providers import sweep_docker
from conformance.config.plans import read_plan
from conformance.config.settings import Settings, layers_of
from conformance.errors import Inconclusive, UsageError
from conformance.programs.cache import announce
from conformance.runner.kept import Kept, require_vacancy, reserve
from conformance.runner.kept_history import start_recording, stop_recording
from conformance.runner.own_environment import prepare
from conformance.runner.own_testbed import OwnTestbed
from conformance.runner.plans import play_plan
from conformance.targets.named_setups import NAMED_SETUPS
from conformance.targets.setups import DRA, NVIDIA_DRIVER


def up(parsed: Namespace) -> int:
    named = [NAMED_SETUPS[parsed.scenario]] if parsed.scenario in NAMED_SETUPS else []
    cases = select([parsed.scenario]) if parsed.scenario and not named else []
    setups = [case.setup for case in cases] or [
        replace(setup, follows_site=True) for setup in named or [NVIDIA_DRIVER, DRA]
    ]
    plans = [case.plan for case in cases if case.plan]
    settings = Settings.of(with_plan_version(layers_of(parsed), plans))
    reserve()
    require_vacancy()
    with prepare(settings) as environment, settings.masking_errors():
        setup = min(setups, key=lambda wanted: (bool(environment.missing_features(wanted)), not wanted.gets_ready))
        if reason := environment.missing_features(setup):
            raise UsageError(f"{reason} Name a scenario with another setup.")
        environment.require_runnable(setup)
        environment.announce_overrides([setup])
        announce(f"starting a cluster ({environment.provider.name}) and installing {environment.target.name}")
        testbed = OwnTestbed(environment)
        try:
            with testbed.brought_up(setup) as operator:
                testbed.keep()  # a plan that goes wrong leaves something to look at too
                start_recording(waits=True)
                for file in plans:
                    play_plan(operator, read_plan(Path(file)))
        except Inconclusive:
            if plans:  # a target that never gets ready may be just what the plan is to show
                testbed.keep()
                _hand_over()
            raise
        finally:
            testbed.stop()
    _hand_over()
    return 0


def down(parsed: Namespace) -> int:
    reserve()
    stop_recording()
    if kept := Kept.load():
        kept.remove()
    print("Removed the kept cluster." if kept else "No cluster is kept.")
    if parsed.all and _docker_answers():
        for claim in sweep_docker():
            print(f"Removed the containers of {claim.name}.")
        for claim in filterfalse(is_held, claims_folder().iterdir()):
            raise Inconclusive(f"Docker cannot remove the containers of {claim.name}; restart it, and try again")
    return 0


def _hand_over() -> None:
    """Standard output has only the line for `eval`."""
    if kept := Kept.load():
        with suppress(Inconclusive):  # a plan may have cut the API off
            print(*description(kept), sep="\n", file=sys.stderr)
        print(export_line())


def _docker_answers() -> bool:
    with suppress(UsageError):
        return bool(engine_info())
    print("No Docker engine answers, so none was searched.")
    return False
