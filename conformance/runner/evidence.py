"""The objects, events and logs that go with a scenario that did not pass."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import yaml

from conformance.kube.api import (
    DAEMON_SET,
    DEPLOYMENT,
    EVENT,
    NODE,
    POD,
    RESOURCE_SLICE,
    ApiError,
    Kind,
    Object,
    served,
)
from conformance.kube.logs import runs_of
from conformance.kube.objects import all_statuses, name_of, pod_problem
from conformance.redaction import Redactor
from conformance.reporting.own_files import TIMELINE
from conformance.runner.setup_entry import setup_entry
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.compute_domains import CLAIM_TEMPLATE, COMPUTE_DOMAIN
from conformance.targets.sources.membership import Members

_DUMPER = yaml.CSafeDumper
_OTHER_KINDS = (COMPUTE_DOMAIN, NODE, CLAIM_TEMPLATE)
_NAMESPACED = (COMPUTE_DOMAIN, DAEMON_SET, DEPLOYMENT, POD, CLAIM_TEMPLATE, EVENT)


class Evidence:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self.timeline_file = folder / TIMELINE
        self._operator: Installation | None = None
        self._folder, self._redactor = folder, redactor
        self._collected = False

    @property
    def operator(self) -> Installation | None:
        return self._operator

    @operator.setter
    def operator(self, operator: Installation) -> None:
        """Cases share an installation, so each timeline has to say how that was made."""
        self._operator = operator
        if operator.cluster.is_own:
            operator.timeline.note("setup", **setup_entry(operator.setup, operator.target, self._redactor))

    def collect(self) -> None:
        """Save the cluster as it is at the first sign of failure. A dead API must not hide that failure."""
        if self._collected or self.operator is None:
            return
        self._collected = True
        with suppress(ApiError):
            objects, logs = self._workloads(), {}
            # The kubelet keeps only the last run of a container that crashes, so those logs are read first.
            pods = [found for found in objects if found["kind"] == POD.name]
            with suppress(ApiError):
                for pod in sorted(pods, key=lambda pod: not pod_problem(pod)):
                    logs[name_of(pod)] = self._pod_log(pod)
            slices = (
                RESOURCE_SLICE if self.operator.cluster.is_own else served(self.operator.cluster.api, RESOURCE_SLICE)
            )
            kinds = [*(resource.kind for resource in self.operator.resources), *_OTHER_KINDS, *filter(None, [slices])]
            objects = [*(found for kind in kinds for found in self._list(kind)), *objects]
            self._redactor.learn(objects)
            masked = self._redactor.data(objects)
            self._write("objects.yaml", yaml.dump_all(masked, Dumper=_DUMPER, sort_keys=False))
            for name, log in logs.items():
                self._save(f"logs/{name}.log", log)
            events = sorted(self._list(EVENT), key=lambda event: event["metadata"]["creationTimestamp"])
            self._save("events.txt", "".join(map(_event_line, events)))

    def save_cluster_logs(self, logs: Mapping[str, str]) -> None:
        for name, text in logs.items():
            self._save(f"cluster/{name}.log", text)

    def _workloads(self) -> list[Object]:
        """With their pods. On an existing cluster, only the target's."""
        assert self.operator
        deployments = self._list(DEPLOYMENT)
        found = [*deployments, *self._list(DAEMON_SET), *self._list(POD)]
        return found if self.operator.cluster.is_own else list(filter(Members(deployments).admits, found))

    def _list(self, kind: Kind) -> list[Object]:
        assert self.operator
        cluster = self.operator.cluster
        is_confined = not cluster.is_own and kind in _NAMESPACED  # the rest of that cluster is not our business
        try:
            items: list[Object] = cluster.api.get(kind, cluster.namespace if is_confined else "")["items"]
        except ApiError as error:
            if not error.status:  # a silent API would cost a timeout for each kind
                raise
            return []  # a chart that failed to install may have left no CRD
        for item in items:
            item["metadata"].pop("managedFields", None)
        return [{"apiVersion": kind.api_version, "kind": kind.name} | item for item in items]

    def _pod_log(self, pod: Object) -> str:
        assert self.operator
        parts = []
        for name in (status["name"] for status in all_statuses(pod) if _has_run(status)):
            previous, present = runs_of(self.operator.cluster.api, pod, name)
            parts += [f"==== {name}, previous run\n{previous}"] * bool(previous) + [f"==== {name}\n{present}"]
        return "\n".join(parts)

    def _save(self, name: str, text: str) -> None:
        self._write(name, self._redactor.text(text))

    def _write(self, name: str, masked: str) -> None:
        if masked:
            (self._folder / name).parent.mkdir(exist_ok=True)
            (self._folder / name).write_text(masked, encoding="utf-8")


def _has_run(status: Object) -> bool:
    return "containerID" in status or bool(status.get("lastState"))


def _event_line(event: Object) -> str:
    about = f"{event['involvedObject'].get('kind')}/{event['involvedObject'].get('name')}"
    when, count = event["metadata"]["creationTimestamp"], event.get("count", 1)
    return f"{when} {event.get('type')} {event.get('reason')} {about} x{count}: {event.get('message')}\n"
