"""Waiting for a cluster that is still starting, and so has no timeline yet."""

import time
from collections.abc import Callable
from typing import TypeVar

from conformance.errors import Inconclusive
from conformance.kube.api import ApiError

T = TypeVar("T")


def poll(awaited: str, read: Callable[[], T | None], seconds: float = 90) -> T:
    """Return the first true value of `read`. API errors mean "not yet"; any other error ends the wait."""
    deadline, refusal = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if value := read():
                return value
        except ApiError as error:
            refusal = f" (last error: {error})"
        time.sleep(0.1)
    raise Inconclusive(f"waited {seconds:.0f} s for {awaited}{refusal}")
