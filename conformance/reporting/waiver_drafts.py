"""`report --write-waivers`: a waiver for each bug that fails the gate, as narrow as the run allows."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from conformance.errors import UsageError
from conformance.reporting.bugs import Bug, bugs_of
from conformance.reporting.results import Run, counted, printable
from conformance.reporting.waivers import FORMAT, TARGETS, case_of, steps_to_waive

_LIFETIME = timedelta(days=90)
_HEADING = "# A draft. Give each waiver its reason, and delete those of bugs that you do not accept.\n"


def write_waivers(run: Run, file: Path) -> str:
    """Return what to tell the user."""
    waivers = [_waiver(bug, run) for bug in bugs_of(run.results) if bug.standing == "failed"]
    if not waivers:
        return printable(f"No bug fails the gate, so {file} was not written.")
    target = {"target": run.target["name"]} if run.target.get("name") in TARGETS else {}
    content = yaml.safe_dump({"format": FORMAT, **target, "waivers": waivers}, sort_keys=False, width=120)
    try:
        with file.open("x", encoding="utf-8") as draft:
            draft.write(_HEADING + content)
    except FileExistsError as error:
        raise UsageError(f"--write-waivers {file} exists; choose another name, and copy what you need") from error
    except OSError as error:
        raise UsageError(f"cannot write {file} ({error.strerror}); choose another --write-waivers") from error
    return printable(f"Drafted {counted(len(waivers), 'waiver')}: {file}")


def _waiver(bug: Bug, run: Run) -> dict[str, Any]:
    failures = [result for result in bug.results if result.standing == "failed"]
    steps = [*dict.fromkeys(step for result in failures for step in steps_to_waive(case_of(result, run)))]
    return {
        "bug": bug.id,
        "reason": f"Upstream bug {bug.upstream}" if bug.upstream else "Not reviewed yet",
        "expires": datetime.now(UTC).date() + _LIFETIME,
        "results": [result.id for result in failures],
        **({"step": steps} if steps and all(map(str.strip, steps)) else {}),
    }
