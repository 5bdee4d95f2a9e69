"""Tells a controller when to look again."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from mocks.operands.kube import Kube, KubeError

_RECONNECT_SECONDS = 0.5


class Changes:
    def __init__(self, collections: Iterable[str]) -> None:
        self._seen = threading.Event()
        for collection in collections:
            threading.Thread(target=self._follow, args=(collection,), daemon=True).start()

    def wait(self, seconds: float | None = None) -> None:
        self._seen.wait(seconds)
        self._seen.clear()

    def _follow(self, collection: str) -> None:
        kube = Kube(timeout=None)
        while True:
            with suppress(KubeError):
                for _ in kube.watch(collection):
                    self._seen.set()
            time.sleep(_RECONNECT_SECONDS)
