"""Tries a chart's values in groups, and narrows a group down only when it shows something."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

from conformance.explorer.chart.helm import USUAL_APIS, Render, value_at
from conformance.explorer.chart.inputs import Assignment, as_assignment, as_values
from conformance.explorer.chart.judge import Judge, blamed_for
from conformance.explorer.chart.routes import Mode
from conformance.explorer.values import token
from conformance.oracles.offences import Offence
from conformance.targets.schemas import Field

_OPTIONAL_APIS = [
    *("monitoring.coreos.com/v1", "monitoring.coreos.com/v1/ServiceMonitor", "cert-manager.io/v1"),
    *("security.openshift.io/v1", "security.openshift.io/v1/SecurityContextConstraints"),
]
_LONGEST_RELEASE = 53


@dataclass(frozen=True)
class ChartFinding:
    offence: Offence
    renders: list[Render]


class Search:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._routes = judge, judge.routes
        self._found: dict[str, ChartFinding] = {}
        self._crashing: set[tuple[Field, str]] = set()  # found in one mode, and so left out in the next
        self.tried: set[Field] = set()

    def explore(self, mode: Mode) -> None:
        if not self._renders(mode.render({})):
            return
        full = self._full(mode)
        self._surroundings(mode, full)
        self._gates(mode, full)
        for group in self._groups(mode, full):
            self._narrow(mode, full, group)
        self._halves(mode, full)

    def _renders(self, render: Render, may_fail: bool = False) -> bool:
        """Judges it and keeps what is new. The failure of a group is not judged, since it is narrowed down first."""
        failed = bool(self._routes.render(render).error)
        for offence in [] if failed and may_fail else self._judge(render):
            first = self._found.setdefault(offence.name, ChartFinding(offence, [render]))
            inputs = tuple(sorted({*first.offence.inputs, *offence.inputs}))
            self._found[offence.name] = replace(first, offence=replace(first.offence, inputs=inputs))
        return not failed

    def _narrow(self, mode: Mode, base: Assignment, group: Assignment) -> Assignment:
        """Returns those that render."""
        group = {path: given for path, given in group.items() if (path, repr(given)) not in self._crashing}
        self.tried |= group.keys()
        if not group or self._renders(mode.render(base | group), may_fail=True):
            return group
        output = self._routes.render(mode.render(base | group))
        if blamed := list(group) if len(group) == 1 else blamed_for(output, list(group))[:1]:
            culprit = {blamed[0]: group[blamed[0]]}
            if not output.is_refusal:
                self._crashing.add((blamed[0], repr(group[blamed[0]])))
                self._note_crash(mode, base, group, culprit)
            return self._narrow(mode, base, {path: given for path, given in group.items() if path not in culprit})
        entries = list(group.items())
        halves = dict(entries[: len(entries) // 2]), dict(entries[len(entries) // 2 :])
        return self._narrow(mode, base, halves[0]) | self._narrow(mode, base, halves[1])

    def _note_crash(self, mode: Mode, base: Assignment, group: Assignment, culprit: Assignment) -> None:
        is_named = bool(blamed_for(self._routes.render(mode.render(base | group)), list(culprit)))
        if is_named:
            self._renders(mode.render(base | group))
        elif self._renders(mode.render(culprit)):
            self._renders(mode.render(base | culprit))

    def _full(self, mode: Mode) -> Assignment:
        """Valid values for all that the markers had, so that every block is switched on."""
        usual = {}
        for path, value in self._routes.values.items():
            if path in mode.markers and value.usual and not (value.is_gate and value.is_switch):
                usual[path] = value.usual.value
        full = self._narrow(mode, {}, usual)
        return full | self._narrow(mode, full, mode.switches)

    def _surroundings(self, mode: Mode, full: Assignment) -> None:
        release = token(("release",))
        self._renders(mode.render(full) | {"namespace": token(("namespace",)), "release": release})
        self._renders(mode.render(full) | {"release": release.ljust(_LONGEST_RELEASE, "x")})
        asked = self._routes.templates.apis
        everything = sorted({*USUAL_APIS, *_OPTIONAL_APIS, *asked})
        for apis in (
            ([], everything, *([api] for api in asked), *([*USUAL_APIS, api] for api in asked)) if asked else ()
        ):
            if len(set(apis)) == len(apis):
                self._renders(mode.render(full) | {"api_versions": apis})

    def _gates(self, mode: Mode, full: Assignment) -> None:
        """One at a time, since each may hide other values."""
        is_first = self._is_first(mode)
        for path, value in self._routes.values.items():
            if value.is_switch and value.is_gate:
                default = bool(value_at(mode.defaults, path))
                self._narrow(mode, full, {path: not full.get(path, default)})
                self._narrow(mode, {}, {path: not default} if is_first else {})
            elif value.choices:
                for choice in value.choices:
                    self._narrow(mode, full, {path: choice})
            if is_first and path not in mode.markers and not (value.is_switch or value.is_mode) and value.usual:
                self._narrow(mode, full, {path: value.usual.value})

    def _groups(self, mode: Mode, full: Assignment) -> Iterator[Assignment]:
        groups: dict[object, Assignment] = defaultdict(dict)
        for path, value in self._routes.values.items():
            choices = 0
            for sample in value.samples:
                is_apart = path not in full and not (value.is_switch or sample.value is None)
                is_gate = value.is_gate and value.is_switch and sample.value is not None
                if is_apart or is_gate or sample.value == full.get(path, ...) or sample.label in value.choices:
                    continue
                if sample.label in ("tricky", "numeric", "number", "null", "empty", "false"):
                    is_sure = sample.is_surely_valid or bool(sample.value)
                    groups[sample.label, is_sure, value.is_gate and not sample.value][path] = sample.value
                else:
                    groups[choices := choices + 1][path] = sample.value
        blocks = {path[:depth] for path in self._routes.values for depth in range(1, len(path))}
        for block in sorted(blocks - self._routes.values.keys()):
            if ".".join(block) not in self._routes.needed_blocks:
                groups["blocks", len(block)][block] = None
        return iter(groups.values())

    def _halves(self, mode: Mode, full: Assignment) -> None:
        """For any two values, one half has the first without the second. That shows a guard on the wrong one."""
        values, combined = self._routes.values, self._routes.templates.combined
        gates = {
            path: given
            for path, given in full.items()
            if values[path].is_gate and (values[path].is_switch or path in combined)
        }
        others = [path for path in full if path not in gates and (path in mode.fields or path in mode.objects)]
        size = next(size for size in range(2, 99) if comb(size, size // 2) >= len(others))
        codes = dict(zip(others, combinations(range(size), size // 2), strict=False))
        tested = [values[path] for path in full if path in self._routes.templates.tested]
        emptied = {value.path: "" for value in tested if value.is_typed and value.default and value.is_text}
        for number in range(size):
            half = gates | {path: full[path] for path in others if number in codes[path]}
            # A guard on a value that is left out still sees its default.
            if not self._renders(mode.render(emptied | half), may_fail=True) or self._is_first(mode):
                self._renders(mode.render(half), may_fail=True)

    def _is_first(self, mode: Mode) -> bool:
        return mode is next(iter(self._routes.modes.values()))

    def findings(self, is_meant: Callable[[str], object]) -> list[ChartFinding]:
        """Those that are meant are not worth shrinking."""
        return [found if is_meant(name) else self._shrunk(found) for name, found in sorted(self._found.items())]

    def _shrunk(self, finding: ChartFinding) -> ChartFinding:
        offence, (render,) = finding.offence, finding.renders
        surroundings = {key: value for key, value in render.items() if key != "values"}
        given = as_assignment(render.get("values", {}), self._routes.values)

        def only(paths: list[Field]) -> Render:
            return surroundings | ({"values": as_values({path: given[path] for path in paths})} if paths else {})

        def shown(paths: list[Field]) -> Offence | None:
            return next((found for found in self._judge(only(paths)) if found.name == offence.name), None)

        text = f"{' '.join(offence.inputs)} {offence.expected}"
        named = [path for path in given if ".".join(path) in text.replace("=", " ").replace(",", " ").split()]
        first = named[:1]
        near = [path for path in given if first and path[0] == first[0][0]]
        gates = [path for path in given if path in self._routes.values and self._routes.values[path].is_gate]
        guesses = ([], first, near, [*first, *gates]) if first else ([], gates)
        paths = _fewest(
            next((guess for guess in guesses if shown(guess)), list(given)), lambda paths: bool(shown(paths))
        )
        final = shown(paths) or offence
        inputs = final.inputs if "fails" in final.subject else offence.inputs
        return ChartFinding(replace(final, inputs=inputs or tuple(".".join(path) for path in paths)), [only(paths)])


def _fewest(paths: list[Field], shows: Callable[[list[Field]], bool], kept: tuple[Field, ...] = ()) -> list[Field]:
    """QuickXplain: it shows with `kept` and `paths`, and not with `kept` alone."""
    if len(paths) < 2:
        return paths
    first, second = paths[: len(paths) // 2], paths[len(paths) // 2 :]
    for half in (first, second):
        if shows([*kept, *half]):
            return _fewest(half, shows, kept)
    needed = _fewest(first, shows, (*kept, *second))
    return [*needed, *_fewest(second, shows, (*kept, *needed))]
