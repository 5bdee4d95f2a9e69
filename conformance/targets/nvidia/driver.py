"""An NVIDIADriver and its pods."""

import secrets
from collections.abc import Mapping

from conformance.kube.api import DAEMON_SET, NODE, SECRET, Api, Object
from conformance.kube.objects import all_containers, environment_of, labels_of, name_of, runs, would_run_on
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.resources import Resource, resources_in
from conformance.targets.nvidia.nodes import KERNEL_VERSION, OS_VERSION, gpu_nodes
from conformance.targets.nvidia.operator_pods import controller_pods
from conformance.targets.setups import NAMESPACE, Feature
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

UPGRADE_STATE, DONE, QUEUED = "nvidia.com/gpu-driver-upgrade-state", "upgrade-done", "upgrade-required"
_DIGEST = "DRIVER_CONFIG_DIGEST"
DRIVER_LABELS = {"app.kubernetes.io/component": "nvidia-driver"}


def stage_of(node: Object) -> str:
    return labels_of(node).get(UPGRADE_STATE) or DONE


def is_driver(pod: Object) -> bool:
    """Whether a pod or a template is the driver's."""
    return DRIVER_LABELS.items() <= labels_of(pod).items()


class NvidiaDriver(Resource):
    def __init__(self, operand: Operand) -> None:
        super().__init__(Feature.NVIDIA_DRIVER, operand.cluster, operand.timeline)
        self.operand = operand

    def inputs(self, state: State) -> Mapping[str, object]:
        """Everything, other than the Secret, whose change makes the controller reconcile."""
        resources = resources_in(state)
        return {
            **{f"the labels of {name_of(node)}": labels_of(node) for node in state.all(NODE)},
            **{
                f"the spec of {resource['kind']} {name_of(resource)}": resource["metadata"]["generation"]
                for resource in resources
            },
            **{
                name_of(daemon_set): daemon_set["metadata"]["resourceVersion"]
                for daemon_set in self.operand.daemon_sets(state)
            },
            **{name_of(pod): runs(pod) for pod in controller_pods(state)},
        }

    @property
    def is_not_upgrading(self) -> Check:
        def look(state: State) -> Finding:
            stages = set(map(stage_of, state.all(NODE)))
            return Finding(stages == {DONE}, f"the nodes are at {', '.join(sorted(stages))}")

        return Check("no driver upgrade is under way", look)

    def keeps_its_configuration(self) -> Check:
        """The digest tells the driver manager whether to install the driver again."""

        def digests(state: State) -> set[str]:
            containers = [
                box
                for daemon_set in self.operand.daemon_sets(state)
                for box in all_containers(daemon_set["spec"]["template"])
            ]
            return {environment_of(box).get(_DIGEST, "") for box in containers} - {""}

        before = digests(self.timeline.state)

        def look(state: State) -> Finding:
            return Finding(digests(state) == before, f"{_DIGEST} went from {before} to {digests(state)}")

        return Check(f"the driver keeps its {_DIGEST}", look)

    @property
    def suits_every_node(self) -> Check:
        return Check("each node gets the driver for its system and kernel", _unsuitable_drivers)

    def uses_secret(self, secret: str) -> Check:
        def look(state: State) -> Finding:
            templates = [daemon_set["spec"]["template"]["spec"] for daemon_set in self.operand.daemon_sets(state)]
            sources = [source for pod in templates for box in pod["containers"] for source in box.get("envFrom", [])]
            used = any(source.get("secretRef", {}).get("name") == secret for source in sources)
            seen = (
                f"the driver's DaemonSet {'uses' if used else 'lacks'} it"
                if templates
                else "there is no driver DaemonSet"
            )
            return Finding(used, f"{seen}; {self.is_ready.look(state).seen}")

        return Check(f"the driver's DaemonSet takes its environment from the Secret {secret}", look)


def _unsuitable_drivers(state: State) -> Finding:
    templates = [daemon_set["spec"]["template"] for daemon_set in state.ours(DAEMON_SET)]
    for node in gpu_nodes(state):
        labels = labels_of(node)
        own = [template["spec"] for template in templates if is_driver(template) and would_run_on(template, node)]
        images = [spec["containers"][0]["image"] for spec in own]
        kernel = labels[KERNEL_VERSION] if any(KERNEL_VERSION in spec["nodeSelector"] for spec in own) else ""
        if not (images and all(image.endswith(labels[OS_VERSION]) and kernel in image for image in images)):
            return Finding(
                False, f"{name_of(node)} has {labels[OS_VERSION]} and {labels[KERNEL_VERSION]}, and gets {images}"
            )
    return Finding(True, "each does")


def create_driver_secret(api: Api, name: str) -> Object:
    return api.create(SECRET, NAMESPACE, {"metadata": {"name": name}, "stringData": {"LICENSE": secrets.token_hex(12)}})
