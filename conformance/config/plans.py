"""Plans: a setup and a list of operations, in YAML."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast, get_args

from conformance.clusters.cluster import MAX_NODES
from conformance.clusters.gpu_profile import MAX_GPUS, built_in_profiles
from conformance.clusters.pools import NodePool
from conformance.config.pool_keys import POOL_KEYS
from conformance.errors import UsageError
from conformance.faults.operations import Operation, definition_of
from conformance.targets.named_setups import NAMED_SETUPS
from conformance.targets.setups import Feature, Setup
from conformance.targets.site_objects import checked_object
from conformance.verdicts import Level
from conformance.yaml_files import Document, read_document

FORMAT = 1
MAX_STEPS, MAX_WAIT_SECONDS = 200, 600
Outcome = Literal["ready", "not-ready"]
RELEASE = re.compile(r"v\d+\.\d+\.\d+(-rc\.?\d+)?", re.ASCII)
_KEYS = (
    "format",
    "title",
    "level",
    "upstream",
    "version",
    "setup",
    "nodes",
    "spare-nodes",
    "gpus",
    "pools",
    "gpu-profile",
    "values",
    "objects",
    "steps",
    "finding",
)
_OF_A_FINDING = {"name": str, "awaits-pods": bool, "peers": dict, "renders": list}


@dataclass(frozen=True)
class Heal:
    operation: str = ""  # by default, all
    of: Operation | None = None  # just that of one earlier step


@dataclass(frozen=True)
class Expect:
    outcome: Outcome


@dataclass(frozen=True)
class Wait:
    seconds: float


Step = Operation | Heal | Expect | Wait


@dataclass(frozen=True)
class Plan:
    setup: Setup
    steps: tuple[Step, ...]
    title: str = ""
    level: Level = "required"
    upstream: str = ""
    finding: dict[str, Any] = field(default_factory=dict)  # of the explorer; the plan then judges only that
    version: str = ""  # the GPU Operator's release, unless the options name another target or build

    @property
    def operations(self) -> list[Operation]:
        return [step for step in self.steps if isinstance(step, Operation)]


def is_plan(content: dict[str, Any]) -> bool:
    """Any other file that is run is taken for an experiment."""
    return "method" not in content and bool(content.keys() & {"steps", "setup"})


def read_plan(path: Path) -> Plan:
    document = read_document(path)
    for key in document:
        with _at(path, document, key):
            _one_of(key, _KEYS, "key")
    with _at(path, document, "format"):
        if str(document.get("format", FORMAT)) != str(FORMAT):
            raise UsageError(f"it is not in format {FORMAT}; upgrade gpu-conformance to read it")
    with _at(path, document, "level"):
        level = cast(Level, _one_of(document.get("level", "required"), get_args(Level), "level"))
    setup, steps, finding = _setup(path, document), list[Step](), _finding(path, document)
    with _at(path, document, "steps"):
        if not (isinstance(listed := document.get("steps"), list) and len(listed) <= MAX_STEPS):
            raise UsageError(f"steps must be a list of up to {MAX_STEPS} operations; start each line with a dash")
    for number, written in enumerate(listed):
        with _at(path, document, "steps", number):
            steps.append(_step(written, setup, steps))
    title, upstream = (" ".join(str(document.get(key) or "").split()) for key in ("title", "upstream"))
    setup = replace(setup, has_prometheus=bool(finding))  # as in the explorer's clusters
    title = title or ("" if steps or finding else "The target MUST come to rest with this setup.")
    plan = Plan(setup, tuple(steps), title, level, upstream, finding, _version(path, document))
    with _at(path, document, "steps"):
        if steps and not (plan.operations or finding):
            raise UsageError("no step changes anything; add an operation from `gpu-conformance inject --list`")
    return plan


def saved_steps(steps: Sequence[Step]) -> list[object]:
    """As a plan has them."""

    def saved(step: Step) -> object:
        match step:
            case Heal(of=Operation() as healed):
                return {"heal": next(number for number, other in enumerate(steps, start=1) if other is healed)}
            case Heal(name):
                return {"heal": name} if name else "heal"
            case Expect(outcome):
                return {"expect": outcome}
            case Wait(seconds):
                return {"wait": seconds}
            case _:
                return {step.name: dict(step.parameters)} if step.parameters else step.name

    return list(map(saved, steps))


def _version(path: Path, document: Document) -> str:
    if "version" not in document:
        return ""
    with _at(path, document, "version"):
        if not RELEASE.fullmatch(version := "v" + str(document["version"]).removeprefix("v")):
            raise UsageError("version must be a release of the GPU Operator; write it as `version: v26.7.0`")
    return version


def _finding(path: Path, document: Document) -> dict[str, Any]:
    with _at(path, document, "finding"):
        finding = document.get("finding") or {}
        if finding and not (isinstance(finding, dict) and finding.get("name")):
            raise UsageError("finding must be as `explore` wrote it, with a name; correct it, or leave it out")
    for key, value in finding.items():
        with _at(path, document, "finding", key):
            if not isinstance(value, _OF_A_FINDING[_one_of(key, tuple(_OF_A_FINDING), "key of a finding")]):
                raise UsageError(f"{key} must be as `explore` wrote it; correct it")
    return dict(finding)


def _setup(path: Path, document: Document) -> Setup:
    with _at(path, document, "setup"):
        setup = NAMED_SETUPS[_one_of(document.get("setup", "cluster-policy"), tuple(NAMED_SETUPS), "setup")]
    for key, most in (("nodes", MAX_NODES), ("spare-nodes", MAX_NODES), ("gpus", MAX_GPUS)):
        with _at(path, document, key):
            if str(document.get(key, 1)) not in map(str, range(1, most + 1)):
                raise UsageError(f"{key} must be a number from 1 to {most}; correct it")
    with _at(path, document, "values"):
        if not isinstance(values := document.get("values") or {}, dict):
            raise UsageError("values must be a mapping of chart values; correct it")
    nodes, gpus = (int(document[key]) if key in document else None for key in ("nodes", "gpus"))
    setup = replace(setup, spare_nodes=int(document.get("spare-nodes", setup.spare_nodes)))
    setup = replace(setup, nodes=nodes, gpus=gpus or setup.gpus, pools=_pools(path, document) or setup.pools_for(nodes))
    with _at(path, document, "gpu-profile"):
        if "gpu-profile" in document:
            setup = replace(setup, gpu_profile=_one_of(document["gpu-profile"], built_in_profiles(), "GPU profile"))
    with _at(path, document, "objects"):
        if not isinstance(objects := document.get("objects") or [], list):
            raise UsageError("objects must be a list of manifests; start each with a dash")
        objects = [checked_object(found, f"object {number}") for number, found in enumerate(objects, start=1)]
    with _at(path, document, "pools"):
        if setup.pooled_nodes > (most := nodes + setup.spare_nodes if nodes else MAX_NODES):
            remedy = "leave out `nodes`" if nodes else "lower a count"
            raise UsageError(f"the pools have {setup.pooled_nodes} nodes, and there is room for {most}; {remedy}")
        if setup.pools and not _gpus_by_node(setup):
            raise UsageError("no node has a GPU; add a pool with GPUs")
    return replace(setup.with_values(values).with_objects(objects), follows_site=True)


def _pools(path: Path, document: Document) -> tuple[NodePool, ...]:
    with _at(path, document, "pools"):
        if not isinstance(listed := document.get("pools") or [], list):
            raise UsageError("pools must be a list; start each pool with a dash")
    pools = []
    for number, written in enumerate(listed):
        with _at(path, document, "pools", number):
            if not isinstance(written, dict):
                raise UsageError("a pool is a mapping; write it as `{count: 2, gpus: 4}`")
        parsed = {}
        for key, given in written.items():
            with _at(path, document, "pools", number, key):
                parse = POOL_KEYS[_one_of(key, tuple(POOL_KEYS), "key of a pool")]
                parsed[key.replace("-", "_")] = parse(given)
        pools.append(NodePool(**parsed))
    return tuple(pools)


def _gpus_by_node(setup: Setup) -> list[int]:
    """For each GPU node. Where the options decide, it is the most that they can ask for."""
    usual, nodes = setup.gpus or MAX_GPUS, setup.nodes or setup.pooled_nodes or MAX_NODES
    pooled = [usual if pool.gpus is None else pool.gpus for pool in setup.pools for _ in range(pool.count)]
    return [gpus for gpus in (pooled + [usual] * nodes)[:nodes] if gpus]


def _step(written: object, setup: Setup, earlier: list[Step]) -> Step:
    if isinstance(written, str):
        written = {written: None}
    if not (isinstance(written, dict) and len(written) == 1):
        raise UsageError("a step is `NAME` or `NAME: {PARAMETER: VALUE}`; indent its parameters below its name")
    ((name, given),) = written.items()
    if name == "expect":
        return Expect(cast(Outcome, _one_of(given, get_args(Outcome), "outcome")))
    if name == "wait":
        if type(given) not in (int, float) or not 0 < given <= MAX_WAIT_SECONDS:
            raise UsageError(f"wait takes seconds, up to {MAX_WAIT_SECONDS}; write it as `wait: 10`")
        return Wait(given)
    if name == "heal" and type(given) is int:
        if not (0 < given <= len(earlier) and isinstance(operation := earlier[given - 1], Operation)):
            raise UsageError(f"step {given} is no earlier operation, so it cannot be healed; count the steps from 1")
        return Heal(of=operation)
    if name == "heal":
        healed = definition_of(str(given)).name if given else ""
        if not any(isinstance(step, Operation) and healed in ("", step.name) for step in earlier):
            raise UsageError(f"no earlier step is {healed or 'an operation'}, so there is nothing to heal; move it")
        return Heal(healed)
    definition = definition_of(str(name))
    if not isinstance(given, dict | None):
        raise UsageError(f"the parameters of {definition.name} must be a mapping; it is: {definition.usage}")
    operation = Operation(definition.name, {str(key).replace("-", "_"): value for key, value in (given or {}).items()})
    _require_fit(operation, setup)
    return operation


def _require_fit(operation: Operation, setup: Setup) -> None:
    absent = {feature.kind.name for feature in Feature if feature not in setup.features}
    for kind in absent & {operation.parameters.get("kind"), operation.definition.fault.resource_kind}:
        raise UsageError(f"{operation.name} needs a {kind}, which this setup lacks; choose another setup")
    for key, count in (("node", len(_gpus_by_node(setup))), ("gpu", min(_gpus_by_node(setup)))):
        if (operation.parameters.get(key) or 0) not in range(count):
            raise UsageError(f"there is no {key} {operation.parameters[key]}; count from 0, or raise `{key}s`")


def _one_of(given: object, choices: tuple[str, ...], what: str) -> str:
    if given not in choices:
        close = difflib.get_close_matches(str(given)[:80], choices, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"use one of {', '.join(choices)}"
        raise UsageError(f"there is no {what} {given!r:.80}; {remedy}")
    return str(given)


@contextmanager
def _at(path: Path, document: Document, *place: object) -> Iterator[None]:
    """Add the file and the line to a complaint."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{document.place_of(path, *place)}: {error}") from error
