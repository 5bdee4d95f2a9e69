"""Judges whether the values of one render arrived where they belong, and as they were given."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from conformance.explorer.chart.helm import Document, Output, scalars, value_at
from conformance.explorer.chart.inputs import NUMERIC, Assignment, Value
from conformance.explorer.chart.manifests import dotted
from conformance.explorer.chart.routes import Mode, Routes
from conformance.explorer.values import TOKEN, Sample
from conformance.oracles.consistency.objects import WORKLOAD_KINDS
from conformance.oracles.offences import Offence
from conformance.targets.schemas import Field

_OF_EVERY_POD = re.compile(
    r"(?i)tolerations|nodeSelector|affinity|priorityClassName|.*pull(Secrets|Policy)|labels|.*securityContext|resources"
)


class Arrivals:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._homes = cache(self._blocks_of_workloads)
        self.is_idle = cache(self._is_idle)

    def offences(self, mode: Mode, given: Assignment, output: Output) -> Iterator[Offence]:
        documents = {document.title: document for document in output.documents}
        resources = {document.kind: document.content.get("spec") for document in reversed(output.documents)}
        closed = self._closed_gates(mode, given)
        for path in sorted(given.keys() & self._routes.values.keys()):
            value = self._routes.values[path]
            sample = value.sample_of(given[path])
            if sample.value in (None, "", [], {}) or sample.label == "other":
                continue
            # A switch or a mode may govern anything, but another value only what stands beside it.
            above = [gate for gate in closed if self._is_a_choice(gate) or path[: len(gate) - 1] == gate[:-1]]
            is_open = all(gate[0] != path[0] or gate == path for gate in above)
            for kind, field in sorted(mode.fields.get(path, ())):
                if isinstance(block := value_at(resources.get(kind), field[:-1]), dict):
                    yield from self._in_field(value, sample, kind, field, block.get(field[-1]), is_open)
            for kind, field in sorted(self._routes.dropped.get(path, ())):
                if kind in resources and sample.value and not _holds(value_at(resources[kind], field), sample.value):
                    yield self._dropped(value, kind, field)
            reached = [documents[title] for title in sorted(mode.objects.get(path, ())) if title in documents]
            for document in reached:
                yield from self._in_object(value, sample, document, not above)
            yield from self._among_workloads(mode, value, sample, documents)
            yield from self._among_containers(mode, value, documents)
            if sample.value is False and path[1:] == ("enabled",):
                yield from self._left_on(mode, value, output)
            if value.origin == "values" and sample.value != value.default and self.is_idle(path):
                expected, seen = f"{value.name}, which values.yaml offers, changes something", "the output is the same"
                yield Offence("effect", f"{value.name} does nothing", expected, seen, inputs=(value.name,))

    def _is_a_choice(self, path: Field) -> bool:
        value = self._routes.values.get(path)
        return not value or value.is_switch or value.is_mode

    def _closed_gates(self, mode: Mode, given: Assignment) -> list[Field]:
        """The gates that stand otherwise than when the routes were learned."""

        def differs(value: Value) -> bool:
            default = value_at(mode.defaults, value.path)
            then, now = mode.markers.get(value.path, default), given.get(value.path, default)
            return bool(then != now if value.is_mode else bool(then) != bool(now))

        gates = [value.path for value in self._routes.values.values() if value.is_gate and differs(value)]
        return [*gates, *(path for path, value in given.items() if value is None and path not in self._routes.values)]

    def _in_field(
        self, value: Value, sample: Sample, kind: str, field: Field, arrived: Any, is_open: bool
    ) -> Iterator[Offence]:
        title, inputs = f"{kind} {dotted(field)}", (value.name,)
        if not (leaf := self._routes.leaves[kind].get(field)) or sample.label == NUMERIC:
            return
        if (owner := self._rightful_source(value.path, kind, field)) and _holds(arrived, sample.value):
            expected, seen = f"{title} comes from {owner}", f"it comes from {value.name}"
            yield Offence("locality", f"{title} takes another value", expected, seen, "required", inputs)
        expected = f"{value.name}={sample.value!r:.200} arrives in {title}"
        effective = leaf.schema.get("default") if arrived is None else arrived
        if _holds(effective, sample.value) or not value.is_typed:
            return
        if arrived is not None and (is_open or not sample.value or sample.label == "tricky"):
            yield Offence("effect", f"{value.name} is altered", expected, f"it is {arrived!r:.200}", inputs=(title,))
        elif is_open and (sample.value or effective or value.default):
            seen = "the field is left out" + f", so it defaults to {effective!r}" * (effective is not None)
            yield Offence("effect", f"{value.name} is lost", expected, seen, inputs=(title,))

    def _rightful_source(self, path: Field, kind: str, field: Field) -> str:
        """The value that is named like the field, if that is another one and does not get there."""
        for other in (field, (*path[:-1], field[-1]), (path[0], *field)):
            gets_there = (kind, field) in self._routes.arriving.get(other, ())
            if other != path and other in self._routes.values and not gets_there:
                return dotted(other)
        is_of_another_block = field[1:] and field[0] not in path and path[1:] == field[1:]
        return dotted(field) if is_of_another_block and field[0] in self._routes.render.target.default_values else ""

    def _dropped(self, value: Value, kind: str, field: Field) -> Offence:
        sourced = {field for found in self._routes.arriving.values() for its_kind, field in found if its_kind == kind}
        depth = next(n for n in range(1, len(field) + 1) if all(other[:n] != field[:n] for other in sourced))
        expected = f"{value.name} arrives in {kind} {dotted(field)}, as the values beside it do"
        subject = f"chart drops {kind} {dotted(field[:depth])}"
        return Offence("agreement", subject, expected, "no value reaches that field", inputs=(value.name,))

    def _in_object(self, value: Value, sample: Sample, document: Document, is_open: bool) -> Iterator[Offence]:
        texts = [text for _, text in scalars(sample.value) if isinstance(text, str) and TOKEN.search(text)]
        texts += sample.tokens
        missing = [text for text in texts if text not in document.text]
        if missing and (is_open or len(missing) < len(texts)) and not value.examples and not value.is_mode:
            expected, seen = f"{value.name} arrives whole in {document.title}", f"{missing[0]!r} is not there"
            yield Offence("effect", f"{value.name} is altered", expected, seen, inputs=(document.title,))

    def _among_workloads(
        self, mode: Mode, value: Value, sample: Sample, documents: dict[str, Document]
    ) -> Iterator[Offence]:
        homes, block = self._homes(mode.name), value.path[0]
        reached = [title for title in homes if title in mode.objects.get(value.path, ()) and title in documents]
        if not reached or not sample.value:
            return
        for title in reached:
            own = (homes[title], *value.path[1:])
            if own[1:] and own != value.path and own in self._routes.values and title not in mode.objects.get(own, ()):
                expected, seen = f"{title} takes {dotted(own)}", f"it takes {value.name}"
                yield Offence("locality", f"{title} takes another value", expected, seen, inputs=(value.name,))
        if _OF_EVERY_POD.fullmatch(value.path[-1]) and not value.path[2:]:
            peers = [title for title, home in homes.items() if home == block or block not in homes.values()]
            if missed := tuple(title for title in peers if title not in reached and title in documents):
                expected, seen = f"{value.name} reaches the peers of {reached[0]}", f"it misses {', '.join(missed)}"
                yield Offence("effect", f"{value.name} misses workloads", expected, seen, inputs=missed)

    def _among_containers(self, mode: Mode, value: Value, documents: dict[str, Document]) -> Iterator[Offence]:
        """A container that takes one value from its neighbour's block."""
        for (title, name), paths in mode.containers.items():
            if value.path in paths and title in documents and value.path[2:]:
                blocks = Counter(path[:-1] for path in paths)
                for block in sorted(block for block in blocks if block[:-1] == value.path[:-2]):
                    own = (*block, value.path[-1])
                    if blocks[block] > blocks[value.path[:-1]] and own in self._routes.values and own not in paths:
                        expected, seen = f"the container {name} takes {dotted(own)}", f"it takes {value.name}"
                        yield Offence("locality", f"{title} takes another value", expected, seen, inputs=(value.name,))

    def _left_on(self, mode: Mode, switch: Value, output: Output) -> Iterator[Offence]:
        """What is made mostly of one block's values goes with that block, or is told that it is off."""
        told = {kind for kind, _ in mode.fields.get(switch.path, ())}
        for document in output.documents:
            sources = [path for path, found in mode.fields.items() if any(kind == document.kind for kind, _ in found)]
            if document.kind in WORKLOAD_KINDS:
                sources = [path for path, titles in mode.objects.items() if document.title in titles]
            is_told = document.kind in told or switch.path in sources
            if not is_told and sum(path[0] == switch.path[0] for path in sources) * 2 > len(sources):
                expected, seen = f"{switch.name}=false switches {document.title} off", "it is rendered all the same"
                yield Offence("effect", f"{switch.name} leaves an object on", expected, seen, inputs=(document.title,))

    def _blocks_of_workloads(self, mode: str) -> dict[str, str]:
        """For each workload, the block that most of its values come from."""
        votes: dict[str, Counter[str]] = {}
        for path, titles in sorted(self._routes.modes[mode].objects.items()):
            for title in sorted(titles):
                if title.split()[0] in WORKLOAD_KINDS and path[1:]:
                    votes.setdefault(title, Counter())[path[0]] += 1
        return {title: blocks.most_common(1)[0][0] for title, blocks in votes.items()}

    def _is_idle(self, path: Field) -> bool:
        routes = self._routes
        if path in routes.arriving or path in routes.dropped or path in routes.templates.combined:
            return False
        for mode in (mode for mode in routes.modes.values() if mode.output.documents):
            now = mode.markers.get(path, value_at(mode.defaults, path))
            value = routes.values[path]
            other = not now if value.is_switch else (value.default or None) if path in mode.markers else value.marker
            for given in {repr(one): one for one in (other, *([None] if now and not value.is_switch else []))}.values():
                if _meaning(routes.render(mode.render(mode.markers | {path: given}))) != _meaning(mode.output):
                    return False
        return True


def _meaning(output: Output) -> object:
    return output.error or [[entry for entry in found.scalars if entry[1] is not None] for found in output.documents]


def _holds(arrived: Any, given: Any) -> bool:
    """A template may add entries of its own, and may quote a number."""
    if isinstance(given, dict):
        return isinstance(arrived, dict) and all(_holds(arrived.get(key), inner) for key, inner in given.items())
    if isinstance(given, list):
        return isinstance(arrived, list) and all(any(_holds(one, entry) for one in arrived) for entry in given)
    return str(arrived) == str(given)
