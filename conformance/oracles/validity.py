"""Validity: valid input converges, and invalid input is refused by name."""

import re
from collections.abc import Iterator

from conformance.failing_steps import panic_in
from conformance.oracles.observations import Edit, Series, listed
from conformance.oracles.offences import Offence

# The words of the API server, of YAML and of Go's templates. With them, it is the target's own output that is wrong.
_BROKEN_OUTPUT = re.compile(
    r" is invalid: |error converting YAML|cannot unmarshal|cannot convert|yaml: |template: |nil pointer|unknown field"
)
_NOT_FOUND = re.compile(r"\bnot found\b")


def invalidities(series: Series) -> Iterator[Offence]:
    last = series.last
    fields = tuple(edit.name for edit in last.edits) if len(last.edits) == 1 else ()
    for line in last.panics[:1]:
        cause = panic_in(line)
        subject = f"panic in {cause.rpartition(' in ')[2].replace('(*', '').replace(')', '')}"
        yield Offence("validity", subject, "the target does not panic", f"it panics: {cause}", "required", fields)
    for resource, refusal in last.snapshot.refusals.items():
        if last.sort == "input" and resource not in series.before.refusals:
            if last.edits:
                yield from _wrong_refusal(last.edits, refusal)
            elif last.is_surely_valid and _BROKEN_OUTPUT.search(refusal):
                subject, seen = f"{resource.partition(' ')[0]} {_cause(refusal)}", f"the status says: {refusal[:600]}"
                yield Offence("validity", f"{subject} breaks", "valid input is rolled out", seen, "required")
    snapshot = last.snapshot
    is_excused = last.panics or series.was_unready or snapshot.refusals or snapshot.is_held_up
    if snapshot.unready and last.must_converge and not is_excused:
        subject = f"never ready after {' '.join(fields) or last.step}"
        yield Offence("validity", subject, "valid input converges", listed(snapshot.unready), "required")
    for resource, contradiction in snapshot.overstated.items() if not last.panics else ():
        kind, is_refused = resource.partition(" ")[0], resource in snapshot.refusals
        expected = f"a resource is ready only while {'it has no error' if is_refused else 'its pods are'}"
        subject = f"{kind} ready {'with an error' if is_refused else 'too early'}"
        errors = (_cause(snapshot.refusals[resource]),) if is_refused else ()
        yield Offence(
            "validity", subject, expected, f"the {resource} is ready, but {contradiction}", "required", errors
        )


def _wrong_refusal(edits: tuple[Edit, ...], refusal: str) -> Iterator[Offence]:
    is_broken, seen = bool(_BROKEN_OUTPUT.search(refusal)), f"the status says: {refusal[:600]}"
    fields = tuple(edit.name for edit in edits) if len(edits) == 1 else ()
    subject = fields[0] if fields else f"{edits[0].resource.partition(' ')[0]} {_cause(refusal)}"
    if is_broken and all(edit.is_surely_valid for edit in edits):
        yield Offence("validity", f"{subject} breaks", "valid input is rolled out", seen, "required")
    elif is_broken and not re.search(" is invalid: ", refusal) and fields:
        yield Offence("validity", f"{subject} breaks", "input is rolled out, or refused by name", seen)
    elif fields and not _names(edits[0], refusal):
        expected = "a refusal names the field or its value"
        yield Offence("validity", f"refused without a name {_cause(refusal)}", expected, seen, inputs=fields)


def _names(edit: Edit, refusal: str) -> bool:
    """Generously, since people word their messages freely."""
    inner = edit.old if isinstance(edit.old, dict) and not edit.tokens else ()  # the fields of a block that went
    words = re.findall(r"[a-z]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join([*edit.path, *inner])).lower())
    return any(text.lower() in refusal.lower() for text in (*edit.tokens, *words)) or bool(_NOT_FOUND.search(refusal))


def _cause(refusal: str) -> str:
    """Its last words that hold no name or number."""
    return " ".join(re.findall(r"\b[A-Za-z]+\b", re.sub(r'"[^"]*"|\S*[\d/]\S*', "", refusal))[-8:])
