"""Tells when a cluster has done all that it is going to do for now, however busy the machine is."""

import asyncio
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SAMPLE_SECONDS = 0.02
_WORKING = (b"R", b"D")


class Activity:
    def __init__(self) -> None:
        self._last, self._under_way = time.monotonic(), 0

    def note(self) -> None:
        self._last = time.monotonic()

    @contextmanager
    def under_way(self) -> Iterator[None]:
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            self.note()

    async def pause(self, seconds: float) -> None:
        with self.under_way():
            await asyncio.sleep(seconds)

    async def comes_to_rest(self, quiet: float, within: float) -> bool:
        """At rest, nothing has happened for `quiet` seconds, and twice since then no thread wanted the processor."""
        deadline, idle_samples = time.monotonic() + within, 0
        self.note()
        while (now := time.monotonic()) < deadline:
            if self._under_way or now - self._last < quiet / 2:
                idle_samples = 0
            elif not _is_any_thread_working():
                idle_samples += 1
                if idle_samples >= 2 and now - self._last >= quiet:
                    return True
            await asyncio.sleep(_SAMPLE_SECONDS)
        return False


def _is_any_thread_working() -> bool:
    """This /proc shows only the cluster's processes."""
    for process in (name for name in os.listdir("/proc") if name.isdecimal() and name != "1"):
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{process}/task"):
                with open(f"/proc/{process}/task/{thread}/stat", "rb", buffering=0) as stat:
                    if stat.read(200).rpartition(b") ")[2][:1] in _WORKING:
                        return True
    return False
