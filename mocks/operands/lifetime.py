"""Waiting and ending, as PID 1 of a container."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from threading import Event, Thread
from typing import NoReturn


def exit_on_sigterm() -> None:
    """PID 1 ignores signals that it has no handler for. Exiting this way also runs `finally` blocks."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def reloads() -> Iterator[Event]:
    """For each round of a program that reads its configuration again at SIGHUP, the event that ends the round."""
    asked = Event()
    signal.signal(signal.SIGHUP, lambda *_: Thread(target=asked.set).start())  # the interrupted code may hold its lock

    def rounds() -> Iterator[Event]:
        while True:
            asked.clear()
            yield asked

    return rounds()


def wait_for(awaited: str, condition: Callable[[], object]) -> None:
    if not condition():
        print(f"waiting for {awaited}")
        while not condition():
            time.sleep(0.2)


def idle() -> NoReturn:
    while True:
        signal.pause()
