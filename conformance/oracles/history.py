"""History and Recovery: the same inputs give the same cluster, whatever came before or in between."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from conformance.kube.objects import owners_of
from conformance.oracles.observations import RESTART, Observation, Series, listed
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import WORKLOADS, Difference, Snapshot, general_title, kind_in, remade, spelled


def divergences(series: Series) -> Iterator[Offence]:
    last = series.last
    alike = [at for at, earlier in enumerate(series.observations[:-1]) if _has_same_inputs(earlier, last)]
    if not alike:
        return
    earlier, between = series.observations[alike[-1]], series.observations[alike[-1] + 1 :]
    if found := _comparable(series, earlier):
        if last.is_tampered:
            yield _left_tampered(found[0], earlier.snapshot)
        else:
            yield from (_offence(related, earlier, between) for related in _by_likely_cause(found))
    elif last.sort == "disturbance" and len(between) == 1 and not earlier.snapshot.unready:
        ended = {
            workload
            for (workload, node), uid in earlier.snapshot.pods.items()
            if last.snapshot.pods.get((workload, node)) != uid
        }
        if disturbed := [*remade(earlier.snapshot, last.snapshot), *(f"pods of {name}" for name in sorted(ended))]:
            expected, seen = f"{last.step} disturbs nothing", f"it replaces the {listed(disturbed)}"
            yield Offence("recovery", f"replaces {general_title(disturbed[0])}", expected, seen, "required")


def _has_same_inputs(one: Observation, other: Observation) -> bool:
    is_comparable = not (one.is_tampered or one.panics or other.panics)
    return is_comparable and one.inputs == other.inputs and one.snapshot.specs == other.snapshot.specs


def _comparable(series: Series, earlier: Observation) -> list[Difference]:
    """What a refused input leaves running depends on history by nature, and so does a rollout that is held up."""
    snapshots = earlier.snapshot, series.last.snapshot
    found = series.since(earlier.snapshot)
    if any(snapshot.refusals for snapshot in snapshots):
        return [difference for difference in found if difference.path == ("status", "refused")]
    is_open = any(snapshot.is_held_up for snapshot in snapshots) or not series.last.must_converge
    is_open |= bool(series.last.snapshot.unready and not series.was_unready)  # `validity` reports that
    return [difference for difference in found if not (is_open and difference.path == ("status", "ready"))]


def _by_likely_cause(found: list[Difference]) -> list[list[Difference]]:
    """Objects that came or went are together, and those that changed are apart by kind. A status only follows them."""
    groups = defaultdict(list)
    for difference in found:
        is_a_status = difference.path[:1] == ("status",)
        groups["status" if is_a_status else kind_in(difference.title) * bool(difference.path)].append(difference)
    return [related for group, related in groups.items() if group != "status" or len(groups) == 1]


def _offence(found: list[Difference], earlier: Observation, between: Sequence[Observation]) -> Offence:
    parts = sorted({_part(difference) for difference in found}, key=lambda part: (kind_in(part) not in WORKLOADS, part))
    seen = listed(found)
    # A mere restart between two other steps is not what made them differ.
    disturbances = [
        seen.step for seen in between if seen.sort == "disturbance" and (seen.step != RESTART or seen is between[-1])
    ]
    if disturbances:
        expected = f"the outcome is the same with and without {disturbances[-1]}"
        is_put_back = all(one.old is None and one.path and one.path[-1] in earlier.step.split() for one in found)
        return Offence(
            "recovery", "removed node label" if is_put_back else parts[0], expected, seen, "required", tuple(parts)
        )
    return Offence(
        "history", parts[0], "the same inputs give the same cluster as before", seen, "required", tuple(parts)
    )


def _left_tampered(difference: Difference, earlier: Snapshot) -> Offence:
    made, kind = earlier.objects.get(difference.title), kind_in(difference.title)
    owner = next((owner["kind"] for owner in (owners_of(made.content) if made else ())), "the target")
    subject = f"{owner} leaves {'edits' if difference.path else 'deletions'}"
    return Offence("history", subject, "the target puts back what was changed by hand", str(difference), inputs=(kind,))


def _part(difference: Difference) -> str:
    """Nodes and statuses have many causes to differ, so their key is part of the name."""
    title = general_title(difference.title)
    has_key = title == "Node" or difference.path[:1] == ("status",)
    return f"{title} {spelled(difference.path[-2 if title != 'Node' else -1 :])}".strip() if has_key else title
