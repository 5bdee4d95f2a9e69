"""Whether an existing cluster was left as it was found."""

from collections.abc import Iterator

from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence


def _differences(history: History) -> Iterator[Offence]:
    for entry in history.of_type("compared"):
        if "obstacle" in entry:
            seen = f"it could not be checked; run `gpu-conformance recover`: {entry['obstacle']}"
            yield Offence("unchecked", seen, span=(entry["time"],) * 2, verdict="inconclusive")
        for name, seen in entry["differences"].items():
            yield Offence(name, f"the cluster is not as it was: {seen}", span=(entry["time"],) * 2)


AS_BEFORE = Invariant(
    "as-before",
    "After a fault, an existing cluster MUST be healthy, with the specs, workloads and node labels that it had.",
    _differences,
    applies=lambda history: bool(history.of_type("compared")),
    is_usual=False,
)
