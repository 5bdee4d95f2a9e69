"""The client for a cluster that is somebody's: busy, behind a load balancer, and with credentials that expire."""

import math
import re
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from conformance.errors import UsageError
from conformance.kube.api import Api, ApiError, Kind, Object
from conformance.kube.kubeconfig import Connection, connect
from conformance.kube.rate_limit import RateLimit

if TYPE_CHECKING:
    import urllib3

_QPS, _BURST = 50, 100
_PAGE_SIZE, _RESTARTS_OF_A_LIST = 500, 2
_RENEWAL_SECONDS = 5  # at least, between two runs of a credential plugin
_EARLY_SECONDS = 60  # before credentials expire, they are renewed in the background, so that no watch waits for it
_RELAYED = re.compile(r"/pods/[^/?]+/(log|proxy)\b")


class ManagedApi(Api):
    _connect_timeout = 10  # it tries again

    def __init__(self, context: str, read_only: bool, relay_timeout: float) -> None:
        super().__init__(None, context, read_only, relay_timeout)
        self._context, self._rate = context, RateLimit(_QPS, _BURST)
        self._renewing, self._renewed_at, self._renewal_problem = threading.Lock(), -math.inf, ""

    def get(self, kind: Kind, namespace: str = "", name: str = "") -> Object:
        if name:
            return super().get(kind, namespace, name)
        for _ in range(_RESTARTS_OF_A_LIST):
            try:
                return self._list(kind.path(namespace))
            except ApiError as error:
                if error.status != 410:  # the version that its pages are of has expired
                    raise
        return self._list(kind.path(namespace))

    def execute(self, namespace: str, pod: str, container: str, command: Sequence[str]) -> str:
        self._admitted()
        return super().execute(namespace, pod, container, command)

    def _list(self, path: str) -> Object:
        listing = page = self._json("GET", f"{path}?limit={_PAGE_SIZE}")
        while token := page["metadata"].pop("continue", ""):
            page = self._json("GET", f"{path}?{urlencode({'limit': _PAGE_SIZE, 'continue': token})}")
            listing["items"] += page["items"]
        return listing

    def _send(self, connection: Connection, method: str, path: str, **options: Any) -> "urllib3.BaseHTTPResponse":
        from conformance.kube.retries import UNAVAILABLE, retries

        is_relayed = bool(_RELAYED.search(path))
        options["retries"] = retries(is_relayed, self._rate.wait)
        try:
            try:
                return super()._send(connection := self._admitted(), method, path, **options)
            except ApiError as error:
                if error.status != 401 or self._renewed(connection) is connection:
                    raise
            return super()._send(self._admitted(), method, path, **options)
        except ApiError as error:
            # With status 0, nobody takes the API server's trouble for an answer about the target.
            status = 0 if error.status in UNAVAILABLE and not is_relayed else error.status
            raise ApiError(status, f"{error}{self._advice(status, method, str(error))}") from error

    def _advice(self, status: int, method: str, problem: str) -> str:
        if status == 401:
            return f"; {self._renewal_problem or self._connection.remedy}"
        if "CERTIFICATE_VERIFY_FAILED" in problem:
            return "; check the certificate-authority and tls-server-name of this --context"
        return "; it may have been stored, so it was not sent again" if not status and method != "GET" else ""

    def _admitted(self) -> Connection:
        """Wait for a request's turn, and return the connection for it."""
        self._rate.wait()
        connection = self._connection
        if (left := connection.expires_at - time.time()) <= 0:
            return self._renewed(connection)
        if left < _EARLY_SECONDS and not self._renewing.locked():
            threading.Thread(target=self._renewed, args=(connection,), daemon=True).start()
        return connection

    def _renewed(self, stale: Connection) -> Connection:
        """Loading the kubeconfig again runs its plugin, and finds a new token file or certificate."""
        with self._renewing:
            if self._connection is stale and time.monotonic() - self._renewed_at >= _RENEWAL_SECONDS:
                try:
                    fresh = connect(None, self._context)
                    if (fresh.settings.host, fresh.impersonation) != (stale.settings.host, stale.impersonation):
                        raise UsageError("this --context now has another server or `as`; start the run again")
                    self._connection, self._renewal_problem = fresh, ""
                except UsageError as error:
                    self._renewal_problem = str(error)
                self._renewed_at = time.monotonic()
            return self._connection
