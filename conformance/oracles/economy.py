"""Economy: no writes without a cause."""

import re
from collections import Counter
from collections.abc import Iterator

from conformance.oracles.observations import Series
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import without_pools

_TOO_OFTEN = 2
_A_LOOP = 5  # equal writes; on a busy machine, a few reconciles can outlast the wait for rest
_NAME_HASH = re.compile(r"-[b-df-hj-np-tv-xz2-9]{5,10}$")


def waste(series: Series) -> Iterator[Offence]:
    last = series.last
    writes = [
        (request["verb"], request["resource"], request["name"])
        for request in last.requests
        if request["verb"] not in ("get", "list", "watch") and request["code"] < 300
        if request["resource"] not in ("leases", "events", "pods", "pods/eviction")
    ]
    counts = Counter(writes)
    for (verb, resource, name), count in counts.items():
        if verb == "delete" and min(count, counts["create", resource, name]) >= _TOO_OFTEN:
            subject, seen = (
                f"remakes {resource} {without_pools(_NAME_HASH.sub('', name))}",
                f"it remakes {resource}/{name} {count} times",
            )
            yield Offence("economy", subject, "an object is made once", seen, "required")
    if not last.is_at_rest and max(counts.values(), default=0) >= _A_LOOP and not last.snapshot.unready:
        (verb, resource, name), count = counts.most_common(1)[0]
        subject = f"never at rest after {last.edits[0].name if len(last.edits) == 1 else last.step}"
        yield Offence(
            "economy", subject, "the target comes to rest", f"it goes on: {count} times {verb} {resource}/{name}"
        )
    changed = {change.title for change in series.changes}
    idle = sorted(
        {
            name
            for _, resource, name in writes
            if resource == "nodes" and name != last.node and f"Node {name}" not in changed
        }
    )
    if last.node and idle and not series.before.unready:
        expected, seen = (
            "a change to one node causes no write to another",
            f"it writes to {', '.join(idle)}, changing nothing",
        )
        yield Offence("economy", "writes to other nodes", expected, seen)
