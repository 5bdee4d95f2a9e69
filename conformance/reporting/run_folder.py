"""The `--out` folder. Each worker saves its results in files of their own, which are gathered at the end."""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from conformance.errors import UsageError
from conformance.reporting.results import Level, Result, Run, merged_invariants

FORMAT = 1
MAX_RESULTS_BYTES = 20 * 1024 * 1024
TIMELINE = "timeline.jsonl"
_OURS = ("index.html", "junit.xml", "results.json", "allure-results", "scenarios", ".running", "rounds")
_REMEDY = "give the --out folder of a run"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.page, self.junit, self._results, self.allure_results, self._scenarios, self._running, self.rounds = (
            path / name for name in _OURS
        )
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

    def save(self, result: Result) -> None:
        _write_json(self._running / f"{_file_name(result.id)}.result", asdict(result))

    def save_further(self, case_id: str, sort: Literal["parts", "invariants"], results: Sequence[Result]) -> None:
        _write_json(self._running / f"{_file_name(case_id)}.{sort}", [asdict(result) for result in results])

    def started_at(self, case_id: str) -> float:
        saved = self._saved(case_id)
        return saved.started if saved else 0.0

    def evidence(self, case_id: str) -> Path:
        folder = self._scenarios / _file_name(case_id)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def gather(self) -> Run:
        """Bring results.json up to date with what workers saved, if anything, and return it."""
        run = self._read_run()
        if self._expected.exists():
            pending = map(Result.parse, json.loads(self._expected.read_text()))
            results, invariants = list[Result](), list[Result]()
            for result in pending:
                results += [self._saved(result.id) or result, *self._further(result.id, "parts")]
                invariants += self._further(result.id, "invariants")
            run = replace(run, results=results + merged_invariants(invariants))
            self._write_run(run)
        return run

    def has_evidence(self, case_id: str) -> bool:
        return (self._scenarios / _file_name(case_id)).is_dir()

    def evidence_files(self) -> list[Path]:
        """All but what can be made again from these."""
        files = [self._results, self.page, self.junit, *sorted(self._scenarios.rglob("*"))]
        return [each for each in files if each.is_file() and not each.is_symlink()]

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

    def _clear(self) -> None:
        present = [self.path / name for name in _OURS if os.path.lexists(self.path / name)]
        if present:
            try:
                self._read_run()
            except UsageError as error:
                raise UsageError(
                    f"{present[0]} is not from an earlier run and would be overwritten; choose another --out"
                ) from error
        for path in sorted(present, key=lambda path: path == self._results):  # the proof of ownership goes last
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def _saved(self, case_id: str) -> Result | None:
        file = self._running / f"{_file_name(case_id)}.result"
        return Result.parse(json.loads(file.read_text())) if file.exists() else None

    def _further(self, case_id: str, sort: str) -> list[Result]:
        file = self._running / f"{_file_name(case_id)}.{sort}"
        return list(map(Result.parse, json.loads(file.read_text()))) if file.exists() else []

    def _write_run(self, run: Run) -> None:
        saved = asdict(run)
        saved["scenarios"] = saved.pop("results")
        _write_json(self._results, {"format": FORMAT, **saved})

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
        return Run({**saved["target"]}, {**saved["environment"]}, results, shard, selection, notes)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise UsageError(f"{file} is damaged or not ours ({error}); {_REMEDY}") from error


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise UsageError(f"{text[:40]!r} is no shard; write it as 2/4, counting from 1")
    return int(found[1]), int(found[2])


def timeline_name(case_id: str) -> str:
    return f"scenarios/{_file_name(case_id)}/{TIMELINE}"


def _file_name(case_id: str) -> str:
    return case_id.replace("/", ".")


def _write_json(file: Path, content: object) -> None:
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.write_text(json.dumps(content, indent=2) + "\n")
    draft.replace(file)
