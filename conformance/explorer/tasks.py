"""The parts of a campaign. They are the same for every target, so that shards and baselines agree on them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from conformance.errors import UsageError
from conformance.explorer.search import Search
from conformance.explorer.strategies.crashes import explore_crashes
from conformance.explorer.strategies.fields import explore_fields, explore_pairs, explore_switches
from conformance.explorer.strategies.invalid import explore_invalid
from conformance.explorer.strategies.nodes import explore_instances, explore_nodes
from conformance.explorer.strategies.part import Part
from conformance.explorer.strategies.references import explore_references
from conformance.explorer.strategies.sequences import explore_sequences
from conformance.explorer.strategies.variants import explore_variant
from conformance.explorer.trials import Origin, Stage
from conformance.targets.profile import TargetProfile

CHART, VARIANTS = "chart", "variants"
TRIED = "explore/tried/"


@dataclass(frozen=True)
class Generator:
    strategy: str
    explore: Callable[[Search, Part], None]
    parts: int
    awaits_pods: bool = False
    is_random: bool = False  # so that another seed gives other inputs
    is_repeatable: bool = True  # otherwise its steps or their outcomes depend on timing, and `diff` leaves them out


GENERATORS = {
    "fields": Generator("fields", explore_fields, 4),
    "pairs": Generator("fields", explore_pairs, 1, is_random=True),
    "switches": Generator("fields", explore_switches, 1, awaits_pods=True),
    "invalid": Generator("invalid", explore_invalid, 1),
    "references": Generator("references", explore_references, 1, is_random=True),
    "nodes": Generator("nodes", explore_nodes, 2, awaits_pods=True),
    "instances": Generator("nodes", explore_instances, 1, awaits_pods=True),
    "sequences": Generator("sequences", explore_sequences, 2, awaits_pods=True, is_random=True, is_repeatable=False),
    "crashes": Generator("crashes", explore_crashes, 3, awaits_pods=True, is_random=True, is_repeatable=False),
    VARIANTS: Generator(VARIANTS, explore_variant, 1, awaits_pods=True),
}
STRATEGIES = ("fields", CHART, "invalid", "nodes", "references", "sequences", "crashes", VARIANTS)


@dataclass(frozen=True)
class Task:
    generator: str
    stage: Stage
    number: int = 0

    @property
    def id(self) -> str:
        return TRIED + (
            CHART if self.generator == CHART else f"{self.generator}-{self.stage.setup_name}-{self.number + 1}"
        )


def chosen(given: Sequence[str], known: Sequence[str], what: str) -> list[str]:
    """Of the known names, those that an option lists, or else all."""
    names = [name.strip() for text in given for name in text.split(",")]
    for name in (name for name in names if name not in known):
        raise UsageError(f"there is no {what} {name[:40]!r}; use one or more of {', '.join(known)}")
    return [name for name in known if name in names or not names]


def tasks_of(
    profile: TargetProfile,
    strategies: Sequence[str],
    setups: Sequence[str],
    are_named: bool = False,
    origin: Origin | None = None,
) -> list[Task]:
    """Those of one stage are together, since they share a cluster. Only a named variant gets all strategies."""
    calm = json.dumps(profile.cluster.get("calm", {}).get("values", {}), sort_keys=True)

    def of_setup(name: str) -> Iterator[Task]:
        for key, generator in sorted(GENERATORS.items(), key=lambda entry: entry[1].awaits_pods):
            stage = Stage(name, True, calm, origin) if generator.awaits_pods else Stage(name, origin=origin)
            is_due = name in profile.variants if key == VARIANTS else are_named or name not in profile.variants
            if is_due and generator.strategy in strategies:
                yield from (Task(key, stage, number) for number in range(generator.parts))

    return [
        *[Task(CHART, Stage(setups[0]))] * (CHART in strategies),
        *(task for name in setups for task in of_setup(name)),
    ]


def shard_of(tasks: Sequence[Task], number: int, count: int) -> list[Task]:
    """The same part of every setup is in one shard, so that it sees a field together with its peers."""
    groups = list(dict.fromkeys((task.generator, task.number) for task in tasks))
    return [task for task in tasks if groups.index((task.generator, task.number)) % count == number - 1]
