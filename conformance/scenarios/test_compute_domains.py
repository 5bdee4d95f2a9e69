from dataclasses import replace

from conformance.faults import KilledContainer, RefusedWrites, TerminatedContainer
from conformance.fixtures import (
    DAEMON_SET,
    DRA,
    Installation,
    Timeline,
    scenario,
)
from conformance.scenarios.rows import REAL

DRA_CONTROLLER = "compute-domain-controller"
ADDITIONAL_NAMESPACE = "earlier-installation"
CONFIGURED = replace(DRA, variant="configured-controller")
MOST_ATTEMPTS_PER_SECOND = 2


@scenario("compute-domain-lifecycle", setup=DRA, profiles=["dra"], needs=DRA_CONTROLLER)
def test_domain_gets_and_loses_its_objects(operator: Installation, timeline: Timeline) -> None:
    """A ComputeDomain MUST get exactly one daemon DaemonSet and its claim templates, and deleting it MUST remove them
    and finish."""
    with operator.compute_domain() as domain:
        timeline.eventually(domain.has_its_objects)
        timeline.consistently(domain.keeps_its_objects())
        domain.delete()
        timeline.eventually(domain.is_gone)


@scenario("compute-domain-config", setup=CONFIGURED, profiles=["dra"], needs=DRA_CONTROLLER)
def test_configuration_reaches_the_daemon(operator: Installation, timeline: Timeline) -> None:
    """The configured namespace, image, log verbosity and maximum of nodes MUST reach a ComputeDomain's daemon. Its
    objects MUST be managed in `additionalNamespaces`, and left alone elsewhere."""
    with operator.compute_domain() as domain:
        timeline.eventually(domain.has_its_objects)
        timeline.holds_now(domain.daemon_is_configured)
        with domain.leftover_daemon(ADDITIONAL_NAMESPACE) as managed, domain.leftover_daemon("default") as foreign:
            timeline.consistently(managed & foreign)
            with timeline.throughout(foreign):
                domain.delete()
                timeline.eventually(domain.is_gone & ~managed)


@scenario("compute-domain-metrics", setup=CONFIGURED, profiles=["dra"], needs=DRA_CONTROLLER)
def test_metrics_are_served_as_configured(operator: Installation, timeline: Timeline) -> None:
    """The ComputeDomain controller MUST serve its metrics at the configured endpoint and path."""
    timeline.eventually(operator.dra_controller.serves_configured_metrics)


@scenario("compute-domain-retry", setup=DRA, profiles=["dra"], needs=DRA_CONTROLLER)
def test_refused_writes_are_retried(operator: Installation, timeline: Timeline) -> None:
    """While its writes are refused, the ComputeDomain controller MUST keep retrying with back-off, and it MUST
    converge afterwards."""
    controller, deadlines = operator.dra_controller, timeline.deadlines
    with timeline.throughout(controller.keeps_running()), RefusedWrites(controller, DAEMON_SET) as refusal:
        begins = refusal.is_tried_again()
        with operator.compute_domain() as domain:
            timeline.eventually(begins)
            timeline.consistently(~domain.has_its_objects)  # the first retries may come quickly
            goes_on = refusal.is_tried_again()
            timeline.consistently(refusal.is_tried_at_most(MOST_ATTEMPTS_PER_SECOND * deadlines.steady))
            timeline.eventually(goes_on, deadlines.retry)
            refusal.end()
            timeline.eventually(domain.has_its_objects, deadlines.retry)


@scenario(
    "compute-domain-shutdown",
    setup=DRA,
    cases={"sigterm": {"gently": True}, "sigkill": {"gently": False}},
    profiles=["dra"],
    needs=DRA_CONTROLLER,
    requires=REAL,
)
def test_next_controller_adopts(operator: Installation, timeline: Timeline, gently: bool) -> None:
    """On SIGTERM the ComputeDomain controller MUST exit with 0 within its grace period. After that or SIGKILL, the next
    one MUST adopt the existing objects and make no duplicates."""
    controller = operator.dra_controller
    with operator.compute_domain() as earlier:
        timeline.eventually(earlier.has_its_objects)
        exits_cleanly, exits_otherwise = controller.exits()
        restarted = controller.is_restarted()
        with timeline.throughout(earlier.keeps_its_objects()):
            with TerminatedContainer(controller) if gently else KilledContainer(controller):
                if gently:
                    timeline.eventually(exits_cleanly, controller.grace_seconds, unless=exits_otherwise)
                timeline.given(restarted, timeline.deadlines.rollout)
            with operator.compute_domain() as later:  # shows that the new controller is at work
                timeline.eventually(later.has_its_objects, timeline.deadlines.retry)
        earlier.delete()
        timeline.eventually(earlier.is_gone)
