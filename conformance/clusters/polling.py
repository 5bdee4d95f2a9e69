"""Waiting for a cluster that is still starting, and so has no timeline yet."""

import time
from collections.abc import Callable
from typing import TypeVar

from conformance.errors import Inconclusive
from conformance.kube.api import ApiError

T = TypeVar("T")
_LOOKS = 3  # at the signs of progress, within the time that is allowed
_MOST_EXTENSION = 20  # times that time


def poll(
    awaited: str, read: Callable[[], T | None], seconds: float = 90, signs: Callable[[], set[str]] | None = None
) -> T:
    """Return the first true value of `read`. API errors mean "not yet"; any other error ends the wait.

    The time begins again whenever there are new `signs` of progress.
    """
    started, refusal, seen = time.monotonic(), "", set[str]()
    deadline, next_look = started + seconds, started + seconds / _LOOKS
    while (now := time.monotonic()) < min(deadline, started + _MOST_EXTENSION * seconds):
        try:
            if value := read():
                return value
        except ApiError as error:
            refusal = f" (last error: {error})"
        if signs and (now := time.monotonic()) >= next_look:
            if new := signs() - seen:
                seen, deadline = seen | new, now + seconds
            next_look = now + seconds / _LOOKS
        time.sleep(0.1)
    remedy = "; on a slow machine, raise --deadline start=SECONDS" * bool(signs)
    raise Inconclusive(f"waited {now - started:.0f} s for {awaited}{refusal}{remedy}")
