"""What the objects of a replay amount to, kept up to date so that a change costs the same in a cluster of any size."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

Row = tuple[Any, ...]


class Index:
    """Rows, sorted under keys. Each comes from one source, such as an object, which replaces all of its own at once."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, list[Row]] = defaultdict(list)
        self._by_source: dict[Hashable, list[tuple[str, Row]]] = {}

    def __getitem__(self, key: str) -> Sequence[Row]:
        return self._rows.get(key, ())

    def put(self, source: Hashable, rows: Iterable[tuple[str, Row]]) -> list[str]:
        """Return the keys whose rows may have changed."""
        old, new = self._by_source.pop(source, []), list(rows)
        if new:
            self._by_source[source] = new
        if old == new:
            return []
        for key, row in old:
            del self._rows[key][bisect_left(self._rows[key], row)]
        for key, row in new:
            insort(self._rows[key], row)
        return list(dict.fromkeys(key for key, _ in old + new))
