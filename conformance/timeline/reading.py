"""Reads a saved timeline. That of a large cluster has hundreds of megabytes, and most of them repeat."""

import gc
import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from conformance.timeline.state import Entry

_SPEC, _STATUS = b', "spec": ', b', "status": {'  # inside a string, the quotes would be escaped
_GAP = secrets.token_hex(8)


def read_timeline(file: Path) -> list[Entry]:
    """The entries of a timeline, up to the line at which its writer may have died."""
    with file.open("rb", buffering=2**20) as lines:
        return parse_timeline(lines)


def parse_timeline(lines: Iterable[bytes]) -> list[Entry]:
    """Objects with equal specs share one, so change none of them."""
    from pydantic_core import from_json  # it shares repeated strings, which halves both time and memory

    specs: dict[bytes, Any] = {}

    def parse(line: bytes) -> Any:
        begin, end = line.find(_SPEC) + len(_SPEC), line.rfind(_STATUS)
        with suppress(ValueError, LookupError, TypeError):
            if not len(_SPEC) <= begin < end:
                return from_json(line)
            text, entry = line[begin:end], from_json(b'%s"%s"%s' % (line[:begin], _GAP.encode(), line[end:]))
            if entry["object"]["spec"] == _GAP:
                entry["object"]["spec"] = specs.get(text) or specs.setdefault(text, from_json(text))
                return entry
        return json.loads(line.decode(errors="replace"))

    entries = []
    with collector_paused(), suppress(ValueError):
        for line in lines:
            entries.append(parse(line))
    return entries


@contextmanager
def collector_paused() -> Iterator[None]:
    """Entries have no cycles, and searching millions of them for one takes longer than reading or judging them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # with the next line, this makes everything old without a search
        gc.unfreeze()
        if was_enabled:
            gc.enable()
