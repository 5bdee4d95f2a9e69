"""Learns where each value of a chart arrives, by rendering it with markers."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from conformance.explorer.chart.helm import Document, Output, Place, Render, Renderer, value_at
from conformance.explorer.chart.inputs import OBJECTS, TEXTS, Assignment, Value, as_values, chart_values
from conformance.explorer.chart.templates import Templates
from conformance.explorer.values import TOKEN, Leaf, leaves
from conformance.targets.profile import TargetProfile
from conformance.targets.schemas import Field
from conformance.targets.target import Target
from conformance.yaml_files import merged

Destination = tuple[str, Field]  # the kind of a custom resource, and a field of its spec


@dataclass
class Mode:
    """What one setup does with the values, when all that can be is switched on."""

    name: str
    defaults: dict[str, object]
    markers: Assignment = dataclasses.field(default_factory=dict)
    switches: Assignment = dataclasses.field(default_factory=dict)  # those that were off
    fields: dict[Field, set[Destination]] = dataclasses.field(default_factory=dict)
    objects: dict[Field, set[str]] = dataclasses.field(default_factory=dict)  # the titles of the built-in objects
    containers: dict[tuple[str, str], set[Field]] = dataclasses.field(default_factory=dict)  # by title and name
    output: Output = dataclasses.field(default_factory=Output)

    def render(self, assignment: Assignment) -> Render:
        return {"setup": self.name} | ({"values": as_values(assignment)} if assignment else {})


class Routes:
    def __init__(self, target: Target, profile: TargetProfile) -> None:
        self.render = Renderer(target)
        self.templates = Templates(target.chart)
        self.schemas = target.schemas
        self.leaves = {kind: {leaf.path: leaf for leaf in leaves(schema)} for kind, schema in self.schemas.items()}
        self.modes = {
            name: Mode(name, merged(target.default_values, values)) for name, values in self.render.setups.items()
        }
        installed = next((mode.defaults for mode in self.modes.values()), {})
        self.values = chart_values(target.default_values, installed, self.templates)
        self.needed_blocks: list[str] = profile.chart.get("needed_blocks", {}).get("values", [])
        self.untried: dict[Field, str] = {}
        self.arriving: dict[Field, set[Destination]] = defaultdict(set)  # each value that arrives, in whichever mode
        self.renaming: set[Field] = set()  # which give the objects other names
        self.dropped: dict[Field, set[Destination]] = defaultdict(set)  # fields that their siblings' way misses
        self._apply(profile)
        usable = [mode for mode in self.modes.values() if not self.render(mode.render({})).error]
        for mode in usable:
            self._probe(mode, list(self.values.values()))
        self._take_schemas()
        expected = list(self._expected(usable))
        added = [self._add(path, self.leaves[kind][field]) for path, (kind, field) in expected]
        for mode in usable:
            self._probe(mode, [value for value in added if value.path not in mode.markers])
            self._probe_alternatives(mode)
        sourced = {destination for destinations in self.arriving.values() for destination in destinations}
        for path, destination in expected:
            if destination not in sourced and any(path in mode.markers for mode in usable):
                if arrived := [mode for mode in usable if _arrives_unmarked(mode, path, destination)]:
                    self.arriving[path].add(destination)
                    for mode in arrived:
                        mode.fields.setdefault(path, set()).add(destination)
                else:
                    self.dropped[path].add(destination)

    def _apply(self, profile: TargetProfile) -> None:
        dependencies = self.render.manifest.get("dependencies") or []
        subcharts = {dependency.get("alias", dependency["name"]) for dependency in dependencies}
        for path, value in list(self.values.items()):
            if path[0] in subcharts:
                self.untried[path] = "it belongs to a subchart"
                del self.values[path]
            elif path[0] in profile.chart.get("left_alone", {}).get("values", []):
                self.untried[path] = profile.chart["left_alone"]["reason"]
                del self.values[path]
            for entry in profile.chart.get("examples", []):
                if any(fnmatchcase(value.name, glob) for glob in entry["values"]):
                    value.examples, value.is_known = entry["examples"], True

    def _accepted(self, mode: Mode, base: Assignment, wanted: Assignment) -> Assignment:
        """As many as render together."""
        if not wanted or not self.render(mode.render(base | wanted)).error:
            return wanted
        if len(wanted) == 1:
            return {}
        entries = list(wanted.items())
        first = self._accepted(mode, base, dict(entries[: len(entries) // 2]))
        return first | self._accepted(mode, base | first, dict(entries[len(entries) // 2 :]))

    def _probe(self, mode: Mode, values: Sequence[Value]) -> None:
        gates = [value for value in values if value.is_gate and value.is_switch]
        plain = [value for value in values if not (value in gates or value.is_mode or value.path in self.renaming)]
        first_mode = next(iter(self.modes.values()))
        wanted = {value.path: value.marker for value in plain}
        if mode is not first_mode and not mode.markers and first_mode.markers:  # spares the same search
            wanted = {path: marker for path, marker in wanted.items() if path in first_mode.markers}
        mode.markers |= self._accepted(mode, mode.markers, wanted)
        for value in plain:
            self._reshape(mode, value)
        self._set_renaming_apart(mode)
        for value in gates:
            before = self.render(mode.render(mode.markers))
            for given in (value.marker, True):
                after = self.render(mode.render(mode.markers | {value.path: given}))
                if not after.error and before.tokens <= after.tokens:
                    mode.markers[value.path] = given
                    mode.switches |= {} if value_at(mode.defaults, value.path) else {value.path: True}
                if not after.error or after.is_refusal:
                    break
        mode.output = self.render(mode.render(mode.markers))
        mode.fields, mode.objects = self._note(mode.output, mode.markers)
        mode.containers = _in_containers(mode.output, mode.markers)

    def _reshape(self, mode: Mode, value: Value) -> None:
        """Charts take pull secrets as names or as Kubernetes' references."""
        if value.schema is TEXTS and value.path[-1].lower().endswith("pullsecrets"):
            documents = self.render(mode.render(mode.markers)).documents
            places = [
                place
                for document in documents
                if document.kind not in self.schemas
                for place in document.tokens.get(value.marker[0], [])
            ]
            if value.path not in mode.markers or any(place[-2] == "imagePullSecrets" for place in places):
                other = replace(value, schema=OBJECTS)
                if self._accepted(mode, mode.markers, {value.path: other.marker}):
                    self.values[value.path], mode.markers[value.path] = other, other.marker

    def _set_renaming_apart(self, mode: Mode) -> None:
        """They are tried one by one, so that objects have their usual names otherwise."""
        while True:
            documents = self.render(mode.render(mode.markers)).documents
            names = [document.name for document in documents if document.kind != "ConfigMap"]
            text = " ".join([*names, *(str(document.metadata.get("namespace")) for document in documents)])
            found = {path for path, marker in mode.markers.items() if isinstance(marker, str) and marker in text}
            if not found:
                return
            self.renaming |= found
            for path in found:
                self.arriving[path] |= set()
                del mode.markers[path]

    def _probe_alternatives(self, mode: Mode) -> None:
        """A value may count only in the absence of another, or with a certain choice."""
        rare = {path: marker for path, marker in mode.markers.items() if self.values[path].origin != "values"}
        others = [rare | mode.switches, rare]
        others += [
            mode.markers | {value.path: choice}
            for value in self.values.values()
            if value.is_mode
            for choice in value.choices
        ]
        for markers in others:
            self._note(self.render(mode.render(markers)), markers)

    def _note(self, output: Output, markers: Assignment) -> tuple[dict[Field, set[Destination]], dict[Field, set[str]]]:
        fields: dict[Field, set[Destination]] = defaultdict(set)
        objects: dict[Field, set[str]] = defaultdict(set)
        owners = _owners(markers)
        for document in output.documents:
            for token in document.tokens.keys() & owners.keys():
                path = owners[token]
                for place in document.tokens[token]:
                    destination = self._destination(document, place)
                    is_an_entry = destination and isinstance(markers[path], str) and destination[1] != place[1:]
                    if destination and not is_an_entry:
                        fields[path].add(destination)
                    else:
                        objects[path].add(document.title)
                    self.arriving[path] |= fields.get(path, set())
        return dict(fields), dict(objects)

    def _destination(self, document: Document, place: Place) -> Destination | None:
        if document.kind not in self.schemas or place[0] != "spec":
            return None
        path: Field = ()
        for key in place[1:]:
            if path in self.leaves[document.kind] or isinstance(key, int) or TOKEN.search(key):
                break
            path += (key,)
        return document.kind, path

    def _take_schemas(self) -> None:
        """A value that becomes a field has that field's schema. One that becomes a block has its fields."""
        for path, destinations in sorted(self.arriving.items()):
            for kind, field in sorted(destinations):
                value = self.values.get(path)
                inner = [leaf for leaf in self.leaves[kind].values() if leaf.path[: len(field)] == field]
                if value and field in self.leaves[kind]:
                    if not value.is_typed and (not value.is_known or _is_alike(value, inner[0])):
                        self.values[path] = replace(value, schema=inner[0].schema, is_known=True, is_typed=True)
                elif inner and not (value and value.is_known):
                    self._expand(path, kind, field, inner)

    def _expand(self, path: Field, kind: str, block: Field, inner: list[Leaf]) -> None:
        self.values.pop(path, None)
        self.arriving.pop(path, None)
        for mode in self.modes.values():
            mode.markers.pop(path, None)
            mode.fields.pop(path, None)
        for leaf in inner:
            value = self._add((*path, *leaf.path[len(block) :]), leaf)
            self.arriving[value.path].add((kind, leaf.path))
            for mode in self.modes.values():
                mode.markers[value.path] = value.marker

    def _add(self, path: Field, leaf: Leaf) -> Value:
        return self.values.setdefault(path, Value(path, leaf.schema, "definition", is_typed=True))

    def _expected(self, modes: list[Mode]) -> Iterator[tuple[Field, Destination]]:
        """For each field that no value is known to reach, the value that would, going by its neighbours."""
        sources: dict[Destination, Counter[Field]] = defaultdict(Counter)
        for path, destinations in sorted(self.arriving.items()):
            for kind, field in sorted(destinations):
                for up in range(1, min(len(path), len(field)) + 1):
                    sources[kind, field[:-up]][path[:-up]] += 1
                    if path[-up] != field[-up]:
                        break
        sourced = {destination for destinations in self.arriving.values() for destination in destinations}
        rendered = [document for mode in modes for document in mode.output.documents]
        for kind, known in self.leaves.items():
            specs = [document.content.get("spec") for document in rendered if document.kind == kind]
            for field, leaf in known.items():
                depth = next((depth for depth in reversed(range(len(field))) if (kind, field[:depth]) in sources), None)
                if (kind, field) in sourced or leaf.is_deprecated or depth is None:
                    continue
                paths = [(*block, *field[depth:]) for block, _ in sources[kind, field[:depth]].most_common()]
                path = next((path for path in paths if path in self.values), paths[0])
                overlaps = (other != path and other[: len(path)] == path[: len(other)] for other in self.values)
                is_fixed = path not in self.values and any(value_at(spec, field) is not None for spec in specs)
                if not (is_fixed or any(overlaps)):
                    yield path, (kind, field)


def _arrives_unmarked(mode: Mode, path: Field, destination: Destination) -> bool:
    """A switch that a template compares with true takes no marker."""
    kind, field = destination
    specs = [document.content.get("spec") for document in mode.output.documents if document.kind == kind]
    return mode.markers.get(path) is True and any(value_at(spec, field) is True for spec in specs)


def _owners(markers: Assignment) -> dict[str, Field]:
    return {token: path for path, marker in markers.items() for token in TOKEN.findall(json.dumps(marker))}


def _in_containers(output: Output, markers: Assignment) -> dict[tuple[str, str], set[Field]]:
    owners, found = _owners(markers), {}
    for document in output.documents:
        containers = value_at(document.content, ("spec", "template", "spec", "containers"))
        for container in containers if isinstance(containers, list) else ():
            paths = {owners[token] for token in TOKEN.findall(repr(container)) if token in owners}
            found[document.title, str(value_at(container, ("name",)))] = paths
    return found


def _is_alike(value: Value, leaf: Leaf) -> bool:
    """Otherwise the template converts it, or passes on the wrong value."""
    is_either = not value.is_collection and "x-kubernetes-int-or-string" in (*leaf.schema, *value.schema)
    return bool(is_either or leaf.schema.get("type") == value.schema.get("type"))
