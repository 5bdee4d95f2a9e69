"""Playing a plan, and judging the target by it."""

import json
from contextlib import suppress
from functools import reduce
from operator import or_
from pathlib import Path

from conformance.config.plans import Expect, Heal, Plan, Step, Wait, read_plan
from conformance.errors import Inconclusive
from conformance.faults.operations import InForce
from conformance.oracles.convergence import await_reaction, converges, given_convergence
from conformance.oracles.inventory import equals, inventory_of
from conformance.runner.cases import Case
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.rollouts import ALL_PODS_ARE_READY, ALL_RESOURCES_ARE_READY
from conformance.timeline.checks import Check
from conformance.verdicts import slug


def plan_case(file: Path) -> Case:
    plan = read_plan(file)
    claim = (
        f"After {', '.join(operation.name for operation in plan.operations)}, the target MUST return to where it was."
    )
    name = slug(file.stem.lower())
    return Case(f"plan/{name}", plan.title or claim, plan.level, plan.upstream, (), plan.setup, plan=str(file))


def judge_plan(operator: Installation, plan: Plan) -> None:
    """Once all is healed the target must converge, and equal the fresh install."""
    timeline, in_force = operator.timeline, InForce(operator)
    timeline.redactor.learn_values(plan.setup.own_values)
    timeline.redactor.learn(json.loads(plan.setup.objects))
    given_convergence(operator)
    fresh = inventory_of(timeline.state)
    try:
        for step in plan.steps:
            _take(step, in_force)
    except BaseException:
        with suppress(Inconclusive):  # a failure to heal must not hide this one
            in_force.heal()
        raise
    in_force.heal()
    converges(operator, offering_gpus=not any(step.definition.fault.may_cost_gpus for step in plan.operations))
    timeline.eventually(equals(fresh, "the cluster equals the fresh install"), timeline.deadlines.status)


def play_plan(operator: Installation, plan: Plan) -> None:
    """Without judging. What it does not heal stays in force."""
    in_force = InForce(operator)
    for step in plan.steps:
        if isinstance(step, Expect):
            operator.timeline.reaches(_expected(step, operator), operator.timeline.deadlines.reaction)
        else:
            _take(step, in_force)


def _take(step: Step, in_force: InForce) -> None:
    operator, timeline = in_force.operator, in_force.operator.timeline
    match step:
        case Expect("ready"):
            converges(operator, offering_gpus=False)
        case Expect():
            timeline.eventually(_expected(step, operator), timeline.deadlines.retry)
        case Wait(seconds):
            timeline.wait(seconds)
        case Heal(name, only):
            in_force.heal(name, only)
            await_reaction(operator)
        case _:
            in_force.apply(step)
            await_reaction(operator)


def _expected(step: Expect, operator: Installation) -> Check:
    if step.outcome == "ready":
        return ALL_RESOURCES_ARE_READY & ALL_PODS_ARE_READY
    not_ready = [resource.is_not_ready for resource in operator.resources] or [~ALL_PODS_ARE_READY]
    return reduce(or_, not_ready).named("the target says that it is not ready")
