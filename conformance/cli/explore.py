"""`explore`."""

import re
import time
from argparse import Namespace
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance.cli.catalog import select, with_plan_version
from conformance.cli.interrupts import Interrupts
from conformance.cli.results import gate_of
from conformance.clusters.simulated.provider import SimulatedProvider
from conformance.config.flags import as_flags
from conformance.config.gating import judged_today
from conformance.config.layers import is_plan_or_experiment
from conformance.config.options import EXISTING, GATE_OPTIONS, Options
from conformance.config.settings import Settings, layers_of
from conformance.errors import UsageError
from conformance.explorer.campaign import Campaign, pending_result
from conformance.explorer.saving import Saver
from conformance.explorer.tasks import CHART, STRATEGIES, chosen, shard_of, tasks_of
from conformance.explorer.trials import Origin
from conformance.explorer.workers import Pool, Worker
from conformance.programs.cache import announce
from conformance.reporting.allure_page import allure_program
from conformance.reporting.merging import gathered
from conformance.reporting.publish import publish
from conformance.reporting.results import gate_line, printable
from conformance.reporting.run_folder import RunFolder, parse_shard
from conformance.reporting.terminal import summary
from conformance.runner.environment import describe_run
from conformance.runner.own_environment import OwnEnvironment, prepare, provider_for
from conformance.targets.profile import profile_of
from conformance.targets.target import DRA_DRIVER

_UNITS = {"s": 1, "m": 60, "h": 3600}
_SIMULATED_PER_WORKER = 2  # each waits for about half of its time
_SIMULATED_INSTALL = "install=90"  # seconds; with simulated pods, a target that needs longer is not going to work


def explore(parsed: Namespace) -> int:
    settings, origin = Settings.of(with_plan_version(layers_of(parsed), [*filter(None, [parsed.plan])])), None
    options, folder = settings.options, RunFolder(settings.out)
    if options.provider == EXISTING:
        raise UsageError("explore starts clusters of its own; leave out --provider existing")
    until, gate = time.monotonic() + seconds_in(options.budget), gate_of(options, folder)
    gate.require_same_target(describe_run(settings, None)[0])
    profile = profile_of(settings.source.main_role == DRA_DRIVER)
    strategies = chosen(options.strategy, STRATEGIES, "strategy")
    setups = chosen(options.setup, [*profile.cluster["setups"], *profile.variants], "setup")
    if parsed.plan:
        origin = _origin(parsed.plan, settings)
        setups = chosen([origin.keys["setup"]], setups, "setup")
        strategies = [name for name in strategies if name != CHART or options.strategy]  # a plan does not change it
    selected = tasks_of(profile, strategies, setups, bool(options.setup or origin), origin)
    tasks = shard_of(selected, *parse_shard(options.shard)) if options.shard else selected
    around = [f"--from={parsed.plan}"] * bool(origin)
    command = settings.command_line(["explore", *around, f"--seed={options.seed}", *as_flags(options)])
    pending = {task.id: pending_result(task, settings.source.is_self_check, command) for task in tasks}
    interrupts, environment, coverage = Interrupts(), None, ""
    with ExitStack() as resources:
        with interrupts.allowed():
            searching = replace(options, provider=SimulatedProvider.name, node_image="", kubernetes="")
            searching = replace(searching, deadline=(_SIMULATED_INSTALL, *options.deadline))
            environment = resources.enter_context(prepare(replace(settings, options=searching)))
            real = _with_real_kubelets(environment, settings, resources)
            allure_program()
        target, conditions = describe_run(settings, environment)
        gate = gate if environment else replace(gate, baseline=None)  # interrupted before the target was known
        conditions |= {"explored": {"strategies": strategies, "seed": options.seed, "budget": options.budget}}
        folder.begin(target, conditions, options.shard, {task.id: "required" for task in selected if options.shard})
        folder.expect([*pending.values()])
        folder.save_gate_options(options.given_of(GATE_OPTIONS))
        if environment and not interrupts.seen:
            say = partial(_say, settings)
            say(f"Exploring {settings.source.name} in {len(tasks)} parts: {', '.join(strategies)}")
            saver = Saver(environment, settings, real.provider.name if real else "")
            worker = Worker(environment, real, saver)
            with (
                closing(Pool(worker, options.workers * _SIMULATED_PER_WORKER)) as pool,
                closing(Pool(worker, options.workers)) as confirming,
            ):
                campaign = Campaign(environment, pool, saver, pending, confirming if real else None, say)
                with interrupts.allowed():
                    campaign.run(tasks, options.seed, until)
            part = f"-{options.shard.replace('/', '-of-')}" if options.shard else ""
            coverage = saver.save_coverage(f"explore/coverage{part}", campaign.coverage(tasks))
    judged = judged_today(gate, gathered(folder))
    if interrupts.seen:
        judged = replace(judged, gate=replace(judged.decision, status="interrupted"))
    judged = publish(folder, judged)
    print(*summary(judged, folder.page), *coverage.splitlines(), gate_line(judged), sep="\n")
    return judged.decision.exit_status


def _origin(selector: str, settings: Settings) -> Origin:
    if not (is_plan_or_experiment(selector) and (file := select([selector])[0].plan)):
        raise UsageError(f"--from {selector} is no plan; give a YAML file such as `gpu-conformance import` writes")
    if settings.options.setup:
        raise UsageError("the plan in --from has its own setup; leave out --setup")
    origin = Origin.read(Path(file))
    settings.redactor.learn_values(origin.setup.own_values)
    settings.redactor.learn(origin.keys.get("objects") or [])
    return origin


def seconds_in(budget: str) -> float:
    if not re.fullmatch(r"(\d{1,6}(\.\d{1,3})?[hms])*", text := budget.replace(" ", "").lower(), re.ASCII):
        raise UsageError(f"--budget {budget[:40]!r} is no time; write it as 2h, 45m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)([hms])", text))


def _with_real_kubelets(simulated: OwnEnvironment, settings: Settings, resources: ExitStack) -> OwnEnvironment | None:
    """`--provider` says where findings are confirmed."""
    options: Options = settings.options
    if options.provider == SimulatedProvider.name:
        return None
    try:
        provider = provider_for(options)
    except UsageError as problem:
        if options.provider != "auto":
            raise
        announce(f"findings will stay unconfirmed, since there are no real kubelets: {problem}")
        return None
    resources.enter_context(provider.opened())
    return replace(simulated, settings=settings, provider=provider)


def _say(settings: Settings, line: str) -> None:
    print(printable(settings.redactor.text(line)), flush=True)
