"""The figures of a run against the number of nodes, as SVG: one panel of bars for each figure."""

import html
from collections import defaultdict
from collections.abc import Sequence

from conformance.reporting.results import Result

_NODES = "Nodes"
_WIDTH, _LABELS, _BARS, _ROW = 640, 110, 440, 22


def plot(results: Sequence[Result]) -> str:
    """Empty if no case measured anything. Of two values at one size, the larger counts."""
    figures: defaultdict[str, dict[float, float]] = defaultdict(dict)
    for measured in (result.measurements for result in results if _NODES in result.measurements):
        for figure in (figure for figure in measured if figure != _NODES):
            figures[figure][measured[_NODES]] = max(measured[figure], figures[figure].get(measured[_NODES], 0))
    shapes, top = [], 0
    for figure, by_size in figures.items():
        shapes.append(f'<text x="8" y="{(top := top + _ROW + 8)}" font-weight="bold">{html.escape(figure)}</text>')
        for nodes, value in sorted(by_size.items()):
            top, length = top + _ROW, round(_BARS * value / (max(by_size.values()) or 1))
            shapes += [
                f'<text x="{_LABELS - 8}" y="{top}" text-anchor="end">{nodes:,g} nodes</text>',
                f'<rect x="{_LABELS}" y="{top - 13}" width="{max(length, 1)}" height="16" fill="#3b75af"/>',
                f'<text x="{_LABELS + length + 6}" y="{top}">{value:,g}</text>',
            ]
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top + _ROW}" font-family="sans-serif"'
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return f'<svg {frame} font-size="13">{paper}{"".join(shapes)}</svg>' if shapes else ""
