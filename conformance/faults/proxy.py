"""Faults in the target's way to the API server, which only a simulated cluster has."""

import secrets

from conformance.clusters.capabilities import Capability
from conformance.clusters.simulated.provider import simulation_of
from conformance.errors import Inconclusive
from conformance.faults.fault import Fault
from conformance.faults.undo import end_in_simulation
from conformance.targets.installed.installation import Installation
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_STATUSES = (409, 429, 500, 503)


class _Interference(Fault):
    """`apply` only arms it, so the evidence that it took effect is asked for when it ends."""

    needs = (Capability.API_PROXY,)
    suspends: tuple[str, ...] = ("status-truth/*",)  # the target cannot see, or cannot say

    def __init__(self, operator: Installation, title: str, **how: object) -> None:
        self._key, self._how = secrets.token_hex(4), how
        super().__init__(operator.cluster, operator.timeline, title, end_in_simulation(self._key))

    @property
    def hits(self) -> int:
        """The requests or events that it has met, also once it has ended."""
        return int(simulation_of(self.cluster).command("hits", key=self._key)["hits"])

    def apply(self) -> Check:
        simulation_of(self.cluster).command("interfere", key=self._key, how=self._how)
        return Check("the proxy is armed", lambda _: Finding(True, "it is"))

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        was_in_force = self.needs_undoing
        super().__exit__(error_type)
        if was_in_force and not (error_type or self.timeline.has_failed or self.hits):
            raise Inconclusive(f"The fault never took effect, because nothing fitted it: {self.title}.")


class KilledTarget(_Interference, operation="kill-target"):
    """Kills the target at that one of its next writes, after or before it is stored."""

    def __init__(
        self, operator: Installation, write: int = 1, resource: str = "", name: str = "", stored: bool = True
    ) -> None:
        moment = "after" if stored else "before"
        title = f"the target is killed {moment} its write {_count(write, 'write')}{_about(resource, name)} is stored"
        super().__init__(operator, title, action=f"kill-{moment}", write=write, resource=resource, name=name)


class RefusedWrite(_Interference, operation="refuse-write"):
    """Answers the target's next writes, from that one on, with 409, 429, 500 or 503."""

    def __init__(
        self,
        operator: Installation,
        status: int = 409,
        write: int = 1,
        times: int = 1,
        resource: str = "",
        name: str = "",
    ) -> None:
        if status not in _STATUSES:
            raise ValueError(f"status is {status!r}; make it one of {', '.join(map(str, _STATUSES))}")
        last = _count(write, "write") + _count(times, "times") - 1
        writes = f"write {write}" if times == 1 else f"writes {write} to {last}"
        title = f"the API answers {status} to the target's {writes}{_about(resource, name)}"
        how = {"status": status, "write": write, "times": times, "resource": resource, "name": name}
        super().__init__(operator, title, action="refuse", **how)


class HeldWatch(_Interference, operation="hold-watch"):
    """Holds back the events of the target's watches. They all arrive when the fault ends."""

    def __init__(self, operator: Installation, resource: str = "") -> None:
        title = f"the target's watches{_of(resource)} are held back"
        super().__init__(operator, title, action="hold-watch", resource=resource)


class ApiOutage(_Interference, operation="api-outage"):
    """Ends the target's watches, and answers all its requests with 503."""

    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the target cannot reach the API", action="outage")

    def apply(self) -> Check:
        super().apply()
        source = Source("the requests that met the outage", lambda _: self.hits)

        def look(state: State) -> Finding:
            return Finding(bool(state.observations[source.name]), "it has sent none")

        return Check("a request of the target is refused", look, (source,))


class DroppedWatches(Fault, operation="drop-watches"):
    """Ends the target's watches once, so that it has to begin them again."""

    needs = (Capability.API_PROXY,)

    def __init__(self, operator: Installation, resource: str = "") -> None:
        super().__init__(operator.cluster, operator.timeline, f"the target's watches{_of(resource)} are dropped")
        self._resource, self.hits = resource, 0

    def apply(self) -> Check:
        def drop(_: State) -> int:
            """A target that has just started may have none yet."""
            simulation = simulation_of(self.cluster)
            self.hits = self.hits or simulation.command("drop_watches", resource=self._resource)["dropped"]
            return self.hits

        self.hits = 0
        source = Source("the dropped watches", drop)
        return Check("a watch is dropped", lambda _: Finding(bool(self.hits), "the target has none"), (source,))


def _count(number: int, name: str) -> int:
    if type(number) is not int or number < 1:
        raise ValueError(f"{name} is {number!r}; make it a whole number above 0")
    return number


def _about(resource: str, name: str) -> str:
    return f" to {' '.join(filter(None, [resource, name]))}" if resource or name else ""


def _of(resource: str) -> str:
    return f" of {resource}" if resource else ""
