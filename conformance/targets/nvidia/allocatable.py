"""Whether the nodes of the suite's own cluster offer the GPUs that they were built with."""

from collections.abc import Callable

from conformance.kube.objects import name_of
from conformance.targets.nvidia.nodes import gpu_nodes
from conformance.targets.nvidia.offers import offer_to_containers
from conformance.targets.nvidia.slices import GPU_DRIVER, current_slices, offer_of_gpus
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State


def offered_devices(state: State, through_dra: bool) -> dict[str, int]:
    """Count the devices that each GPU node advertises, through DRA or else the device plugin."""
    if not through_dra:
        return {name_of(node): offer_to_containers(node, may_share=False).devices for node in gpu_nodes(state)}
    slices = current_slices(state, GPU_DRIVER)
    return {name_of(node): offer_of_gpus(node, slices.get(name_of(node), [])).devices for node in gpu_nodes(state)}


def nodes_offer(gpus_of: Callable[[str], int], through_dra: bool) -> Check:
    """Check that each GPU node advertises its number of GPUs. It never holds if all advertise none."""

    def look(state: State) -> Finding:
        offered = offered_devices(state, through_dra)
        due = {node: gpus_of(node) for node in offered}
        seen = f"{sum(offered.values())} of {sum(due.values())} GPUs are offered"
        if len(offered) > 1:
            seen += next(
                (f"; {node} has {offered[node]} of {due[node]}" for node in due if offered[node] != due[node]), ""
            )
        return Finding(any(offered.values()) and offered == due, seen)

    return Check("each node offers its GPUs", look)
