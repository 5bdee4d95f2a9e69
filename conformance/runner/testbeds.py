"""What hands each case of one worker an installation."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, cast

from conformance.programs.cache import announce
from conformance.runner.cases import Case
from conformance.runner.environment import Environment
from conformance.runner.evidence import Evidence
from conformance.runner.existing_environment import ExistingEnvironment
from conformance.runner.existing_testbed import ExistingTestbed
from conformance.runner.own_environment import OwnEnvironment
from conformance.runner.own_testbed import OwnTestbed
from conformance.targets.installed.installation import Installation


class Testbed(Protocol):
    def installation(self, case: Case, evidence: Evidence) -> AbstractContextManager[Installation]: ...

    def keep(self) -> None:
        """Let the present cluster outlive the run."""

    def stop(self) -> None: ...


def new_testbed(environment: Environment, say: Callable[[str], None] = announce) -> Testbed:
    if isinstance(environment, ExistingEnvironment):
        return ExistingTestbed(environment)
    return OwnTestbed(cast(OwnEnvironment, environment), say)
