"""The node of the pod, as its managers follow and label it."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from conformance.gpus.pauses import DEPLOY, Pause
from mocks.operands.kube import Kube, KubeError, Object
from mocks.operands.lifetime import wait_for


def required(variable: str) -> str:
    return os.environ.get(variable) or sys.exit(f"{variable} is not set")


class OwnNode:
    """Each request has a connection of its own, since an idle one may have been closed."""

    def __init__(self, namespace: str = "", updates: bool = False) -> None:
        """The operands are in that namespace. With `updates` it replaces the node instead of patching it."""
        self.name, self.namespace, self._updates = required("NODE_NAME"), namespace, updates
        self._path = f"/api/v1/nodes/{self.name}"

    def get(self) -> Object:
        return Kube().get(self._path)

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.get()["metadata"]["labels"])

    def patch(self, change: Object) -> None:
        Kube().merge(self._path, change)

    def label(self, labels: Mapping[str, str]) -> None:
        if not self._updates:
            return self.patch({"metadata": {"labels": labels}})
        node = self.get()
        node["metadata"]["labels"] |= labels
        try:
            Kube().request("PUT", self._path, node)
        except KubeError as error:
            if error.status != 409:
                raise
            self.label(labels)
        return None

    def values_of(self, label: str) -> Iterator[str]:
        """The present one, and then each new one. Like an informer, it outlasts any refusal."""
        last, path = None, f"/api/v1/nodes?fieldSelector=metadata.name={self.name}"
        while True:
            try:
                Kube().get(path)
                for event in Kube(timeout=None).watch(path):
                    if event.get("type") in ("ADDED", "MODIFIED"):
                        value = event["object"]["metadata"]["labels"].get(label, "")
                        if value != last:
                            yield (last := value)
            except KubeError as error:
                print(error)
            time.sleep(1)

    def pods(self, everywhere: bool = False) -> list[Object]:
        scope = "" if everywhere else f"namespaces/{self.namespace}/"
        return list(Kube().get(f"/api/v1/{scope}pods?fieldSelector=spec.nodeName={self.name}")["items"])

    def pause(self, pause: Pause) -> None:
        """Return once the pods of those operands are gone."""
        if labels := pause.begun(self.labels):
            self.label(labels)
            everywhere = f"{DEPLOY}client" in labels  # anyone's pods may select that one

            def are_gone() -> bool:
                return not any(labels.keys() & pod["spec"].get("nodeSelector", {}) for pod in self.pods(everywhere))

            wait_for("the operands to leave", are_gone)

    def resume(self, *pauses: Pause) -> None:
        present = self.labels
        if labels := {key: value for pause in pauses for key, value in pause.ended(present).items()}:
            self.label(labels)

    @contextmanager
    def pausing(self, pause: Pause) -> Iterator[None]:
        try:
            self.pause(pause)
            yield
        finally:
            self.resume(pause)
