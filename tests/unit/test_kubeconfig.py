import base64
import json
import os

import pytest

from conformance.errors import UsageError
from conformance.kube.api import NODE, POD, Api
from tests.api_server import serving
from tests.support import command

IMPERSONATING = {
    "as": "zoë",
    "as-uid": "1234",
    "as-groups": ["viewers", "cn=a,ou=b"],
    "as-user-extra": {"example.com/scopes": ["view", "logs"]},
}
REQUESTS = {
    "get": lambda api: api.get(NODE),
    "create": lambda api: api.create(POD, "a", {}),
    "patch": lambda api: api.patch(POD, "a", "b", {}),
    "apply": lambda api: api.apply(NODE, {"metadata": {"name": "a"}}),
    "delete": lambda api: api.delete(POD, "a", "b"),
    "proxy": lambda api: api.text(POD.path("a", "b:80") + "/proxy/metrics"),
    "log": lambda api: list(api.lines(POD.path("a", "b") + "/log")),
    "exec": lambda api: api.execute("a", "b", "c", ["true"]),
}
NONSENSE = base64.b64encode(b"planted-nonsense").decode()
TLS = {"server": "https://127.0.0.1:1"}


@pytest.fixture
def server():
    with serving() as started:
        yield started


@pytest.mark.parametrize("name", REQUESTS)
def test_every_request_impersonates(server, tmp_path, name):
    REQUESTS[name](Api(server.kubeconfig(tmp_path, IMPERSONATING)))
    [(_, headers)] = server.requests
    assert headers["Authorization"] == "Bearer planted-token"
    assert headers["Impersonate-User"].encode("latin-1").decode() == "zoë"
    assert headers["Impersonate-Uid"] == "1234"
    assert headers.get_all("Impersonate-Group") == ["viewers", "cn=a,ou=b"]
    assert headers.get_all("Impersonate-Extra-example.com%2Fscopes") == ["view", "logs"]


def test_the_user_is_that_of_the_context_in_the_first_file_that_has_it(server, tmp_path, monkeypatch):
    first = tmp_path / "first"
    first.write_text(json.dumps({"users": [{"name": name, "user": {"as": f"as-{name}"}} for name in "tu"]}))
    monkeypatch.setenv("KUBECONFIG", f"{first}{os.pathsep}{server.kubeconfig(tmp_path, IMPERSONATING)}")
    Api(None, "test").get(NODE)
    assert [(name, value) for name, value in server.requests[0][1].items() if "Impersonate" in name] == [
        ("Impersonate-User", "as-u")
    ]


def test_exec_returns_both_outputs(server, tmp_path):
    assert Api(server.kubeconfig(tmp_path)).execute("a", "b", "c", ["sh", "-c", "a & b\n"]) == "sh|-c|a & b\n warning"
    assert not any("Impersonate" in name for name in server.requests[0][1])


@pytest.mark.parametrize(
    ("user", "cluster", "remedy"),
    [
        ({}, {"proxy-url": "socks5://127.0.0.1:1"}, "only HTTP proxies"),
        ({}, TLS | {"proxy-url": "socks5h://me:planted@127.0.0.1:1"}, "only HTTP proxies"),
        ({}, {"proxy-url": "127.0.0.1:1"}, "only HTTP proxies"),
        ({}, {"server": ""}, "has no server"),
        ({}, {"server": "https://127.0.0.1:port"}, "kubectl config view"),
        ({}, TLS | {"certificate-authority-data": "a"}, "kubectl config view"),
        ({}, TLS | {"certificate-authority-data": NONSENSE}, "certificate or key is malformed"),
        ({}, TLS | {"certificate-authority": "missing.crt"}, "missing.crt"),
        ({"client-certificate-data": NONSENSE, "client-key-data": NONSENSE}, TLS, "certificate or key is malformed"),
        ({"token": "planted\ntoken"}, {}, "one line"),
        ({"token": None, "exec": {"apiVersion": "v1", "command": "false"}}, {}, "credential plugin failed"),
        ({"as-groups": ["viewers"]}, {}, "add `as`"),
        ({"as": "zoe", "as-groups": "viewers"}, {}, "wrong type"),
        ({"as": False}, {}, "wrong type"),
        ({"as": "zoe", "as-user-extra": ["view"]}, {}, "no mapping"),
        ({"as": "zoe\r\nand more"}, {}, "one line"),
    ],
)
def test_an_unusable_entry_is_refused_in_one_line(server, tmp_path, caplog, user, cluster, remedy):
    file = server.kubeconfig(tmp_path, user, **cluster)
    with pytest.raises(UsageError, match=remedy) as refusal:
        Api(file)
    assert "\n" not in str(refusal.value)
    assert "planted" not in str(refusal.value)
    assert not caplog.records


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: b"",
        lambda text: b"[1, 2]",
        lambda text: b"just words",
        lambda text: b"[" * 5000,
        lambda text: text[:-20].encode(),
        lambda text: text.replace('"name": "c"', '"title": "c"').encode(),
        lambda text: text.replace('"user": {"token"', '"usr": {"token"').encode(),
    ],
)
def test_a_malformed_file_is_refused_in_one_line(server, tmp_path, spoil):
    file = server.kubeconfig(tmp_path)
    file.write_bytes(spoil(file.read_text()))
    with pytest.raises(UsageError, match=r"^cannot use .*\); .*$") as refusal:
        Api(file)
    assert "planted" not in str(refusal.value)


def test_the_command_exits_with_2_on_utf_16(server, tmp_path):
    file = server.kubeconfig(tmp_path)
    file.write_text(file.read_text(), encoding="utf-16")
    where = ["--provider=existing", "--context=test", f"--out={tmp_path / 'out'}"]
    done = command("run", *where, env=os.environ | {"KUBECONFIG": str(file)})
    assert (done.returncode, done.stderr.count("\n"), "save it as UTF-8" in done.stderr) == (2, 1, True), done
