"""Signals that end a command early."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """Makes a CI's SIGTERM end the run as Ctrl-C does. Only the first signal counts, and none stops the report."""

    def __init__(self) -> None:
        self.seen = self._may_raise = False
        for ending in _ENDINGS:
            if signal.getsignal(ending) is not signal.SIG_IGN or ending != signal.SIGHUP:  # respect nohup
                signal.signal(ending, self._interrupt)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._may_raise = True
        with suppress(KeyboardInterrupt):
            yield
        self._may_raise = False

    def _interrupt(self, *_: object) -> None:
        self.seen = True
        if self._may_raise:
            self._may_raise = False
            raise KeyboardInterrupt
