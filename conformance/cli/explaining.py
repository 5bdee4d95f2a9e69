"""What `explain` says of the ids that are no scenario's."""

from conformance.errors import UsageError
from conformance.invariants import INVARIANTS
from conformance.reporting.results import EXPLORE, INVARIANT

Explanation = tuple[str, dict[str, str]]  # a paragraph, and facts by their names
_GATE = (
    "The one decision on a run. It is failed if a required result failed without an excuse, and otherwise incomplete "
    "if a required verdict is missing or nothing was judged. A result with this id stands for the reasons that no "
    "other result shows."
)
_NOT_JUDGED = (
    "The run ended between a case's verdict and the judging of its timeline, so an offence may have gone unseen. "
    "Run that case again."
)
_COVERAGE = "What `explore` made of each field, value and operation: tried with an effect, without one, or not tried."
_TRIED = "A part of a campaign of `explore`. It passes if all its inputs were tried, whatever they showed."


def explanation_of(name: str) -> Explanation | None:
    if name == "gate":
        return _GATE, {"See": "`gate` in results.json"}
    if name.partition("/")[0] == INVARIANT:
        return _invariant(name)
    return _explored(name) if name.startswith(EXPLORE) else None


def _invariant(result_id: str) -> Explanation:
    name, _, offence = result_id.partition("/")[2].partition("/")
    claims = {invariant.name: invariant.claim for invariant in INVARIANTS}
    if name == "not-judged":
        return _NOT_JUDGED, {}
    if name not in claims:
        raise UsageError(f"there is no invariant {name[:80]!r}; use one of {', '.join(claims)}")
    return claims[name], {
        "Offence": offence,
        "Steps": "None of its own: it judges the timeline of every case.",
        "See": "The case that `seen_in` names in results.json has the evidence." * bool(offence),
    }


def _explored(result_id: str) -> Explanation:
    from conformance.explorer.saving import CLAIMS  # slow to import

    sort, _, subject = result_id.removeprefix(EXPLORE).partition("/")
    folder = f"scenarios/{result_id.replace('/', '.')}"
    if sort.partition("-")[0] == "coverage":
        return _COVERAGE, {"See": f"{folder}/report.md"}
    if sort == "tried":
        return _TRIED, {"Part": subject}
    if sort not in CLAIMS:
        raise UsageError(f"the explorer has no oracle {sort[:80]!r}; use one of {', '.join(CLAIMS)}")
    steps = f"Generated. The run has them in {folder}/plan.yaml, and as commands in report.md beside it."
    return CLAIMS[sort], {"Oracle": sort, "Finding": subject, "Steps": steps * bool(subject)}
