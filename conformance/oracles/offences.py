"""What an oracle finds."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from conformance.verdicts import Level, slug

Oracle = Literal["effect", "locality", "validity", "history", "recovery", "agreement", "consistency", "economy"]
ORACLES: tuple[Oracle, ...] = get_args(Oracle)
_ON_THE_WAY = re.compile(r"\bready\b|\bruns twice\b")


@dataclass(frozen=True)
class Offence:
    oracle: Oracle
    subject: str  # the same in every run, and for every input that shows the same cause
    expected: str
    seen: str
    level: Level = "advisory"
    inputs: tuple[str, ...] = ()  # the fields or values that show it, so that a known one hides no other

    @property
    def may_pass(self) -> bool:
        """Whether it is about something that the target may still be going to do."""
        return self.oracle in ("history", "recovery") or bool(_ON_THE_WAY.search(self.subject))

    @property
    def name(self) -> str:
        return f"{self.oracle}/{slug(self.subject)}"
