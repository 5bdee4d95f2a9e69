"""The `--out` folder. Each worker saves its results in files of their own, which are gathered at the end."""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, get_args

from conformance.errors import UsageError
from conformance.reporting import own_files
from conformance.reporting.bugs import BUG_REPORTS, bugs_of
from conformance.reporting.own_files import TIMELINE
from conformance.reporting.results import EXPLORE, INVARIANT, Decision, Result, Run, Status, merged_invariants
from conformance.verdicts import Level

FORMAT = 1
MAX_RESULTS_BYTES = 20 * 1024 * 1024
_OURS = ("index.html", "junit.xml", "results.json", "allure-results", "scenarios", ".running", "rounds")
_REMEDY = "give the --out folder of a run"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.page, self.junit, self._results, self.allure_results, self._scenarios, self._running, self.rounds = (
            path / name for name in _OURS
        )
        self.bugs = path / BUG_REPORTS
        self._expected = self._running / "expected.json"
        self.raw_allure_results = self._running / "allure"

    def begin(
        self, target: dict[str, Any], environment: dict[str, Any], shard: str = "", selection: Mapping[str, Level] = {}
    ) -> None:
        """Replace an earlier run, and nothing else. The folder is ours until this process ends."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock()
            self._clear()
            self._running.mkdir()
            self._write_run(Run(target, environment, [], shard, dict(selection)))
        except OSError as error:
            raise UsageError(f"cannot write to {self.path} ({error.strerror}); choose another --out") from error

    def expect(self, pending: Sequence[Result]) -> None:
        """Enter the selected cases, so that each appears in the report however the run ends. The first call counts."""
        if not self._expected.exists():
            _write_json(self._expected, [asdict(result) for result in pending])
            self._write_run(replace(self._read_run(), results=list(pending)))

    def save_gate_options(self, options: Mapping[str, Any]) -> None:
        _write_json(self._running / "gate.json", options)

    def gate_options(self) -> dict[str, Any] | None:
        """They are there until the run has ended."""
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads((self._running / "gate.json").read_bytes()))
        return None

    def describe(self, target: dict[str, Any]) -> None:
        self._write_run(replace(self._read_run(), target=target))

    def save(self, result: Result) -> None:
        _write_json(self._running / f"{_file_name(result.id)}.result", asdict(result))

    def save_further(self, case_id: str, sort: Literal["parts", "invariants"], results: Sequence[Result]) -> None:
        _write_json(self._running / f"{_file_name(case_id)}.{sort}", [asdict(result) for result in results])

    def saved_for(self, case_id: str) -> tuple[Result, list[Result], list[Result]] | None:
        """Its verdict, its parts and its invariants, once its worker has saved them all."""
        case, parts, invariants = (self._saved(case_id, sort) for sort in ("result", "parts", "invariants"))
        is_whole = (self._running / f"{_file_name(case_id)}.invariants").exists()
        return (
            (case[0], parts, invariants) if is_whole and case and parts is not None and invariants is not None else None
        )

    def set_aside(self, pending: Result) -> None:
        """Make room for another run of that case."""
        name = _file_name(pending.id)
        shutil.copytree(self.evidence(pending.id), self._running / f"{name}.evidence")
        own_files.remove(self.evidence_of(pending.id).values(), below=self._scenarios)
        for sort in ("parts", "invariants"):
            (self._running / f"{name}.{sort}").unlink(missing_ok=True)
        self.save(pending)

    def bring_back_evidence(self, case_id: str) -> None:
        own_files.remove(self.evidence_of(case_id).values(), below=self._scenarios)
        shutil.copytree(self._running / f"{_file_name(case_id)}.evidence", self.evidence(case_id), dirs_exist_ok=True)

    def discard(self, finding_id: str) -> None:
        own_files.remove(self.evidence_of(finding_id).values(), below=self._scenarios)
        (self._running / f"{_file_name(finding_id)}.result").unlink(missing_ok=True)

    def started_at(self, case_id: str) -> float:
        saved = self._saved(case_id, "result")
        return saved[0].started if saved else 0.0

    def evidence(self, case_id: str) -> Path:
        folder = self._scenarios / _file_name(case_id)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def evidence_of(self, case_id: str) -> dict[Path, Path]:
        """Its files, by their paths below its folder."""
        folder = self._scenarios / _file_name(case_id)
        return {file.relative_to(folder): file for file in own_files.evidence_in(folder)}

    @property
    def is_unfinished(self) -> bool:
        return self._expected.exists()

    def round(self, number: int) -> "RunFolder":
        return RunFolder(self.rounds / str(number))

    def saved_rounds(self) -> list["RunFolder"]:
        numbers = [int(file.parent.name) for file in self.rounds.glob("*/results.json") if file.parent.name.isdecimal()]
        return [self.round(number) for number in sorted(numbers) if self.round(number)._has_a_run()]

    def gather(self) -> Run:
        """Bring results.json up to date with what workers saved, if anything, and return it."""
        run = self._read_run()
        if self.is_unfinished:
            results, invariants = list[Result](), list[Result]()
            for pending in self._pending(run):
                case, parts = self._with_parts(pending)
                results += [case, *parts]
                invariants += self._invariants(case)
            run = replace(run, results=results + self._findings() + merged_invariants(invariants))
            self._write_run(run)
        return run

    def evidence_files(self) -> list[Path]:
        """All but what can be made again from these."""
        reports = filter(own_files.is_own_report, (self.page, self.junit, self.path / own_files.DIFF_PAGE))
        return [
            self._results,
            *reports,
            *own_files.bug_reports_in(self.bugs),
            *(file for name in self._case_ids() for file in self.evidence_of(name).values()),
        ]

    def require_own_reports(self) -> None:
        for file in (self.page, self.junit, self.allure_results / "environment.properties"):
            if os.path.lexists(file) and not own_files.is_own_report(file):
                raise _in_the_way(file)

    def would_overwrite(self, file: Path) -> bool:
        """Whether a run may write that file, or delete it."""
        return any(file.resolve().is_relative_to(self.path.resolve() / name) for name in _OURS)

    def settle(self, run: Run) -> None:
        """Make these the results, whatever workers saved."""
        self._write_run(run)
        self._expected.unlink(missing_ok=True)

    def finish(self) -> None:
        shutil.rmtree(self._running, ignore_errors=True)

    def require_idle(self) -> None:
        if self.path.is_dir():
            self._lock()

    def _lock(self) -> None:
        try:
            fcntl.flock(os.open(self.path, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UsageError(f"another run is writing to {self.path}; wait for it, or choose another --out") from error

    def _has_a_run(self) -> bool:
        with suppress(UsageError):
            return bool(self._read_run())
        return False

    def _clear(self) -> None:
        present = [self.path / name for name in _OURS if os.path.lexists(self.path / name)]
        if not present:
            return
        if not self._has_a_run():
            raise _in_the_way(present[0])
        self.require_own_reports()
        ours = self.evidence_files()
        for file in {file for case in self._scenarios.glob("*") for file in own_files.evidence_in(case)} - set(ours):
            raise _in_the_way(file)
        for part in self.saved_rounds():
            part._clear()
            with suppress(OSError):  # unless they are empty
                part.path.rmdir()
                self.rounds.rmdir()
        own_files.remove([*ours[1:], *own_files.allure_results_in(self.allure_results)], below=self.path)
        for folder in [*(self._scenarios / _file_name(name) for name in self._case_ids()), self._scenarios]:
            with suppress(OSError):  # unless it is empty
                folder.rmdir()
        self.finish()
        self._results.unlink()  # the proof of ownership goes last

    def _case_ids(self) -> list[str]:
        run = self._read_run()
        pending = [*self._pending(run), *self._findings()] if self.is_unfinished else []
        return [*dict.fromkeys(result.id for result in [*run.results, *pending] if result.is_case)]

    def _findings(self) -> list[Result]:
        """The explorer cannot say beforehand which there will be."""
        saved = (_read_results(file) or [] for file in sorted(self._running.glob(f"{_file_name(EXPLORE)}*.result")))
        return [result for results in saved for result in results if result.is_finding]

    def _pending(self, run: Run) -> list[Result]:
        """results.json has them too, should a full disk have left the list empty."""
        return _read_results(self._expected) or [result for result in run.results if result.is_case]

    def _with_parts(self, pending: Result) -> tuple[Result, list[Result]]:
        saved, parts = self._saved(pending.id, "result"), self._saved(pending.id, "parts")
        if saved is None or parts is None:
            return replace(
                pending, verdict="inconclusive", message="Its saved verdict is damaged; is the disk full?"
            ), []
        return (saved[0] if saved else pending), parts

    def _invariants(self, case: Result) -> list[Result]:
        """A worker saves them after the verdict, once the faults are healed and the record is whole."""
        is_saved = (self._running / f"{_file_name(case.id)}.invariants").exists()
        saved = self._saved(case.id, "invariants")
        if saved is not None and (is_saved or not (case.started and case.verdict in ("passed", "failed"))):
            return saved
        message = f"The invariants of {case.id} were not judged: the run ended first, or could not save them."
        return [Result(f"{INVARIANT}/not-judged", case.level, "inconclusive", message, command=case.command)]

    def _saved(self, case_id: str, sort: str) -> list[Result] | None:
        """None if the file is damaged."""
        file = self._running / f"{_file_name(case_id)}.{sort}"
        return _read_results(file) if file.exists() else []

    def _write_run(self, run: Run) -> None:
        saved = asdict(run)
        gate, saved["scenarios"] = saved.pop("gate"), saved.pop("results")
        derived = {"exit_status": run.gate.exit_status, "mock_gpus": run.has_mock_gpus} if run.gate else {}
        bugs = [bug.as_saved() for bug in bugs_of(run.results)]
        _write_json(self._results, {"format": FORMAT, "gate": gate and gate | derived, "bugs": bugs, **saved})

    def _read_run(self) -> Run:
        return read_run(self._results)


def read_run(path: Path) -> Run:
    """From a results.json, or the folder that has it."""
    file = path / "results.json" if path.is_dir() else path
    try:
        with file.open("rb") as content:
            return parse_run(content.read(MAX_RESULTS_BYTES + 1), file)
    except OSError as error:
        raise UsageError(f"cannot read {file} ({error.strerror}); {_REMEDY}") from error


def parse_run(content: bytes, file: Path) -> Run:
    if len(content) > MAX_RESULTS_BYTES:
        raise UsageError(f"{file} is larger than 20 MiB; {_REMEDY}")
    try:
        saved = json.loads(content)
        if saved["format"] != FORMAT:
            raise UsageError(f"{file} has format {saved['format']!r}; upgrade gpu-conformance to read it")
        shard, selection = saved.get("shard", ""), {**saved.get("selection", {})}
        if shard:
            parse_shard(shard)
        for name, level in selection.items():
            Result.parse({"id": name, "level": level, "verdict": "skipped"})
        results, notes = list(map(Result.parse, saved["scenarios"])), list(map(str, saved.get("notes", [])))
        gate = _parse_decision(saved["gate"]) if saved.get("gate") else None
        return Run({**saved["target"]}, {**saved["environment"]}, results, shard, selection, notes, gate)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise UsageError(f"{file} is damaged or not ours ({error}); {_REMEDY}") from error


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise UsageError(f"{text[:40]!r} is no shard; write it as 2/4, counting from 1")
    return int(found[1]), int(found[2])


def timeline_name(case_id: str) -> str:
    return f"scenarios/{_file_name(case_id)}/{TIMELINE}"


def _parse_decision(saved: dict[str, Any]) -> Decision:
    if saved["status"] not in get_args(Status):
        raise ValueError(f"the gate has no status {saved['status']!r}")
    return Decision(saved["status"], bool(saved["strict"]), list(map(str, saved["shortfalls"])))


def _read_results(file: Path) -> list[Result] | None:
    with suppress(ValueError, TypeError):
        saved = json.loads(file.read_bytes())
        return list(map(Result.parse, saved if isinstance(saved, list) else [saved]))
    return None


def _in_the_way(file: Path) -> UsageError:
    return UsageError(f"{file} is not from an earlier run and would be overwritten; move it, or choose another --out")


def _file_name(case_id: str) -> str:
    return case_id.replace("/", ".")


def _write_json(file: Path, content: object) -> None:
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.write_text(json.dumps(content, indent=2) + "\n")
    draft.replace(file)
