"""Verdicts, and the exit status that follows from them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

Verdict = Literal["passed", "failed", "inconclusive", "skipped", "not-applicable"]
Level = Literal["required", "advisory"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

EXIT_PASSED, EXIT_FAILED, EXIT_USAGE, EXIT_INCOMPLETE, EXIT_INTERRUPTED = 0, 1, 2, 3, 130
INVARIANT, WAIVED = "invariant", "Waived"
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

    @property
    def is_case(self) -> bool:
        return not (self.is_invariant or self.seen_in)

    @property
    def is_waived(self) -> bool:
        return self.excused.startswith(WAIVED)

    @property
    def is_invariant(self) -> bool:
        return self.id.startswith(f"{INVARIANT}/")

    @property
    def explanation(self) -> str:
        """The message, with what a gate or `--repeat` has to add."""
        spread = ", ".join(f"{count} {verdict}" for verdict, count in self.rounds.items())
        return "\n".join(filter(None, [self.excused, f"Flaky: {spread}" if len(self.rounds) > 1 else "", self.message]))

    @classmethod
    def parse(cls, saved: dict[str, Any]) -> "Result":
        """Raises ValueError or TypeError for what no run could have saved."""
        result = cls(**{each.name: saved[each.name] for each in fields(cls) if each.name in saved})
        texts = (result.message, result.claim, result.upstream, result.command, result.excused)
        is_typed = all(isinstance(text, str) for text in texts) and result.seconds + result.started >= 0
        is_typed &= isinstance(result.rounds, dict) and sum(result.rounds.values()) >= 0
        if not (
            is_typed
            and all(map(_ID.fullmatch, [result.id, result.seen_in or result.id]))
            and result.verdict in VERDICTS
            and result.level in get_args(Level)
        ):
            raise ValueError(f"the result {result.id!r} is malformed")
        return result


@dataclass(frozen=True)
class Run:
    target: dict[str, Any]
    environment: dict[str, Any]
    results: list[Result]
    shard: str = ""  # as I/N
    selection: dict[str, Level] = field(default_factory=dict)  # the cases of all shards
    notes: list[str] = field(default_factory=list)  # stale waivers, and what only the baseline ran

    @property
    def title(self) -> str:
        name = " ".join(filter(None, [str(self.target.get("name", "")), str(self.target.get("revision", ""))]))
        return f"{name} (self-check)" if self.target.get("self_check") else name


def exit_status(results: Sequence[Result], strict: bool = False, may_be_idle: bool = False) -> int:
    gating = {each.verdict for each in results if (strict or each.level == "required") and not each.excused}
    if "failed" in gating:
        return EXIT_FAILED
    nothing_ran = not any(result.verdict in ("passed", "failed") for result in results if not result.is_invariant)
    return EXIT_INCOMPLETE if (nothing_ran and not may_be_idle) or gating & {"inconclusive", "skipped"} else EXIT_PASSED


def slug(text: str) -> str:
    """Text from a cluster, as one step of an id."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", text).lower()
    return "-".join(re.findall(r"[a-z0-9]+", words))[:80].strip("-") or "unnamed"


def merged_invariants(results: Sequence[Result]) -> list[Result]:
    """One result per offence over all scenarios, and one per invariant that has none."""
    offended = {result.id.rpartition("/")[0] for result in results}
    merged = []
    for name in sorted({result.id for result in results} - offended):
        same = [result for result in results if result.id == name]
        worst = min(same, key=lambda result: (VERDICTS.index(result.verdict), result.level != "required"))
        where = f"\nIn: {', '.join(each.seen_in for each in same[:4])}" + (" and more" if same[4:] else "")
        merged.append(replace(worst, message=worst.message + where) if worst.verdict == "failed" else worst)
    return merged


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]) or "nothing ran"


def flakiness(results: Sequence[Result]) -> str:
    """The share of verdicts that differ from their case's commonest."""
    rounds = [each.rounds for each in results if each.rounds.keys() - {"not-applicable"}]
    total = sum(sum(each.values()) for each in rounds)
    odd = total - sum(max(each.values()) for each in rounds)
    return f"Flake rate: {odd / total:.1%} ({odd} of {total} verdicts)" if total else ""


def printable(text: str) -> str:
    """Show control characters instead of handing them to a terminal or an XML parser."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def upstream_url(upstream: str) -> str:
    issue = re.fullmatch(r"([\w.-]+/[\w.-]+)#(\d+)", upstream)
    return f"https://github.com/{issue[1]}/issues/{issue[2]}" if issue else ""
