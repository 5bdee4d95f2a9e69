"""Verdicts, and the run that they are part of."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from conformance.failing_steps import fits, panic_in, step_in, step_name, without_occurrence
from conformance.verdicts import Level, Verdict

Status = Literal["passed", "failed", "incomplete", "interrupted"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
WORST_FIRST: tuple[Verdict, ...] = ("failed", "inconclusive", "skipped", "passed", "not-applicable")
MISSING = frozenset({"inconclusive", "skipped"})
# What the gate makes of a result, the most urgent first. The first two gate, and the next three are other failures.
STANDINGS = (
    "failed",
    "incomplete",
    "advisory",
    "waived",
    "known",
    "inconclusive",
    "skipped",
    "passed",
    "not-applicable",
)

EXIT_PASSED, EXIT_FAILED, EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 0, 1, 2, 3, 130
STATUSES: dict[int, Status] = {
    EXIT_PASSED: "passed",
    EXIT_FAILED: "failed",
    EXIT_INCOMPLETE: "incomplete",
    EXIT_INTERRUPTED: "interrupted",
}
INVARIANT, EXPLORE, WAIVED = "invariant", "explore/", "Waived"
_UNCONFIRMED = "Unconfirmed: seen only on simulated kubelets."
_ID = re.compile(r"[a-z0-9][a-z0-9-]*(/[a-z0-9][a-z0-9-]*)*")


@dataclass(frozen=True)
class Result:
    id: str
    level: Level
    verdict: Verdict
    message: str = ""
    seconds: float = 0.0
    started: float = 0.0  # Unix time; zero if it never started
    claim: str = ""
    upstream: str = ""
    self_check: bool = False
    command: str = ""
    seen_in: str = ""  # for an invariant or a part of a case: the case whose evidence shows it
    excused: str = ""  # why it does not gate: a waiver or the baseline
    rounds: dict[str, int] = field(default_factory=dict)  # with --repeat, how often it had each verdict
    steps: list[str] = field(default_factory=list)  # the waits at which it failed; with --repeat there may be several
    gates: bool = False  # it keeps the run from passing
    judged_on: str = ""  # the provider whose cluster gave the verdict
    measurements: dict[str, float] = field(default_factory=dict)  # by the title of each figure

    @property
    def is_part(self) -> bool:
        return bool(self.seen_in) and not self.is_invariant

    @property
    def standing(self) -> str:
        """One of STANDINGS."""
        if self.verdict == "failed" and not self.excused:
            return "failed" if self.gates or self.level == "required" else "advisory"
        if self.gates:
            return "incomplete"
        if self.verdict == "failed":
            return "waived" if self.is_waived else "known"
        return self.verdict

    @property
    def word(self) -> str:
        """Its standing, but for a missing verdict which one that is."""
        return min(MISSING & {self.verdict, *self.rounds}) if self.standing == "incomplete" else self.standing

    @property
    def told_step(self) -> str:
        """As far as its message tells, which is all that results have that were saved without steps."""
        if self.is_invariant:
            return panic_in(self.message)
        return step_in(self.message) or step_name(self.message.partition("\n")[0])

    @property
    def failing_steps(self) -> list[str]:
        if not self.steps:
            return [self.told_step]
        told = step_in(self.message)
        is_listed = not told or any(fits(told, without_occurrence(step)) for step in self.steps)
        return self.steps if is_listed else [*self.steps, told]

    @property
    def shown_by(self) -> list[str]:
        """The cases that show an offence, as far as its message lists them."""
        listed = self.message.rpartition("\nIn: ")[2] if "\nIn: " in self.message else self.seen_in
        return listed.removesuffix(" and more").split(", ")

    @property
    def is_case(self) -> bool:
        return not (self.is_invariant or self.seen_in)

    @property
    def is_finding(self) -> bool:
        """Of the explorer. Unlike a case, it is absent from a run that does not show it."""
        return self.id.startswith(EXPLORE) and not self.id.startswith(f"{EXPLORE}tried/")

    @property
    def is_waived(self) -> bool:
        return self.excused.startswith(WAIVED)

    @property
    def is_simulated(self) -> bool:
        return self.judged_on == "simulated"

    @property
    def is_invariant(self) -> bool:
        return self.id.startswith(f"{INVARIANT}/")

    @property
    def explanation(self) -> str:
        """The message, with what a gate or `--repeat` has to add."""
        spread = ", ".join(f"{count} {verdict}" for verdict, count in self.rounds.items())
        excuse = "Advisory, so it does not gate." if self.standing == "advisory" else self.excused
        flaky = f"Flaky: {spread}" if len(self.rounds) > 1 else ""
        doubt = _UNCONFIRMED if self.is_simulated and self.verdict == "failed" else ""
        return "\n".join(filter(None, [excuse, doubt, flaky, self.message]))

    @classmethod
    def parse(cls, saved: dict[str, Any]) -> "Result":
        """Raises ValueError or TypeError for what no run could have saved."""
        result = cls(**{each.name: saved[each.name] for each in fields(cls) if each.name in saved})
        texts = (result.message, result.claim, result.upstream, result.command, result.excused, *result.steps)
        texts += (result.judged_on,)
        is_typed = all(isinstance(text, str) for text in texts) and result.seconds + result.started >= 0
        is_typed &= isinstance(result.rounds, dict) and sum(result.rounds.values()) >= 0
        is_typed &= isinstance(result.steps, list) and isinstance(result.measurements, dict)
        is_typed = is_typed and all(0 <= value < math.inf for value in result.measurements.values())
        if not (
            is_typed
            and all(map(_ID.fullmatch, [result.id, result.seen_in or result.id]))
            and result.verdict in VERDICTS
            and result.level in get_args(Level)
        ):
            raise ValueError(f"the result {result.id!r} is malformed")
        return result


@dataclass(frozen=True)
class Decision:
    status: Status
    strict: bool = False
    shortfalls: list[str] = field(default_factory=list)  # reasons against a pass that no single result shows

    @property
    def exit_status(self) -> int:
        return next(number for number, status in STATUSES.items() if status == self.status)


@dataclass(frozen=True)
class Run:
    target: dict[str, Any]
    environment: dict[str, Any]
    results: list[Result]
    shard: str = ""  # as I/N
    selection: dict[str, Level] = field(default_factory=dict)  # the cases of all shards
    notes: list[str] = field(default_factory=list)  # on waivers, and what only the baseline ran
    gate: Decision | None = None

    @property
    def decision(self) -> Decision:
        if self.gate is None:
            raise ValueError("the gate has not judged this run")
        return self.gate

    @property
    def product(self) -> str:
        """What was tested, in whichever version."""
        return str(self.target.get("name", "")) + " (self-check)" * bool(self.target.get("self_check"))

    @property
    def title(self) -> str:
        name = " ".join(filter(None, [str(self.target.get("name", "")), str(self.target.get("revision", ""))]))
        return f"{name} (self-check)" if self.target.get("self_check") else name

    @property
    def has_mock_gpus(self) -> bool:
        return "GPUs" in (self.target.get("mocked") or ()) or str(self.environment.get("gpus")).startswith("mock")

    @property
    def subject(self) -> str:
        return self.title + " on mock GPUs" * self.has_mock_gpus


def would_gate(result: Result, strict: bool) -> bool:
    """An excuse is for a failure, and makes up for no missing verdict, not even of one round."""
    is_open = bool(MISSING & {result.verdict, *result.rounds}) or (result.verdict == "failed" and not result.excused)
    return is_open and (strict or result.level == "required")


def is_idle(results: Sequence[Result]) -> bool:
    return not any(result.verdict in ("passed", "failed") for result in results if not result.is_invariant)


def exit_status(results: Sequence[Result], strict: bool = False, may_be_idle: bool = False) -> int:
    gating = [result for result in results if would_gate(result, strict)]
    if any(result.verdict == "failed" and not result.excused for result in gating):
        return EXIT_FAILED
    return EXIT_INCOMPLETE if gating or (is_idle(results) and not may_be_idle) else EXIT_PASSED


def gate_line(run: Run) -> str:
    """The decision in one line, the same in every output."""
    counts = Counter(result.word for result in by_urgency(run.results))
    tally = ", ".join(f"{count} {word}" for word, count in counts.items()) or "nothing ran"
    first, further = run.decision.shortfalls[:1], run.decision.shortfalls[1:]
    reasons = "".join(f". {reason}" for reason in first) + f", and {len(further)} more" * bool(further)
    return " ".join(printable(f"Gate {run.decision.status} for {run.subject or 'the run'}: {tally}{reasons}").split())


def by_urgency(results: Sequence[Result]) -> list[Result]:
    return sorted(results, key=lambda result: STANDINGS.index(result.standing))


def with_shortfalls(run: Run) -> list[Result]:
    """For formats that know only results: one more, if none of them shows why the gate did not pass."""
    if run.decision.status == "passed" or any(result.gates for result in run.results):
        return run.results
    reasons = "\n".join(run.decision.shortfalls) or f"The run was {run.decision.status}."
    return [Result("gate", "required", "inconclusive", reasons, gates=True), *run.results]


def merged_invariants(results: Sequence[Result]) -> list[Result]:
    """One result per offence over all scenarios, and one per invariant that has none or was not judged everywhere."""
    by_id = defaultdict(list)
    for result in results:
        by_id[result.id].append(result)
    offended = {name.rpartition("/")[0] for name in by_id}
    merged = []
    for name, same in sorted(by_id.items()):
        worst = min(same, key=_severity)
        cases = [*dict.fromkeys(result.seen_in for result in same if result.verdict == "failed")]
        if worst.verdict == "failed":
            where = f"\nIn: {', '.join(cases[:4])}" + (" and more" if cases[4:] else "")
            steps = [*dict.fromkeys(step for result in same for step in result.steps)]
            merged.append(replace(worst, message=worst.message + where, steps=steps))
        elif name not in offended or worst.verdict in MISSING:
            merged.append(worst)
    return merged


def _severity(result: Result) -> tuple[bool, bool, int, bool]:
    is_fine = result.verdict not in ("failed", *MISSING)
    return is_fine, result.level != "required", WORST_FIRST.index(result.verdict), result.is_simulated


def flakiness(results: Sequence[Result]) -> str:
    """The share of verdicts that differ from their case's commonest."""
    rounds = [each.rounds for each in results if each.is_case and each.rounds.keys() - {"not-applicable"}]
    total = sum(sum(each.values()) for each in rounds)
    odd = total - sum(max(each.values()) for each in rounds)
    return f"Flake rate: {odd / total:.1%} ({odd} of {total} verdicts)" if total else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """Show control characters instead of handing them to a terminal or an XML parser."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def upstream_url(upstream: str) -> str:
    issue = re.fullmatch(r"([\w.-]+/[\w.-]+)#(\d+)", upstream)
    return f"https://github.com/{issue[1]}/issues/{issue[2]}" if issue else ""
