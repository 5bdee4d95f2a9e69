"""`invalid`: what the schema accepts, but cannot work. The heal after each shows that valid input recovers."""

from itertools import combinations

from conformance.explorer.search import Search
from conformance.explorer.steps import edit, edit_spec, value_at
from conformance.explorer.strategies.fields import leaves_of, may_name_an_object
from conformance.explorer.strategies.part import Part
from conformance.explorer.values import samples
from conformance.targets.values import nested
from conformance.yaml_files import merged

_SHARED_PORT = 28_000


def explore_invalid(search: Search, part: Part) -> None:
    fields = [leaf for leaf in leaves_of(search) if not leaf.is_deprecated]
    with search.within(*part.survey.all_on):
        for leaf in (leaf for leaf in fields if part.has(leaf.path[-1])):
            present = value_at(search.spec, leaf.path)
            for sample in samples(leaf, present):
                is_half_of_a_pair = bool(present) and sample.value is None and not sample.is_surely_valid
                if is_half_of_a_pair or may_name_an_object(leaf, sample):
                    search.attempt(edit(search.kind, leaf.path, sample.value))
        ports = [
            leaf for leaf in fields if leaf.path[-1].lower().endswith("port") and leaf.schema.get("type") == "integer"
        ]
        for one, other in combinations(ports, 2) if part.has("port") else ():
            search.attempt(edit_spec(search.kind, merged(*(nested(leaf.path, _SHARED_PORT) for leaf in (one, other)))))
