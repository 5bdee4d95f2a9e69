"""A Lease that keeps two runs from disturbing one cluster at once."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from conformance.clusters.existing import RECORDS_NAMESPACE
from conformance.errors import UsageError
from conformance.kube.api import Api, ApiError, Kind, Object
from conformance.programs.cache import announce

_LEASE, _NAMESPACE = Kind("Lease", "coordination.k8s.io/v1", "leases"), Kind("Namespace", "v1", "namespaces")
_NAME = "gpu-conformance"
_RENEWAL_SECONDS, _LIFE_SECONDS = 2, 20


@contextmanager
def locked(api: Api) -> Iterator[None]:
    lease, released = _acquire(api), threading.Event()
    own = {"metadata": {"uid": lease["metadata"]["uid"]}}  # so that another's Lease is neither renewed nor deleted

    def renew() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with suppress(ApiError):
                api.patch(_LEASE, RECORDS_NAMESPACE, _NAME, own | {"spec": {"renewTime": _now()}})

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        released.set()
        with suppress(ApiError):  # then it runs out
            api.delete(_LEASE, RECORDS_NAMESPACE, _NAME, {"preconditions": own["metadata"]})


def _acquire(api: Api) -> Object:
    if held := api.find(_LEASE, RECORDS_NAMESPACE, _NAME):
        _outlast(api, held)
    spec = {"holderIdentity": socket.gethostname(), "leaseDurationSeconds": _LIFE_SECONDS, "renewTime": _now()}
    lease = {"metadata": {"name": _NAME}, "spec": spec}
    try:
        try:
            return api.create(_LEASE, RECORDS_NAMESPACE, lease)
        except ApiError as error:
            if error.status != 404:
                raise
        api.create(_NAMESPACE, "", {"metadata": {"name": RECORDS_NAMESPACE}})
        return api.create(_LEASE, RECORDS_NAMESPACE, lease)
    except ApiError as error:
        if error.status == 409:
            raise UsageError("another run has just begun to disturb this cluster; wait for it") from error
        raise


def _outlast(api: Api, held: Object) -> None:
    """Its holder is gone if it is not renewed. Watching for that needs no agreement between clocks."""
    holder, version = held["spec"].get("holderIdentity"), held["metadata"]["resourceVersion"]
    announce(f"{holder} has locked the cluster; watching for up to {_LIFE_SECONDS} s whether it still runs")
    for _ in range(_LIFE_SECONDS):
        time.sleep(1)
        if (now := api.find(_LEASE, RECORDS_NAMESPACE, _NAME)) is None:
            return
        if now["metadata"]["resourceVersion"] != version:
            raise UsageError(f"a run on {holder} is disturbing this cluster; wait for it, or stop it")
    api.delete(_LEASE, RECORDS_NAMESPACE, _NAME, {"preconditions": {"resourceVersion": version}})


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
