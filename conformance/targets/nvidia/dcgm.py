"""What the hostengine and the exporter say about the GPUs."""

import re
from collections.abc import Callable

from conformance.kube.api import POD, Object
from conformance.kube.metrics import samples
from conformance.kube.objects import is_up, name_of, pod_problem
from conformance.targets.installed.operand import Operand
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State


class _GpuCounter(Operand):
    def _counts(self, verb: str, gpus: int, ask: Callable[[Object], int | str]) -> Check:
        def read(state: State) -> dict[str, int | str]:
            return {name_of(pod): ask(pod) if is_up(pod) else pod_problem(pod) for pod in self.pods(state)}

        source = Source(f"GPUs of {self.title}", read)

        def look(state: State) -> Finding:
            answers = state.observations[source.name]
            seen = [f"{pod} {verb} {each} GPUs" if isinstance(each, int) else each for pod, each in answers.items()]
            met = list(answers.values()) == [gpus] * len(self.cluster.nodes)
            return Finding(met, "; ".join(seen) or f"{self.title} has no pod")

        return Check(f"{self.title} {verb} {gpus} GPU{'' if gpus == 1 else 's'}", look, (source,))


class Hostengine(_GpuCounter):
    @property
    def sees_all_gpus(self) -> Check:
        return self._counts("sees", self.cluster.shape.gpus_per_node, self._discover)

    @property
    def sees_no_gpus(self) -> Check:
        return self._counts("sees", 0, self._discover)

    def _discover(self, pod: Object) -> int | str:
        container = pod["spec"]["containers"][0]["name"]
        printed = self.cluster.api.execute(self.namespace, name_of(pod), container, ["dcgmi", "discovery", "-l"])
        found = re.search(r"^(\d+) GPUs? found", printed, re.MULTILINE)
        return int(found[1]) if found else f"dcgmi printed {printed[:200]!r}"


class Exporter(_GpuCounter):
    @property
    def exports_all_gpus(self) -> Check:
        return self._counts("has DCGM_FI_* series for", self.cluster.shape.gpus_per_node, self._scrape)

    def _scrape(self, pod: Object) -> int:
        page = self.cluster.api.text(POD.path(self.namespace, f"{name_of(pod)}:9400") + "/proxy/metrics")
        return len({sample.labels["UUID"] for sample in samples(page, "DCGM_FI_") if "UUID" in sample.labels})
