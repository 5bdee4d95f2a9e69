"""`fields`: every leaf of a resource's schema with its block switched on, every optional block, and the switches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

from conformance.explorer.coverage import Covered
from conformance.explorer.search import Outcome, Search
from conformance.explorer.steps import IMAGE_KEYS, Step, create, edit, edit_spec, undo, value_at
from conformance.explorer.strategies.part import Part
from conformance.explorer.trials import Finding
from conformance.explorer.values import TOKEN, Leaf, Sample, leaves, samples, token
from conformance.faults.operations import Operation
from conformance.kube.api import Object
from conformance.oracles.effect import arrivals, places_of
from conformance.oracles.observations import Series
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import kind_in
from conformance.targets.schemas import Field
from conformance.targets.values import nested
from conformance.verdicts import slug
from conformance.yaml_files import merged

_ROWS, _SWITCHES_IN_A_ROW = 10, 8


def explore_fields(search: Search, part: Part) -> None:
    survey, all_leaves = part.survey, leaves_of(search)
    own = [leaf for leaf in all_leaves if part.has(leaf.path[-1])]
    tried: dict[Field, list[Outcome]] = {leaf.path: [] for leaf in own}

    def idle() -> list[Leaf]:
        return [leaf for leaf in own if not (_excuse(search, leaf) or any(one.has_effect for one in tried[leaf.path]))]

    with search.within(*survey.all_on):
        for leaf in own:
            tried[leaf.path] += _try(search, leaf, every_sample=not _excuse(search, leaf))
        _try_peers_together(search, [leaf for leaf in own if any(one.has_effect for one in tried[leaf.path])])
        for leaf in idle():
            if siblings := _siblings(search, leaf, all_leaves):
                with search.within(*siblings):
                    tried[leaf.path] += _try(search, leaf)
        for mode in survey.modes:
            if remaining := idle():
                with search.within(mode):
                    for leaf in remaining:
                        tried[leaf.path] += _try_again(search, leaf)
        _try_blocks(search, part)
    for leaf in idle() if survey.all_on else ():
        tried[leaf.path] += _try_again(search, leaf)
    for leaf in own:
        _conclude(search, leaf, tried[leaf.path])


def explore_switches(search: Search, part: Part) -> None:
    """With the other fields as the chart has them, and with pods. What they leave must equal a new resource."""
    switching_off = defaultdict(list)  # by depth, since a block that is off hides what is inside it
    for leaf in (leaf for leaf in leaves_of(search) if is_a_switch(leaf) and not _excuse(search, leaf)):
        present = value_at(search.spec, leaf.path)
        for sample in (
            sample for sample in samples(leaf, present) if sample.value or (sample.value is False and present)
        ):
            series = search.attempt(edit(search.kind, leaf.path, sample.value)).series
            if series and sample.value is False and series.changes and not series.last.snapshot.refusals:
                switching_off[len(leaf.path)].append(nested(leaf.path, False))
    for name in (title.partition(" ")[2] for title in [*search.snapshot.specs] if kind_in(title) == search.kind):
        for changes in switching_off.values():
            deletion = Operation("delete-object", {"kind": search.kind, "name": name})
            search.attempt(edit_spec(search.kind, reduce(merged, changes)), deletion, undo(deletion))


def explore_pairs(search: Search, part: Part) -> None:
    """A row of several switches tries all their pairs at once. Shrinking finds the pair."""
    chance, switches = part.random, [leaf for leaf in leaves_of(search) if is_a_switch(leaf)]
    for context in ((), part.survey.all_on):
        with search.within(*context):
            options = {leaf.path: samples(leaf, value_at(search.spec, leaf.path)) for leaf in switches}
            for _ in range(_ROWS if len(switches) > 1 else 0):
                row = chance.sample(switches, min(_SWITCHES_IN_A_ROW, len(switches)))
                changes = [
                    nested(leaf.path, chance.choice(options[leaf.path]).value) for leaf in row if options[leaf.path]
                ]
                search.attempt(edit_spec(search.kind, reduce(merged, changes, {})))


def leaves_of(search: Search) -> list[Leaf]:
    return list(leaves(search.schemas[search.kind])) if search.kind else []


def may_name_an_object(leaf: Leaf, sample: Sample) -> bool:
    return isinstance(sample.value, str) and bool(TOKEN.fullmatch(sample.value)) and leaf.path[-1] not in IMAGE_KEYS


def objects_named(name: str) -> list[Operation]:
    content = {token((name,), "key"): token((name,), "value")}
    return [create("v1", "ConfigMap", name, data=content), create("v1", "Secret", name, stringData=content)]


def _try_again(search: Search, leaf: Leaf) -> list[Outcome]:
    """In another context. Where the first sample arrives, the others are worth trying too."""
    outcomes = _try(search, leaf)
    return outcomes + _try(search, leaf, every_sample=True) if any(one.has_effect for one in outcomes) else outcomes


def _try(search: Search, leaf: Leaf, every_sample: bool = False) -> list[Outcome]:
    present, outcomes = value_at(search.spec, leaf.path), []
    wanted = [sample for sample in samples(leaf, present) if sample.is_surely_valid or sample.value]
    if leaf.schema.get("type") == "boolean" and present is None:  # one of the two is the default
        first = search.attempt(edit(search.kind, leaf.path, True))
        if first.has_effect:
            return [first]
        return [search.attempt(edit(search.kind, leaf.path, True), edit(search.kind, leaf.path, False))]
    for sample in wanted if every_sample or "enum" in leaf.schema else wanted[:1]:
        if (sample.value in ([], {}) and not present) or (sample.value is None and leaf.path[-1] == "enabled"):
            continue  # Go reads the first as it reads none, and the blocks are tried without their switches
        objects = objects_named(sample.value) if may_name_an_object(leaf, sample) else []
        outcome = search.attempt(*objects, edit(search.kind, leaf.path, sample.value), unjudged=len(objects))
        outcomes.append(outcome)
        if (series := outcome.series) and (taken := series.single_edit) and taken.value and outcome.has_effect:
            witness = Finding(Offence("effect", "", "", ""), search.stage, outcome.steps)
            if places := places_of(series):
                search.harvest.reached.setdefault(taken.name, (places, witness))
    if every_sample and leaf.path[-1] == "env" and (series := outcomes[0].series if outcomes else None):
        _try_overrides(search, leaf, series)
    return outcomes


def _try_peers_together(search: Search, effective: Sequence[Leaf]) -> None:
    """Blocks that share a pod have to share its lists."""
    by_name: defaultdict[str, list[Object]] = defaultdict(list)
    for leaf in effective:
        usable = (sample for sample in samples(leaf, value_at(search.spec, leaf.path)) if sample.is_surely_valid)
        by_name[leaf.path[-1]] += [nested(leaf.path, sample.value) for sample in usable if sample.tokens][:1]
    for changes in (changes for changes in by_name.values() if changes[1:]):
        search.attempt(edit_spec(search.kind, reduce(merged, changes)))


def _try_overrides(search: Search, leaf: Leaf, with_new_variables: Series) -> None:
    """New values for the variables that the target sets itself, in the containers that new variables reach."""
    present, names = value_at(search.spec, leaf.path) or [], set[str]()
    for change in (change for change in arrivals(with_new_variables) if "env" in change.path):
        container = change.path[: change.path.index("env") + 1]
        made = search.snapshot.objects[change.title].leaves
        names |= {path[-2].strip("[]") for path in made if path[:-2] == container and path[-1] == "value"}
    if names := names - {variable["name"] for variable in present}:
        overrides = [{"name": name, "value": token(leaf.path, name)} for name in sorted(names)]
        search.attempt(edit(search.kind, leaf.path, [*present, *overrides]))


def _siblings(search: Search, leaf: Leaf, all_leaves: Sequence[Leaf]) -> list[Step]:
    """Steps that set the other fields of a small block, which this one may depend on."""
    others = [other for other in all_leaves if other.path[:-1] == leaf.path[:-1] and other is not leaf]
    if not leaf.path[1:] or any(other.path[-1] in IMAGE_KEYS for other in others):
        return []
    steps, change = list[Step](), dict[str, object]()
    for other in others:
        if (present := value_at(search.spec, other.path)) or other.is_deprecated:
            continue
        for sample in [sample for sample in samples(other, present) if sample.value][:1]:
            steps += objects_named(sample.value) if may_name_an_object(other, sample) else []
            change = merged(change, nested(other.path, sample.value))
    return [*steps, edit_spec(search.kind, change)] if change else []


def _try_blocks(search: Search, part: Part) -> None:
    """Each optional block: absent, and there but empty."""
    for path, schema, is_required in _blocks(search.schemas.get(search.kind, {})):
        if part.has(path[-1]):
            present = value_at(search.spec, path)
            if present is not None and not is_required:
                search.attempt(edit(search.kind, path, None))
            if present != {} and not schema.get("required"):
                search.attempt(edit(search.kind, path, dict.fromkeys(present or ())))


def _blocks(schema: Object, above: Field = ()) -> Iterator[tuple[Field, Object, bool]]:
    ends = {leaf.path[0] for leaf in leaves(schema) if len(leaf.path) == 1}
    for key, inner in schema.get("properties", {}).items():
        if key not in ends:
            yield (*above, key), inner, key in schema.get("required", ())
            yield from _blocks(inner, (*above, key))


def _excuse(search: Search, leaf: Leaf) -> str:
    name = ".".join((search.kind, *leaf.path))
    return "It is deprecated." if leaf.is_deprecated else search.profile.why_meant(f"effect/{slug(name)}")


def _conclude(search: Search, leaf: Leaf, outcomes: Sequence[Outcome]) -> None:
    name = ".".join((search.kind, *leaf.path))
    if any(outcome.has_effect for outcome in outcomes):
        search.cover(Covered("field", name, "effect"))
    elif any(outcome.series for outcome in outcomes):
        search.cover(Covered("field", name, "no-effect", _excuse(search, leaf)))
        idle = [outcome.without_effect for outcome in outcomes if outcome.without_effect]
        if idle and not _excuse(search, leaf):
            search.report(min(idle, key=lambda finding: finding.offence.level != "required"))
    else:
        reason = next((outcome.problem for outcome in outcomes), "No other value fits its schema.")
        search.cover(Covered("field", name, "not-tried", reason))


def is_a_switch(leaf: Leaf) -> bool:
    return leaf.schema.get("type") == "boolean" or "enum" in leaf.schema
