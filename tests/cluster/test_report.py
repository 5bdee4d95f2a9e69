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
MARKUP = "<img src=x onerror=document.title=1337><script>document.title=1337</script>"
SCENARIO = f'''
from conformance.clusters.api import POD, SECRET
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
'''


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "test_own.py").write_text(SCENARIO)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--target=reference", "--provider=embedded", "--out=out"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    (folder / "out/terminal.txt").write_text(done.stdout + done.stderr)
    return folder / "out"


def test_the_failure_says_what_was_expected_and_seen(out):
    result = results_in(out)["own-scenario"]
    assert (result["verdict"], result["self_check"]) == ("failed", True)
    assert f"Expected throughout: not (it speaks)\nSeen: {MARKUP} [redacted] [redacted] over" in result["message"]
    assert ElementTree.parse(out / "junit.xml").find(".//failure").get("message") == result["message"]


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


def test_no_secret_or_token_is_anywhere(out):
    files = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    packed = re.findall(rb'"([A-Za-z0-9+/]{200,}={0,2})"', files[out / "index.html"])
    files["inside the page"] = b"".join(map(base64.b64decode, packed))
    assert b"gossip" in files["inside the page"]
    for forbidden in (SECRET.encode(), base64.b64encode(SECRET.encode()), b"eyJhbGci", b"PRIVATE KEY-----"):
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
