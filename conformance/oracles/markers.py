"""A recognisable value for each field that configures pods, and where it has to arrive."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from conformance.kube.api import DAEMON_SET, Object
from conformance.kube.objects import all_containers, environment_of, name_of, owners_of
from conformance.targets.installed.rollouts import workloads_in
from conformance.targets.schemas import Field, given_fields
from conformance.targets.values import nested
from conformance.timeline.checks import Check, Finding, none_of
from conformance.timeline.state import State
from conformance.yaml_files import merged

_SORTS = {"env": "env", "tolerations": "tolerations", "resources": "resources", "imagePullSecrets": "imagePullSecrets"}
_SORTS |= {"labels": "labels", "podLabels": "labels", "annotations": "annotations", "podAnnotations": "annotations"}
_NOT_OF_PODS = re.compile(r"^resources$|^(serviceAccount|node-feature-discovery)\.|\.(serviceAccount|service|config)\.")


@dataclass(frozen=True)
class Marker:
    field: Field
    sort: str
    token: str
    value: Any
    image: str = ""  # its start, if a block around the field names one
    named_images: tuple[str, ...] = ()  # the starts of those that any block names

    @property
    def name(self) -> str:
        return ".".join(self.field)

    @property
    def is_for_all(self) -> bool:
        """Otherwise one of the workloads that it governs is enough, since a block need not configure all."""
        return not self.field[1:] or self.field[0] == DAEMON_SET.plural

    def governed(self, state: State) -> list[Object]:
        workloads = state.ours(DAEMON_SET) if self.field[0] == DAEMON_SET.plural else workloads_in(state)

        in_containers = [workload for workload in workloads if _runs(workload, "containers", self.image)]
        return in_containers or [workload for workload in workloads if _runs(workload, "initContainers", self.image)]

    def unclaimed(self, state: State) -> list[Object]:
        """No block names the image of these workloads, so any block may be the one that configures them."""
        return [workload for workload in workloads_in(state) if not _runs(workload, "containers", *self.named_images)]

    def is_in(self, workload: Object) -> bool:
        template = workload["spec"]["template"]
        places: list[Any]
        match self.sort:
            case "env":
                places = list(map(environment_of, all_containers(template)))
            case "resources":
                places = [container.get("resources") for container in all_containers(template)]
            case "mount":
                places = [volume.get("hostPath") for volume in template["spec"].get("volumes", [])]
            case _:
                places = [template["metadata"].get(self.sort), template["spec"].get(self.sort)]
        return self.token in str(places)


def markers_for(fields: Iterable[Field], present: Object, names_secrets: bool = False) -> list[Marker]:
    """Lists keep what they have in `present`. Some charts take pull secrets as mappings, and others by name."""
    markers, held_now = [], dict[Field, Any](given_fields(present))
    named_images = images_in(present)
    for number, field in enumerate(sorted(set(fields)), start=3001):
        is_off = any(block.get("enabled") is False for block in _blocks_around(field, present))
        if (sort := _SORTS.get(field[-1])) and not (is_off or _NOT_OF_PODS.search(".".join(field))):
            token = {"env": f"MARKER_{number}", "resources": f"{number}M"}.get(sort, f"marker-{number}")
            value: Any = {
                "env": [{"name": token, "value": "1"}],
                "tolerations": [{"key": token, "operator": "Exists"}],
                "imagePullSecrets": [token if names_secrets else {"name": token}],
                "resources": {"limits": {"memory": token}, "requests": {"memory": "1M"}},
            }.get(sort, {token: "yes"})
            held = held_now.get(field)
            value = [*(held or []), *value] if isinstance(value, list) else value
            markers.append(Marker(field, sort, token, value, image_around(field, present), named_images))
    return markers


def images_in(present: Object) -> tuple[str, ...]:
    return tuple(sorted({image_around(field, present) for field, _ in given_fields(present)} - {""}))


def image_around(field: Field, present: Object) -> str:
    named = [block for block in _blocks_around(field, present) if block.get("repository") and block.get("image")]
    return f"{named[-1]['repository']}/{named[-1]['image']}:" if named else ""


def _runs(workload: Object, among: str, *images: str) -> bool:
    return any(box["image"].startswith(images) for box in workload["spec"]["template"]["spec"].get(among, ()))


def _blocks_around(field: Field, present: Any) -> Iterator[Object]:
    for key in field[:-1]:
        if not isinstance(present := present.get(key), dict):
            return
        yield present


def change_of(markers: Sequence[Marker]) -> Object:
    return reduce(merged, (nested(marker.field, marker.value) for marker in markers), {})


def arrive(markers: Sequence[Marker], among: str = "") -> Check:
    """Check that each marker is in the workloads that it governs, or those owned by the kind `among`."""

    def problems(state: State) -> Mapping[str, str]:
        return {marker.name: problem for marker in markers if (problem := _problem(marker, among, state))}

    return none_of(f"the markers in {len(markers)} fields reach the workloads that they govern", problems)


def have_workloads(markers: Sequence[Marker], among: str = "") -> Check:
    """A field whose workload is not there, as in another mode of the operator, cannot be judged."""

    def look(state: State) -> Finding:
        judged = [marker for marker in markers if any(_of_owner(marker.governed(state), among))]
        return Finding(bool(judged), f"{len(judged)} of {len(markers)} fields have one")

    return Check("the fields have workloads to govern", look)


def _problem(marker: Marker, among: str, state: State) -> str:
    governed = list(_of_owner(marker.governed(state), among))
    lacking = [name_of(workload) for workload in governed if not marker.is_in(workload)]
    is_anywhere = any(map(marker.is_in, [*governed, *_of_owner(marker.unclaimed(state), among)]))
    is_lost = lacking and (marker.is_for_all or not is_anywhere)
    return f"{marker.name} does not reach {', '.join(lacking)}" if is_lost else ""


def _of_owner(workloads: list[Object], kind: str) -> Iterator[Object]:
    return (workload for workload in workloads if not kind or kind in (owner["kind"] for owner in owners_of(workload)))
