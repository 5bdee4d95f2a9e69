"""Effect and Agreement: an accepted value arrives, whole, and wherever its peers do."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from conformance.kube.objects import all_containers, owners_of
from conformance.oracles.observations import Edit, Series, listed
from conformance.oracles.offences import Offence, Oracle
from conformance.oracles.snapshots import Difference, Snapshot, by_title, flattened, general_title, kind_in, spelled
from conformance.verdicts import Level

# Kubernetes' own names for parts of a pod. A block that names an image has them for the pods of that image.
POD_FIELDS = (
    *("env", "args", "resources", "imagePullPolicy", "imagePullSecrets", "labels", "annotations", "tolerations"),
    *("priorityClassName", "hostNetwork", "hostPID", "nodeAffinity", "podSecurityContext"),
)
_MOST, _FEWEST_PEERS = 2 / 3, 3


def partial_effects(series: Series) -> Iterator[Offence]:
    if (edit := series.single_edit) and (arrived := arrivals(series)):
        yield from _damaged(edit, series, by_title(arrived))
        yield from _missing_from_workloads(edit, series, arrived)
        yield from lacking_places(edit.name, places_of(series), series.peers.get(edit.name, ()))


def lost_among_peers(series: Series) -> Iterator[Offence]:
    """For a step that sets the same field in several blocks."""
    last = series.last
    is_taken = last.sort == "input" and not (last.panics or last.snapshot.refusals)
    if is_taken and last.edits[1:] and len({edit.path[-1] for edit in last.edits}) == 1:
        text = f"{series.changes}"
        for edit in (edit for edit in last.edits if edit.is_surely_valid and users_of_image(edit, last.snapshot)):
            if any(token.startswith("mk") and token not in text for token in edit.tokens):
                expected = f"{edit.name} arrives also if other blocks set theirs"
                yield Offence("effect", f"{edit.name} lost among peers", expected, "it is lost", "required")


def without_effect(series: Series) -> Iterator[Offence]:
    """Only for a field whose block is switched on."""
    edit = series.single_edit
    if edit and not arrivals(series) and (edit.tokens or None not in (edit.old, edit.value)):
        has_pods = edit.path[-1] in POD_FIELDS and bool(users_of_image(edit, series.last.snapshot))
        seen = "the target accepts it, and nothing that it has made " + ("has it" if edit.tokens else "changes")
        block = edit.name.rpartition(".")[0]
        subject = block if block.endswith("Probe") else edit.name  # a probe is read or ignored as a whole
        level: Level = "required" if has_pods else "advisory"
        yield Offence("effect", subject, f"{subject} has an effect", seen, level, (edit.name,) * (subject == block))


def under_idle_switches(offences: Collection[Offence]) -> dict[str, Offence]:
    """By name, the fields without effect in a block whose switch has none either, each with the outermost switch."""
    idle = {offence.subject: offence for offence in offences if is_about_an_idle_field(offence)}
    switches = sorted((subject for subject in idle if subject.endswith(".enabled")), key=len, reverse=True)
    return {
        offence.name: idle[switch]
        for switch in switches
        for subject, offence in idle.items()
        if subject != switch and subject.startswith(switch.removesuffix("enabled"))
    }


def is_about_an_idle_field(offence: Offence) -> bool:
    """One that has no effect, and no pods that it would be for."""
    return (offence.oracle, offence.level) == ("effect", "advisory") and offence.expected.endswith("has an effect")


def arrivals(series: Series) -> list[Difference]:
    """The changes that carry the last edit. A number may be converted, so any change counts for it."""
    edit, changes = series.last.edits[0], series.changes
    marks = [token for token in edit.tokens if token.startswith("mk")]
    return [change for change in changes if not marks or any(mark in f"{change.path}{change.new}" for mark in marks)]


def places_of(series: Series) -> set[str]:
    return {change.place for change in arrivals(series) if change.path}


def usual_places(reached: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """For each field, the places that most others of its name reach. Its twins in other resources count alone."""
    usual = {}
    for name in reached:
        leaf = name.rpartition(".")[2]
        peers = [places for other, places in reached.items() if other != name and other.endswith(f".{leaf}")]
        twins = [places for other, places in reached.items() if other != name and _are_twins(name, other)]
        voters = peers if leaf in POD_FIELDS else twins
        votes = Counter(place for places in voters for place in places)
        usual[name] = sorted(place for place, count in votes.items() if count > _MOST * len(voters))
    return usual


def lacking_places(field: str, places: Collection[str], usual: Collection[str]) -> Iterator[Offence]:
    if lacking := [place for place in usual if place not in places]:
        oracle: Oracle = "effect" if field.rpartition(".")[2] in POD_FIELDS else "agreement"
        expected = f"{field} reaches {' and '.join(usual)}, as the same field does elsewhere"
        yield Offence(oracle, f"{field} places", expected, f"it misses {' and '.join(lacking)}", inputs=tuple(lacking))


def image_of(edit: Edit, snapshot: Snapshot) -> str:
    """The start of the image that the edit's own block names, if it names one."""
    block = snapshot.specs.get(edit.resource, {})
    for key in edit.path[:-1]:
        block = block.get(key) or {}
    return f"{block['repository']}/{block['image']}:" if block.get("repository") and block.get("image") else ""


def users_of_image(edit: Edit, snapshot: Snapshot) -> dict[str, list[str]]:
    """By workload, the containers that run that image."""
    if not (image := image_of(edit, snapshot)):
        return {}
    containers = {title: all_containers(made.content["spec"]["template"]) for title, made in snapshot.workloads.items()}
    users = {
        title: [box["name"] for box in boxes if box["image"].startswith(image)] for title, boxes in containers.items()
    }
    return {title: names for title, names in users.items() if names}


def _are_twins(one: str, other: str) -> bool:
    """The same field of two resources. One of them may stand for a single block of the other."""
    (kind, *path), (other_kind, *other_path) = one.split("."), other.split(".")
    shorter, longer = sorted((path, other_path), key=len)
    return kind != other_kind and (shorter == longer or (shorter == longer[1:] and len(shorter) > 1))


def _damaged(edit: Edit, series: Series, arrived: Mapping[str, Sequence[Difference]]) -> Iterator[Offence]:
    """Where a part of a list or a mapping arrives, all of it does, and unchanged."""
    if not isinstance(edit.value, list | dict):
        return
    if edit.path[-1] == "env" and not any(entry["name"].startswith("mk") for entry in edit.value[-1:]):
        yield from _not_overridden(edit, series)
        return
    entries = {path: value for path, value in flattened(edit.value) if "mk" in f"{path}{value}"}
    for title in arrived:
        leaves = series.last.snapshot.objects[title].leaves if title in series.last.snapshot.objects else {}
        text = f"{leaves}"
        lost = [token for token in edit.tokens if token.startswith("mk") and token not in text]
        changed = [
            f"{spelled(path)} is {found!r}, not {value!r}"
            for path, value in entries.items()
            for place, found in leaves.items()
            if place[-len(path) :] == path and "mk" in path[0] and found != value
        ]
        if problems := [*(f"{token} is lost" for token in lost), *changed]:
            level: Level = "required" if edit.is_surely_valid else "advisory"
            seen = f"in the {title}, {listed(problems)}"
            yield Offence("effect", f"{edit.name} damaged", f"{edit.name} arrives as it was given", seen, level)
            return


def _not_overridden(edit: Edit, series: Series) -> Iterator[Offence]:
    """The edit gives new values to variables that the target sets itself."""
    text = f"{series.changes}"
    if names := [
        entry["name"] for entry in edit.value if entry.get("value") in edit.tokens and entry["value"] not in text
    ]:
        subject, expected = f"{kind_in(edit.resource)} ignores variables", "a variable of the user's wins"
        inputs = tuple(f"{edit.name} {name}" for name in names)
        yield Offence("effect", subject, expected, f"{edit.name} cannot set {', '.join(names)}", inputs=inputs)


def _missing_from_workloads(edit: Edit, series: Series, arrived: Sequence[Difference]) -> Iterator[Offence]:
    snapshot, leaf = series.last.snapshot, edit.path[-1]
    reached, users = {change.title for change in arrived}, users_of_image(edit, snapshot)
    if leaf == "imagePullSecrets" and edit.tokens:
        lacking = [title for title in users if title not in reached]
    elif leaf == "imagePullPolicy" and edit.value:
        lacking = [
            f"{title}, container {box['name']}"
            for title, names in users.items()
            for box in all_containers(snapshot.objects[title].content["spec"]["template"])
            if box["name"] in names and box["imagePullPolicy"] != edit.value
        ]
    elif leaf in POD_FIELDS and edit.tokens and not edit.path[2:]:  # for all workloads; a deeper one is for a part
        owned = [
            title
            for title, made in snapshot.workloads.items()
            if any(f"{owner['kind']} {owner['name']}" == edit.resource for owner in owners_of(made.content))
        ]
        lacking = [title for title in owned if title not in reached]
        if users or len(owned) - len(lacking) < max(_FEWEST_PEERS, _MOST * len(owned)):
            return
    else:
        return
    if lacking:
        expected = f"{edit.name} reaches every workload that it is for"
        inputs = tuple(map(general_title, lacking))
        yield Offence("effect", f"{edit.name} partly", expected, f"it misses the {listed(lacking)}", inputs=inputs)
