"""TLS, proxies, keep-alive, and a pod's service account."""

import base64
import socket
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from kubernetes.config import incluster_config

from conformance.clusters.embedded.credentials import Authority
from conformance.clusters.existing import Access
from conformance.errors import UsageError
from conformance.kube.api import NODE, Api, ApiError
from conformance.kube.kubeconfig import connect
from tests.api_front import in_turn, managed, tunnelling
from tests.api_server import Refusal, serving

TRUSTING = {"certificate-authority": "ca.crt"}
NAME = "api.cluster.invalid"


@pytest.fixture
def server(tmp_path):
    """Like those of older managed clusters, its certificates have no key identifiers."""
    now, keys = datetime.now(UTC), [ec.generate_private_key(ec.SECP256R1()) for _ in range(2)]

    def issued(subject, key, extension):
        names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in ("kubernetes", subject)]
        valid = now - timedelta(hours=1), now + timedelta(hours=1)
        builder = x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number(), *valid)
        return (
            builder.add_extension(extension, critical=False).sign(keys[0], hashes.SHA256()).public_bytes(Encoding.PEM)
        )

    (tmp_path / "ca.crt").write_bytes(issued("kubernetes", keys[0], x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName(NAME)])
    key = keys[1].private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "server.pem").write_bytes(issued("kube-apiserver", keys[1], names) + key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    with serving(tls=tls) as started:
        yield started


@pytest.fixture
def pod(server, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("of-the-pod")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    return tmp_path / "token"


def is_served(api):
    return (api.get(NODE)["items"], api.execute("a", "b", "c", ["true"])) == ([], "true warning")


def test_an_older_ca_is_accepted(server, tmp_path):
    strict = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    with socket.create_connection(server.server_address) as plain, pytest.raises(ssl.SSLCertVerificationError):
        strict.wrap_socket(plain, server_hostname=NAME)
    assert is_served(Api(server.kubeconfig(tmp_path, **TRUSTING)))


@pytest.mark.parametrize("cluster", [{}, {"certificate-authority": "other.crt"}, TRUSTING | {"tls-server-name": "x"}])
def test_an_unproven_server_gets_no_token(server, tmp_path, monkeypatch, cluster):
    (tmp_path / "other.crt").write_bytes(Authority().certificate)
    api = managed(server, tmp_path, monkeypatch, **cluster)
    with pytest.raises(ApiError, match="check the certificate-authority"):
        api.get(NODE)
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        api.execute("a", "b", "c", ["true"])
    assert server.requests == []


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("cluster", [{"insecure-skip-tls-verify": True}, TRUSTING | {"tls-server-name": NAME}])
def test_the_kubeconfig_says_how_to_verify(server, tmp_path, cluster):
    assert is_served(Api(server.kubeconfig(tmp_path, **cluster)))


def test_a_client_certificate_is_presented(tmp_path):
    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "server.pem").write_bytes(authority.issue("server", addresses=["127.0.0.1"]))
    tls.load_cert_chain(tmp_path / "server.pem")
    tls.load_verify_locations(cadata=authority.certificate.decode())
    tls.verify_mode = ssl.CERT_REQUIRED
    with serving(tls=tls) as server:
        (tmp_path / "kubeconfig").write_bytes(authority.kubeconfig(server.url, "admin", "system:masters"))
        assert is_served(Api(tmp_path / "kubeconfig"))


def test_connections_are_kept_alive(server, tmp_path):
    pool = connect(server.kubeconfig(tmp_path, **TRUSTING), None).transport.pool
    watch = pool.request("GET", f"{server.url}{NODE.path()}?watch=true&resourceVersion=0", preload_content=False)
    assert watch.connection.sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    watch.close()


@pytest.mark.parametrize("is_in_kubeconfig", [True, False])
def test_a_proxy_gets_its_password_and_no_token(server, tmp_path, monkeypatch, is_in_kubeconfig):
    with tunnelling(server) as proxy:
        url = f"http://me:p%40ss@127.0.0.1:{proxy.server_port}"
        monkeypatch.setenv("https_proxy", "" if is_in_kubeconfig else url)
        monkeypatch.setenv("no_proxy", "*" if is_in_kubeconfig else "elsewhere.invalid")
        cluster = TRUSTING | {"server": f"https://{NAME}:6443"} | ({"proxy-url": url} if is_in_kubeconfig else {})
        assert is_served(managed(server, tmp_path, monkeypatch, **cluster))
    seen = [(path, headers["Proxy-Authorization"], headers["Authorization"]) for path, headers in proxy.requests]
    assert seen == [(f"{NAME}:6443", f"Basic {base64.b64encode(b'me:p@ss').decode()}", None)] * 2


def test_loopback_is_exempt_from_the_environments_proxy(server, tmp_path, monkeypatch):
    with tunnelling(server) as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "elsewhere.invalid")
        assert is_served(Api(server.kubeconfig(tmp_path, **TRUSTING)))
    assert proxy.requests == []


def test_a_pod_uses_its_service_account_and_its_next_token(server, pod):
    api = Access("in-cluster").api()
    pod.write_text("rotated")
    server.front = in_turn(Refusal(401))
    assert api.get(NODE)["items"] == []
    assert [headers["Authorization"] for _, headers in server.requests] == ["bearer of-the-pod", "bearer rotated"]
    server.front = lambda request: Refusal(401)
    with pytest.raises(ApiError, match="service account still exists"):
        api.get(NODE)


def test_a_pod_does_not_take_its_own_cluster_for_another(pod):
    with pytest.raises(UsageError, match=r"no such file.*--context in-cluster"):
        Access("staging").api()


def test_a_pod_without_a_token_is_told_so(pod):
    pod.unlink()
    with pytest.raises(UsageError, match="automountServiceAccountToken"):
        Access("in-cluster").api()
