"""When each fault of a saved timeline was in force."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from conformance.timeline.state import Entry


@dataclass
class FaultUse:
    begin: Entry
    ended_at: float = math.inf


def fault_uses(entries: Iterable[Entry]) -> list[FaultUse]:
    """In the order in which they began. Older timelines have no ids, and there an end is that of the latest fault
    with its title."""
    uses = []
    in_force: defaultdict[str, list[FaultUse]] = defaultdict(list)
    for entry in (entry for entry in entries if entry["type"] == "fault"):
        same = in_force[entry.get("id") or entry["title"]]
        if entry["phase"] == "begin":
            uses.append(FaultUse(entry))
            same.append(uses[-1])
        elif same:
            same.pop().ended_at = entry["time"]
    return uses
