"""What became of each input."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["effect", "no-effect", "not-tried"]


@dataclass(frozen=True)
class Covered:
    sort: Literal["field", "value", "operation"]  # of a CRD, of the chart, or on the cluster
    name: str
    outcome: Outcome
    reason: str = ""  # why it was not tried, or why it is meant to have no effect
