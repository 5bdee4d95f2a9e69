"""What the proxy has been told to do to the target's requests."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal

from conformance.clusters.simulated.requests import ApiRequest

Action = Literal["kill-before", "kill-after", "refuse", "hold-watch", "outage"]


@dataclass
class Interference:
    action: Action
    resource: str = ""  # a plural; by default any
    name: str = ""
    write: int = 1  # the first that it hits, among those that fit and are not known to change nothing
    times: int = 1
    status: int = 503
    hits: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    _writes: int = 0

    def is_about(self, request: ApiRequest) -> bool:
        return self.resource in ("", request.resource) and self.name in ("", request.name)

    def takes(self, request: ApiRequest, may_store: bool) -> bool:
        if self.action != "outage":
            if self.action == "hold-watch" or not (may_store and self.is_about(request)) or request.is_routine:
                return False
            self._writes += 1
            if not self.write <= self._writes < self.write + self.times:
                return False
        self.hits += 1
        return True
