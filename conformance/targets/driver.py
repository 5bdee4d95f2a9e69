"""An NVIDIADriver and its pods."""

import secrets
from collections.abc import Mapping

from conformance.clusters.api import NODE, SECRET, Api, Object
from conformance.targets.operand import Operand
from conformance.targets.pod_status import controller_pods, name_of, runs
from conformance.targets.resources import Resource
from conformance.targets.setups import NAMESPACE, Feature
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

_UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"


class NvidiaDriver(Resource):
    def __init__(self, operand: Operand) -> None:
        super().__init__(Feature.NVIDIA_DRIVER, operand.cluster, operand.timeline)
        self.operand = operand

    def inputs(self, state: State) -> Mapping[str, object]:
        """Everything, other than the Secret, whose change makes the controller reconcile."""
        resources = [each for feature in Feature for each in state.all(feature.kind)]
        return {
            **{f"the labels of {name_of(node)}": node["metadata"]["labels"] for node in state.all(NODE)},
            **{f"the spec of {each['kind']} {name_of(each)}": each["metadata"]["generation"] for each in resources},
            **{name_of(each): each["metadata"]["resourceVersion"] for each in self.operand.daemon_sets(state)},
            **{name_of(pod): runs(pod) for pod in controller_pods(state)},
        }

    @property
    def is_not_upgrading(self) -> Check:
        def look(state: State) -> Finding:
            stages = {node["metadata"]["labels"].get(_UPGRADE_STATE, "upgrade-done") for node in state.all(NODE)}
            return Finding(stages == {"upgrade-done"}, f"the nodes are at {', '.join(sorted(stages))}")

        return Check("no driver upgrade is under way", look)

    def uses_secret(self, secret: str) -> Check:
        def look(state: State) -> Finding:
            templates = [each["spec"]["template"]["spec"] for each in self.operand.daemon_sets(state)]
            sources = [each for pod in templates for box in pod["containers"] for each in box.get("envFrom", [])]
            used = any(source.get("secretRef", {}).get("name") == secret for source in sources)
            seen = (
                f"the driver's DaemonSet {'uses' if used else 'lacks'} it"
                if templates
                else "there is no driver DaemonSet"
            )
            return Finding(used, f"{seen}; {self.is_ready.look(state).seen}")

        return Check(f"the driver's DaemonSet takes its environment from the Secret {secret}", look)


def create_driver_secret(api: Api, name: str) -> Object:
    return api.create(SECRET, NAMESPACE, {"metadata": {"name": name}, "stringData": {"LICENSE": secrets.token_hex(12)}})
