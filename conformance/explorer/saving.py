"""Puts findings and coverage into the `--out` folder, each as soon as it is known."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import yaml

from conformance.config.settings import Settings
from conformance.explorer.bug_report import bug_report, fenced
from conformance.explorer.coverage import Covered
from conformance.explorer.trials import Finding
from conformance.explorer.verification import Verified
from conformance.reporting.results import Result
from conformance.reporting.run_folder import RunFolder
from conformance.runner.own_environment import OwnEnvironment
from conformance.verdicts import Verdict

CLAIMS = {
    "effect": "An accepted value MUST have an effect, wherever its peers have one.",
    "locality": "A change MUST NOT change or restart what it has nothing to do with.",
    "validity": "Valid input MUST converge, and invalid input MUST be refused by name or do no harm.",
    "history": "Two ways to the same inputs MUST end in the same cluster.",
    "recovery": "A crash, a conflict or a restart MUST NOT change the outcome.",
    "agreement": "Two ways to say one thing MUST give the same operands.",
    "consistency": "The objects of an installation MUST fit together.",
    "economy": "The target MUST NOT write or restart without a cause.",
}
_BEST_FIRST = ("effect", "no-effect", "not-tried")


class Saver:
    def __init__(self, environment: OwnEnvironment, settings: Settings, confirming: str) -> None:
        """`settings` are the user's own. `confirming` names the provider with real kubelets, if there is one."""
        self._environment, self._settings, self._confirming = environment, settings, confirming
        self._folder = RunFolder(settings.out)
        # A recorder teaches the run's redactor every value that it sees. This one is for our own, which must stay.
        self._redactor = deepcopy(settings.redactor)

    def save_candidate(self, finding: Finding) -> None:
        if not self._folder.started_at(finding.id):
            self.save(Verified(finding, "unconfirmed", "The search ended before it was shrunk and confirmed."))

    def save(self, verified: Verified) -> Result:
        finding, offence, mask = verified.finding, verified.finding.offence, self._redactor.text
        evidence, standing = self._folder.evidence(finding.id), self._standing(verified)
        environment, target = self._environment, self._environment.target
        versions = {target.name: target.details.get("revision", ""), "Kubernetes": environment.provider.kubernetes}
        setup = environment.resolved(finding.stage.setup)
        files = {
            "plan.yaml": yaml.safe_dump(self._masked(finding.plan), sort_keys=False, width=120),
            "report.md": mask(bug_report(verified, setup, versions, standing)),
            "snapshots.json": json.dumps(list(map(self._masked_snapshot, verified.snapshots)), indent=1),
        }
        for name, text in files.items():
            (evidence / name).write_text(text, encoding="utf-8")
        is_refuted, is_unconfirmed = verified.standing == "refuted", verified.standing == "unconfirmed"
        inputs = f"\nShown by: {', '.join(offence.inputs[:12])}" + " and more" * bool(offence.inputs[12:])
        remark = verified.remark if is_unconfirmed else standing  # the result itself says that it is unconfirmed
        command = self._settings.command_for(str(evidence / "plan.yaml"))
        result = Result(
            finding.id,
            "advisory" if is_refuted else offence.level,
            "inconclusive" if is_refuted else "failed",
            mask(
                f"Expected: {offence.expected}\nSeen: {offence.seen}{inputs * bool(offence.inputs)}\n{remark}".strip()
            ),
            started=round(time.time(), 3),
            claim=CLAIMS[offence.oracle],
            self_check=self._settings.source.is_self_check,
            command=command
            + " --provider=simulated" * ((is_refuted or is_unconfirmed) and "--provider=simulated" not in command),
            steps=list(map(mask, offence.inputs)),
            judged_on="simulated" if is_unconfirmed else self._confirming * (finding.renders is None),
        )
        self._folder.save(result)
        return result

    def discard(self, finding: Finding) -> None:
        self._folder.discard(finding.id)

    def save_coverage(self, result_id: str, covered: Iterable[Covered]) -> str:
        """Return its summary."""
        rows = best_of(covered)
        summary = "\n".join(_summary(rows))
        table = [
            f"{row.sort:<10}{row.outcome:<11}{row.name}"
            + f"  ({' '.join(row.reason.split())[:200]})" * bool(row.reason)
            for row in rows
        ]
        page = f"# Coverage\n\n{fenced(summary)}\n\n{fenced(chr(10).join(table))}\n"
        (self._folder.evidence(result_id) / "report.md").write_text(self._redactor.text(page), encoding="utf-8")
        claim = "Each field, value and operation: tried with an effect, tried without one, or not tried and why."
        verdict: Verdict = "passed" if any(row.outcome != "not-tried" for row in rows) else "not-applicable"
        self._folder.save(Result(result_id, "advisory", verdict, summary, started=round(time.time(), 3), claim=claim))
        return summary

    def _standing(self, verified: Verified) -> str:
        if verified.finding.renders is not None:
            return "It shows in the rendered chart, so it needs no cluster."
        if verified.standing == "confirmed":
            return f"Confirmed on real kubelets ({self._confirming})."
        if verified.standing == "refuted":
            return "It did not repeat on real kubelets, so this is a race or a fault of the simulation."
        return (
            f"Unconfirmed: seen only with simulated kubelets. {verified.remark or 'There were no real ones at hand.'}"
        )

    def _masked(self, data: object) -> object:
        if isinstance(data, dict):
            return {key: self._masked(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return list(map(self._masked, data))
        return self._redactor.text(data) if isinstance(data, str) else data

    def _masked_snapshot(self, snapshot: dict[str, Any]) -> object:
        objects = {title: self._redactor.data(content) for title, content in snapshot["objects"].items()}
        specs = {title: self._redactor.values(spec) for title, spec in snapshot["specs"].items()}
        return self._masked(snapshot | {"objects": {}, "specs": {}}) | {"objects": objects, "specs": specs}  # type: ignore[operator]


def best_of(covered: Iterable[Covered]) -> list[Covered]:
    best: dict[tuple[str, str], Covered] = {}
    for row in sorted(covered, key=lambda row: _BEST_FIRST.index(row.outcome)):
        best.setdefault((row.sort, row.name), row)
    return [best[key] for key in sorted(best)]


def _summary(rows: Sequence[Covered]) -> Iterable[str]:
    for sort, title in (("field", "CRD fields"), ("value", "Chart values"), ("operation", "Operations")):
        if counts := Counter(row.outcome for row in rows if row.sort == sort):
            tried = counts["effect"] + counts["no-effect"]
            yield f"{title}: {tried} of {counts.total()} tried, {counts['effect']} of them with an effect"
