"""`variants`: a short search around each further setup, such as MIG or OpenShift."""

from itertools import pairwise

from conformance.explorer.search import Search
from conformance.explorer.steps import edit, restart, value_at
from conformance.explorer.strategies.fields import is_a_switch, leaves_of
from conformance.explorer.strategies.nodes import relabel
from conformance.explorer.strategies.part import Part
from conformance.explorer.values import samples


def explore_variant(search: Search, part: Part) -> None:
    """A restart; each switch that the setup has set; and its node labels, each followed by the next."""
    search.attempt(restart())
    own_values = search.stage.named_setup.own_values
    for leaf in (leaf for leaf in leaves_of(search) if is_a_switch(leaf)):
        if (present := value_at(own_values, leaf.path)) is not None:
            for sample in (sample for sample in samples(leaf, present) if sample.value not in (None, "")):
                search.attempt(edit(search.kind, leaf.path, sample.value))
    changes = search.profile.variants[search.stage.setup_name]
    for one, other in pairwise([*changes, *changes[:1]]):
        search.attempt(relabel(one), *[relabel(other)] * (other != one), restart())
