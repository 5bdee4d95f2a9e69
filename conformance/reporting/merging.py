"""One run from several: the shards of a matrix, or the rounds of `--repeat`."""

import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from conformance.errors import UsageError
from conformance.reporting.allure_results import result_file, write_allure_results
from conformance.reporting.gate import as_recorded
from conformance.reporting.own_files import PICTURE
from conformance.reporting.results import WORST_FIRST, Result, Run, merged_invariants
from conformance.reporting.run_folder import RunFolder

VALUES_DIGEST = "values_digest"
_OF_THE_CLUSTER = (
    *("suite_version", "provider", "kubernetes", "node_image", "architecture", "context", "fast", "real_time", "nodes"),
    *("gpus", "gpu_profile_digest", "gpu_backend", "nvml_mock_digest"),
)


def gathered(folder: RunFolder) -> Run:
    """All that a folder has so far, of one round or of several."""
    rounds = folder.saved_rounds() if folder.is_unfinished else []
    if not rounds:
        return folder.gather()
    runs = [part.gather() for part in rounds]
    for part, run in zip(rounds, runs, strict=True):
        write_allure_results(as_recorded(run), part)
        part.finish()
    merged = merged_rounds(runs)
    copy_evidence(merged, rounds, runs, folder)
    return merged


def merged_shards(folders: Sequence[RunFolder], runs: Sequence[Run]) -> Run:
    """The cases of a missing shard are inconclusive."""
    first, numbers = runs[0], [run.shard.partition("/")[0] for run in runs]
    for folder, run, number in zip(folders, runs, numbers, strict=True):
        if not run.shard:
            raise UsageError(f"{folder.path} is no shard; merge only runs with --shard, or use `compare`")
        if numbers.count(number) > 1:
            raise UsageError(f"the shard {run.shard} is given twice; leave one out")
        for what, differs in _identity(run, runs).items():
            if differs != _identity(first, runs)[what]:
                raise UsageError(f"{folder.path} and {folders[0].path} differ in {what}; merge the shards of one run")
    count = int(first.shard.partition("/")[2])
    absent = ", ".join(f"{number}/{count}" for number in range(1, count + 1) if str(number) not in numbers)
    results = [each for run in runs for each in run.results]
    ran = {each.id for each in results}
    lost = [
        Result(name, level, "inconclusive", f"Its shard is missing; add {absent or 'it'}.")
        for name, level in first.selection.items()
        if name not in ran
    ]
    others = [result for result in results if not (result.is_invariant or result.is_finding)] + _findings(results)
    overridden = sorted({path for run in runs for path in run.target.get("overridden_values", [])})
    target = {key: value for key, value in first.target.items() if key != VALUES_DIGEST}
    target |= {"overridden_values": overridden} if overridden else {}
    return Run(target, first.environment, [*others, *lost, *_invariants(results)], selection=first.selection)


def merged_rounds(runs: Sequence[Run]) -> Run:
    """Each case gets its worst verdict and every step at which it failed, so that a second try hides nothing."""
    results = [result for run in runs for result in run.results]
    by_id = defaultdict(list)
    for result in results:
        by_id[result.id].append(result)
    worst = [min(same, key=lambda result: WORST_FIRST.index(result.verdict)) for same in by_id.values()]
    merged = []
    for result in [*(result for result in worst if not result.is_invariant), *_invariants(results)]:
        same = by_id[result.id]
        rounds = Counter[str](each.verdict for each in same)
        if result.seen_in:  # a part or an offence is absent from the rounds that did not show it
            rounds["passed"] += len(runs) - len(same)
        steps = [*dict.fromkeys(step for each in same for step in each.steps)]
        merged.append(
            replace(result, rounds=dict(+rounds), steps=steps) if result.is_case or result.seen_in else result
        )
    return replace(runs[0], results=merged, gate=None)


def copy_evidence(merged: Run, folders: Sequence[RunFolder], runs: Sequence[Run], to: RunFolder) -> None:
    """For each case, that of the first run with its verdict."""
    to.allure_results.mkdir(exist_ok=True)
    for case in (each for each in merged.results if each.is_case and each.started):
        source = next(
            folder
            for folder, run in zip(folders, runs, strict=True)
            if any((each.id, each.started) == (case.id, case.started) for each in run.results)
        )
        for name, file in source.evidence_of(case.id).items():
            if str(name) != PICTURE:
                (to.evidence(case.id) / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, to.evidence(case.id) / name)
        if (steps := source.allure_results / result_file(case.id)).is_file():
            shutil.copy(steps, to.allure_results)


def _findings(results: Sequence[Result]) -> list[Result]:
    """Several shards may have come upon one. It gets their worst verdict, and all that showed it."""
    by_id = defaultdict(list)
    for finding in (result for result in results if result.is_finding):
        by_id[finding.id].append(finding)
    return [
        replace(
            min(same, key=lambda result: (WORST_FIRST.index(result.verdict), result.level != "required")),
            steps=sorted({step for result in same for step in result.steps}),
        )
        for _, same in sorted(by_id.items())
    ]


def _invariants(results: Sequence[Result]) -> list[Result]:
    invariants = [each for each in results if each.is_invariant]
    return merged_invariants([replace(each, message=each.message.partition("\nIn: ")[0]) for each in invariants])


def _identity(run: Run, runs: Sequence[Run]) -> dict[str, object]:
    """Paths are left out, since each shard may have had a machine of its own."""
    target = run.target
    images = {
        role: image.get("id")
        for role, image in target.get("images", {}).items()
        if image.get("source") != "assembled" or "executables" not in target
    }
    older = {key: value for key, value in target.get("upgrade_from", {}).items() if key != "chart"}
    if older.get("image") in [image.get("id") for image in target.get("images", {}).values()]:
        older.pop("image", None)  # it runs the target's
    flags = next(filter(None, map(_flags, [run, *runs])), None) if VALUES_DIGEST not in target else None
    return {
        "their target": [target.get(key) for key in ("name", "revision", "defects", "stand_ins", "namespace")],
        "their chart": (target.get("chart_digest"), older),
        "their executables or images": (images, target.get("executables"), target.get("checkout_files")),
        "their installation": target.get("running_images"),
        "their chart values": target.get(VALUES_DIGEST),
        "their deadlines": run.environment.get("deadlines"),
        "their --set, --values or --deadline": flags,
        "their clusters": [run.environment.get(key) for key in _OF_THE_CLUSTER],
        "their expected GPUs and nodes": run.environment.get("expected"),
        "their scenarios": (run.selection, run.environment.get("explored")),
        "their number of shards": run.shard.partition("/")[2],
        "their number of rounds": run.environment.get("rounds"),
    }


def _flags(run: Run) -> list[str]:
    """A shard that was saved without its values and deadlines has them only in the commands that repeat its cases."""
    command = next((result.command for result in run.results if result.command), "")
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("--set=", "--deadline="))]
    return [*words[:1], *flags, *(word.rpartition("/")[2] for word in words if word.startswith("--values="))]
