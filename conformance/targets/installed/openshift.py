"""OpenShift's API, as far as the operator reads it. Nothing enforces the constraints."""

from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import Api, Kind
from conformance.targets.installed.third_party_kinds import OF_PROMETHEUS, define_kinds
from conformance.targets.named_setups import OPENSHIFT_POOL, RHCOS_BUILD

PROXY_ADDRESS = "http://proxy.invalid:3128"
_NAMESPACE = Kind("Namespace", "v1", "namespaces")
_VERSION = Kind("ClusterVersion", "config.openshift.io/v1", "clusterversions")
_PROXY = Kind("Proxy", "config.openshift.io/v1", "proxies")
_IMAGE_STREAM = Kind("ImageStream", "image.openshift.io/v1", "imagestreams")
_CONSTRAINTS = Kind("SecurityContextConstraints", "security.openshift.io/v1", "securitycontextconstraints")


def imitate_openshift(api: Api) -> None:
    define_kinds(api, [_IMAGE_STREAM, *OF_PROMETHEUS], [_VERSION, _PROXY, _CONSTRAINTS])
    history = [{"state": "Completed", "version": f"{OPENSHIFT_POOL.version}.1"}]
    api.create(_VERSION, "", {"metadata": {"name": "version"}, "status": {"history": history}})
    proxy = {"httpProxy": PROXY_ADDRESS, "httpsProxy": PROXY_ADDRESS, "noProxy": ".cluster.local"}
    api.create(_PROXY, "", {"metadata": {"name": "cluster"}, "spec": proxy, "status": proxy})
    api.create(_NAMESPACE, "", {"metadata": {"name": "openshift"}})
    tags = [{"name": name, "from": {"kind": "DockerImage", "name": PAUSE_IMAGE}} for name in ("latest", RHCOS_BUILD)]
    api.create(_IMAGE_STREAM, "openshift", {"metadata": {"name": "driver-toolkit"}, "spec": {"tags": tags}})
