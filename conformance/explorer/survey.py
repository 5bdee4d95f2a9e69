"""What has to be known of a setup before it is searched: that it installs, its noise, and how to switch all on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from conformance.explorer.lab import Lab
from conformance.explorer.search import Harvest, Search
from conformance.explorer.steps import IMAGE_KEYS, edit, edit_spec, value_at
from conformance.explorer.trials import Finding, Stage
from conformance.explorer.values import Leaf, leaves, samples
from conformance.faults.operations import Operation
from conformance.kube.api import Object
from conformance.oracles.observations import address_of
from conformance.oracles.snapshots import differences
from conformance.targets.target import image_values
from conformance.targets.values import nested
from conformance.verdicts import slug
from conformance.yaml_files import merged

_SWITCH_NAMES = ("enabled", "enable")


@dataclass(frozen=True)
class Survey:
    noise: Sequence[str] = ()
    all_on: Sequence[Operation] = ()  # after these steps, every block is switched on that can be
    modes: Sequence[Operation] = ()  # each of these then brings further workloads


def survey(lab: Lab, stage: Stage, known: set[str], save: Callable[[Finding], None]) -> tuple[Survey, Harvest]:
    first = lab.observer_at_baseline(stage).look().snapshot
    lab.close()
    second = lab.observer_at_baseline(stage).look().snapshot
    lab.noise = noise = [address_of(difference) for difference in differences(first, second) if difference.path]
    search = Search(lab, stage, known, save)
    fields = list(leaves(search.schemas[search.kind])) if search.kind else []
    switches = [
        leaf for leaf in fields if leaf.path[-1] in _SWITCH_NAMES and value_at(search.spec, leaf.path) is not True
    ]
    change = _accepted(search, _images(search.spec, fields), [nested(leaf.path, True) for leaf in switches])
    all_on, modes = [edit_spec(search.kind, change)] if change else [], []
    with search.within(*all_on):
        workloads = search.snapshot.workloads.keys()
        for leaf in (leaf for leaf in fields if "enum" in leaf.schema):
            for sample in (sample for sample in samples(leaf, value_at(search.spec, leaf.path)) if sample.value):
                series = search.attempt(mode := edit(search.kind, leaf.path, sample.value)).series
                if series and series.last.snapshot.workloads.keys() - workloads:
                    modes.append(mode)
    search.close()
    return Survey(noise, all_on, modes), search.harvest


def _images(spec: Object, fields: Sequence[Leaf]) -> Object:
    """Every block gets an image that no other has, by which its containers can be told."""
    change, taken = dict[str, object](), set[str]()
    paths = {leaf.path for leaf in fields}
    for block in sorted(
        {path[:-1] for path in paths if all((*path[:-1], key) in paths for key in IMAGE_KEYS)}, key=_rank
    ):
        named = [value_at(spec, (*block, key)) for key in IMAGE_KEYS]
        if block and (not all(named) or json.dumps(named) in taken):
            own = image_values(f"no-stand-in/{slug('.'.join(block))}")
            change = merged(change, nested(block, {key: own[key] for key in IMAGE_KEYS}))
        taken.add(json.dumps(named))
    return change


def _rank(block: tuple[str, ...]) -> tuple[int, int]:
    """Of two blocks with one image, that with the shorter name is likelier to be the one that it is for."""
    return len(block), len("".join(block))


def _accepted(search: Search, base: Object, changes: Sequence[Object]) -> Object:
    """As many of the changes as the target takes together."""
    whole: Object = reduce(merged, changes, base)
    if not changes:
        return whole
    series = search.attempt(edit_spec(search.kind, whole)).series
    if series and not (series.last.snapshot.refusals or series.last.panics):
        return whole
    half = len(changes) // 2
    return _accepted(search, _accepted(search, base, changes[:half]), changes[half:]) if half else base
