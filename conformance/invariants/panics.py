"""Panics, recovered ones included."""

import re
from collections.abc import Iterator

from conformance.failing_steps import panic_in
from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence


def _panics(history: History) -> Iterator[Offence]:
    origins = history.of_type("panic-origin")
    for entry in history.of_type("panic"):
        later = (found for found in origins if found["pod"] == entry["pod"] and found["time"] >= entry["time"])
        origin = next((f", in {found['line'].rpartition('(')[0]}" for found in later), "")
        controller = re.search(r'"controller": ?"([\w.-]+)"', entry["line"])
        name = "-".join([entry["container"], *([controller[1]] if controller else [])])
        yield Offence(
            name,
            f"{entry['pod']} logged: {entry['line'][:400]}{origin}",
            span=(entry["time"],) * 2,
            steps=(panic_in(entry["line"]),),
        )


NO_PANIC = Invariant(
    "no-panic",
    "The target's programs MUST NOT panic, even if they recover.",
    _panics,
    applies=lambda history: history.has_run_a_container,
    reads=("logs",),
)
