from collections.abc import Callable, Sequence
from dataclasses import replace

from conformance.faults import DeletedObject, DeletedPod, EditedObject
from conformance.fixtures import (
    CLUSTER_POLICY,
    CONFIG_MAP,
    DAEMON_SET,
    DEPLOYMENT,
    DRA,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    SERVICE,
    Check,
    Footprint,
    Installation,
    Kind,
    Setup,
    Timeline,
    converges,
    given_convergence,
)
from conformance.scenarios.rows import OPERATOR_BUG, Change, Object, edit, general, row, switched


def off(setup: Setup, *blocks: str, inside: str = "", **others: object) -> Object:
    change = switched(False, *blocks)
    return row(setup, edit(setup.features[0], {inside: change} if inside else change), blocks=blocks, **others)


def given_monitoring(operator: Installation) -> None:
    """The target has converged on a cluster that serves the kinds of Prometheus, which no other scenario expects."""
    operator.define_monitoring_kinds()
    with DeletedPod(operator.controller):  # nothing else makes every controller reconcile
        given_convergence(operator)


@general(
    "disabling",
    cases={
        "operands": off(CLUSTER_POLICY, "toolkit", "devicePlugin", "dcgm", "dcgmExporter", "gfd", "migManager"),
        "driver": off(CLUSTER_POLICY, "driver", upstream=OPERATOR_BUG(1277)),
        "cluster-exporter": off(GPU_CLUSTER, "dcgmExporter"),
        "cluster-domains": off(GPU_CLUSTER, "computeDomains", inside="draDriver", level="advisory"),
    },
    shares=False,
)
def test_disabled_operand_leaves_nothing(
    operator: Installation, timeline: Timeline, changes: Sequence[Change], blocks: Sequence[str]
) -> None:
    """A disabled operand MUST leave no object, and no annotation on a node."""
    given_monitoring(operator)
    footprint = Footprint(operator)
    timeline.given(footprint.includes(blocks))
    with changes[0].on(operator):
        timeline.eventually(footprint.excludes(blocks))


@general(
    "resource-deleted",
    cases={
        "cluster-policy": {"setup": CLUSTER_POLICY},
        "nvidia-driver": {"setup": NVIDIA_DRIVER},
        "gpu-cluster": {"setup": GPU_CLUSTER},
    },
)
def test_deletion_finishes(operator: Installation, timeline: Timeline) -> None:
    """Deleting a resource MUST finish, and take all that it owned along."""
    given_convergence(operator)
    resource = operator.resources[0]
    with DeletedObject(operator, resource.kind, resource.name) as deleted:
        timeline.eventually(deleted.is_gone_with_its_own, timeline.deadlines.rollout)


WITHOUT_PODS = {"master": {"enable": False}, "worker": {"enable": False}, "gc": {"enable": False}}
WITH_CRD_CLEANUP = CLUSTER_POLICY.with_values(
    {
        "operator": {"cleanupCRD": True},
        "nfd": {"enabled": True},
        "node-feature-discovery": WITHOUT_PODS | {"postDeleteCleanup": False},
    }
)


@general(
    "uninstall",
    cases={
        "nvidia-driver": {"setup": NVIDIA_DRIVER, "gone": Footprint.has_no_objects},
        "dra": {"setup": DRA, "gone": Footprint.has_no_objects},
        "with-crds": {
            "setup": WITH_CRD_CLEANUP,
            "gone": lambda footprint: footprint.has_no_objects() & footprint.has_no_crds(),
            "upstream": OPERATOR_BUG(1846),
            "fields": [("values", "operator", "cleanupCRD")],
        },
        "node-labels": {
            "setup": CLUSTER_POLICY,
            "gone": Footprint.has_no_node_labels,
            "upstream": OPERATOR_BUG(1391),
            "level": "advisory",
        },
    },
    shares=False,
)
def test_uninstall_leaves_nothing(
    operator: Installation, timeline: Timeline, gone: Callable[[Footprint], Check]
) -> None:
    """`helm uninstall` MUST finish and leave nothing but the CRDs, and with `cleanupCRD` not those either."""
    given_monitoring(operator)
    is_gone = gone(Footprint(operator))
    operator.uninstall()
    timeline.eventually(is_gone, timeline.deadlines.retry)


@general(
    "operand-returns",
    cases={
        "daemonset": {"setup": CLUSTER_POLICY, "kind": DAEMON_SET, "name": "nvidia-device-plugin-daemonset"},
        "service": {"setup": CLUSTER_POLICY, "kind": SERVICE, "name": "nvidia-dcgm-exporter", "level": "advisory"},
        "configmap": {
            "setup": CLUSTER_POLICY,
            "kind": CONFIG_MAP,
            "name": "nvidia-device-plugin-entrypoint",
            "level": "advisory",
        },
        "cluster-daemonset": {"setup": GPU_CLUSTER, "kind": DAEMON_SET, "name": "nvidia-dcgm-exporter-dra"},
        "cluster-deployment": {"setup": GPU_CLUSTER, "kind": DEPLOYMENT, "name": "nvidia-dra-driver-controller"},
    },
)
def test_deleted_operand_returns(operator: Installation, timeline: Timeline, kind: Kind, name: str) -> None:
    """An object that the operator made MUST return when it is deleted."""
    given_convergence(operator)
    timeline.given(operator.has_upgrade_labels, timeline.deadlines.rollout)
    quiet = timeline.until_quiet(operator.activity)  # a reconcile that is still due would bring it back by chance
    within = timeline.deadlines.reaction if kind != DEPLOYMENT else timeline.deadlines.rollout
    quiet = replace(quiet, inputs=operator.driver.inputs)  # the deletion itself is activity
    with DeletedObject(operator, kind, name) as deleted:
        timeline.eventually(deleted.has_returned, within, unprompted_since=quiet)
        converges(operator)


@general("hand-edit-undone", setup=CLUSTER_POLICY, level="advisory")
def test_hand_edit_is_undone(operator: Installation, timeline: Timeline) -> None:
    """An edit to an operand's DaemonSet SHOULD be undone, since the resource says what is wanted."""
    change = {"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "none"}}}}}
    with EditedObject(operator, DAEMON_SET, "gpu-feature-discovery", change) as edited:
        timeline.eventually(edited.is_corrected)
