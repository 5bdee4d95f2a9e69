"""What an oracle finds."""

from dataclasses import dataclass
from typing import Literal, get_args

from conformance.verdicts import Level, slug

Oracle = Literal["effect", "locality", "validity", "history", "recovery", "agreement", "consistency", "economy"]
ORACLES: tuple[Oracle, ...] = get_args(Oracle)


@dataclass(frozen=True)
class Offence:
    oracle: Oracle
    subject: str  # the same in every run, and for every input that shows the same cause
    expected: str
    seen: str
    level: Level = "advisory"
    inputs: tuple[str, ...] = ()  # the fields or values that show it, so that a known one hides no other
    step: int = 0  # the observation that shows it, counted from the baseline

    @property
    def name(self) -> str:
        return f"{self.oracle}/{slug(self.subject)}"
