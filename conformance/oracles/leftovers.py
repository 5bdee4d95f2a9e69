"""What must be gone once something is disabled or uninstalled."""

import re
from collections.abc import Callable, Iterable

from conformance.kube.api import DEFINITION, POD, RESOURCE_SLICE, Object
from conformance.kube.objects import name_of
from conformance.oracles.inventory import inventory_of, node_labels, objects_of
from conformance.timeline.checks import Check, Finding, none_of
from conformance.timeline.state import State

_TRACES = {  # by the block that switches it
    "driver": r"nvidia-(gpu-)?driver|gpu-driver-upgrade",
    "toolkit": r"container-toolkit",
    "devicePlugin": r"nvidia-device-plugin",
    "dcgm": r"nvidia-dcgm(-dra)?$",
    "dcgmExporter": r"dcgm-exporter",
    "gfd": r"gpu-feature-discovery",
    "migManager": r"mig-manager|mig-parted|gpu-clients",
    "computeDomains": r"compute-domain|dra-driver-controller",
}


def has_traces_of(blocks: Iterable[str]) -> Check:
    def look(state: State) -> Finding:
        absent = [block for block in blocks if not _traces([block], state)]
        return Finding(not absent, f"there is nothing of {', '.join(absent)}")

    return Check(f"{', '.join(blocks)} has objects", look)


def no_traces_of(blocks: Iterable[str]) -> Check:
    return _none_left(f"nothing of {', '.join(blocks)} is left", lambda state: _traces(blocks, state))


def _traces(blocks: Iterable[str], state: State) -> list[str]:
    """Name what belongs to those operands, except `deploy` labels: they only say where one would run."""
    traces = re.compile("|".join(_TRACES[block] for block in blocks))
    return [
        name
        for name, content in inventory_of(state).items()
        if "gpu.deploy." not in name and (traces.search(name) or traces.search(_app_of(content)))
    ]


def _app_of(content: Object) -> str:
    metadata = content["metadata"] if "kind" in content else {}
    return str((metadata.get("labels") or {}).get("app", ""))


def _none_left(expected: str, left: Callable[[State], Iterable[str]]) -> Check:
    return none_of(expected, lambda state: {name: f"the {name} is left" for name in left(state)})


def _remains(state: State) -> Iterable[str]:
    others = [*state.ours(POD), *state.all(RESOURCE_SLICE)]
    return [*objects_of(state), *(f"{found['kind']} {found['metadata'].get('generateName', '')}" for found in others)]


def _definitions(state: State) -> Iterable[str]:
    names = map(name_of, state.all(DEFINITION))
    return [f"CRD {name}" for name in names if name.partition(".")[2] == "nvidia.com"]


NO_OBJECTS_ARE_LEFT = _none_left("no object of the target is left", _remains)
NO_DEFINITIONS_ARE_LEFT = _none_left("the operator's CRDs are gone", _definitions)
NO_NODE_LABELS_ARE_LEFT = Check(
    "the nodes have none of NVIDIA's labels and annotations",
    lambda state: Finding(not node_labels(state), f"they have the {', the '.join(node_labels(state))}"),
)
