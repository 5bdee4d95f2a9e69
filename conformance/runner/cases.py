"""The `@scenario` decorator. It leaves the marks to the plugin, as importing pytest would slow `list` down."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, get_args

from conformance.clusters.capabilities import Capability
from conformance.targets.schemas import Field
from conformance.targets.setups import CLUSTER_POLICY, DRA_PLUGIN, VALIDATOR, Setup
from conformance.verdicts import Level

Test = TypeVar("Test", bound=Callable[..., None])
Existing = Literal["", "reads", "creates", "disturbs"]
_OF_ONE_CASE = ("level", "upstream", "shares", "needs", "fields", "requires")
_ON_EVERY_NODE = frozenset({DRA_PLUGIN, VALIDATOR})  # programs that no simulated kubelet runs
_NEEDS = {
    "": [Capability.DISPOSABLE],
    "reads": [],
    "creates": [Capability.CREATES_PODS],
    "disturbs": [Capability.WRITES],
}
_ROWS = "gpu_conformance_rows"
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


@dataclass(frozen=True)
class Case:
    id: str
    claim: str
    level: Level
    upstream: str
    profiles: tuple[str, ...]
    setup: Setup
    shares: bool = True
    judges_install: bool = False
    experiment: str = ""  # its file, if it is one
    judges: str = ""
    needs: str = ""
    needs_schemas: bool = False
    existing: Existing = ""
    fields: tuple[Field, ...] = ()  # that the target has to know
    plan: str = ""  # its file, if it is one
    requires: Sequence[Capability] = ()
    prefers: Sequence[Capability] = ()
    module: str = ""  # its Python file, if it is a user's scenario

    def __post_init__(self) -> None:
        if self.level not in get_args(Level):
            raise ValueError(f"{self.level!r} is no level; use required or advisory")

    @property
    def file(self) -> str:
        return self.experiment or self.plan

    @property
    def selector(self) -> str:
        """What `run` takes for it alone."""
        return f"{self.module}::{self.id}" if self.module else self.file or self.id

    @property
    def capabilities(self) -> list[Capability]:
        """Those that it needs of its cluster."""
        usual = _NEEDS[self.existing]
        looks_into_pods = self.experiment or not _ON_EVERY_NODE.isdisjoint([self.needs, self.judges])
        return [*usual, *self.requires, *self.setup.needs, *[Capability.REAL_KUBELETS] * bool(looks_into_pods)]

    @property
    def scenario_id(self) -> str:
        return self.id.partition("/")[0]


def scenario(
    scenario_id: str,
    *,
    setup: Setup = CLUSTER_POLICY,
    cases: Mapping[str, Mapping[str, Any]] | None = None,
    level: Level = "required",
    upstream: str = "",
    profiles: Sequence[str] = (),
    shares: bool = True,
    judges_install: bool = False,
    judges: str = "",
    needs: str = "",
    needs_schemas: bool = False,
    existing: Existing = "",
    requires: Sequence[Capability] = (),
    prefers: Sequence[Capability] = (),
    fields: Sequence[Field] = (),
) -> Callable[[Test], Test]:
    """Make a test a scenario. Its docstring is the claim.

    `cases` maps each case's name to the test's arguments, and to its own `setup`, `level` or `upstream`.
    `shares=False` says that its installation takes long to return to the baseline, so that it runs last on it. With
    `judges_install` it starts right after the chart is installed on a new cluster, instead of once the operands work.
    It is a self-check if the DRA driver's program that it `judges` is a stand-in, and skipped if the one it `needs` is.
    With `needs_schemas` it does not apply to a target whose CRDs describe no fields. With `existing` it is
    for `--provider existing`, which it only reads, creates pods on, or disturbs. It is skipped on a cluster that lacks
    what it `requires`, and `--fast` chooses one that also has what it `prefers`. It does not apply to a target that
    lacks one of the `fields`.
    """
    for name in (scenario_id, *(cases or ())):
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} cannot name a scenario or case; use lower-case words joined by hyphens")

    def decorate(test: Test) -> Test:
        claim = " ".join((test.__doc__ or "").split())

        usual = Case(scenario_id, claim, level, upstream, tuple(profiles), setup, shares, judges_install)
        usual = replace(usual, judges=judges, needs=needs, needs_schemas=needs_schemas, existing=existing)
        usual = replace(usual, requires=tuple(requires), prefers=tuple(prefers), fields=tuple(fields))
        own = set(_OF_ONE_CASE) - inspect.signature(test).parameters.keys() | {"setup"}
        rows = [
            (
                _varied(usual, f"{scenario_id}/{name}", {key: row[key] for key in own & row.keys()}),
                {key: value for key, value in row.items() if key not in own},
            )
            for name, row in (cases or {}).items()
        ]
        setattr(test, _ROWS, rows or [(usual, {})])
        return test

    return decorate


def _varied(usual: Case, case_id: str, own: Mapping[str, Any]) -> Case:
    """A case needs what its scenario needs, too."""
    needs = {key: (*getattr(usual, key), *own.get(key, ())) for key in ("fields", "requires")}
    return replace(usual, id=case_id, **{**own, **needs})


def rows_of(test: object) -> list[tuple[Case, dict[str, Any]]]:
    """Each case of a decorated function, with its arguments."""
    return inspect.getattr_static(test, _ROWS, [])  # type: ignore[no-any-return]


def cases_of(test: object) -> list[Case]:
    return [case for case, _ in rows_of(test)]
