"""`crashes`: a kill, a conflict or a stale read at each write of a rollout that stores a change."""

from collections.abc import Iterator

from conformance.explorer.search import Search
from conformance.explorer.steps import edit, undo, value_at
from conformance.explorer.strategies.fields import leaves_of
from conformance.explorer.strategies.nodes import instance_changes
from conformance.explorer.strategies.part import Part
from conformance.faults.operations import Operation
from conformance.oracles.observations import Series

_MOST_WRITES = 8  # of one rollout; other seeds choose others


def explore_crashes(search: Search, part: Part) -> None:
    """Each part has one rollout. A clean one comes first, to compare with."""
    for rollout in _rollouts(search, part):
        clean = search.attempt(rollout).series
        if not clean or clean.last.snapshot.refusals or not (writes := _stored_writes(clean)):
            continue
        with search.within(rollout, undo(rollout)):
            chosen = part.random.sample(writes, min(len(writes), _MOST_WRITES))
            for fault in _faults(sorted(chosen, key=writes.index)):
                again = Operation(rollout.name, rollout.parameters)
                search.attempt(fault, again, undo(fault))
        return


def _rollouts(search: Search, part: Part) -> list[Operation]:
    """In the order in which they are tried."""
    switches = [leaf for leaf in leaves_of(search) if leaf.path[-1] == "enabled" and not leaf.is_deprecated]
    flips = [edit(search.kind, leaf.path, not value_at(search.spec, leaf.path)) for leaf in switches]
    part.random.shuffle(flips)
    instances = [change for change in reversed(instance_changes(search)) if change.name == "create-object"]
    return [[Operation("add-node")], instances + flips, flips][min(part.number, 2)]


def _stored_writes(series: Series) -> list[tuple[str, str]]:
    """Each as its resource and name. A name that is made anew each time is left empty."""
    changed = {change.title.partition(" ")[2] for change in series.changes}
    writes = [
        (request["resource"].partition("/")[0], request["name"] * (request["name"] in changed))
        for request in series.last.requests
        if request["verb"] not in ("get", "list", "watch") and request["code"] < 300
        if request["resource"] not in ("leases", "events")
        if request["verb"] in ("create", "delete") or request["name"] in changed or "/" in request["resource"]
    ]
    return list(dict.fromkeys(writes))


def _faults(writes: list[tuple[str, str]]) -> Iterator[Operation]:
    for resource, name in writes:
        address = {"resource": resource} | ({"name": name} if name else {})
        yield Operation("kill-target", address)
        yield Operation("refuse-write", address)
    for resource in dict.fromkeys(resource for resource, _ in writes):
        yield Operation("hold-watch", {"resource": resource})
