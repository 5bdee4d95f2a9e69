"""Reading a run from its folder or from its bundle alike."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.reporting.archive import check_archive, members_of
from conformance.reporting.bundle import FORMAT, MANIFEST, RESULTS
from conformance.reporting.results import Run
from conformance.reporting.run_folder import MAX_RESULTS_BYTES, parse_run, read_run

_GZIP = b"\x1f\x8b"


@contextmanager
def opened_run(path: Path) -> Iterator[Path]:
    """Yield a folder with the run's files: its own, or a temporary one with those of a bundle that is intact."""
    if path.is_dir():
        read_run(path)
        yield path
        return
    if not _is_archive(path):
        raise UsageError(f"{path} is no folder and no bundle; give the --out folder or the --bundle of a run")
    read_bundle(path)
    with tempfile.TemporaryDirectory() as scratch:
        with members_of(path) as members:  # it lets through only plain files with relative names
            for name, content in members:
                try:
                    Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                    with Path(scratch, name).open("xb") as file:
                        shutil.copyfileobj(content, file)
                except OSError as error:
                    problem = f"cannot unpack {name[:200]} of {path} ({error.strerror})"
                    raise UsageError(f"{problem}; check the free space, or set TMPDIR") from error
        yield Path(scratch)


def read_saved_run(path: Path) -> Run:
    """From a results.json, its folder or a bundle."""
    return read_bundle(path)[1] if _is_archive(path) else read_run(path)


def read_bundle(file: Path) -> tuple[dict[str, Any], Run]:
    """Its manifest and its results, once every checksum has matched."""
    texts = check_archive(file, dict.fromkeys((MANIFEST, RESULTS), MAX_RESULTS_BYTES))
    try:
        manifest = json.loads(texts[MANIFEST])
        if manifest["format"] != FORMAT:
            raise UsageError(f"{file} has format {manifest['format']!r:.20}; upgrade gpu-conformance to read it")
        return manifest, parse_run(texts[RESULTS], file)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise malformed(file, error) from error


def malformed(file: Path, error: Exception) -> UsageError:
    return UsageError(f"{file} is refused: its content is malformed ({error!r:.200})")


def _is_archive(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # looking into a pipe would use it up
            with path.open("rb") as content:
                return content.read(len(_GZIP)) == _GZIP
    return False
