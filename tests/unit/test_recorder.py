import threading

from conformance.kube.api import NODE, ApiError, Kind
from conformance.redaction import Redactor
from conformance.timeline.recorder import Recorder
from tests.records import stored
from tests.support import wait_until


class ScriptedApi:
    """Answers each watch with the next list of events, and after the last one with silence."""

    def __init__(self, *streams):
        self.streams, self.resumed_from = list(streams), []

    def get(self, kind, namespace):
        return {"metadata": {"resourceVersion": "0"}, "items": []}

    def watch(self, kind, since, namespace):
        self.resumed_from.append(since)
        if not self.streams:
            threading.Event().wait()
        for event in self.streams.pop(0):
            if isinstance(event, Exception):
                raise event
            yield event


def recorded(api, count, kind=NODE):
    recorder = Recorder(api, Redactor())
    recorder.watch([kind])
    wait_until(lambda: len(recorder.entries) >= count)
    return recorder.entries


def test_a_broken_watch_resumes_where_it_was():
    first, second = stored("Node", "a"), stored("Node", "b")
    api = ScriptedApi([{"type": "ADDED", "object": first}, ApiError(0, "reset")], [{"type": "ADDED", "object": second}])
    assert [entry["object"] for entry in recorded(api, 2)] == [first, second]
    assert api.resumed_from[:2] == ["0", first["metadata"]["resourceVersion"]]


def test_an_expired_watch_leaves_a_gap():
    api = ScriptedApi([{"type": "ERROR", "object": {"code": 410, "message": "too old"}}])
    assert [entry["type"] for entry in recorded(api, 1)] == ["gap"]


def test_a_first_watch_that_is_refused_as_too_old_begins_with_a_later_list():
    gone, node = stored("Node", "gone"), stored("Node", "a")
    api = ScriptedApi([ApiError(410, "too old")], [{"type": "ADDED", "object": node}])
    lists = [
        {"metadata": {"resourceVersion": version}, "items": items} for version, items in (("1", [gone]), ("2", []))
    ]
    api.get = lambda *_: lists.pop(0)
    assert [(entry["change"], entry["object"]) for entry in recorded(api, 3)] == [
        ("ADDED", gone),
        ("DELETED", gone),
        ("ADDED", node),
    ]
    assert api.resumed_from[:2] == ["1", "2"]


def test_a_changed_crd_excuses_one_expired_watch():
    kind, old, new = Kind("Thing", "example.com/v1", "things"), stored("Thing", "old"), stored("Thing", "new")
    api = ScriptedApi([{"type": "ADDED", "object": old}, ApiError(410, "too old")], [ApiError(410, "too old")])
    answers = [[], 2, [new], 2]
    api.get = lambda *_: {"metadata": {"resourceVersion": "9", "generation": answers[0]}, "items": answers.pop(0)}
    changes = [entry.get("change", entry["type"]) for entry in recorded(api, 4, kind)]
    assert changes == ["ADDED", "DELETED", "MODIFIED", "gap"]


def test_a_stopped_recorder_lets_go_of_its_stream():
    closed = threading.Event()

    def events():
        try:
            recorder.stop()
            yield {"type": "ADDED", "object": stored("Node", "a")}
        finally:
            closed.set()

    recorder = Recorder(ScriptedApi(events()), Redactor())
    recorder.watch([NODE])
    assert closed.wait(10)
    assert [entry for entry in recorder.entries if entry["type"] == "object"] == []
