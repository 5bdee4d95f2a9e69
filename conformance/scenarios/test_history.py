from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from operator import and_, or_

from conformance.faults import (
    DeletedPod,
    EditedObject,
    ExtraDriver,
    Fault,
    HeldRollout,
    KilledContainer,
    PausedContainer,
    RefusedWrites,
    RelabelledNode,
    RevokedPermission,
    SpecEdit,
    UnpullableImage,
)
from conformance.fixtures import (
    CLUSTER_POLICY,
    DAEMON_SET,
    DEPLOYMENT,
    DRA,
    DRA_CHART,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    Footprint,
    Inputs,
    Installation,
    Markers,
    Operand,
    Timeline,
    await_reaction,
    converges,
    given_convergence,
    image_values,
)
from conformance.scenarios.rows import (
    CLUSTER,
    DRA_BUG,
    DRIVER,
    OPERATOR_BUG,
    POLICY,
    REAL,
    Change,
    Field,
    deleted,
    edit,
    fault,
    general,
    pristine,
    row,
    switched,
)

WITH_POLICY, WITH_DRIVER, WITH_CLUSTER = map(pristine, (CLUSTER_POLICY, NVIDIA_DRIVER, GPU_CLUSTER))
ENV = [{"name": "DETOUR", "value": "1"}]
POD_SETTINGS = {"labels": {"detour": "1"}, "annotations": {"detour": "1"}, "tolerations": [{"operator": "Exists"}]}
OPERANDS = ("toolkit", "devicePlugin", "dcgm", "dcgmExporter", "gfd", "migManager")
EXPORTER_EXTRAS = {"dcgmExporter": {"enablePodLabels": True, "service": {"type": "NodePort"}, "env": ENV}}
STATUS_EXPORTER = {"nodeStatusExporter": {"enabled": True, **image_values("validator")}}


DETOURS = {  # made in this order, and taken back in the same
    "operands-off": row(WITH_POLICY, edit(POLICY, switched(False, *OPERANDS))),
    "operand-settings": row(WITH_POLICY, edit(POLICY, EXPORTER_EXTRAS), edit(POLICY, STATUS_EXPORTER)),
    "pod-settings": row(WITH_POLICY, edit(POLICY, {"daemonsets": POD_SETTINGS})),
    "unpullable-image": row(WITH_POLICY, Change(lambda operator: UnpullableImage(operator.resources[0], "gfd"))),
    "node-opted-out": row(WITH_POLICY, fault(RelabelledNode, {"nvidia.com/gpu.deploy.operands": "false"})),
    "policy-recreated": row(WITH_POLICY, deleted(POLICY)),
    "driver-settings": row(WITH_DRIVER, edit(DRIVER, POD_SETTINGS | {"env": ENV})),
    "driver-replaced": row(
        WITH_DRIVER, deleted(DRIVER), fault(ExtraDriver, "interim", {}), upstream=OPERATOR_BUG(2259)
    ),
    "cluster-operands": row(
        WITH_CLUSTER,
        edit(CLUSTER, switched(True, "dcgm") | switched(False, "dcgmExporter")),
        edit(CLUSTER, {"draDriver": switched(False, "computeDomains")}),
    ),
    "cluster-settings": row(WITH_CLUSTER, edit(CLUSTER, {"daemonsets": POD_SETTINGS} | EXPORTER_EXTRAS)),
}


@general("history", cases=DETOURS)
def test_history_does_not_matter(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """After edits, creations and deletions that end at the first inputs, the cluster MUST equal the fresh install."""
    given_convergence(operator)
    fresh = Footprint(operator)
    with ExitStack() as stack:
        made = []
        for change in changes:
            made.append(stack.enter_context(change.on(operator)))
            await_reaction(operator)
        for earlier in made[:-1]:
            earlier.end()
            await_reaction(operator)
    converges(operator)
    timeline.eventually(fresh.is_restored, timeline.deadlines.status)


@general(
    "restart-changes-nothing",
    cases={
        "cluster-policy": {"setup": WITH_POLICY},
        "nvidia-driver": {"setup": WITH_DRIVER},
        "dra": {"setup": pristine(DRA)},
    },
)
def test_restart_changes_nothing(operator: Installation, timeline: Timeline) -> None:
    """Once the controller has settled, restarting it MUST change no object and disturb no pod."""
    given_convergence(operator)
    before = Footprint(operator)
    with timeline.throughout(operator.keeps_its_pods()), DeletedPod(operator.controller):
        converges(operator)
    timeline.holds_now(before.is_untouched)


@general("two-controllers", setup=DRA_CHART, needs="compute-domain-controller", upstream=DRA_BUG(867))
def test_two_controllers_make_no_duplicates(operator: Installation, timeline: Timeline) -> None:
    """While two ComputeDomain controllers run, as they do in an upgrade, each domain MUST get one set of objects, and
    lose it when deleted."""
    (deployment,) = timeline.state.ours(DEPLOYMENT)
    with (
        EditedObject(operator, DEPLOYMENT, deployment["metadata"]["name"], {"spec": {"replicas": 2}}),
        ExitStack() as stack,
    ):
        timeline.given(timeline.at_rest(operator.has_rolled_out, operator.activity), timeline.deadlines.rollout)
        domains = [stack.enter_context(operator.compute_domain()) for _ in range(10)]
        whole = reduce(and_, (domain.has_its_objects for domain in domains)).named("each domain has one set of objects")
        timeline.eventually(timeline.at_rest(whole, operator.activity))
        stack.close()
        timeline.eventually(reduce(and_, (domain.is_gone for domain in domains)).named("all of them are gone"))


def refused(controller: Operand) -> Fault:
    return RefusedWrites(controller, DAEMON_SET)


def revoked(controller: Operand) -> Fault:
    return RevokedPermission(controller, "update", DAEMON_SET)


@contextmanager
def half_done_rollout(operator: Installation, markers: Markers, fields: Sequence[Field]) -> Iterator[Fault]:
    """One edit of two DaemonSets, of which only the one that the operator writes first gets through. The fault that
    holds back the other is yielded."""
    timeline, halves = operator.timeline, [markers.only(field) for field in fields]
    with ExitStack() as stack:
        holds = [stack.enter_context(HeldRollout(operator.controller, half.tokens[0])) for half in halves]
        tried = [hold.is_tried_again() for hold in holds]
        stack.enter_context(SpecEdit(operator.resources[0], markers.change, "two operands have another environment"))
        timeline.given(reduce(or_, tried))
        first, second = (0, 1) if tried[0].look(timeline.state).holds else (1, 0)
        holds[first].end()
        timeline.given(halves[first].arrive & tried[second] & ~halves[second].arrive)
        yield holds[second]


EXPORTER_ENV, EXPORTER_RESOURCES = ("dcgmExporter", "env"), ("dcgmExporter", "resources")
OF_POLICY = {"setup": CLUSTER_POLICY, "other_env": ("gfd", "env")}
OF_CLUSTER = {"setup": GPU_CLUSTER, "other_env": ("draDriver", "gpus", "kubeletPlugin", "env")}


@general(
    "interrupted-rollout",
    cases={
        "killed": OF_POLICY | {"interruption": KilledContainer, "requires": REAL},
        "paused": OF_POLICY | {"interruption": PausedContainer, "requires": REAL},
        "writes-refused": OF_POLICY | {"interruption": refused},
        "killed-gpu-cluster": OF_CLUSTER | {"interruption": KilledContainer, "requires": REAL},
        "permission-revoked": OF_CLUSTER | {"interruption": revoked},
    },
)
def test_interrupted_rollout_converges(
    operator: Installation, timeline: Timeline, other_env: Field, interruption: Callable[[Operand], Fault]
) -> None:
    """An operator that is killed, paused or refused in the middle of a rollout MUST finish it afterwards, with the
    edits made meanwhile."""
    resource = operator.resources[0]
    markers = Inputs(operator).field_markers(resource, other_env, EXPORTER_ENV, EXPORTER_RESOURCES)
    rollout, meanwhile = markers.only(other_env, EXPORTER_ENV), markers.only(EXPORTER_RESOURCES).change
    with half_done_rollout(operator, rollout, [EXPORTER_ENV, other_env]) as hold, ExitStack() as later:
        with interruption(operator.controller):
            timeline.given((~rollout.arrive).named("the rollout was interrupted half way"))
            hold.end()
            later.enter_context(SpecEdit(resource, meanwhile, "the exporter has other resources"))
            timeline.reaches(markers.arrive, timeline.deadlines.steady)
        timeline.eventually(markers.arrive, timeline.deadlines.rollout)
        converges(operator)
