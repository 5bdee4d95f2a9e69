"""`run`."""

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from conformance.cli.bundling import BundleOrder, provenance_of
from conformance.cli.catalog import select, shard_of, with_plan_version
from conformance.cli.dry_run import dry_run
from conformance.cli.interrupts import Interrupts
from conformance.cli.pytest_run import run_pytest
from conformance.cli.results import gate_of
from conformance.cli.status import export_line
from conformance.config.gating import judged_today
from conformance.config.options import EXISTING, GATE_OPTIONS, SIMULATED, Options
from conformance.config.settings import Settings, layers_of
from conformance.errors import UsageError
from conformance.reporting.allure_page import allure_program
from conformance.reporting.merging import gathered
from conformance.reporting.provenance import DATE, require_room_for_provenance, save_provenance
from conformance.reporting.publish import publish
from conformance.reporting.results import Run, gate_line
from conformance.reporting.run_folder import RunFolder, parse_shard
from conformance.reporting.terminal import summary
from conformance.runner.environment import Environment, describe_run, pending_results
from conformance.runner.existing_environment import adopt
from conformance.runner.kept import Kept, require_vacancy, reserve
from conformance.runner.kept_history import start_recording, stop_recording
from conformance.runner.own_environment import OwnEnvironment, prepare
from conformance.runner.placement import Shown, run_fast

_FAST_PER_WORKER = {SIMULATED: 3, "embedded": 1.5}  # as many clusters as keep one core busy


def run(parsed: Namespace) -> int:
    settings, reused = _settings(parsed)
    if settings.options.dry_run:
        return dry_run(settings)
    options, folder = settings.options, RunFolder(settings.out)
    gate, selected = gate_of(options, folder), select(options.scenarios, options.profile or None)
    cases = shard_of(selected, *parse_shard(options.shard)) if options.shard else selected
    workers, rounds = options.workers, options.repeat or 1
    _check_bundle(options)
    bundle = BundleOrder.of(options, folder)
    require_room_for_provenance(folder)
    if not settings.source.is_installed:
        gate.require_same_target(describe_run(settings, None)[0])
    interrupts = Interrupts()
    environment: Environment | None = None
    parts = [folder.round(number) for number in range(1, rounds + 1)] if rounds > 1 else [folder]
    with ExitStack() as resources:
        if parsed.keep or parsed.reuse:  # the run judges its own part
            stop_recording()
            resources.callback(start_recording)
        with interrupts.allowed():
            opening = adopt(settings) if settings.source.is_installed else prepare(settings, reused, cases)
            environment = resources.enter_context(opening)
            settings = environment.settings
            allure_program()
        target, conditions = describe_run(settings, environment)
        conditions[DATE] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        gate = gate if environment else replace(gate, baseline=None)  # interrupted before the target was known
        gate.require_same_target(target)
        shard = (options.shard, {case.id: case.level for case in selected}) if options.shard else ("", {})
        for report in dict.fromkeys([folder, *parts]):
            report.begin(target, conditions, *shard)
            report.expect(pending_results(cases, settings))
        folder.save_gate_options(options.given_of(GATE_OPTIONS))
        provenance = provenance_of(replace(environment, selected=selected), conditions[DATE]) if environment else None
        if provenance:
            save_provenance(folder, provenance)

        def run_cases(where: Environment, shown: Shown) -> None:
            clusters = int(workers * _FAST_PER_WORKER.get(where.provider_name, 1)) if options.fast else workers
            run_pytest(
                where,
                min(clusters, len(where.selected or ())),
                lambda result: judged_today(gate, Run(target, {}, [shown(result)])).results[0],
            )
            if interrupts.seen:  # pytest has caught it
                raise KeyboardInterrupt

        for number, part in enumerate(parts, start=1):
            if environment and cases and not interrupts.seen:
                seed = f"{options.shuffle} {number}" if options.shuffle else ""
                own = replace(environment, settings=replace(settings, out=part.path), selected=cases, shuffle=seed)
                with interrupts.allowed():
                    if isinstance(own, OwnEnvironment) and own.simulation:
                        run_fast(own, run_cases)
                    else:
                        run_cases(replace(own, keeps_failure=parsed.keep), lambda result: result)
    judged = judged_today(gate, gathered(folder))
    if interrupts.seen:
        judged = replace(judged, gate=replace(judged.decision, status="interrupted"))
    judged = publish(folder, judged)
    print(*summary(judged, folder.page), sep="\n")
    if bundle and provenance:
        bundle.write(folder, judged, provenance)
    if (parsed.keep or parsed.reuse) and Kept.load():
        print(f"The cluster is kept until `gpu-conformance down`: {export_line()}")
    print(gate_line(judged))
    return judged.decision.exit_status


def _check_bundle(options: Options) -> None:
    if options.bundle:
        if options.shard:
            raise UsageError("a bundle is about whole profiles; give --bundle to the `report` that merges the shards")
        if not options.profile or options.repeat:
            raise UsageError("a bundle is about one round of whole profiles; add --profile, and leave out --repeat")
        if options.fast or options.provider == SIMULATED:
            raise UsageError("a bundle is evidence from real kubelets; leave out --fast and --provider simulated")


def _settings(parsed: Namespace) -> tuple[Settings, Kept | None]:
    layers = layers_of(parsed)
    options = Options.of(layers)
    if options.provider == EXISTING:
        if parsed.keep or parsed.reuse:
            raise UsageError("--keep and --reuse are for a cluster from `up`; leave them out")
        if not (options.profile or options.scenarios):
            layers[-1]["profile"] = "health"
    if not parsed.reuse:
        layers = with_plan_version(layers, options.scenarios)
    if not (parsed.keep or parsed.reuse):
        return Settings.of(layers), None
    if layers[-1].setdefault("workers", "1") != "1":  # a number in the file gives way, and one in a flag is refused
        raise UsageError("--keep and --reuse work on one cluster; leave out -n")
    if options.fast:
        raise UsageError("--keep and --reuse work on one cluster; leave out --fast, or use --provider simulated")
    if options.repeat not in (None, 1):
        raise UsageError("--keep and --reuse make one round; leave out --repeat")
    reserve()
    if not parsed.reuse:
        require_vacancy()
        return Settings.of(layers), None
    kept = Kept.running()
    if options.provider not in ("auto", kept.handle["provider"]):
        raise UsageError(f"the kept cluster is {kept.handle['provider']}; run `gpu-conformance down` first")
    earlier = Options.of(kept.layers)
    for name, wanted, present in (
        ("node-image", options.node_image, earlier.node_image),
        ("kubernetes", options.kubernetes, earlier.kubernetes),
    ):
        if wanted not in ("", present):
            raise UsageError(f"the kept cluster has another --{name}; run `gpu-conformance down` first")
    return Settings.of([*kept.layers, *layers]), kept
