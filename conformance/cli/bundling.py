"""`--bundle`, `--about` and `--anonymize`, for `run` and `report`."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from conformance.cli.catalog import OTHER_NAMES, all_cases, profiles_of
from conformance.cli.verify import judged_again
from conformance.clusters.gpu_profile import GpuProfile
from conformance.config.flags import as_flags
from conformance.config.options import SIMULATED, Options
from conformance.errors import UsageError
from conformance.reporting.about import read_about
from conformance.reporting.anonymizing import Garbled
from conformance.reporting.bundle import SUMMARY, require_writable, standing_lines, write_bundle
from conformance.reporting.certification import Standing
from conformance.reporting.provenance import DATE, Provenance
from conformance.reporting.results import Run
from conformance.reporting.run_folder import RunFolder
from conformance.runner.environment import Environment


@dataclass(frozen=True)
class BundleOrder:
    file: Path
    about: dict[str, str]
    anonymize: bool

    @classmethod
    def of(cls, options: Options, *folders: RunFolder) -> "BundleOrder | None":
        """Refuses mistakes before any work is done."""
        if not options.bundle:
            if options.about or options.anonymize:
                raise UsageError(f"--{'about' if options.about else 'anonymize'} is for a bundle; add --bundle FILE")
            return None
        about = read_about(Path(options.about)) if options.about else {}
        for folder in folders:
            require_writable(Path(options.bundle), folder)
        return cls(Path(options.bundle), about, options.anonymize)

    def write(self, folder: RunFolder, run: Run, provenance: Provenance) -> None:
        try:
            standings = write_bundle(self.file, folder, run, provenance, self.about, self.anonymize)
            if self.anonymize:
                self._require_same_verdicts(standings)
        except Garbled as error:
            problem = "the anonymized run would not verify, as when a node is named like a word in its records"
            remedy = f"`gpu-conformance report {folder.path} --bundle FILE` works without --anonymize"
            raise UsageError(f"{problem}; {remedy}") from error
        print(f"Bundle: {self.file}, with {SUMMARY} to print", *standing_lines(standings, run.has_mock_gpus), sep="\n")

    def _require_same_verdicts(self, standings: dict[str, Standing]) -> None:
        with suppress(UsageError):
            again = judged_again(self.file)
            if not again.new_offences and all(
                again.standings[name].status == standings[name].status for name in standings
            ):
                return
        self.file.unlink()
        raise Garbled


def require_bundlable(folder: RunFolder, run: Run, provenance: Provenance | None) -> None:
    """What `run --bundle` asks of its options, for a run that has been saved."""
    if provenance is None:
        raise UsageError(f"{folder.path} has no provenance.json of its run; repeat that with `gpu-conformance run`")
    if not provenance["profiles"] or run.environment.get("rounds", 1) != 1:
        raise UsageError("a bundle is about one round of whole profiles; run again with --profile and no --repeat")
    if run.environment.get("fast") or run.environment.get("provider") == SIMULATED:
        raise UsageError("a bundle is evidence from real kubelets; run again without --fast and --provider simulated")


def provenance_of(environment: Environment, date: str) -> Provenance:
    settings, options = environment.settings, environment.settings.options
    facts = settings.redactor.data(environment.provenance() | {"values": {}}) | {"values": environment.masked_values()}
    profiles = profiles_of(map(str.strip, options.profile.split(",")), environment.selected or ())
    covered = {case for cases in profiles.values() for case in cases}
    usual_names = {name: usual for usual, name in OTHER_NAMES.items()}
    others = {usual_names.get(name, name) for case in all_cases() if case.id not in covered for name in case.profiles}
    again = ["run", *options.scenarios, *[f"--profile={options.profile}"] * bool(profiles), *as_flags(options)]
    return {
        DATE: date,
        "suite_version": version("gpu-conformance"),
        "command": settings.command_line(sys.argv[1:]),
        "reproduce": settings.command_line(again),
        "waivers": list(options.waivers),
        **({} if settings.source.is_installed else {"hardware": mock_hardware(settings.gpu_profile, options.nodes)}),
        **facts,
        "profiles": profiles,
        "profiles_not_run": sorted(others),
    }


def mock_hardware(profile: GpuProfile, nodes: int) -> list[dict[str, Any]]:
    driver = dict(field.split("=", 1) for field in profile.table("any").partition("\n")[0].split("\t")[1:])
    major, minor = divmod(int(driver["cuda"]) // 10, 100)
    model = ", ".join(sorted({gpu["name"] for gpu in profile.rows("any", profile.gpu_count)}))
    gpus = str(nodes * profile.gpu_count)
    return [{"model": model, "driver": driver["version"], "cuda": f"{major}.{minor}", "nodes": nodes, "gpus": gpus}]
