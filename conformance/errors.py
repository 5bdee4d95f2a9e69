"""The ways a run goes wrong, kept apart because each blames someone else."""

from collections.abc import Mapping


class UsageError(Exception):
    """The user's input or machine is unsuitable. The message is one line and names the remedy."""


class Inconclusive(Exception):
    """The evidence is missing or the suite broke, so nothing can be said about the target."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.logs: dict[str, str] = {}  # of a cluster that is gone by the time this is reported


class MissingCapability(Exception):
    """The scenario applies, but this run cannot do what it asks."""


LacksMeans = MissingCapability  # its released name


class NotApplicable(Exception):
    """The target lacks a feature that the scenario needs."""


class Violation(AssertionError):
    """The target behaved wrongly. Each of the `parts` is a result of its own, so that a known one hides no other."""

    def __init__(self, message: str = "", parts: Mapping[str, str] = {}, step: str = "") -> None:
        super().__init__(message)
        self.parts, self.step = parts, step
