"""The files and command lines of the control plane. It runs in the cluster's folder, so paths are relative."""

from pathlib import Path

from conformance.clusters.embedded.control_config import (
    ALONE,
    API_IS_UP,
    API_NAMES,
    API_SERVER,
    ETCD,
    as_flags,
    dra_flags,
)
from conformance.clusters.embedded.credentials import Authority, token_key_pair, write_private
from conformance.clusters.embedded.plan import API_PORT, API_SERVICE_ADDRESS, Service
from conformance.clusters.simulated.plan import REAL_PODS

API_SERVER_URL = f"https://127.0.0.1:{API_PORT}"
CONTROLLER_MANAGER = "kube-controller-manager"
_CONTROLLERS = (
    *("daemonset", "deployment", "replicaset", "statefulset", "job", "garbagecollector", "namespace", "disruption"),
    *("serviceaccount", "root-ca-cert-publisher", "clusterrole-aggregation", "taint-eviction-controller"),
    "resourceclaim-controller",
)
_WITHOUT_KUBELETS = {
    "bind-address": "127.0.0.1",
    "advertise-address": REAL_PODS[1],
    "token-auth-file": "owner.csv",
    "disable-admission-plugins": "TaintNodesByCondition",  # nothing would take its taint off again
    "enable-priority-and-fairness": "false",
    "max-mutating-requests-inflight": 0,
    "max-requests-inflight": 0,
}


def configure_control_plane(folder: Path, authority: Authority, token: str, optional_dra_apis: bool) -> list[Service]:
    for name in ("logs", "etcd", "containers"):
        (folder / name).mkdir()
    token_key, token_public_key = token_key_pair()
    files = {
        "ca.pem": authority.certificate,
        "api.pem": authority.issue("api", "system:masters", ["127.0.0.1", API_SERVICE_ADDRESS], API_NAMES),
        "tokens.key": token_key,
        "tokens.pub": token_public_key,
        "owner.csv": f"{token},owner,owner,system:masters\n".encode(),
        "controllers.conf": authority.kubeconfig(API_SERVER_URL, "controllers", "system:masters"),
    }
    for name, content in files.items():
        write_private(folder / name, content)
    dra_gate, dra_apis = dra_flags(optional_dra_apis)
    client = ["--kubeconfig=controllers.conf", *ALONE, "--kube-api-qps=2000", "--kube-api-burst=4000"]
    manager = [f"--controllers={','.join(_CONTROLLERS)}", "--root-ca-file=ca.pem"]
    return [
        Service("etcd", ETCD),
        Service("kube-apiserver", ["kube-apiserver", *as_flags(API_SERVER | _WITHOUT_KUBELETS), *dra_gate, *dra_apis]),
        Service(CONTROLLER_MANAGER, [CONTROLLER_MANAGER, *client, *manager], after=API_IS_UP),
        Service("kube-scheduler", ["kube-scheduler", *client, *dra_gate], after=API_IS_UP),
    ]
