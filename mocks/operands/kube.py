"""The Kubernetes API from inside a pod. The official client would triple the size of the images."""

import http.client
import json
import os
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Object = dict[str, Any]
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class KubeError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Kube:
    """One connection, so for one thread at a time."""

    def __init__(self, timeout: float | None = 30) -> None:
        self._connection = http.client.HTTPSConnection(
            os.environ["KUBERNETES_SERVICE_HOST"],
            int(os.environ["KUBERNETES_SERVICE_PORT"]),
            context=ssl.create_default_context(cafile=_ACCOUNT / "ca.crt"),
            timeout=timeout,
        )

    def get(self, path: str) -> Object:
        return self.request("GET", path)

    def find(self, path: str) -> Object | None:
        try:
            return self.get(path)
        except KubeError as error:
            if error.status != 404:
                raise
            return None

    def merge(self, path: str, change: Object) -> Object:
        return self.request("PATCH", path, change, "application/merge-patch+json")

    def watch(self, path: str) -> Iterator[Object]:
        """Yield nothing once it has begun, and then each event."""
        try:
            self._connection.request("GET", f"{path}{'&' if '?' in path else '?'}watch=true", headers=_identity())
            if (response := self._connection.getresponse()).status >= 400:
                raise KubeError(response.status, response.reason)
            yield {}
            yield from map(json.loads, response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise KubeError(0, f"watch {path}: {error}") from error
        finally:
            self._connection.close()

    def request(self, method: str, path: str, body: Object | None = None, media: str = "application/json") -> Object:
        headers = _identity() | {"Content-Type": media}
        try:
            self._connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = self._connection.getresponse()
            content = response.read()  # for a group that it does not serve, the API answers in plain text
            answer: Object = {} if response.status == 404 else json.loads(content)
        except (OSError, ValueError, http.client.HTTPException) as error:
            self._connection.close()
            raise KubeError(0, f"{method} {path}: {error}") from error
        if response.status >= 400:
            raise KubeError(response.status, answer.get("message", response.reason))
        return answer


def _identity() -> dict[str, str]:
    return {"Authorization": "Bearer " + (_ACCOUNT / "token").read_text()}
