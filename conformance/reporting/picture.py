"""Draws a timeline as SVG. It is built as a tree, so text from the cluster can only ever be text."""

from xml.etree.ElementTree import Element, SubElement, tostring

from conformance.reporting.lanes import Chart, Lane, unchanging
from conformance.reporting.results import printable

_WIDTH, _LABELS, _MARGIN, _ROW, _CHARACTER = 1000, 330, 20, 18, 6.2
_COLOURS = {"good": "#b7e4c0", "bad": "#f5a9a9", "waiting": "#fde6a6", "fault": "#d9c2f0", "plain": "#dde3ea"}
_INK, _FAINT, _ALARM, _STEP = "#1d2733", "#66717e", "#c01616", "#1f5fbf"
_MARK, _LISTED_STEPS = 32, 16


def draw(chart: Chart) -> str:
    folded = unchanging(chart)
    lanes = [lane for lane in chart.lanes if lane not in folded]
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "11"})
    paper = _shape(svg, "rect", width=_WIDTH, fill="white")
    groups = list(dict.fromkeys(lane.group for lane in lanes))
    bottom = (len(lanes) + len(groups) + 2) * _ROW
    _draw_axis(svg, chart, bottom)
    top = 2 * _ROW
    for group in groups:
        _heading(svg, top, group + (" (▼ restart)" if group == "Pods" else ""))
        top += _ROW
        for lane in (lane for lane in lanes if lane.group == group):
            _draw_lane(svg, chart, lane, top)
            top += _ROW
    if chart.failed_at is not None:
        x = _x(chart, chart.failed_at)
        _shape(svg, "line", x1=x, x2=x, y1=2 * _ROW, y2=top + 4, stroke=_ALARM, stroke_width=2)
        _text(svg, x, top + 2, "verdict", _ALARM).set("text-anchor", "end")
    height = str(_draw_folded(svg, folded, _draw_steps(svg, chart, bottom)) + 6)
    paper.set("height", height)
    svg.attrib |= {"width": str(_WIDTH), "height": height, "viewBox": f"0 0 {_WIDTH} {height}"}
    return tostring(svg, encoding="unicode")


def _draw_steps(svg: Element, chart: Chart, bottom: int) -> int:
    """Numbers on the axis, and their titles below the lanes. Return where those end."""
    numbered = [*enumerate(chart.steps, start=1)]
    failing = max((n for n, (at, _) in numbered if chart.failed_at is not None and at <= chart.failed_at), default=0)
    marks: dict[float, list[int]] = {}  # steps that begin close together share one
    for number, (second, _) in numbered:
        x, last = _x(chart, second), max(marks, default=-_WIDTH)
        marks.setdefault(last if x - last < _MARK else x, []).append(number)
    for x, numbers in marks.items():
        _shape(svg, "line", x1=x, x2=x, y1=2 * _ROW, y2=bottom, stroke=_STEP, stroke_dasharray="2 3")
        words = str(numbers[0]) + f"-{numbers[-1]}" * bool(numbers[1:])
        _text(svg, x, _ROW, words, _STEP).attrib |= {"text-anchor": "middle", "font-weight": "bold"}
    if numbered:
        _heading(svg, _ROW, "Steps")
    first = max(min(failing - _LISTED_STEPS + 2, len(numbered) - _LISTED_STEPS), 0)
    top = bottom + _ROW
    for number, (second, title) in numbered[first : first + _LISTED_STEPS]:
        _text(svg, 26, top, str(number), _STEP).attrib |= {"text-anchor": "end", "font-weight": "bold"}
        _text(svg, 74, top, f"{second:.1f} s", _FAINT).set("text-anchor", "end")
        _text(svg, 84, top, _fitted(title, _WIDTH - 84), _ALARM if number == failing else _INK)
        top += _ROW - 3
    return top


def _draw_folded(svg: Element, folded: list[Lane], top: int) -> int:
    if not folded:
        return top
    names = [f"{lane.name}: {lane.spans[0].label}" for lane in folded if lane.spans]
    line = _text(svg, 6, top + 4, _fitted(f"Unchanged ({len(names)}): {', '.join(names)}", _WIDTH), _FAINT)
    SubElement(line, "title").text = printable("\n".join(names))
    return top + _ROW + 4


def _heading(svg: Element, top: int, text: str) -> None:
    _text(svg, 6, top, text).set("font-weight", "bold")


def _draw_axis(svg: Element, chart: Chart, bottom: int) -> None:
    step = next(each for each in (1, 2, 5, 10, 30, 60, 300, 3600, int(chart.seconds) + 1) if chart.seconds / each <= 12)
    for second in range(0, int(chart.seconds) + 1, step):
        x = _x(chart, second)
        _shape(svg, "line", x1=x, x2=x, y1=2 * _ROW, y2=bottom, stroke="#e3e6ea")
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
