"""The files and command lines of the control plane. It runs in the cluster's folder, so paths are relative."""

from collections.abc import Mapping
from pathlib import Path

from conformance.clusters.audit import AUDIT_POLICY, audit_flags
from conformance.clusters.cluster import OPTIONAL_DRA_APIS, OPTIONAL_DRA_GATE
from conformance.clusters.embedded.credentials import Authority, token_key_pair, write_private
from conformance.clusters.embedded.plan import API_PORT, API_SERVICE_ADDRESS, GATEWAY, SERVICE_NETWORK, Service

API_URL = f"https://{GATEWAY}:{API_PORT}"
API_IS_UP = "api-is-up"
AUDIT_LOG = "audit.jsonl"
ETCD = ["etcd", "--data-dir=etcd", "--heartbeat-interval=40", "--election-timeout=200"]
ALONE = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"]
API_NAMES = ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"]
API_SERVER: dict[str, object] = {
    "etcd-servers": "http://127.0.0.1:2379",
    "advertise-address": GATEWAY,
    "secure-port": API_PORT,
    "service-cluster-ip-range": SERVICE_NETWORK,
    "tls-cert-file": "api.pem",
    "tls-private-key-file": "api.pem",
    "client-ca-file": "ca.pem",
    "anonymous-auth": "false",
    "authorization-mode": "Node,RBAC",
    "kubelet-client-certificate": "api.pem",
    "kubelet-client-key": "api.pem",
    "kubelet-preferred-address-types": "InternalIP",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": "tokens.pub",
    "service-account-signing-key-file": "tokens.key",
    "allow-privileged": "true",
    "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
    # The last two need progress notices, which etcd 3.4 does not send.
    "feature-gates": "MutatingAdmissionPolicy=true,WatchList=false,SizeBasedListCostEstimate=false",
}
_FOR_KUBELETS = {
    "enable-admission-plugins": "NodeRestriction",
    "kubelet-certificate-authority": "ca.pem",
    **audit_flags("audit-policy.json", AUDIT_LOG),
}
_COREFILE = f""".:53 {{
    bind {GATEWAY}
    errors
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig dns.conf embedded
    }}
}}
"""


def configure_control_plane(folder: Path, authority: Authority, optional_dra_apis: bool) -> list[Service]:
    for name in ("logs", "etcd"):
        (folder / name).mkdir()
    token_key, token_public_key = token_key_pair()
    files = {
        "ca.pem": authority.certificate,
        "api.pem": authority.issue("api", "system:masters", ["127.0.0.1", GATEWAY, API_SERVICE_ADDRESS], API_NAMES),
        "tokens.key": token_key,
        "tokens.pub": token_public_key,
        "Corefile": _COREFILE.encode(),
        "audit-policy.json": AUDIT_POLICY.encode(),
    }
    for user in ("controller-manager", "scheduler", "dns"):
        files[f"{user}.conf"] = authority.kubeconfig(API_URL, user, "system:masters")
    for name, content in files.items():
        write_private(folder / name, content)
    dra_gate, dra_apis = dra_flags(optional_dra_apis)
    manager = [
        "--kubeconfig=controller-manager.conf",
        "--root-ca-file=ca.pem",
        f"--flex-volume-plugin-dir={folder}/flex",
    ]
    return [
        Service("etcd", ETCD),
        Service("kube-apiserver", ["kube-apiserver", *as_flags(API_SERVER | _FOR_KUBELETS), *dra_gate, *dra_apis]),
        Service("kube-controller-manager", ["kube-controller-manager", *manager, *ALONE], after=API_IS_UP),
        Service(
            "kube-scheduler", ["kube-scheduler", "--kubeconfig=scheduler.conf", *ALONE, *dra_gate], after=API_IS_UP
        ),
        Service("coredns", ["coredns", "-conf", "Corefile"], after=API_IS_UP),
    ]


def dra_flags(optional_dra_apis: bool) -> tuple[list[str], list[str]]:
    """For the scheduler and the API server, and for the API server alone."""
    gate = [f"--feature-gates={OPTIONAL_DRA_GATE}=true"] if optional_dra_apis else []
    return gate, [f"--runtime-config={api}=true" for api in OPTIONAL_DRA_APIS if optional_dra_apis]


def as_flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]
