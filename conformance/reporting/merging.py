"""One run from several: the shards of a matrix, or the rounds of `--repeat`."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from conformance.errors import UsageError
from conformance.reporting.allure_results import result_file
from conformance.reporting.results import Result, Run, merged_invariants
from conformance.reporting.run_folder import RunFolder

_WORST_FIRST = ("failed", "inconclusive", "skipped", "passed", "not-applicable")
_OF_THE_CLUSTER = ("suite_version", "provider", "kubernetes", "real_time", "gpus", "gpu_backend", "nodes")


def merged_shards(folders: Sequence[RunFolder], runs: Sequence[Run]) -> Run:
    """The cases of a missing shard are inconclusive."""
    first, numbers = runs[0], [run.shard.partition("/")[0] for run in runs]
    for folder, run, number in zip(folders, runs, numbers, strict=True):
        if not run.shard:
            raise UsageError(f"{folder.path} is no shard; merge only runs with --shard, or use `compare`")
        if numbers.count(number) > 1:
            raise UsageError(f"the shard {run.shard} is given twice; leave one out")
        for what, differs in _identity(run).items():
            if differs != _identity(first)[what]:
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
    others = [each for each in results if not each.is_invariant]
    return replace(first, results=[*others, *lost, *_invariants(results)], shard="", notes=[])


def merged_rounds(runs: Sequence[Run]) -> Run:
    """Each case gets its worst verdict, so that a second try hides nothing."""
    results = [each for run in runs for each in run.results]
    merged = []
    for name in dict.fromkeys(each.id for each in results if not each.is_invariant):
        same = [each for each in results if each.id == name]
        worst = min(same, key=lambda each: _WORST_FIRST.index(each.verdict))
        merged.append(replace(worst, rounds=dict(Counter(each.verdict for each in same))) if worst.is_case else worst)
    return replace(runs[0], results=[*merged, *_invariants(results)])


def copy_evidence(merged: Run, folders: Sequence[RunFolder], runs: Sequence[Run], to: RunFolder) -> None:
    """For each case, that of the first run with its verdict."""
    to.allure_results.mkdir(exist_ok=True)
    for case in (each for each in merged.results if each.is_case and each.started):
        source = next(
            folder
            for folder, run in zip(folders, runs, strict=True)
            if any((each.id, each.started) == (case.id, case.started) for each in run.results)
        )
        if source.has_evidence(case.id):
            ignored = shutil.ignore_patterns("timeline.svg")
            shutil.copytree(source.evidence(case.id), to.evidence(case.id), True, ignored, dirs_exist_ok=True)
        if (steps := source.allure_results / result_file(case.id)).is_file():
            shutil.copy(steps, to.allure_results)


def _invariants(results: Sequence[Result]) -> list[Result]:
    invariants = [each for each in results if each.is_invariant]
    return merged_invariants([replace(each, message=each.message.partition("\nIn: ")[0]) for each in invariants])


def _identity(run: Run) -> dict[str, object]:
    images = {
        role: image.get("id")
        for role, image in run.target.get("images", {}).items()
        if image.get("source") != "assembled"
    }
    return {
        "their target": (run.target.get("name"), run.target.get("revision"), run.target.get("defects"), images),
        "their clusters": [run.environment.get(key) for key in _OF_THE_CLUSTER],
        "their scenarios": run.selection,
        "their number of shards": run.shard.partition("/")[2],
    }
