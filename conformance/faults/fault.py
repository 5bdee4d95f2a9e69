"""What all faults share."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, Self

from conformance.errors import Inconclusive
from conformance.timeline.checks import Check
from conformance.timeline.timeline import Timeline


class Fault(ABC):
    extra_seconds = 0.0  # on top of the rollout deadline, for the fault to take effect

    def __init__(self, timeline: Timeline, title: str, **undo: Any) -> None:
        """`undo` is what someone would need to revert the fault by hand. It is saved before anything changes."""
        self.timeline, self.title, self._undo = timeline, title, undo

    @abstractmethod
    def apply(self) -> Check:
        """Break something, and return the check that it took effect."""

    @abstractmethod
    def revert(self) -> None:
        """Heal. This must be safe to repeat, and after an `apply` that got only part of the way."""

    def __enter__(self) -> Self:
        self.timeline.note("fault", phase="begin", name=type(self).__name__, title=self.title, undo=self._undo)
        _ = self.timeline.state  # reading the record saves it
        try:
            with self.timeline.step(f"Fault: {self.title}"):
                self.timeline.given(self.apply(), within=self.timeline.deadlines.rollout + self.extra_seconds)
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # A failure to heal must not hide the failure that is already on its way out.
        with suppress(*([Inconclusive] if error_type else [])), self.timeline.step(f"End of fault: {self.title}"):
            self.revert()
            self.timeline.note("fault", phase="end", name=type(self).__name__, title=self.title)
