"""The Kubernetes API as plain JSON, which is also what the timeline stores."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from conformance.errors import Inconclusive, MissingCapability
from conformance.kube.kubeconfig import Connection, connect
from conformance.kube.pod_exec import output_of

if TYPE_CHECKING:  # like `kubernetes`, it is imported where it is used, so that `list` is quick
    import urllib3

Object = dict[str, Any]
_TIMEOUT_SECONDS, _GRACE_SECONDS = 30, 10
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        prefix = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        return "/".join(filter(None, [prefix, namespace and f"namespaces/{namespace}", self.plural, name]))


POD = Kind("Pod", "v1", "pods")
NODE = Kind("Node", "v1", "nodes")
EVENT = Kind("Event", "v1", "events")
SECRET = Kind("Secret", "v1", "secrets")
SERVICE = Kind("Service", "v1", "services")
DAEMON_SET = Kind("DaemonSet", "apps/v1", "daemonsets")
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments")
CONFIG_MAP = Kind("ConfigMap", "v1", "configmaps")
RBAC = "rbac.authorization.k8s.io"
ROLE, ROLE_BINDING = Kind("Role", f"{RBAC}/v1", "roles"), Kind("RoleBinding", f"{RBAC}/v1", "rolebindings")
CLUSTER_ROLE = Kind("ClusterRole", f"{RBAC}/v1", "clusterroles")
CLUSTER_ROLE_BINDING = Kind("ClusterRoleBinding", f"{RBAC}/v1", "clusterrolebindings")
DEFINITION = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")
RESOURCE_CLAIM = Kind("ResourceClaim", "resource.k8s.io/v1", "resourceclaims")
RESOURCE_SLICE = Kind("ResourceSlice", "resource.k8s.io/v1", "resourceslices")
_REVIEW = Kind("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")


class ApiError(Inconclusive):
    """The API refused a request, or with status 0 did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """It sends each request once, so that a fault is seen at once."""

    _connect_timeout = _TIMEOUT_SECONDS

    def __init__(
        self,
        kubeconfig: Path | None,
        context: str | None = None,
        read_only: bool = False,
        relay_timeout: float = _TIMEOUT_SECONDS,
    ) -> None:
        """Without a file, it takes the user's. The timeout is for what the API server fetches from a pod or a node."""
        self._read_only, self._relay_timeout = read_only, relay_timeout
        self._connection = connect(kubeconfig, context)

    def get(self, kind: Kind, namespace: str = "", name: str = "") -> Object:
        return self._json("GET", kind.path(namespace, name))

    def find(self, kind: Kind, namespace: str = "", name: str = "") -> Object | None:
        try:
            return self.get(kind, namespace, name)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def create(self, kind: Kind, namespace: str, body: Object, dry_run: bool = False) -> Object:
        path = kind.path(namespace) + ("?dryRun=All" if dry_run else "")
        return self._json("POST", path, {"apiVersion": kind.api_version, "kind": kind.name, **body})

    def patch(self, kind: Kind, namespace: str, name: str, change: Object) -> Object:
        """Apply a JSON merge patch, in which None removes a key."""
        return self._json("PATCH", kind.path(namespace, name), change)

    def apply(self, kind: Kind, body: Object) -> Object:
        """Create or update an object that has no namespace."""
        path = kind.path(name=body.get("metadata", {}).get("name", "")) + "?fieldManager=gpu-conformance&force=true"
        answer: Object = json.loads(self._request("PATCH", path, body, media="application/apply-patch+yaml").data)
        return answer

    def delete(self, kind: Kind, namespace: str, name: str, options: Object | None = None) -> None:
        """Delete an object if it exists."""
        try:
            self._request("DELETE", kind.path(namespace, name), options)
        except ApiError as error:
            if error.status != 404:
                raise

    def post(self, path: str, body: Object, seconds: float = _TIMEOUT_SECONDS) -> Object:
        answer: Object = json.loads(self._request("POST", path, body, timeout=seconds).data)
        return answer

    def put(self, path: str, body: Object) -> Object:
        return self._json("PUT", path, body)

    def allows(self, attributes: Object) -> bool:
        """Whether this account may make a request with those resource attributes."""
        return bool(self.create(_REVIEW, "", {"spec": {"resourceAttributes": attributes}})["status"]["allowed"])

    def text(self, path: str) -> str:
        timeout = self._relay_timeout if "/pods/" in path else _TIMEOUT_SECONDS
        return self._request("GET", path, timeout=timeout).data.decode(errors="replace")

    def discovered(self) -> set[str]:
        """The resources that clients can find, each as PLURAL.GROUP."""
        groups = json.loads(self._request("GET", "/apis", accept=_DISCOVERY).data)["items"]
        return {
            f"{resource['resource']}.{group['metadata']['name']}"
            for group in groups
            for version in group["versions"]
            for resource in version.get("resources") or []
        }

    def watch(self, kind: Kind, since: str, namespace: str = "", seconds: int = 0) -> Iterator[Object]:
        """The events after a resource version, until the server ends the stream. Returns once that has begun.

        With `seconds`, the server is asked to end it then, and a stream that stays silent for longer counts as broken.
        """
        query = {"watch": "true", "resourceVersion": since, "allowWatchBookmarks": "true"}
        path = f"{kind.path(namespace)}?{urlencode(query | ({'timeoutSeconds': str(seconds)} if seconds else {}))}"
        response = self._request("GET", path, streaming=True, timeout=seconds + _GRACE_SECONDS if seconds else None)
        return _events_of(_lines_of(response, path), kind)

    def lines(self, path: str) -> Iterator[bytes]:
        """Stream the lines of an answer. Returns once the server has begun to send it."""
        return _lines_of(self._request("GET", path, streaming=True, timeout=None), path)

    def execute(self, namespace: str, pod: str, container: str, command: Sequence[str]) -> str:
        """Run a command in a container and return what it printed, whatever its exit status."""
        self._require_writable()
        query = urlencode({"container": container, "command": command, "stdout": "true", "stderr": "true"}, doseq=True)
        try:
            return output_of(self._connection, f"{POD.path(namespace, pod)}/exec?{query}", _TIMEOUT_SECONDS)
        except Exception as error:  # the WebSocket library passes on whatever the socket and TLS raise
            raise ApiError(0, f"cannot run {command[0]} in {pod}: {error}") from error

    def _require_writable(self) -> None:
        if self._read_only:
            raise MissingCapability("This run only reads; add --allow-disruptive and --node, and leave out --dry-run.")

    def _json(self, method: str, path: str, body: Object | None = None) -> Object:
        try:
            answer: Object = json.loads(self._request(method, path, body).data)
        except ValueError as error:
            raise ApiError(0, f"the answer to {method} {path} is not JSON; is this an API server?") from error
        return answer

    def _request(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        streaming: bool = False,
        accept: str = "*/*",
        media: str = "",
        timeout: float | None = _TIMEOUT_SECONDS,
    ) -> "urllib3.BaseHTTPResponse":
        import urllib3

        if method != "GET" and path != _REVIEW.path():  # a review stores nothing
            self._require_writable()
        usual_media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return self._send(
            self._connection,
            method,
            path,
            body=None if body is None else json.dumps(body),
            headers={"Content-Type": media or usual_media, "Accept": accept},
            preload_content=not streaming,
            timeout=urllib3.Timeout(connect=self._connect_timeout, read=timeout),
            retries=False,
        )

    def _send(self, connection: Connection, method: str, path: str, **options: Any) -> "urllib3.BaseHTTPResponse":
        import urllib3

        headers = options["headers"] = urllib3.HTTPHeaderDict(options["headers"])
        for name, value in connection.identity():
            headers.add(name, value.encode().decode("latin-1"))  # so that http.client sends UTF-8
        try:
            url = connection.settings.host + path
            response = connection.transport.pool.request(method, url, redirect=False, **options)
            if response.status >= 400:
                raise ApiError(response.status, f"{method} {path} gave {response.status}: {_reason(response.data)}")
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"the API server did not answer {method} {path}: {error}") from error
        return response


def served(api: Api, kind: Kind) -> Kind | None:
    """A kind of DRA in the newest version that the cluster serves. Before Kubernetes 1.34 that is a beta."""
    versions = (replace(kind, api_version=f"{kind.group}/{version}") for version in ("v1", "v1beta2", "v1beta1"))
    return next((version for version in versions if api.find(version)), None)


def _events_of(lines: Iterator[bytes], kind: Kind) -> Iterator[Object]:
    try:
        yield from map(json.loads, lines)
    except ValueError as error:
        raise ApiError(0, f"the watch of {kind.plural} broke: {error}") from error


def _lines_of(response: "urllib3.BaseHTTPResponse", path: str) -> Iterator[bytes]:
    import urllib3

    try:
        yield from response
    except urllib3.exceptions.HTTPError as error:
        raise ApiError(0, f"the stream of {path.partition('?')[0]} broke: {error}") from error
    finally:
        response.close()


def _reason(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")[:300]
