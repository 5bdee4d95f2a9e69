"""All oracles together."""

import re
from collections.abc import Iterator

from conformance.oracles.consistency import inconsistencies
from conformance.oracles.economy import waste
from conformance.oracles.effect import lost_among_peers, partial_effects
from conformance.oracles.history import divergences
from conformance.oracles.locality import side_effects
from conformance.oracles.observations import Series
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import kind_in
from conformance.oracles.validity import invalidities

_MADE_UP = re.compile(r"mk[0-9a-f]{6}")  # a name that an input has brought in


def offences_in(series: Series) -> list[Offence]:
    """Those of the last step."""
    oracles = (
        invalidities,
        divergences,
        partial_effects,
        lost_among_peers,
        side_effects,
        waste,
        _refused_requests,
        _doubles,
        _inconsistencies,
    )
    return [offence for oracle in oracles for offence in oracle(series)]


def _refused_requests(series: Series) -> Iterator[Offence]:
    """An operand's rights may arrive a moment after its pod, and go before it."""
    last_answers = {
        (request["account"], request["verb"], request["resource"]): request for request in series.last.requests
    }
    accounts = {title.partition(" ")[2] for title in series.last.snapshot.objects if kind_in(title) == "ServiceAccount"}
    for (account, verb, resource), request in last_answers.items():
        is_a_matter_of_chance = (verb, resource) == ("patch", "events")  # only an event that repeats is patched
        if (
            request["forbidden"]
            and not is_a_matter_of_chance
            and account.partition(":")[2] in accounts
            and not series.last.is_tampered
        ):
            expected, seen = "the target may make the requests that it makes", f"{account} may not {verb} {resource}"
            is_harmful = bool(series.last.snapshot.refusals) or verb != "list"
            yield Offence(
                "consistency", f"forbidden {verb} {resource}", expected, seen, "required" if is_harmful else "advisory"
            )


def _doubles(series: Series) -> Iterator[Offence]:
    for name in series.last.snapshot.doubled:
        expected, seen = "a node runs each operand once", f"two DaemonSets run {name} on one node"
        yield Offence("consistency", f"{name} runs twice", expected, seen, "required")


def _inconsistencies(series: Series) -> Iterator[Offence]:
    last, snapshot = series.last, series.last.snapshot
    if (series.observations[1:] and not series.changes) or snapshot.refusals or last.panics or last.is_tampered:
        return
    objects = [made.content for title, made in snapshot.objects.items() if title not in snapshot.specs]
    for offence in inconsistencies(objects, snapshot.others, series.contracts):
        is_brought_in = bool(_MADE_UP.search(f"{offence.subject} {offence.seen}"))
        if not is_brought_in and (last.is_surely_valid or not series.observations[1:]):
            yield offence
        elif is_brought_in and offence.level == "required" and (edit := series.single_edit) and edit.tokens:
            missing = set(edit.tokens) - {name for _, name in snapshot.others}
            if any(token in offence.seen for token in missing):
                subject, expected = f"{kind_in(edit.resource)} rolls out a missing reference", "it is refused by name"
                yield Offence("validity", subject, expected, offence.seen, inputs=(edit.name,))
