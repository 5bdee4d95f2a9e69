"""A process that records the kept cluster between commands, so that what is done by hand can be judged."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from conformance.clusters.claims import is_held, wait_for_release
from conformance.clusters.cluster import MAX_NODES
from conformance.clusters.polling import poll
from conformance.clusters.providers import is_alive
from conformance.errors import Inconclusive
from conformance.faults.undo import fault_entry
from conformance.redaction import Redactor
from conformance.reporting.results import Result
from conformance.runner.further_results import judge_invariants
from conformance.runner.kept import Kept, kubeconfig_path
from conformance.runner.recorded_cluster import RecordedCluster
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.timeline import Timeline

_MOST_ENTRIES = 100_000  # about 1 GB
_WANTED, _RECORDING, _QUESTION, _ANSWER = "wanted", "recording", "question", "answer.json"


def start_recording(waits: bool = False) -> None:
    """From now on, in place of any earlier record."""
    stop_recording()
    if (kept := Kept.load()) and kept.shape.machines <= MAX_NODES:
        _folder().mkdir(0o700)
        (_folder() / _WANTED).touch()
        holder, nothing = os.open(_folder(), os.O_RDONLY), subprocess.DEVNULL
        fcntl.flock(holder, fcntl.LOCK_EX)
        streams = {"stdin": nothing, "stdout": nothing, "stderr": nothing}
        command = [sys.executable, "-P", "-m", __name__]
        subprocess.Popen(command, pass_fds=[holder], start_new_session=True, **streams)  # type: ignore[call-overload]
        os.close(holder)
        if waits:
            poll("the recorder", lambda: (_folder() / _RECORDING).exists() or not is_held(_folder()))


def stop_recording() -> None:
    (_folder() / _WANTED).unlink(missing_ok=True)
    wait_for_release(_folder())
    shutil.rmtree(_folder(), ignore_errors=True)


def judge_recording() -> tuple[float, list[Result]]:
    """When the record begins, and the invariants' results."""
    answer = _folder() / _ANSWER
    if is_held(_folder()):
        answer.unlink(missing_ok=True)
        (_folder() / _QUESTION).touch()
        poll("the recorder", lambda: answer.exists() or not is_held(_folder()))
        if answer.exists():
            saved = json.loads(answer.read_text())
            return saved["since"], [Result(**result) for result in saved["results"]]
    start_recording(waits=True)
    remedy = "a new one has begun, so do it again" if is_held(_folder()) else f"keep at most {MAX_NODES} nodes"
    raise Inconclusive(f"there is no record of what has happened on the kept cluster; {remedy}")


def _record() -> None:
    kept, folder = Kept.running(), _folder()
    recorded = RecordedCluster.resumed(kept, Redactor())
    recorder, timeline = recorded.recorder, recorded.view(Deadlines()).timeline
    (folder / _RECORDING).touch()
    while True:
        with recorded.completing(timeline):
            while not (folder / _QUESTION).exists():
                if not ((folder / _WANTED).exists() and is_alive(kept.handle)) or recorder.entries[_MOST_ENTRIES:]:
                    os._exit(0)  # there is nothing to complete
                recorder.stops_within(0.1)
            (folder / _QUESTION).unlink()
        answer = {"since": timeline.entries[0]["time"], "results": [*map(asdict, _judged(timeline, recorder.now()))]}
        (folder / "draft").write_text(json.dumps(answer))
        (folder / "draft").replace(folder / _ANSWER)


def _judged(timeline: Timeline, now: float) -> list[Result]:
    with suppress(Inconclusive):  # the invariants tell of a gap
        _ = timeline.state
    entries = [*timeline.entries, *filter(None, map(fault_entry, timeline.entries)), {"time": now, "type": "end"}]
    results = judge_invariants(entries, Result("the kept cluster", "required", "passed"))
    return [replace(result, message=timeline.redactor.text(result.message), steps=[]) for result in results]


def _folder() -> Path:
    return kubeconfig_path().with_name("history")


if __name__ == "__main__":
    _record()
