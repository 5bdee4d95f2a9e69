"""Whether the DCGM exporter has series for the GPUs of every node that it is meant for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from conformance.errors import Inconclusive
from conformance.kube.api import ApiError, Object
from conformance.kube.metrics import samples
from conformance.kube.objects import environment_of, has_ended, name_of, node_of, pod_problem, runs
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.pod_proxy import is_out_of_reach, metrics_of
from conformance.targets.installed.rollouts import all_problems
from conformance.targets.nvidia.census import Census, GpuNode
from conformance.targets.nvidia.offers import mig_instances
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_NAME = "the exported GPUs"
_USUAL_PORT = 9400
_SCRAPES_AT_ONCE = 8
_REFUSALS_OF_A_FIREWALL = 5  # samples in a row; an exporter that has died is seen to restart sooner
_UNREAD = "unread"


def exporting_nodes(exporter: Operand, state: State) -> list[GpuNode]:
    census, daemon_sets = Census(state), exporter.daemon_sets(state)
    for_containers = [node for node in census.served if not node.is_for_machines]
    return [node for node in for_containers if not census.exclusion(daemon_sets, node.node)]


def exports_every_gpu(exporter: Operand) -> Check:
    """Its wait ends as inconclusive as soon as all that stands in its way is a pod that we cannot reach."""

    def look(state: State) -> Finding:
        if not (nodes := exporting_nodes(exporter, state)):
            return Finding(False, "no node has GPUs for the exporter")
        answers = state.observations[_NAME]
        unread = (f"the exporter of {node} is unread" for node, answer in answers.items() if answer == _UNREAD)
        return all_problems(iter([*_problems(nodes, answers)] or unread), "it has")

    return Check("the exporter has DCGM_FI_* series for every GPU", look, (Source(_NAME, _Scraper(exporter).read),))


def attributes_use(pod: Object, through_dra: bool) -> bool:
    """Whether an exporter is set up to name the pods that hold GPUs."""
    variables = environment_of(_container_of(pod))
    needed = ["DCGM_EXPORTER_KUBERNETES", *["KUBERNETES_ENABLE_DRA"] * through_dra]
    return all(variables.get(name, "").lower() in ("true", "1") for name in needed)


def attributions(exporter: Operand, pod: Object) -> dict[str, list[str]]:
    """By the name of a pod, the UUIDs of the series that name it."""
    try:
        page = metrics_of(exporter.cluster, pod, _listener(pod)[0])
    except ApiError as error:
        if is_out_of_reach(error):
            raise Inconclusive(f"The exporter on {node_of(pod)} cannot be read: {error}") from error
        raise
    named = defaultdict[str, set[str]](set)
    for labels in (sample.labels for sample in samples(page, "DCGM_FI_")):
        named[labels.get("pod") or labels.get("pod_name", "")].add(labels.get("UUID") or labels.get("uuid", ""))
    return {name: sorted(uuids) for name, uuids in named.items()}


def _problems(nodes: list[GpuNode], answers: Object) -> Iterator[str]:
    for node in nodes:
        answer, gpus = answers.get(node.name, "it has no exporter"), max(1, node.offer.gpus.least)
        if isinstance(answer, str):
            yield from [f"{node.name} exports nothing: {answer}"] * (answer != _UNREAD)
        elif answer["gpus"] < gpus:
            yield f"{node.name} has {gpus} GPUs, and series for {answer['gpus']}"
        elif 0 < answer["instances"] < (instances := mig_instances(node.node)):
            yield f"{node.name} has {instances} MIG instances, and series for {answer['instances']}"


class _Scraper:
    def __init__(self, exporter: Operand) -> None:
        self._exporter = exporter
        self._obstacles: dict[str, str] = {}  # by run, so that each costs one timeout
        self._refusals: Counter[str] = Counter()

    def read(self, state: State) -> Object:
        """By node: the counts of its series, or why there are none."""
        nodes, is_blocked = exporting_nodes(self._exporter, state), Event()
        names = {node.name for node in nodes}
        pods = [pod for pod in self._exporter.pods(state) if node_of(pod) in names and not has_ended(pod)]
        with ThreadPoolExecutor(_SCRAPES_AT_ONCE) as threads:
            scraped = threads.map(lambda pod: self._scrape(pod, is_blocked), pods)
            answers = dict(zip(map(node_of, pods), scraped, strict=True))
        obstacles = [self._obstacles[run] for run in map(_run_of, pods) if run in self._obstacles]
        if obstacles and not any(_problems(nodes, answers)):
            raise Inconclusive(obstacles[0])
        return answers

    def _scrape(self, pod: Object, is_blocked: Event) -> Object | str:
        if problem := pod_problem(pod):
            return problem
        run, (port, is_probed) = _run_of(pod), _listener(pod)
        if run in self._obstacles or is_blocked.is_set():
            return _UNREAD
        try:
            page = metrics_of(self._exporter.cluster, pod, port)
        except ApiError as error:
            # If the kubelet's probe gets through and we are refused, it is not the exporter that refuses.
            self._refusals[run] = self._refusals[run] + 1 if is_probed and "connection refused" in str(error) else 0
            if not is_out_of_reach(error) and self._refusals[run] < _REFUSALS_OF_A_FIREWALL:
                return str(error)
            is_blocked.set()
            self._obstacles[run] = (
                f"The exporter on {node_of(pod)} cannot be read through the API server: {error}\n"
                f"That needs the right to get pods/proxy, and a way from the control plane to port {port} of the pods."
            )
            return _UNREAD
        del self._refusals[run]
        return _counts(page)


def _counts(page: str) -> Object:
    series = {
        (uuid, sample.labels.get("GPU_I_ID"))
        for sample in samples(page, "DCGM_FI_")
        if (uuid := sample.labels.get("UUID") or sample.labels.get("uuid"))
    }
    instances = {(uuid, instance) for uuid, instance in series if instance}
    return {"gpus": len({uuid for uuid, _ in series}), "instances": len(instances)}


def _container_of(pod: Object) -> Object:
    """A service mesh may have put its own first."""
    containers: list[Object] = pod["spec"]["containers"]
    return next((box for box in containers if "exporter" in box["name"]), containers[0])


def _listener(pod: Object) -> tuple[int, bool]:
    """The exporter's port, and whether its readiness is probed."""
    container = _container_of(pod)
    configured = environment_of(container).get("DCGM_EXPORTER_LISTEN", "").rpartition(":")[2]
    declared = [port["containerPort"] for port in container.get("ports", [])]
    return int(configured) if configured.isdecimal() else [*declared, _USUAL_PORT][0], "readinessProbe" in container


def _run_of(pod: Object) -> str:
    return f"{name_of(pod)} {sorted(runs(pod))}"
