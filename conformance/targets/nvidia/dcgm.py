"""What the hostengine and the exporter say about the GPUs."""

import re
from collections.abc import Callable

from conformance.clusters.pool_members import gpus_of
from conformance.kube.api import POD, Object
from conformance.kube.metrics import samples
from conformance.kube.objects import is_up, name_of, node_of, pod_problem
from conformance.targets.installed.operand import Operand
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State


class _GpuCounter(Operand):
    def _counts(
        self, verb: str, ask: Callable[[Object], int | str], has_gpus: bool = True, is_everywhere: bool = True
    ) -> Check:
        """Each pod reports the GPUs of its node, or none. `ask` returns a number, or what it got instead."""

        def due(node: str) -> int:
            return gpus_of(self.cluster, node) if has_gpus else 0

        def read(state: State) -> dict[str, int | str]:
            return {name_of(pod): ask(pod) if is_up(pod) else pod_problem(pod) for pod in self.pods(state)}

        source = Source(f"GPUs of {self.title}", read)
        hosts: dict[str, str] = {}  # an answer may outlive its pod

        def look(state: State) -> Finding:
            answers = state.observations[source.name]
            hosts.update({name_of(pod): node_of(pod) for pod in self.pods(state)})
            seen = [
                f"{pod} {verb} {answer} GPUs" if isinstance(answer, int) else answer for pod, answer in answers.items()
            ]
            is_right = all(answer == due(hosts.get(pod, "")) for pod, answer in answers.items())
            asked = self.cluster.nodes if is_everywhere else self.pods(state)
            return Finding(is_right and len(answers) == len(asked), "; ".join(seen) or f"{self.title} has no pod")

        counts = sorted(set(map(due, self.cluster.nodes)))
        gpus = f"{' or '.join(map(str, counts))} GPU{'' if counts == [1] else 's'}"
        return Check(f"{self.title} {verb} {gpus}{', as its node has' * (len(counts) > 1)}", look, (source,))


class Hostengine(_GpuCounter):
    @property
    def sees_all_gpus(self) -> Check:
        return self._counts("sees", self._discover)

    @property
    def sees_no_gpus(self) -> Check:
        return self._counts("sees", self._discover, has_gpus=False)

    def _discover(self, pod: Object) -> int | str:
        printed = self.execute(pod, ["dcgmi", "discovery", "-l"])
        found = re.search(r"^(\d+) GPUs? found", printed, re.MULTILINE)
        return int(found[1]) if found else f"dcgmi printed {printed[:200]!r}"


class Exporter(_GpuCounter):
    @property
    def exports_all_gpus(self) -> Check:
        return self._counts("has DCGM_FI_* series for", self._scrape)

    @property
    def exports_its_gpus(self) -> Check:
        """On the nodes that it runs on, if any."""
        return self._counts("has DCGM_FI_* series for", self._scrape, is_everywhere=False)

    def _scrape(self, pod: Object) -> int:
        page = self.cluster.api.text(POD.path(self.namespace, f"{name_of(pod)}:9400") + "/proxy/metrics")
        return len({sample.labels["UUID"] for sample in samples(page, "DCGM_FI_") if "UUID" in sample.labels})
