"""One scenario's part of the recording: read in order, and saved as it is read."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from conformance.timeline.recorder import Recorder
from conformance.timeline.state import Entry, apply_whole

FORMAT = 1


class Record:
    def __init__(self, recorder: Recorder, file: Path) -> None:
        self._recorder = recorder
        self.position, self.state = recorder.present()
        self.state.observations.clear()
        self.saved: list[Entry] = []  # unmasked
        self._path, self._file = file, file.open("w", encoding="utf-8")
        self._known_at_first = recorder.redactor.known
        started = round(recorder.now(), 3)
        self._save({"format": FORMAT, "time": started, "type": "start", "namespace": recorder.namespace})
        for existing in self.state.everything():
            if existing["kind"] != "Event":
                self._save({"time": started, "type": "object", "change": "EXISTING", "object": existing})

    def unread(self) -> Iterator[Entry]:
        """Move `state` through the entries that have arrived, one at a time. A closed record stands still."""
        if self._file.closed:
            return
        end = len(self._recorder.entries)
        while self.position < end:
            entry = self._recorder.entries[self.position]
            self.position += 1
            self._save(entry)
            apply_whole(self.state, entry)
            yield entry
        self._file.flush()

    def close(self) -> None:
        with self._file:
            for entry in self._recorder.entries[self.position :]:
                self._save(entry)
            self._save({"time": round(self._recorder.now(), 3), "type": "end"})
        if self._recorder.redactor.missed_any(self._path.read_text(encoding="utf-8"), self._known_at_first):
            with self._path.open("w", encoding="utf-8") as again:  # a value was in a log before it was in a Secret
                again.writelines(map(self._line, self.saved))

    def _save(self, entry: Entry) -> None:
        self.saved.append(entry)
        if str(self._path) != os.devnull:  # masking takes time
            self._file.write(self._line(entry))

    def _line(self, entry: Entry) -> str:
        return json.dumps(self._recorder.redactor.data(entry), default=repr) + "\n"
