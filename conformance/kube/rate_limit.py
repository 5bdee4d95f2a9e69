"""A token bucket for the requests of all threads."""

import math
import threading
import time


class RateLimit:
    def __init__(self, qps: float, burst: int) -> None:
        self._interval, self._credit = 1 / qps, (burst - 1) / qps
        self._turn = -math.inf
        self._lock = threading.Lock()

    def wait(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = self._turn = max(self._turn + self._interval, now - self._credit)
        if turn > now:
            time.sleep(turn - now)
