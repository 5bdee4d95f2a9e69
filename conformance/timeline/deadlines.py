"""The one table of waits, in seconds. `--deadline NAME=SECONDS` overrides an entry."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from conformance.clusters.cluster import START_SECONDS
from conformance.errors import UsageError

_MAX_SECONDS = 86_400


@dataclass(frozen=True)
class Deadlines:
    install: float = 240  # from installing the chart to working operands
    rollout: float = 180  # from an accepted change, or a healed fault, to working operands
    upgrade: float = 360  # for a driver upgrade on all nodes
    reaction: float = 30  # for a controller to notice a change
    retry: float = 45  # for a controller to try again by itself
    status: float = 10  # for `state` to catch up with the conditions
    restart: float = 25  # on top of what a liveness probe and the kubelet's back-off need
    quiet: float = 6  # without a change before inputs count as quiet
    settle: float = 3  # without a change before an idle controller counts as done
    steady: float = 6  # for which something has to stay true, where no probe sets the time
    gate: float = 12  # for which a gated pod has to stay gated
    reuse: float = 10  # without progress towards its baseline before an installation is replaced
    scenario: float = 3600  # for a whole scenario, its set-up included
    start: float = START_SECONDS  # without progress before a cluster that is starting is given up

    @classmethod
    def parse(cls, overrides: Sequence[str], real_time: bool = False) -> "Deadlines":
        names = [field.name for field in fields(cls)]
        chosen = (
            {"install": 2 * cls.install, "rollout": 2 * cls.rollout, "upgrade": 5 * cls.upgrade} if real_time else {}
        )
        for override in overrides:
            name, _, seconds = override.partition("=")
            if name not in names:
                raise UsageError(f"--deadline {override!r} names no deadline; use one of {', '.join(names)}")
            if not (seconds.isascii() and seconds.replace(".", "", 1).isdigit() and 0 < float(seconds) <= _MAX_SECONDS):
                raise UsageError(f"--deadline {override!r} needs seconds up to {_MAX_SECONDS}, as in {name}=60")
            chosen[name] = float(seconds)
        return cls(**chosen)
