"""Locality: a step changes and restarts only what it is about."""

from collections.abc import Iterator

from conformance.oracles.effect import POD_FIELDS, arrivals, image_of, users_of_image
from conformance.oracles.observations import Edit, Series, listed
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import general_title, kind_in, remade

_ONLY_ADD = ("env", "labels", "annotations", "imagePullSecrets", "tolerations")
_NOTHING_FOR_A_CONTAINER = ("labels", "annotations", "tolerations", "priorityClassName", "imagePullSecrets")


def side_effects(series: Series) -> Iterator[Offence]:
    last, edit = series.last, series.single_edit
    if edit and edit.path[-1] in POD_FIELDS:
        yield from _of_a_pod_field(edit, series)
    for title in remade(series.before, last.snapshot) if edit else ():
        seen = f"{last.step} deletes the {title}, and makes it again"
        yield Offence("locality", f"remakes {general_title(title)}", "an edit updates objects in place", seen)
    if last.node and last.sort == "input":
        yield from _of_a_node(series)


def _of_a_pod_field(edit: Edit, series: Series) -> Iterator[Offence]:
    snapshot, leaf = series.last.snapshot, edit.path[-1]
    users, arrived = users_of_image(edit, snapshot), arrivals(series)
    changed = sorted({change.title for change in series.changes} & snapshot.workloads.keys())
    foreign = [title for title in changed if image_of(edit, snapshot) not in f"{snapshot.objects[title].content}"]
    if users and foreign and (edit.is_surely_valid or leaf != "env"):
        expected = f"{edit.name} changes only workloads that run its block's image, or hand it on"
        inputs = tuple(map(general_title, foreign))
        yield Offence("locality", f"{edit.name} strays", expected, f"it changes the {listed(foreign)}", inputs=inputs)
    if not (edit.tokens and arrived and edit.is_surely_valid):
        return
    removed = [change for change in series.changes if change.new is None and "mk" not in f"{change.path}{change.old}"]
    if leaf in _ONLY_ADD and removed and not (leaf == "tolerations" and edit.old is None):  # defaults give way
        yield Offence("locality", f"{edit.name} displaces", f"{edit.name} only adds entries", listed(removed))
    unrelated = [change for change in series.changes if change.place.startswith("the containers'")]
    unrelated = (
        unrelated if not any(change in arrived for change in unrelated) else []
    )  # a container is told on purpose
    if leaf in _NOTHING_FOR_A_CONTAINER and unrelated:
        expected = f"{edit.name} changes nothing inside a container"
        yield Offence("locality", f"{edit.name} changes containers", expected, listed(unrelated))


def _of_a_node(series: Series) -> Iterator[Offence]:
    last = series.last
    elsewhere = [
        change for change in series.changes if kind_in(change.title) == "Node" and change.title != f"Node {last.node}"
    ]
    if elsewhere:
        expected = "a change to one node leaves the other nodes' labels alone"
        yield Offence("locality", f"other nodes after {last.step}", expected, listed(elsewhere))
    replaced = [
        f"the pod of {workload} on {node}"
        for (workload, node), uid in series.before.pods.items()
        if node != last.node and last.snapshot.pods.get((workload, node)) != uid
    ]
    if replaced and not series.before.unready:
        expected = "a change to one node leaves the pods of the other nodes running"
        yield Offence("locality", f"other pods after {last.step}", expected, f"it ends {listed(replaced)}")
