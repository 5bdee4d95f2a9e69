"""The client for an existing cluster, against a front that fails."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from urllib3.util import retry

from conformance.kube import managed as client
from conformance.kube import rate_limit
from conformance.kube.api import NODE, POD, Api, ApiError
from tests.api_front import in_turn, managed
from tests.api_server import RESET, Refusal, serving
from tests.records import stored
from tests.support import wait_until

NAMES = [f"node-{number}" for number in range(1001)]
METRICS = POD.path("a", "b:80") + "/proxy/metrics"
WRITES = {
    "create": lambda api: api.create(POD, "a", {}),
    "patch": lambda api: api.patch(POD, "a", "b", {}),
    "put": lambda api: api.put(POD.path("a", "b"), {}),
    "delete": lambda api: api.delete(POD, "a", "b"),
}


@pytest.fixture
def server():
    with serving() as started:
        yield started


@pytest.fixture
def api(server, tmp_path, monkeypatch):
    return managed(server, tmp_path, monkeypatch)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that urllib3 would have slept."""
    asked = []
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=asked.append, time=time.time))
    return asked


@pytest.fixture
def plugin(tmp_path):
    """A credential plugin that prints a file, and counts its runs."""
    answer, runs = tmp_path / "answer", tmp_path / "runs"
    version = "client.authentication.k8s.io/v1"

    def issue(token, seconds=3600):
        expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = {"token": token, "expirationTimestamp": expiry}
        answer.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))

    arguments = ["-c", f"echo >> {runs}; echo planted-secret >&2; cat {answer}"]
    user = {"token": None, "exec": {"apiVersion": version, "command": "sh", "args": arguments}}
    return SimpleNamespace(issue=issue, user=user, log_out=answer.unlink, runs=lambda: len(runs.read_text()))


def accepting(token):
    return lambda request: None if request.headers["Authorization"] == f"Bearer {token}" else Refusal(401)


def tokens(server):
    return [headers["Authorization"].removeprefix("Bearer ") for _, headers in server.requests]


@pytest.mark.parametrize(("faults", "requests"), [([], 3), ([None, Refusal(410)], 5)])
def test_a_list_is_read_in_pages_and_begun_again_if_it_expires(server, api, faults, requests):
    server.objects, server.front = [stored("Node", name) for name in NAMES], in_turn(*faults)
    listing = api.get(NODE)
    assert [node["metadata"]["name"] for node in listing["items"]] == NAMES
    assert (list(listing["metadata"]), len(server.requests)) == (["resourceVersion"], requests)


def test_a_list_that_keeps_expiring_is_not_returned_in_part(server, api):
    server.objects = [stored("Node", name) for name in NAMES]
    server.front = lambda request: Refusal(410) if "continue" in request.path else None
    with pytest.raises(ApiError, match="410"):
        api.get(NODE)


def test_retry_after_is_obeyed_up_to_a_limit(server, api, waits):
    server.front = in_turn(Refusal(429, "7"), Refusal(503, "2"), Refusal(429, "86400"))
    assert (api.get(NODE)["items"], waits) == ([], [7, 2, 30])


def test_a_read_outlasts_a_failing_front(server, api):
    server.front = in_turn(Refusal(500), RESET, Refusal(502), Refusal(503), Refusal(504))
    assert api.get(NODE)["items"] == []


@pytest.mark.parametrize(("refusal", "status"), [(429, 429), (503, 0)])
def test_a_read_gives_up_with_a_status_that_blames_no_target(server, api, refusal, status):
    server.front = lambda request: Refusal(refusal)
    with pytest.raises(ApiError, match=f"gave {refusal}") as raised:
        api.get(NODE)
    assert (raised.value.status, len(server.requests)) == (status, 6)


def test_what_a_pod_answers_is_not_retried(server, api):
    server.front = in_turn(Refusal(429), Refusal(503, "1"), RESET)
    server.proxy = lambda pod, query: (500, "no DCGM")
    with pytest.raises(ApiError, match="no DCGM") as raised:
        api.text(METRICS)
    assert (raised.value.status, len(server.requests)) == (500, 4)


def test_silence_costs_one_timeout(server, api):
    server.proxy = lambda pod, query: None
    with pytest.raises(ApiError, match="timed out") as raised:
        client.ManagedApi("test", read_only=True, relay_timeout=0.05).text(METRICS)
    assert "Max retries" not in str(raised.value)


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("fault", [RESET, Refusal(500), Refusal(503, "1"), Refusal(504)])
def test_a_write_that_may_have_been_stored_is_not_repeated(server, api, write, fault):
    server.front = in_turn(fault)
    with pytest.raises(ApiError, match="may have been stored"):
        WRITES[write](api)
    assert len(server.requests) == 1


@pytest.mark.parametrize("write", WRITES)
def test_a_write_that_was_turned_away_is_repeated(server, api, waits, write):
    server.front = in_turn(Refusal(429, "3"))
    WRITES[write](api)
    assert (len(server.requests), waits) == (2, [3])


@pytest.mark.parametrize("fault", [RESET, Refusal(429, "1"), Refusal(503, "1"), Refusal(401)])
def test_the_suites_own_clusters_get_one_plain_request(server, tmp_path, fault):
    server.front = in_turn(fault)
    with pytest.raises(ApiError):
        Api(server.kubeconfig(tmp_path)).get(NODE)
    assert [path for path, _ in server.requests] == ["/api/v1/nodes"]


def test_after_a_burst_the_rate_is_bounded_with_retries_counted(server, api, monkeypatch):
    slept = []
    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(monotonic=lambda: 0.0, sleep=slept.append))
    server.front = in_turn(*[Refusal(429), None] * 75)
    for _ in range(75):
        api.get(NODE)
    assert [seconds for seconds in slept if seconds > 1e-9] == pytest.approx([turn / 50 for turn in range(1, 51)])


def test_a_plugin_runs_once_for_a_short_lived_token(server, tmp_path, monkeypatch, plugin):
    plugin.issue("first", seconds=240)
    api = managed(server, tmp_path, monkeypatch, plugin.user)
    api.get(NODE)
    api.get(NODE)
    assert (tokens(server), plugin.runs()) == (["first", "first"], 1)


def test_an_expired_token_is_not_sent(server, tmp_path, monkeypatch, plugin):
    plugin.issue("first", seconds=-1)
    api = managed(server, tmp_path, monkeypatch, plugin.user)
    plugin.issue("second")
    api.execute("a", "b", "c", ["true"])
    assert tokens(server) == ["second"]


def test_a_token_is_renewed_before_it_expires(server, tmp_path, monkeypatch, plugin):
    plugin.issue("first", seconds=55)
    api = managed(server, tmp_path, monkeypatch, plugin.user)
    plugin.issue("second")
    wait_until(lambda: api.get(NODE) and tokens(server)[-1] == "second", 30)
    assert (tokens(server)[0], plugin.runs()) == ("first", 2)


def test_a_revoked_token_is_renewed_once_for_all_threads(server, tmp_path, monkeypatch, plugin):
    plugin.issue("first")
    api = managed(server, tmp_path, monkeypatch, plugin.user | {"as": "viewer"})
    plugin.issue("second")
    server.front = accepting("second")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: api.create(POD, "a", {}), range(8)))
    assert (tokens(server).count("second"), plugin.runs()) == (8, 2)
    assert {headers["Impersonate-User"] for _, headers in server.requests} == {"viewer"}


def test_a_token_file_is_read_again(server, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("first\n")
    api = managed(server, tmp_path, monkeypatch, {"token": None, "tokenFile": "token"})
    (tmp_path / "token").write_text("second\n")
    server.front = accepting("second")
    api.get(NODE)
    assert tokens(server) == ["first", "second"]


def test_a_plugin_that_fails_later_is_named_and_not_quoted(server, tmp_path, monkeypatch, plugin, caplog):
    plugin.issue("first")
    api = managed(server, tmp_path, monkeypatch, plugin.user)
    plugin.log_out()
    server.front = accepting("second")
    with pytest.raises(ApiError, match=r"gave 401.*credential plugin failed.*log in again") as raised:
        api.get(NODE)
    assert (raised.value.status, "planted" in str(raised.value), caplog.records) == (401, False, [])


def test_a_refused_token_gets_advice_about_credentials(server, api):
    server.front = accepting("another")
    with pytest.raises(ApiError, match=r"gave 401.*; log in again, or renew the token"):
        api.get(NODE)


def test_a_context_that_was_pointed_elsewhere_is_not_followed(server, api, tmp_path):
    server.front = accepting("another")
    with serving() as other, pytest.raises(ApiError, match="another server"):
        other.kubeconfig(tmp_path)
        api.create(POD, "a", {})
    assert other.requests == []
