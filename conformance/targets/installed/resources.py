"""The operator's custom resources, and what their status says."""

import re
from collections.abc import Callable

from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive
from conformance.kube.api import Object
from conformance.targets.setups import Feature
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline


class Resource:
    def __init__(self, feature: Feature, cluster: Cluster, timeline: Timeline, name: str = "") -> None:
        self.feature, self.kind, self.name = feature, feature.kind, name or feature.instance
        self.cluster, self.timeline = cluster, timeline
        self.absence = ""  # why the scenario cannot expect it to exist

    def spec(self, state: State) -> Object:
        return dict((state.find(self.kind, "", self.name) or {}).get("spec", {}))

    def edit(self, change: Object) -> None:
        if self.absence and not self.spec(self.timeline.state):
            raise Inconclusive(self.absence)
        self.timeline.written(self.kind, self.cluster.api.patch(self.kind, "", self.name, {"spec": change}))

    @property
    def has_status(self) -> Check:
        return self._status("has been reconciled", lambda status: True)

    @property
    def is_ready(self) -> Check:
        return self._status("is ready", says_ready)

    @property
    def is_not_ready(self) -> Check:
        expected = "is notReady, with Ready=False and Error=True"
        return self._status(expected, lambda status: summary_of(status) == ("notReady", "False", "True"))

    def reports_error(self, mentioning: object = "", reason: str = "") -> Check:
        def matches(status: Object) -> bool:
            error = condition_of(status, "Error")
            mentions = re.search(rf"(?<!\w){re.escape(str(mentioning))}(?!\w)", error.get("message", ""))
            return (
                error.get("status") == "True"
                and reason in ("", error.get("reason"))
                and bool(mentions or not mentioning)
            )

        return self._status(
            f"reports {reason or 'an error'}" + (f" naming {mentioning}" if mentioning else ""), matches
        )

    def refuses(self, mentioning: object = "") -> Check:
        return self.reports_error(mentioning, reason="ReconcileFailed")

    def _status(self, expected: str, matches: Callable[[Object], bool]) -> Check:
        def look(state: State) -> Finding:
            found = state.find(self.kind, "", self.name) or {}
            if self.absence and not found:
                raise Inconclusive(self.absence)
            is_met = bool(found.get("status")) and matches(found["status"])
            return Finding(is_met, f"{self.kind.name} {describe_status(found)}")

        return Check(f"{self.kind.name} {expected}", look)


def resources_in(state: State) -> list[Object]:
    return [resource for feature in Feature for resource in state.all(feature.kind)]


def keeps_specs(earlier: State) -> Check:
    def specs(state: State) -> dict[str, Object]:
        return {
            f"{resource['kind']} {resource['metadata']['name']}": resource["spec"] for resource in resources_in(state)
        }

    before = specs(earlier)

    def look(state: State) -> Finding:
        now = specs(state)
        changed = sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
        return Finding(not changed, f"{', '.join(changed) or 'no spec'} differs")

    return Check("the resources are as before", look)


def describe_status(resource: Object) -> str:
    if not (status := resource.get("status")):
        return "has no status"
    seen = "has state {}, Ready={}, Error={}".format(*summary_of(status))
    error = condition_of(status, "Error")
    return seen + (f" ({error.get('reason')}: {error.get('message')})" if error.get("status") == "True" else "")


def _refused_drivers(state: State) -> Finding:
    drivers = state.all(Feature.NVIDIA_DRIVER.kind)
    refused = [
        driver
        for driver in drivers
        if summary_of(status := driver.get("status", {}))[0] != "ready"
        and (error := condition_of(status, "Error")).get("status") == "True"
        and not error["reason"].endswith("NotReady")  # as in any rollout
    ]
    return Finding(
        bool(refused), "; ".join(f"{driver['metadata']['name']} {describe_status(driver)}" for driver in drivers)
    )


A_DRIVER_IS_REFUSED = Check("an NVIDIADriver is not ready, and its Error condition says why", _refused_drivers)


def says_ready(status: Object, needs_conditions: bool = True) -> bool:
    """Old releases set a state but no conditions."""
    word, ready, error = summary_of(status)
    if needs_conditions:
        return (word, ready, error) == ("ready", "True", "False")
    return word == "ready" and ready in ("True", "unset") and error != "True"


def condition_of(status: Object, name: str) -> Object:
    return next((condition for condition in status.get("conditions", []) if condition["type"] == name), {})


def summary_of(status: Object) -> tuple[str, ...]:
    return status.get("state", "unset"), *(
        condition_of(status, name).get("status", "unset") for name in ("Ready", "Error")
    )
