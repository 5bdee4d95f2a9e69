from dataclasses import replace

from conformance.faults import DeletedSecret, InertNodeLabel, MissingSecret
from conformance.fixtures import (
    NVIDIA_DRIVER,
    Installation,
    NvidiaDriver,
    Timeline,
    scenario,
)

UPSTREAM = "NVIDIA/gpu-operator#3208"
DRIVER_SECRET = "driver-env"
DRIVER_WITHOUT_ITS_SECRET = replace(NVIDIA_DRIVER, names_secret=True)
DRIVER_WITH_ITS_SECRET = replace(DRIVER_WITHOUT_ITS_SECRET, has_secret=True)
NEW_AND_READY = {"new": {"setup": DRIVER_WITHOUT_ITS_SECRET}, "ready": {"setup": NVIDIA_DRIVER}}


@scenario("secret-retry", cases=NEW_AND_READY, upstream=UPSTREAM, profiles=["seeds"], shares=False)
def test_driver_proceeds_once_its_secret_exists(driver: NvidiaDriver, timeline: Timeline) -> None:
    """An NVIDIADriver whose secretEnv Secret is missing MUST proceed once it is created, with no other event."""
    with MissingSecret(driver, DRIVER_SECRET) as missing:
        timeline.eventually(driver.reports_error(mentioning=DRIVER_SECRET))
        timeline.given(driver.is_not_upgrading)
        quiet = timeline.until_quiet(driver.inputs)
        missing.supply()
        timeline.eventually(driver.uses_secret(DRIVER_SECRET), timeline.deadlines.retry, unprompted_since=quiet)
        timeline.eventually(driver.is_ready & driver.operand.is_running, timeline.deadlines.rollout)


@scenario("secret-status", cases=NEW_AND_READY, upstream=UPSTREAM, profiles=["seeds"])
def test_state_agrees_with_the_conditions(driver: NvidiaDriver, timeline: Timeline) -> None:
    """While its Secret is missing, an NVIDIADriver's state MUST be notReady and agree with its conditions."""
    with MissingSecret(driver, DRIVER_SECRET):
        timeline.eventually(driver.reports_error(mentioning=DRIVER_SECRET))
        timeline.eventually(driver.is_not_ready, timeline.deadlines.status)
        timeline.consistently(driver.is_not_ready)


@scenario("secret-deleted", setup=DRIVER_WITH_ITS_SECRET, upstream=UPSTREAM, profiles=["seeds"])
def test_deleted_secret_is_reported(operator: Installation, driver: NvidiaDriver, timeline: Timeline) -> None:
    """A Secret deleted under a ready driver MUST be reported at the next reconcile, spare the driver pod, and be
    picked up again when it is recreated."""
    with timeline.throughout(driver.operand.keeps_running()):
        with DeletedSecret(driver, DRIVER_SECRET):
            with InertNodeLabel(operator):
                timeline.eventually(driver.reports_error(mentioning=DRIVER_SECRET))
                timeline.eventually(driver.is_not_ready, timeline.deadlines.status)
            quiet = timeline.until_quiet(driver.inputs)
        timeline.eventually(~driver.is_not_ready, timeline.deadlines.retry, unprompted_since=quiet)
        timeline.eventually(driver.is_ready)
