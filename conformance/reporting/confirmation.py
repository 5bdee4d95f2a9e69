"""A failure on simulated kubelets counts only once it has happened on real ones too."""

from dataclasses import dataclass, replace

from conformance.reporting.results import MISSING, Result
from conformance.reporting.run_folder import RunFolder

_FAULT = "A fault of the simulation: this failed on simulated kubelets, and not on real ones."


@dataclass(frozen=True)
class _Simulated:
    case: Result
    parts: list[Result]
    invariants: list[Result]

    @property
    def offences(self) -> list[Result]:
        return [result for result in self.invariants if (result.verdict, result.level) == ("failed", "required")]


class Confirmations:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._earlier: dict[str, _Simulated] = {}  # by the id of a case

    def is_open(self, case_id: str) -> bool:
        """Whether its run on a simulated cluster has left something to decide. One that was cut off stays so."""
        if (saved := self._folder.saved_for(case_id)) is None:
            return False
        simulated = _Simulated(*saved)
        is_unjudged = any(result.verdict in MISSING for result in simulated.invariants)
        return simulated.case.verdict not in ("passed", "not-applicable") or bool(simulated.offences) or is_unjudged

    def set_aside(self, pending: Result) -> None:
        saved = self._folder.saved_for(pending.id)
        assert saved
        self._earlier[pending.id] = _Simulated(*saved)
        self._folder.set_aside(pending)

    def verdict_of(self, real: Result) -> Result:
        if (earlier := self._earlier.get(real.id)) is None or earlier.case.verdict != "failed":
            return real
        if real.verdict == "passed":
            return _not_repeated(earlier.case)
        if real.verdict == "inconclusive":
            return replace(real, message=f"{real.message}\nOn simulated kubelets it failed:\n{earlier.case.message}")
        return real if real.verdict == "failed" else earlier.case

    def conclude(self) -> None:
        for case_id, earlier in self._earlier.items():
            saved = self._folder.saved_for(case_id)
            if saved is None:
                if not self._folder.started_at(case_id):
                    self._bring_back(earlier)  # the run was interrupted first
            elif saved[0].verdict == "skipped":
                if earlier.case.verdict != "skipped":
                    self._bring_back(earlier)  # it turned out to need the simulation
            else:
                self._compare(earlier, saved[0], saved[2])

    def _compare(self, earlier: _Simulated, real: Result, invariants: list[Result]) -> None:
        verdict, repeated = self.verdict_of(real), {result.id for result in invariants}
        alone = [offence for offence in earlier.offences if offence.id not in repeated]
        is_clean = real.verdict == "passed" and not any(result.verdict == "failed" for result in invariants)
        if is_clean and (alone or verdict != real):
            self._folder.bring_back_evidence(real.id)  # only that shows anything
        self._folder.save(verdict)
        doubted = alone if real.verdict == "inconclusive" else map(_not_repeated, alone)  # unconfirmed, or refuted
        self._folder.save_further(real.id, "invariants", [*invariants, *doubted])

    def _bring_back(self, earlier: _Simulated) -> None:
        case_id = earlier.case.id
        self._folder.bring_back_evidence(case_id)
        self._folder.save_further(case_id, "parts", earlier.parts)
        self._folder.save_further(case_id, "invariants", earlier.invariants)
        self._folder.save(earlier.case)


def _not_repeated(failure: Result) -> Result:
    return replace(failure, verdict="inconclusive", message=f"{_FAULT}\n{failure.message}", steps=[])
