"""One share of a strategy's work."""

import random
import zlib
from dataclasses import dataclass

from conformance.explorer.survey import Survey


@dataclass(frozen=True)
class Part:
    survey: Survey
    number: int  # from 0
    count: int
    seed: str

    def has(self, name: str) -> bool:
        """Things of one name are in one part, so that a shard sees a field together with its peers."""
        return zlib.crc32(name.encode()) % self.count == self.number

    @property
    def random(self) -> random.Random:
        return random.Random(f"{self.seed} {self.number}")
