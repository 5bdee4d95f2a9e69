"""Draws a timeline as SVG. It is built as a tree, so text from the cluster can only ever be text."""

from xml.etree.ElementTree import Element, SubElement, tostring

from conformance.reporting.lanes import Chart, Lane
from conformance.reporting.results import printable

_WIDTH, _LABELS, _MARGIN, _ROW, _CHARACTER = 1000, 330, 20, 18, 6.2
_COLOURS = {"good": "#b7e4c0", "bad": "#f5a9a9", "waiting": "#fde6a6", "fault": "#d9c2f0", "plain": "#dde3ea"}
_INK, _ALARM = "#1d2733", "#c01616"


def draw(chart: Chart) -> str:
    groups = list(dict.fromkeys(lane.group for lane in chart.lanes))
    height = (len(chart.lanes) + len(groups) + 3) * _ROW
    size = {"width": str(_WIDTH), "height": str(height), "viewBox": f"0 0 {_WIDTH} {height}"}
    svg = Element("svg", size | {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "11"})
    _shape(svg, "rect", width=_WIDTH, height=height, fill="white")
    _draw_axis(svg, chart, height - _ROW)
    top = _ROW
    for group in groups:
        _text(svg, 6, top, group + (" (▼ restart)" if group == "Pods" else "")).set("font-weight", "bold")
        top += _ROW
        for lane in (lane for lane in chart.lanes if lane.group == group):
            _draw_lane(svg, chart, lane, top)
            top += _ROW
    if chart.failed_at is not None:
        x = _x(chart, chart.failed_at)
        _shape(svg, "line", x1=x, x2=x, y1=_ROW, y2=top + 4, stroke=_ALARM, stroke_width=2)
        _text(svg, x, top + 4, "verdict", _ALARM).set("text-anchor", "end")
    return tostring(svg, encoding="unicode")


def _draw_axis(svg: Element, chart: Chart, bottom: int) -> None:
    step = next(each for each in (1, 2, 5, 10, 30, 60, 300, 3600, int(chart.seconds) + 1) if chart.seconds / each <= 12)
    for second in range(0, int(chart.seconds) + 1, step):
        x = _x(chart, second)
        _shape(svg, "line", x1=x, x2=x, y1=_ROW, y2=bottom, stroke="#e3e6ea")
        _text(svg, x, 0, f"{second} s").set("text-anchor", "middle")


def _draw_lane(svg: Element, chart: Chart, lane: Lane, top: int) -> None:
    _text(svg, 16, top, _fitted(lane.name, _LABELS - 16))
    for span in lane.spans:
        left = _x(chart, span.start)
        width = max(_x(chart, span.end) - left, 2)
        bar = _shape(
            svg, "rect", x=left, y=top + 1, width=width, height=_ROW - 2, fill=_COLOURS[span.tone], stroke="white"
        )
        SubElement(bar, "title").text = printable(f"{lane.name}: {span.label}, {span.start:.1f} to {span.end:.1f} s")
        _text(svg, left + 3, top, _fitted(span.label, width - 4))
    for second in lane.restarts:
        _text(svg, _x(chart, second), top - 3, "▼", _ALARM).set("text-anchor", "middle")


def _x(chart: Chart, second: float) -> float:
    return round(_LABELS + (_WIDTH - _LABELS - _MARGIN) * second / chart.seconds, 1)


def _fitted(text: str, width: float) -> str:
    room = int(width / _CHARACTER)
    return text if len(text) <= room else text[: room - 1] + "…" if room > 3 else ""


def _text(svg: Element, x: float, top: float, text: str, colour: str = _INK) -> Element:
    element = _shape(svg, "text", x=x, y=top + _ROW - 5, fill=colour)
    element.text = printable(text)
    return element


def _shape(svg: Element, tag: str, **attributes: object) -> Element:
    return SubElement(svg, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
