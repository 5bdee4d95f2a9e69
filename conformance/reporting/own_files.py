"""Which files in an `--out` folder the suite wrote. It deletes, overwrites and bundles no other."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

TIMELINE, PICTURE, STATES, DIFF_PAGE = "timeline.jsonl", "timeline.svg", "states.jsonl", "diff.html"
ATTACHED = ("objects.yaml", "events.txt", "logs/*.log", "cluster/*.log", "plan.yaml", "report.md", "snapshots.json")
BUG_SIGNATURE = "<!-- Written by gpu-conformance -->"
# Ours have name-based UUIDs, and those of the user's own Allure runs random ones.
_OF_ALLURE = re.compile(r"\w{8}-\w{4}-5\w{3}-\w{4}-\w{12}-(result\.json|attachment\.\w+)|environment\.properties")
_SIGNATURES = {
    **dict.fromkeys(("index.html", DIFF_PAGE), rb"content=\"default-src 'unsafe-inline'"),
    "junit.xml": rb'name="gpu-conformance: ',
    "environment.properties": rb"^(gate|target\.\w+)=",
    "logs": rb"^==== ",
    "bugs": rb"^" + BUG_SIGNATURE.encode(),
}
_HEAD_BYTES = 2000


def evidence_in(folder: Path) -> list[Path]:
    """Of one case."""
    files = _plain(file for pattern in (TIMELINE, PICTURE, STATES, *ATTACHED) for file in sorted(folder.glob(pattern)))
    return [file for file in files if file.parent != folder / "logs" or is_own_report(file, "logs")]


def allure_results_in(folder: Path) -> list[Path]:
    return _plain(file for file in sorted(folder.glob("*")) if _OF_ALLURE.fullmatch(file.name))


def bug_reports_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*.md")) if is_own_report(file, "bugs") and file.stat().st_size]


def is_own_report(file: Path, sort: str = "") -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as content:
        head = content.read(_HEAD_BYTES)
    return not head or bool(re.search(_SIGNATURES[sort or file.name], head))  # a full disk leaves it empty


def remove(files: Iterable[Path], below: Path) -> None:
    """With the folders that they leave empty."""
    for file in files:
        file.unlink()
        for folder in file.parents:
            if folder == below:
                break
            with suppress(OSError):
                folder.rmdir()


def _plain(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.is_file() and not file.is_symlink()]
