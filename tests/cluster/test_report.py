"""The reports of one real failure, from plain pytest and a scenario file of a user's own."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import results_in

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("report")]

SECRET = "s3cr3t-licence-value"
PLANTED = {  # each has a core that no escaping changes
    "driver.env": [
        {"name": "SIGNING_KEY", "value": "Zq7-x_a&<b>"},
        {"name": "P", "value": "http://u:Zq7-x_@b@proxy.invalid"},
    ],
    "dcgmExporter.site": {"tokens": ["Zq7-x_-listed"], "header": "Authorization: token Zq7-x_header"},
    "daemonsets.labels": {"team": "Zq7-x_label"},
}
MARKUP = "<img src=x onerror=document.title=1337><script>document.title=1337</script>"
SCENARIO = f'''
from conformance.kube.api import POD, SECRET
from conformance.fixtures import scenario
from conformance.images.base import PAUSE_IMAGE
from conformance.targets.setups import GPU_CLUSTER
from conformance.timeline.checks import Check, Finding, Source


@scenario("own-scenario", setup=GPU_CLUSTER, upstream="NVIDIA/gpu-operator#1")
def test_own(operator, timeline):
    """A pod MUST be discreet."""
    api = operator.cluster.api
    api.create(SECRET, "default", {{"metadata": {{"name": "own"}}, "stringData": {{"VALUE": {SECRET!r}}}}})
    script = "echo '{MARKUP}' $VALUE $(cat /run/secrets/kubernetes.io/serviceaccount/token) over; sleep 600"
    container = {{"name": "main", "image": PAUSE_IMAGE, "command": ["sh", "-c", script]}}
    container["envFrom"] = [{{"secretRef": {{"name": "own"}}}}]
    api.create(POD, "default", {{"metadata": {{"name": "gossip"}}, "spec": {{"containers": [container]}}}})
    log = Source("log", lambda state: api.text(POD.path("default", "gossip") + "/log"))
    said = lambda state: state.observations["log"]
    spoke = Check("it speaks", lambda state: Finding("over" in said(state), said(state)), (log,))
    timeline.given(spoke)
    timeline.consistently(~spoke)


@scenario("own-slip", setup=GPU_CLUSTER)
def test_slip(operator, timeline):
    """It asks for an operand that its setup lacks."""
    timeline.eventually(operator.device_plugin.is_running, 600)


@scenario("own-idle", setup=GPU_CLUSTER)
def test_idle(operator):
    """It waits on nothing."""


@scenario("own-mount", setup=GPU_CLUSTER)
def test_mount(operator, timeline):
    """A pod of the target that mounts a missing ConfigMap can never work."""
    volumes = [{{"name": "config", "configMap": {{"name": "absent"}}}}]
    container = {{"name": "main", "image": PAUSE_IMAGE, "volumeMounts": [{{"name": "config", "mountPath": "/c"}}]}}
    pod = {{"metadata": {{"name": "broken"}}, "spec": {{"containers": [container], "volumes": volumes}}}}
    timeline.written(POD, operator.cluster.api.create(POD, "gpu-operator", pod))
    timeline.eventually(operator.is_working, 600)
'''


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "test_own.py").write_text(SCENARIO)
    values = {path.split(".")[0]: {path.split(".")[1]: value} for path, value in PLANTED.items()}
    (folder / "site.yaml").write_text(json.dumps(values))
    options = ["--values=site.yaml", "--set=site.DB_PASS=Zq7-x_flag", "--deadline=retry=5"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--target=reference", "--provider=embedded", "--out=out", *options],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    (folder / "out/terminal.txt").write_text(done.stderr + done.stdout)
    return folder / "out"


def test_the_failure_says_what_was_expected_and_seen(out):
    result = results_in(out)["own-scenario"]
    assert (result["verdict"], result["self_check"]) == ("failed", True)
    assert f"Expected throughout: not (it speaks)\nSeen: {MARKUP} [redacted] [redacted] over" in result["message"]
    assert ElementTree.parse(out / "junit.xml").find(".//failure").get("message") == result["message"]


def test_two_tests_with_one_id_are_refused(tmp_path):
    (tmp_path / "test_own.py").write_text(SCENARIO.replace("own-idle", "own-slip"))
    options = ["--target=reference", "--provider=embedded", "--out=out"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "two tests have the scenario id own-slip" in done.stderr) == (4, True), done


def test_a_slip_or_an_idle_scenario_is_inconclusive(out):
    results = results_in(out)
    assert [results[name]["verdict"] for name in ("own-slip", "own-idle")] == ["inconclusive"] * 2
    assert "does not install the device plugin" in results["own-slip"]["message"]
    assert "judged nothing" in results["own-idle"]["message"]
    assert (out / "terminal.txt").read_text().splitlines()[-1].startswith("Gate failed for reference (self-check)")


def test_a_wait_that_cannot_succeed_ends_with_its_cause(out):
    assert re.search(r'Seen after \d+ s: .*configmap "absent" not found', results_in(out)["own-mount"]["message"])


def test_the_run_names_what_it_tested(out):
    target = json.loads((out / "results.json").read_text())["target"]
    assert target["chart_digest"].startswith("sha256:") and target["images"]["operator"]["id"].startswith("sha256:")
    assert target["values"]["driver"]["env"][0]["name"] == "SIGNING_KEY"


def test_allure_has_the_claim_link_steps_picture_and_evidence(out):
    results = [json.loads(file.read_text()) for file in out.glob("allure-results/*-result.json")]
    (result,) = (each for each in results if each["name"] == "own-scenario")
    assert "A pod MUST be discreet." in result["descriptionHtml"]
    assert result["links"][0]["url"] == "https://github.com/NVIDIA/gpu-operator/issues/1"
    assert [(step["name"], step["status"]) for step in result["steps"]][-2:] == [
        ("Evidence: it speaks", "passed"),
        ("For 6 s: not (it speaks)", "failed"),
    ]
    attached = {attachment["name"] for attachment in result["attachments"]}
    assert attached >= {"Timeline", "objects.yaml", "events.txt", "logs/gossip.log"}


def test_the_bug_report_says_how_the_cluster_was_made_and_what_was_done(out):
    report = (out / "bugs/gpu-operator-1.md").read_text()
    assert all(part in report for part in ("| helm upgrade --install", '"name": "gossip"', "gossip: <img", "## Seen"))
    assert str(out.parent) not in report


def test_no_secret_or_token_is_anywhere(out):
    files = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    packed = re.findall(rb'"([A-Za-z0-9+/]{200,}={0,2})"', files[out / "index.html"])
    files["inside the page"] = b"".join(map(base64.b64decode, packed))
    assert b"gossip" in files["inside the page"]
    for forbidden in (SECRET.encode(), base64.b64encode(SECRET.encode()), b"eyJhbGci", b"PRIVATE KEY-----", b"Zq7-x_"):
        assert [file for file, content in files.items() if forbidden in content] == [], forbidden


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="needs chromium on PATH")
def test_in_a_browser_the_page_requests_nothing_and_shows_markup_as_text(out, tmp_path):
    packed = re.findall(r'data/test-results/(\w+)\.json",\s*"([^"]+)"', (out / "index.html").read_text())
    (result_id,) = {key for key, data in packed if json.loads(base64.b64decode(data))["name"] == "own-scenario"}
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    options = [*quiet, f"--user-data-dir={tmp_path}", f"--log-net-log={tmp_path}/network.json"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--virtual-time-budget=10000"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    done = subprocess.run(
        ["chromium", "--headless", *options, "--dump-dom", f"{(out / 'index.html').as_uri()}#{result_id}"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "A pod MUST be discreet." in done.stdout
    assert "&lt;img src=x onerror" in done.stdout
    assert "<title>1337" not in done.stdout
    assert "Content Security Policy" not in done.stderr, "the page tried to make a request"
    events = json.loads((tmp_path / "network.json").read_text())["events"]
    assert [event for event in events if event.get("params", {}).get("initiator") in ("null", "file://")] == []
