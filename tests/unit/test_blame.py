"""`failed` means that the target is wrong. Our gaps and the user's slips get another verdict, at once."""

import os
import pty
from types import SimpleNamespace

import pytest

from conformance.config.options import Options
from conformance.errors import Inconclusive, MissingCapability, Violation
from conformance.fixtures.outcomes import as_our_error
from conformance.kube.api import ApiError
from conformance.kube.logs import runs_of
from conformance.redaction import Redactor
from conformance.runner.consent import Consent
from conformance.runner.evidence import Evidence
from conformance.runner.own_environment import OwnEnvironment
from conformance.runner.verdicts import failing_step, missing_evidence, verdict_of
from conformance.targets.installed import helm
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.rollouts import ALL_PODS_ARE_READY
from conformance.targets.setups import CLUSTER_POLICY, NVIDIA_DRIVER
from conformance.targets.site_values import following_site, what_is_not_mocked
from conformance.targets.target import NO_STAND_IN, ROLES, Target, reference_for
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.recorder import Recorder
from conformance.timeline.timeline import Timeline
from tests.records import container, pod, stored

BRIEF, LONG = 0.05, 600
DEFAULTS = """
driver: {enabled: true, rdma: {enabled: false}}
dcgm: {enabled: false}
dcgmExporter: {config: {name: ""}}
newManager: {repository: registry.example.com, image: k8s-new-manager, version: v1}
daemonsets: {labels: {}}
hostPaths: {driverInstallDir: /run/nvidia/driver}
sandboxWorkloads: {enabled: false, defaultWorkload: container}
"""


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    chart = tmp_path_factory.mktemp("chart")
    (chart / "values.yaml").write_text(DEFAULTS)
    (chart / "crds").mkdir()
    (chart / "crds/all.yaml").write_text("# name: clusterpolicies.nvidia.com, name: nvidiadrivers.nvidia.com")
    return lambda **values: Target("gpu-operator", chart, {}, values, {}, site_values=values, stand_ins=ROLES[1:])


@pytest.fixture
def installed(target, tmp_path):
    """An installation that has these objects, and whose containers all logged the same."""
    timelines = []

    def install(*objects, log="", setup=CLUSTER_POLICY, **values):
        recorder = Recorder(api=None, redactor=Redactor())
        for found in objects:
            recorder.add("object", change="ADDED", object=found)
        timelines.append(Timeline(recorder, tmp_path / "timeline.jsonl", Deadlines(retry=BRIEF)))
        api = SimpleNamespace(text=lambda _: f"2027-01-01T00:00:00Z {log}", find=lambda *_: None)
        cluster = SimpleNamespace(is_own=True, namespace="gpu-operator", nodes=["node"], api=api)
        return Installation(setup, cluster, timelines[-1], target(**values))

    yield install
    for timeline in timelines:
        timeline.close()


def stuck(image, status):
    made = pod("operand-1", status, phase="Pending")
    made["spec"]["containers"] = [{"name": "main", "image": image}]
    return made


def waiting(reason):
    return {"name": "main", "ready": False, "restartCount": 0, "state": {"waiting": {"reason": reason}}}


def unmounted(name):
    message = f'MountVolume.SetUp failed for volume "config" : configmap "{name}" not found'
    event = stored(
        "Event", "e", "gpu-operator", reason="FailedMount", message=message, involvedObject={"uid": "operand-1"}
    )
    return stuck(reference_for("exporter"), waiting("ContainerCreating")), event


def outcome(operator, within=LONG):
    with pytest.raises((Violation, Inconclusive)) as caught, operator.coming_up():
        operator.timeline.eventually(ALL_PODS_ARE_READY, within)
    return verdict_of(caught.value)


def test_a_mount_that_cannot_succeed_ends_the_wait_and_is_named(installed):
    verdict, message = outcome(installed(*unmounted("entrypoint")))
    assert verdict == "failed"
    assert "Seen after" in message and message.endswith('configmap "entrypoint" not found')


def test_an_object_that_only_the_users_site_has_is_not_the_targets_fault(installed):
    verdict, message = outcome(installed(*unmounted("site-metrics"), dcgmExporter={"config": {"name": "site-metrics"}}))
    assert (verdict, "config.name names the missing ConfigMap site-metrics" in message) == ("inconclusive", True)


def test_an_operand_without_a_stand_in_is_never_pulled_and_is_named(installed, target):
    block = target().values_for(CLUSTER_POLICY)["newManager"]
    image = "{repository}/{image}:{version}".format(**block)
    assert (image.startswith(NO_STAND_IN), block["imagePullPolicy"]) == (True, "Never")
    verdict, message = outcome(installed(stuck(image, waiting("ErrImageNeverPull"))))
    assert (verdict, "no stand-in for new-manager" in message) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("role", "log", "verdict"),
    [
        ("device-plugin", "sh: config-manager: command not found", "inconclusive"),
        ("device-plugin", "sh: /bin/entrypoint.sh: No such file or directory", "failed"),
        ("operator", "sh: helper: command not found", "failed"),
    ],
)
def test_a_program_that_a_stand_in_lacks_is_our_gap(installed, role, log, verdict):
    crashed = stuck(reference_for(role), container(ready=False, exit_code=127))
    found, message = outcome(installed(crashed, log=log), BRIEF)
    assert (found, log in message) == (verdict, True)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ({"driver": {"rdma": {"enabled": True}}}, "inconclusive"),
        ({"driver": {"rdma": {"enabled": False}}}, "failed"),
        ({"daemonsets": {"labels": {"team": "a"}}}, "failed"),
        ({"site": {"unknown": "to the chart"}}, "failed"),
        ({"driver": {"enabled": False}}, "failed"),
    ],
)
def test_a_target_that_does_not_come_up_is_blamed_only_if_no_value_of_the_users_may_be_why(installed, values, verdict):
    assert outcome(installed(stuck("", container(ready=False)), **values), BRIEF)[0] == verdict


@pytest.mark.parametrize(
    ("values", "path"),
    [
        ({"hostPaths": {"driverInstallDir": "/opt/site"}}, "hostPaths.driverInstallDir"),
        ({"sandboxWorkloads": {"enabled": True, "defaultWorkload": "vm-vgpu"}}, "sandboxWorkloads.defaultWorkload"),
        ({"sandboxWorkloads": {"defaultWorkload": "vm-vgpu"}}, ""),
        ({"driver": {"enabled": False}, "hostPaths": {"driverInstallDir": "/opt/site"}}, ""),
        ({"driver": {"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "api.invalid"}]}}, "driver.env"),
        ({"dcgmExporter": {"config": {"name": "site-metrics"}}}, "dcgmExporter.config.name"),
    ],
)
def test_what_is_not_mocked_is_named_before_a_cluster_starts(target, values, path):
    reason = what_is_not_mocked(site := target(**values), following_site(site, CLUSTER_POLICY))
    assert path in reason and bool(reason) == bool(path)


def test_only_overrides_that_happen_are_announced(target):
    values = {"dcgm": {"enabled": True}}
    settings = SimpleNamespace(
        source=SimpleNamespace(values=values), gpu_profile=SimpleNamespace(gpu_count=1), options=Options()
    )
    with_operator = target(**values)
    with_operator.images["operator"] = None
    prepared = OwnEnvironment(settings=settings, provider=None, target=with_operator)
    assert [prepared.overridden_values([setup]) for setup in (CLUSTER_POLICY, NVIDIA_DRIVER)] == [[], ["dcgm.enabled"]]


@pytest.mark.parametrize(
    ("setup", "check", "remedy"),
    [
        (CLUSTER_POLICY, lambda operator: operator.driver.is_ready, "setup=NVIDIA_DRIVER"),
        (CLUSTER_POLICY, lambda operator: ~operator.dra.is_ready, "setup=GPU_CLUSTER"),
        (CLUSTER_POLICY, lambda operator: operator.dra.plugins.keeps_its_generation(), "a setup with DRA"),
        (NVIDIA_DRIVER, lambda operator: operator.hostengine.is_running, "hostengine=True"),
    ],
)
def test_asking_about_what_the_setup_does_not_install_is_a_slip(installed, setup, check, remedy):
    operator = installed(setup=setup)
    with pytest.raises(Inconclusive, match=remedy):
        operator.timeline.eventually(check(operator), LONG)


@pytest.mark.parametrize(("status", "error"), [(0, Inconclusive), (403, Inconclusive), (404, Violation)])
def test_a_page_that_we_cannot_reach_blames_nobody(installed, status, error):
    def read(_):
        raise ApiError(status, "no")

    with pytest.raises(error):
        installed().timeline.holds_now(Check("it answers", lambda _: Finding(False, "no"), (Source("page", read),)))


def test_only_the_users_own_assertion_fails_the_target(tmp_path):
    def own():
        assert (
            1 + 1 == 3
        )  # fmt: skip

    def slip():
        return {}["typo"]

    errors = []
    for call in (
        own,
        lambda: pytest.fail("Timeout: it never came back"),
        slip,
        lambda: Evidence(tmp_path, Redactor())._list(None),
    ):
        with pytest.raises(BaseException) as caught:
            call()
        errors.append(as_our_error(caught.value))
    assert [verdict_of(error)[0] for error in errors] == ["failed", "failed", "inconclusive", "inconclusive"]
    assert failing_step(errors[0], str) == "call() > assert 1 + 1 == 3"
    assert verdict_of(errors[2])[1].startswith(f"The scenario broke at {__file__}:")


def idle():
    assert True


def asserting():
    assert os.getpid()


def delegating():
    asserting()


def test_a_scenario_passes_only_if_it_judged_and_every_fault_was_applied(installed):
    timeline = installed().timeline
    assert all("judged nothing" in str(missing_evidence(each, asserting)) for each in (None, timeline))
    timeline.given(ALL_PODS_ARE_READY)
    assert [bool(missing_evidence(timeline, each)) for each in (idle, asserting, delegating)] == [True, False, False]
    timeline.holds_now(ALL_PODS_ARE_READY)
    assert missing_evidence(timeline, idle) is None
    timeline.unused_faults[1] = "the pod is deleted"
    assert "never applied" in str(missing_evidence(timeline, idle))


def test_equal_waits_are_different_steps(installed):
    timeline, answers = installed().timeline, iter([True, False])
    check = Check("domain-1a2b is there", lambda _: Finding(next(answers), ""))
    timeline.holds_now(check)
    with pytest.raises(Violation) as caught:
        timeline.holds_now(check)
    assert failing_step(caught.value, str) == "domain-_ is there (wait 2)"


@pytest.mark.parametrize(
    ("complaint", "error"),
    [
        ("spec.driver.startupProbe.timeoutSeconds: Invalid value: 0", Violation),
        ('metadata.labels: Invalid value: "connection refused"', Violation),
        ("hook failed: timed out waiting for the condition", Violation),
        ('Get "https://127.0.0.1:1/version": dial tcp 127.0.0.1:1: connect: connection refused', Inconclusive),
        ('Get "https://127.0.0.1:1/version?timeout=32s": context deadline exceeded', Inconclusive),
        ("pre-delete hook failed: context deadline exceeded", Violation),
        ("Timeout: request did not complete within requested timeout", Inconclusive),
    ],
)
def test_helm_is_believed_unless_the_cluster_is_what_failed(complaint, error):
    assert type(helm._blamed("install", complaint)) is error


@pytest.mark.parametrize("restarts_after", [0, 1, 2])
def test_the_log_of_a_crash_is_found_whenever_the_container_restarts(restarts_after):
    reads = []

    def text(path):
        has_restarted = len(reads) >= restarts_after
        reads.append(path)
        if "previous=true" in path and not has_restarted:
            raise ApiError(400, "previous terminated container not found")
        return "address already in use" if has_restarted == ("previous=true" in path) else ""

    assert "address already in use" in runs_of(SimpleNamespace(text=text), pod("plugin"), "main")


@pytest.mark.parametrize("answer", [b"y\n", b"\n"])
def test_at_a_terminal_the_kept_cluster_is_replaced_only_after_a_yes(answer):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    said = []
    consent, refusals = Consent(said.append, os.ttyname(terminal)), 0
    for _ in range(2):
        try:
            consent.require_for_replacing("the values changed")
        except MissingCapability:
            refusals += 1
    os.close(keyboard), os.close(terminal)
    assert "because the values changed" in said[0] and sum("[y/N]" in line for line in said) == 1
    assert (refusals, len(said)) == ((0, 3) if answer == b"y\n" else (2, 1))
