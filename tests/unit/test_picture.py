from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from conformance.reporting.lanes import after_setup, chart_of, read_timeline, since, unchanging
from conformance.reporting.picture import draw
from tests.records import changed, container, driver_resource, pod


def fault(at, phase, title="broken"):
    return {"time": at, "type": "fault", "phase": phase, "name": "Fault", "title": title}


def step(at, title):
    return {"time": at, "type": "step", "title": title}


def test_the_picture_begins_after_the_setup_numbers_the_steps_and_folds_what_stands_still():
    entries = [
        step(0, "Install"),
        changed(pod("a", container(ready=False), app="calm"), 1),
        changed(pod("a", container(), app="calm"), 2),
        changed(pod("b", container(ready=False, exit_code=1), app="crashed"), 2),
        changed(driver_resource("ready"), 3),
        {"time": 10, "type": "pace"},
        step(10, "Fault: no Secret"),
        changed(driver_resource("ready", "no Secret"), 11),
        step(15, "Within 5 s: it is notReady"),
        {"time": 20, "type": "failure"},
    ]
    chart = since(chart_of(entries), after_setup(entries))
    assert (chart.steps, chart.failed_at) == ([(0, "Fault: no Secret"), (5, "Within 5 s: it is notReady")], 10)
    assert [lane.name for lane in unchanging(chart)] == ["NVIDIADriver", "calm @ node"]
    texts = [element.text for element in ElementTree.fromstring(draw(chart)).findall("{*}text")]
    assert {"1", "2", "Fault: no Secret", "NVIDIADriver state", "crashed @ node"} <= set(texts)
    assert "calm @ node" not in texts and texts[-1].startswith("Unchanged (2)")


def test_an_installation_that_never_got_ready_is_drawn_from_its_start():
    assert after_setup([step(3, "Install"), {"time": 9, "type": "failure"}, {"time": 10, "type": "pace"}]) == 3


def test_lanes_show_faults_conditions_generations_and_restarts():
    chart = chart_of(
        [
            changed(driver_resource("ready"), 0),
            changed(pod("a", container()), 0),
            fault(2, "begin"),
            changed(driver_resource("ready", "no Secret"), 3),
            changed(pod("a", container(ready=False, exit_code=1)), 4),
            changed(pod("a", container(run="second", restarts=1)), 5),
            fault(6, "end"),
            {"time": 10, "type": "end"},
        ]
    )
    assert {lane.name: [(span.start, span.end, span.label) for span in lane.spans] for lane in chart.lanes} == {
        "broken": [(2, 6, "Fault")],
        "NVIDIADriver state": [(0, 10, "ready")],
        "NVIDIADriver condition": [(0, 3, "Ready"), (3, 10, "Error: ReconcileFailed")],
        "NVIDIADriver": [(0, 10, "generation 1")],
        "operand @ node": [(0, 4, "ready"), (4, 5, "crashed"), (5, 10, "ready")],
    }
    assert chart.lanes[-1].restarts == [5]


def test_a_clean_exit_is_not_drawn_as_a_crash():
    (lane,) = chart_of([changed(pod("a", container(ready=False, exit_code=0)))]).lanes
    assert lane.spans[0].label == "exited"


def test_a_timeline_cut_off_mid_line_still_reads(tmp_path):
    (tmp_path / "cut").write_text('{"time": 1, "type": "start"}\n{"time": 2, "ty')
    assert read_timeline(tmp_path / "cut") == [{"time": 1, "type": "start"}]


@given(st.text(st.characters()) | st.just("</text><script>alert(1)</script>"))
def test_any_text_stays_text(title):
    svg = ElementTree.fromstring(draw(chart_of([fault(0, "begin", title), step(0, title)])))
    assert {element.tag.rpartition("}")[2] for element in svg.iter()} == {"svg", "rect", "line", "text", "title"}
