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

_DRIVER, _VALIDATOR, _PLUGINS = r"nvidia-(gpu-)?driver", "operator-validator", "kubelet-plugin"
_GOVERNED = {  # from the start of a field's path to the names of workloads; the longest start counts
    **dict.fromkeys(["driver", "gds", "gdrcopy", "manager"], _DRIVER),
    **dict.fromkeys(["validator.vfioPCI", "validator.vgpuManager", "validator.vgpuDevices"], "sandbox-validator"),
    **dict.fromkeys(["draDriver.gpus", "draDriver.computeDomains.kubeletPlugin", "kubeletPlugin"], _PLUGINS),
    **dict.fromkeys(["draDriver.computeDomains.controller", "controller"], "-controller$"),
    "daemonsets": DAEMON_SET.name,
    "operator": "Deployment gpu-operator$",
    "validator": _VALIDATOR,
    "toolkit": "container-toolkit",
    "devicePlugin": "nvidia-device-plugin-daemonset",
    "dcgm": "nvidia-dcgm(-dra)?$",
    "dcgmExporter": "dcgm-exporter",
    "gfd": "gpu-feature-discovery",
    "migManager": "mig-manager",
    "nodeStatusExporter": "node-status-exporter",
    "vfioManager": "vfio-manager",
    "vgpuManager": "vgpu-manager",
    "vgpuDeviceManager": "vgpu-device-manager",
    "sandboxDevicePlugin": "nvidia-sandbox-device-plugin",
    "kataSandboxDevicePlugin": "kata-sandbox-device-plugin",
    "kataManager": "kata-manager",
    "ccManager": "cc-manager",
    "draDriver": f"{_PLUGINS}|-controller$",
    "webhook": "-webhook$",
}
_SORTS = {"env": "env", "tolerations": "tolerations", "resources": "resources", "imagePullSecrets": "imagePullSecrets"}
_SORTS |= {"labels": "labels", "podLabels": "labels", "annotations": "annotations", "podAnnotations": "annotations"}
_NOT_OF_PODS = re.compile(r"^resources$|^(serviceAccount|node-feature-discovery)\.|\.(serviceAccount|service|config)\.")


@dataclass(frozen=True)
class Marker:
    field: Field
    sort: str
    token: str
    value: Any

    @property
    def name(self) -> str:
        return ".".join(self.field)

    def governed(self, state: State) -> list[Object]:
        starts = [".".join(self.field[:length]) for length in range(len(self.field), 0, -1)]
        pattern = next((_GOVERNED[start] for start in starts if start in _GOVERNED), "")
        if not pattern and self.field[1:]:  # nothing says which workload a new block is for
            return []
        return [
            workload
            for workload in workloads_in(state)
            if re.search(pattern, f"{workload['kind']} {name_of(workload)}")
        ]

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
    for number, field in enumerate(sorted(set(fields)), start=3001):
        if (sort := _SORTS.get(field[-1])) and not _NOT_OF_PODS.search(".".join(field)):
            token = {"env": f"MARKER_{number}", "resources": f"{number}M"}.get(sort, f"marker-{number}")
            value: Any = {
                "env": [{"name": token, "value": "1"}],
                "tolerations": [{"key": token, "operator": "Exists"}],
                "imagePullSecrets": [token if names_secrets else {"name": token}],
                "resources": {"limits": {"memory": token}, "requests": {"memory": "1M"}},
            }.get(sort, {token: "yes"})
            held = held_now.get(field)
            markers.append(Marker(field, sort, token, [*(held or []), *value] if isinstance(value, list) else value))
    return markers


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
    lacking = [name_of(workload) for workload in _of_owner(marker.governed(state), among) if not marker.is_in(workload)]
    return f"{marker.name} does not reach {', '.join(lacking)}" if lacking else ""


def _of_owner(workloads: list[Object], kind: str) -> Iterator[Object]:
    return (workload for workload in workloads if not kind or kind in (owner["kind"] for owner in owners_of(workload)))
