"""`sequences`: seeded walks over all operations, steered towards states that have not been seen."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

from conformance.errors import Inconclusive
from conformance.explorer.search import Search
from conformance.explorer.steps import MOMENTARY, Step, edit, restart, undo, value_at
from conformance.explorer.strategies.fields import leaves_of
from conformance.explorer.strategies.nodes import instance_changes, node_changes
from conformance.explorer.strategies.part import Part
from conformance.explorer.values import samples
from conformance.faults.operations import Operation
from conformance.oracles.observations import Observation
from conformance.targets.installed.installation import OPERANDS

_WALKS, _OPERATIONS_IN_A_WALK = 4, 3


def explore_sequences(search: Search, part: Part) -> None:
    """A walk applies operations, takes them back in another order, and restarts the target on the way."""
    chance, groups = part.random, [group for group in _operations(search) if group]
    seen: set[Hashable] = set()
    uses, novelties = Counter[int](), Counter[int]()
    for _ in range(_WALKS):
        weights = [(1 + novelties[at]) / (1 + uses[at]) for at in range(len(groups))]
        chosen = chance.choices(range(len(groups)), weights, k=_OPERATIONS_IN_A_WALK)
        picked = {_subject(operation): operation for operation in (chance.choice(groups[at]) for at in chosen)}
        operations = [Operation(operation.name, operation.parameters) for operation in picked.values()]
        lasting = [operation for operation in operations if operation.name not in MOMENTARY]
        heals: list[Step] = [undo(operation) for operation in chance.sample(lasting, len(lasting))]
        series = search.attempt(*operations, *heals[:1], restart(), *heals[1:]).series
        states = set(map(_state, series.observations)) if series else set()
        uses.update(chosen)
        novelties.update(dict.fromkeys(chosen, len(states - seen)))
        seen |= states
    for number, operation in enumerate(_pod_faults(search)):
        if number % part.count == part.number:
            search.attempt(operation)


def _operations(search: Search) -> list[list[Operation]]:
    """In groups, so that the many fields do not crowd out the few other operations."""
    edits = [
        (leaf, edit(search.kind, leaf.path, sample.value))
        for leaf in leaves_of(search)
        if not leaf.is_deprecated
        for sample in samples(leaf, value_at(search.spec, leaf.path))
        if sample.is_surely_valid
    ]
    switches = [operation for leaf, operation in edits if leaf.path[-1] == "enabled"]
    instances = [change for change in instance_changes(search) if change.name == "create-object"]
    changes = [change for change in node_changes(search) if change.name != "remove-node"]
    simulation = search.player.observer.simulation
    has_watches = bool(simulation and simulation.command("usage")["requests"].get("watch"))
    return [
        [operation for _, operation in edits],
        switches,
        changes,
        instances,
        [Operation("drop-watches")] * has_watches,
    ]


def _pod_faults(search: Search) -> list[Operation]:
    operator = search.player.observer.operator
    faults = []
    for name in (name for name in OPERANDS if "controller" not in name):
        with suppress(Inconclusive):  # the setup lacks it
            if operator.operand(name).pods(operator.timeline.state):
                faults.append(Operation("break-pods", {"operand": name, "how": "crash"}))
    return faults


def _subject(operation: Operation) -> str:
    """Two operations on one thing do not commute, so a walk has only one."""
    given = operation.parameters
    touched = (
        given.get("change") or given.get("labels") or [given.get("label") or given.get("manifest", {}).get("metadata")]
    )
    return str([*touched])


def _state(observation: Observation) -> Hashable:
    snapshot = observation.snapshot
    return frozenset(snapshot.objects), frozenset(snapshot.refusals), bool(snapshot.unready), len(snapshot.pods)
