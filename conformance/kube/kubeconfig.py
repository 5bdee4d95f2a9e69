"""From a kubeconfig's context, or a pod's service account, to a connection and the headers that say who is asking."""

import logging
import math
import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from conformance.errors import UsageError
from conformance.kube.transport import Transport

Headers = list[tuple[str, str]]  # a name may repeat
IN_CLUSTER = "in-cluster"  # the context of a pod that has no kubeconfig
_SERVICE_HOST = "KUBERNETES_SERVICE_HOST"


class _Unusable(Exception):
    """What is wrong with the kubeconfig, and the remedy."""

    def __init__(self, problem: str, remedy: str) -> None:
        self.problem, self.remedy = problem, remedy


@dataclass(frozen=True)
class Connection:
    settings: Any  # the Kubernetes client's Configuration
    transport: Transport
    impersonation: Headers
    remedy: str  # if the server refuses the credentials
    expires_at: float = math.inf  # in Unix time

    def identity(self) -> Headers:
        """The headers that authenticate one request. A token may be renewed between two."""
        credentials = self.settings.auth_settings().values()
        return [*((auth["key"], auth["value"].strip()) for auth in credentials if auth["value"]), *self.impersonation]


def connect(kubeconfig: Path | None, context: str | None) -> Connection:
    """Load a kubeconfig, by default the user's. It sends no request."""
    file = str(kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube/config")
    try:
        return _connect(file, context)
    except Exception as error:  # the client checks little, so a malformed file can raise anything
        unusable = _explained(error)
        raise UsageError(f"cannot use {file} ({unusable.problem}); {unusable.remedy}") from error


def _explained(error: Exception) -> _Unusable:
    from kubernetes.config import ConfigException

    if isinstance(error, _Unusable):
        return error
    if isinstance(error, UnicodeError):
        return _Unusable("it is not UTF-8", "save it as UTF-8")
    if isinstance(error, ssl.SSLError):
        return _Unusable("a certificate or key is malformed or encrypted", "get a new kubeconfig for this cluster")
    if isinstance(error, ConfigException):  # its message may go on to quote a whole entry, with the credentials
        return _Unusable(str(error).partition("\n")[0].partition("/{")[0], "check --context and KUBECONFIG")
    return _Unusable("it is unreadable", "check KUBECONFIG, and that `kubectl config view` accepts it")


def _connect(file: str, context: str | None) -> Connection:
    from kubernetes import client
    from kubernetes.config import kube_config

    config = kube_config.KubeConfigMerger(file).config
    if config is None:
        if context == IN_CLUSTER:  # only by name: a pod of some CI must not take its own cluster for the one meant
            return _in_cluster()
        hint = f", or use this pod's service account with --context {IN_CLUSTER}" * (_SERVICE_HOST in os.environ)
        raise _Unusable("there is no such file", f"check --context and KUBECONFIG{hint}")
    loader, settings = kube_config.KubeConfigLoader(config, context, config_base_path=None), client.Configuration()
    names = loader.current_context["context"]
    cluster, user = _entry(config, "cluster", names["cluster"]), _entry(config, "user", names.get("user"))
    _load_quietly(loader, settings)
    # In a token's last five minutes, the client would run the plugin for every request, from every thread at once.
    settings.refresh_api_key_hook = None
    server = urlsplit(cluster.get("server") or "")
    if server.scheme not in ("http", "https") or not server.hostname or server.port == 0:
        raise _Unusable("its cluster has no server", "give it one, as in https://HOST:6443")
    if "exec" in user and not (settings.api_key or settings.cert_file):
        raise _Unusable("its credential plugin failed", "log in again, and check with `kubectl get nodes`")
    transport = Transport(settings, _proxy(settings, cluster.get("proxy-url")))
    remedy = "log in again" if "exec" in user else "log in again, or renew the token or certificate of this --context"
    expires_at = loader.expiry.timestamp() if hasattr(loader, "expiry") else math.inf
    connection = Connection(settings, transport, _impersonation(user), remedy, expires_at)
    if not all(value.isprintable() for _, value in connection.identity()):
        raise _Unusable("a token or a name holds a control character", "put it on one line")
    return connection


def _in_cluster() -> Connection:
    from kubernetes import client, config

    settings = client.Configuration()
    try:
        config.load_incluster_config(settings)  # it reads the token again every minute
    except config.ConfigException as error:
        problem = f"there is no such file, nor a service account: {error}"
        raise _Unusable(problem, "run in a pod with automountServiceAccountToken, or set KUBECONFIG") from error
    remedy = "check that this pod's service account still exists, and start a new pod"
    return Connection(settings, Transport(settings, _proxy(settings)), [], remedy)


def _proxy(settings: Any, proxy_url: str | None = None) -> str:
    """As for kubectl, NO_PROXY and loopback are exempt from the environment's proxy, but not from the kubeconfig's."""
    from kubernetes.client.rest import should_bypass_proxies

    is_exempt = should_bypass_proxies(settings.host, f"localhost,127.0.0.0/8,::1,{settings.no_proxy or ''}")
    proxy: str = proxy_url or ("" if is_exempt else settings.proxy or "")
    if proxy and urlsplit(proxy).scheme not in ("http", "https"):
        raise _Unusable("only HTTP proxies are supported", "name one in proxy-url or HTTPS_PROXY, or forward a port")
    return proxy


def _entry(config: Any, sort: str, name: str | None) -> dict[str, Any]:
    found = config[f"{sort}s"].get_with_name(name, safe=True)
    return dict(found.value[sort] or {}) if found else {}


def _load_quietly(loader: Any, settings: Any) -> None:
    """The client logs all that a failed credential plugin printed, and carries on without credentials."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    logging.root.addFilter(drop)
    try:
        loader.load_and_set(settings)
    finally:
        logging.root.removeFilter(drop)


def _impersonation(user: dict[str, Any]) -> Headers:
    """The client ignores these fields, and so would act with the rights of the credentials' owner."""
    extra = user.get("as-user-extra") or {}
    if not isinstance(extra, dict):
        raise _Unusable("as-user-extra is no mapping", "give it a list of values for each key")
    fields = {
        "Impersonate-User": [user["as"]] if user.get("as") not in (None, "") else [],
        "Impersonate-Uid": [user["as-uid"]] if user.get("as-uid") not in (None, "") else [],
        "Impersonate-Group": user.get("as-groups") or [],
        **{f"Impersonate-Extra-{quote(str(key), safe='')}": values or [] for key, values in extra.items()},
    }
    if not all(isinstance(values, list) and all(isinstance(v, str) for v in values) for values in fields.values()):
        raise _Unusable("an `as` field has the wrong type", "make as and as-uid text, and the others lists of text")
    if any(fields.values()) and not fields["Impersonate-User"]:
        raise _Unusable("it has as-groups, as-uid or as-user-extra without a user", "add `as`")
    return [(name, value) for name, values in fields.items() for value in values]
