"""Every scenario passes on the reference operator, and fails on its defect for the reason that it names."""

import re
import shlex

import pytest

from conformance.cli.catalog import select
from conformance.targets.sources.reference import known_defects
from tests.ci_cases import OF_THE_STACK, ON_EMBEDDED, WITH_FAST
from tests.support import ROOT, command, results_in, verdicts_in

pytestmark = pytest.mark.cluster

REASONS = {
    "vacuous-ready": r"Seen: .*the driver has 0 pods on ",
    "no-secret-retry": r"Expected within 45 s: the driver's DaemonSet takes .* Secret driver-env\nSeen: .* lacks it",
    "stale-secret-status": r"is notReady.*\nSeen: NVIDIADriver has state ready, Ready=False, Error=True",
    "secret-checked-once": r"reports an error naming driver-env\nSeen: NVIDIADriver has state ready, Ready=True",
    "no-port-check": r"ReconcileFailed naming 51516.*\nSeen .*the DRA plugin crashed",
    "no-metrics-port-check": r"ReconcileFailed naming 8080.*\nSeen .*the DRA plugin crashed",
    "no-env-port-check": r"ReconcileFailed naming 51516.*\nSeen .*the DRA plugin crashed",
    "fixed-probe-ports": r"Seen .*gpus serves health on 52000 and is probed on 51516",
    "accepts-empty-version": r"Seen: the DaemonSet of the DRA plugin went from generation \[1\] to \[2\]",
    "no-module-gate": r"Seen: the new pod nvidia-dcgm-\S+ passed its init containers",
    "tcp-liveness": r"the hostengine is restarted\nSeen: nvidia-dcgm-\w+ is ready and was not restarted",
    "dra-tcp-liveness": r"the hostengine is restarted\nSeen: nvidia-dcgm-dra-\w+ is ready and was not restarted",
    "plural-only-liveness": r"Seen: nvidia-dcgm-\w+ restarted",
    "shared-selector": r"Seen: the selector of deploy/nvidia-dra-driver-controller matches the pods of ds/",
    "orphans-daemons": r"its objects are gone\nSeen: DaemonSet gpu-operator/daemon-[\w-]+$",
    "default-daemon-settings": r"Seen: image=\S+, LOG_VERBOSITY=4, MAX_NODES_PER_IMEX_DOMAIN=18",
    "own-namespace-only": r"Seen: its DaemonSet in earlier-installation is still there",
    "fixed-metrics-path": r"serves metrics at :9321/statistics\nSeen: .* gave 404",
    "no-back-off": r"backs off, to at most 12 more attempts\nSeen: \d+ attempts",
    "gives-up": r"tries to write\nSeen: 0 attempts, after 4 earlier ones",
    "crashes-on-sigterm": r"exits with 0\nSeen after .*last exit code 1",
    "forgets-its-daemons": r"keeps its objects and gets no more\nSeen: DaemonSet \S+, DaemonSet ",
}
OPTIONS = {  # these waits would be idle
    "vacuous-ready": ["--deadline=install=15"],
    "gives-up": ["--deadline=retry=10"],
    **{name: ["--deadline=reaction=12"] for name in ("orphans-daemons", "own-namespace-only", "fixed-metrics-path")},
}
OFFENCES = {"stale-secret-status": "status-truth/nvidiadriver-ready-despite-reconcile-failed"}
QUICK = "stale-secret-status"


def run(out, *arguments):
    return command("run", "--target=reference", "--provider=embedded", f"--out={out}", *arguments)


@pytest.mark.parametrize(
    "defect", [pytest.param(name, marks=[] if name == QUICK else pytest.mark.slow) for name in REASONS]
)
def test_a_defect_fails_its_scenario(defect, tmp_path):
    case = known_defects()[defect]["fails"]
    done = run(tmp_path, case, f"--defect={defect}", "--strict", *OPTIONS.get(defect, []))
    result = results_in(tmp_path)[case]
    assert (result["verdict"], done.returncode) == ("failed", 1), done.stdout
    assert re.search(REASONS[defect], result["message"]), result["message"]
    if offence := OFFENCES.get(defect):
        assert results_in(tmp_path, invariants=True)[f"invariant/{offence}"]["seen_in"] == case, done.stdout
    assert f"Repeat with: {result['command']}" in done.stdout
    assert {"gpu-conformance", "run", case, f"--defect={defect}"} <= set(shlex.split(result["command"]))


@pytest.mark.slow
@pytest.mark.alone
def test_everything_passes_without_a_defect(tmp_path):
    selection = [*ON_EMBEDDED, *map(str, (ROOT / "experiments").iterdir())]
    done = run(tmp_path, *selection, "-n", 2)
    left_out = {case.id: "not-applicable" for case in select(["chart-upgrade"])}
    left_out |= dict.fromkeys(["dra-late-gpus", "dra-gpu-xid"], "skipped")  # they need NVIDIA's own plugin
    assert verdicts_in(tmp_path) == {case.id: "passed" for case in select(selection)} | left_out, done.stdout
    assert done.returncode == 0
    invariants = {name: each["verdict"] for name, each in results_in(tmp_path, invariants=True).items()}
    assert invariants.pop("invariant/upgrade-limits") == "not-applicable"
    assert set(invariants.values()) == {"passed"}, done.stdout
    assert "reference (self-check)" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("cases", [WITH_FAST, OF_THE_STACK], ids=["general", "stack"])
def test_the_other_profiles_pass_with_fast(cases, tmp_path):
    done = run(tmp_path, *cases, "--fast")
    seen = {case: (result["verdict"], result["judged_on"]) for case, result in results_in(tmp_path).items()}
    assert seen == {case: ("passed", provider) for case, provider in cases.items()}, done.stdout
    assert done.returncode == 0, done.stdout
