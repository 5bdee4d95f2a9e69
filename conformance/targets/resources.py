"""The operator's custom resources, and what their status says."""

import re
from collections.abc import Callable

from conformance.clusters.api import Object
from conformance.clusters.cluster import Cluster
from conformance.targets.setups import Feature
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline


class Resource:
    def __init__(self, feature: Feature, cluster: Cluster, timeline: Timeline) -> None:
        self.kind, self.name = feature.kind, feature.instance
        self.cluster, self.timeline = cluster, timeline

    def spec(self, state: State) -> Object:
        return dict((state.find(self.kind, "", self.name) or {}).get("spec", {}))

    def edit(self, change: Object) -> None:
        self.timeline.written(self.kind, self.cluster.api.patch(self.kind, "", self.name, {"spec": change}))

    @property
    def has_status(self) -> Check:
        return self._status("has been reconciled", lambda status: True)

    @property
    def is_ready(self) -> Check:
        return self._status("is ready", lambda status: _summary(status) == ("ready", "True", "False"))

    @property
    def is_not_ready(self) -> Check:
        expected = "is notReady, with Ready=False and Error=True"
        return self._status(expected, lambda status: _summary(status) == ("notReady", "False", "True"))

    def reports_error(self, mentioning: object = "", reason: str = "") -> Check:
        def matches(status: Object) -> bool:
            error = _condition(status, "Error")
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
            status = (state.find(self.kind, "", self.name) or {}).get("status")
            if not status:
                return Finding(False, f"{self.kind.name} has no status")
            seen = "{} has state {}, Ready={}, Error={}".format(self.kind.name, *_summary(status))
            if (error := _condition(status, "Error")).get("status") == "True":
                seen += f" ({error.get('reason')}: {error.get('message')})"
            return Finding(matches(status), seen)

        return Check(f"{self.kind.name} {expected}", look)


def _condition(status: Object, name: str) -> Object:
    return next((each for each in status.get("conditions", []) if each["type"] == name), {})


def _summary(status: Object) -> tuple[str, ...]:
    return status.get("state", "unset"), *(
        _condition(status, name).get("status", "unset") for name in ("Ready", "Error")
    )
