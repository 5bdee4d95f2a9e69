"""`references`: what a spec names comes late, is edited and goes, and so does what the target has made."""

from collections import defaultdict

from conformance.explorer.search import Search
from conformance.explorer.steps import edit, restart, undo, value_at
from conformance.explorer.strategies.fields import leaves_of, may_name_an_object, objects_named
from conformance.explorer.strategies.part import Part
from conformance.explorer.values import samples, token
from conformance.faults.operations import Operation
from conformance.kube.objects import name_of, owners_of
from conformance.oracles.snapshots import kind_in
from conformance.targets.installed.kinds import KINDS

_OF_EACH_KIND = 2  # objects of one owner to tamper with; other seeds choose others


def explore_references(search: Search, part: Part) -> None:
    with search.within(*part.survey.all_on):
        for leaf in (leaf for leaf in leaves_of(search) if part.has(".".join(leaf.path)) and not leaf.is_deprecated):
            for sample in samples(leaf, value_at(search.spec, leaf.path)):
                if may_name_an_object(leaf, sample):
                    _try_reference(search, edit(search.kind, leaf.path, sample.value), sample.value)
    _tamper(search, part)


def _try_reference(search: Search, naming: Operation, name: str) -> None:
    """Only an object that the target reads can come too late for it. The kubelet looks after the others."""
    objects = objects_named(name)
    series = search.attempt(*objects, naming, unjudged=len(objects)).series
    plain = search.attempt(naming).series
    if not (series and plain) or not plain.since(series.last.snapshot):
        return
    for creation in objects:
        supplied = search.attempt(creation, naming, unjudged=1).series
        if supplied and not supplied.since(series.last.snapshot):
            in_time, late = (creation, naming, undo(naming), undo(creation)), _copy(creation)
            search.attempt(*in_time, _copy(naming), late, undo(late), restart())
            if creation.parameters["manifest"]["kind"] in KINDS:
                change = {"data": {token((name,), "another key"): token((name,), "another value")}}
                kind = creation.parameters["manifest"]["kind"]
                search.attempt(
                    creation,
                    naming,
                    Operation("edit-object", {"kind": kind, "name": name, "change": change}),
                    restart(),
                    unjudged=1,
                )


def _tamper(search: Search, part: Part) -> None:
    """Helm's objects are for Helm to put back."""
    by_kind = defaultdict(list)
    for title, made in search.snapshot.objects.items():
        is_helms = "meta.helm.sh/release-name" in made.content.get("metadata", {}).get("annotations", ())
        if kind_in(title) in KINDS.keys() - search.schemas.keys() and not is_helms and "-of-" not in title:
            owners = [owner["kind"] for owner in owners_of(made.content)]
            by_kind[kind_in(title), *owners].append(title)
    for (kind, *_), titles in sorted(by_kind.items()):
        for title in part.random.sample(sorted(titles), min(len(titles), _OF_EACH_KIND)):
            made = search.snapshot.objects[title]
            address = {"kind": kind, "name": name_of(made.content)}
            search.attempt(Operation("delete-object", address))
            if data := made.content.get("data"):
                search.attempt(Operation("edit-object", address | {"change": {"data": {min(data): token((title,))}}}))
            elif "template" in made.content.get("spec", ()):
                change = {"spec": {"template": {"spec": {"serviceAccountName": token((title,))}}}}
                search.attempt(Operation("edit-object", address | {"change": change}))


def _copy(operation: Operation) -> Operation:
    """A heal refers to one step, so each step is an object of its own."""
    return Operation(operation.name, operation.parameters)
