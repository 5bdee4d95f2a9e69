"""What all faults share."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import count
from typing import Self

from conformance.clusters.capabilities import Capability, require
from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive
from conformance.faults.arguments import remember_arguments
from conformance.faults.undo import Step, save_record, undo, up_to_date
from conformance.kube.api import Object
from conformance.timeline.checks import Check
from conformance.timeline.timeline import Timeline

_numbers = count()  # unlike an address, the number of a discarded fault is never given to another
OPERATIONS: dict[str, type["Fault"]] = {}


class Fault(ABC):
    needs: tuple[Capability, ...] = ()  # of the cluster
    consent = Capability.WRITES  # that the owner of an existing cluster has to give
    resource_kind = ""  # that the setup has to have
    may_cost_gpus = False  # a sound plugin need not offer them again when it ends
    extra_seconds = 0.0  # on top of the rollout deadline, for the fault to take effect
    reach: Collection[str] | None = None  # the nodes that it disturbs; by default the whole cluster
    suspends: tuple[str, ...] = ()  # globs of INVARIANT/OFFENCE, which a correct target commits under this fault
    _as_operation: Mapping[str, object] = {}

    def __init_subclass__(cls, operation: str = "", **others: object) -> None:
        super().__init_subclass__(**others)
        if operation:
            OPERATIONS[operation] = cls
            remember_arguments(cls, operation)

    def __init__(self, cluster: Cluster, timeline: Timeline, title: str, *undo_steps: Step) -> None:
        """The steps must also heal an `apply` that got only part of the way. Without any, the cluster heals itself."""
        if self.needs:
            require(self.needs, cluster.capabilities)
        self.cluster, self.timeline, self.title, self._steps = cluster, timeline, title, list(undo_steps)
        self._record: Object | None = None
        self._has_ended = False
        self._use = ""  # its id in the timeline, until its end is noted
        self._number = next(_numbers)
        self._unused = timeline.unused_faults
        self._unused[self._number] = title

    @property
    def needs_undoing(self) -> bool:
        return self._record is not None

    @abstractmethod
    def apply(self) -> Check:
        """Break something, and return the check that it took effect."""

    def revert(self) -> None:
        if self._record:
            undo(self.cluster, self._record)
            self._record = None
            self.timeline.catch_up()

    def end(self) -> None:
        """Heal before the block is over."""
        self.__exit__(None)

    def __enter__(self) -> Self:
        self._unused.pop(self._number, None)
        self.cluster.permit(self.title, self.reach, self.consent)
        steps = up_to_date(self.cluster, self._steps)
        self._has_ended, self._use = False, secrets.token_hex(4)
        self._note("begin", undo=steps, suspends=self.suspends, **self._as_operation)
        if steps:
            self._record = save_record(self.cluster, self.title, steps, self.suspends)
        try:
            with self.timeline.step(f"Fault: {self.title}"):
                self.timeline.given(self.apply(), within=self.timeline.deadlines.rollout + self.extra_seconds)
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._has_ended or (self.timeline.keeps_faults and (error_type or self.timeline.has_failed)):
            return
        # A failure to heal must not hide the failure that is already on its way out.
        with suppress(*([Inconclusive] if error_type else [])), self.timeline.step(f"End of fault: {self.title}"):
            self.revert()
            self._has_ended = True
            self._note_end()

    def _note_end(self) -> None:
        if self._use:
            self._note("end")
            self._use = ""

    def _note(self, phase: str, **fields: object) -> None:
        self.timeline.note("fault", phase=phase, id=self._use, name=type(self).__name__, title=self.title, **fields)
