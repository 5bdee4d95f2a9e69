"""The container of a bundle: a .tar.gz with checksums."""

import gzip
import hashlib
import io
import re
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from conformance.errors import UsageError

CHECKSUMS = "SHA256SUMS"
MIB = 1024 * 1024
MAX_PACKED, MAX_UNPACKED, MAX_MEMBER, MAX_MEMBERS = 512 * MIB, 2048 * MIB, 512 * MIB, 50_000
_NAME = re.compile(r"\w[\w.@+-]*(/\w[\w.@+-]*)*", re.ASCII)
_MAX_HEADER, _MAX_CHECKSUMS = MIB, 20 * MIB
_LIMITS = f"{MAX_UNPACKED // MIB} MiB, {MAX_MEMBER // MIB} MiB a file, or {MAX_MEMBERS} files"


def write_archive(file: Path, members: Mapping[str, Path | bytes]) -> None:
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft, sums = Path(scratch, file.name), []
        with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
            for name, source in members.items():
                size = source.stat().st_size if isinstance(source, Path) else len(source)
                if size > MAX_MEMBER or archive.offset + size > MAX_UNPACKED - _MAX_CHECKSUMS:
                    raise UsageError(f"with {name}, the bundle would be past {_LIMITS}; bundle fewer profiles")
                content = source.read_bytes() if isinstance(source, Path) else source
                sums.append(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
                _add(archive, name, content)
            _add(archive, CHECKSUMS, "".join(sums).encode())
        draft.replace(file)


def check_size(file: Path) -> None:
    if not file.is_file():
        raise UsageError(f"{file} is not a file; give the archive that `run --bundle` wrote")
    if file.stat().st_size > MAX_PACKED:
        raise UsageError(f"{file} is refused: it is larger than {MAX_PACKED // MIB} MiB")


def check_archive(file: Path, wanted: Mapping[str, int]) -> dict[str, bytes]:
    """Every member must have its checksum, and every checksum its member. Returns those `wanted`, each up to a size."""
    actual, listed, contents = {}, b"", {}
    with members_of(file) as members:
        for name, content in members:
            if name == CHECKSUMS:
                listed = content.read(_MAX_CHECKSUMS)
            elif name in wanted:
                contents[name] = content.read(wanted[name] + 1)
                if len(contents[name]) > wanted[name]:
                    raise UsageError(f"{file} is refused: its {name} is larger than {wanted[name] // MIB} MiB")
                actual[name] = hashlib.sha256(contents[name]).hexdigest()
            else:
                actual[name] = hashlib.file_digest(cast(io.BufferedReader, content), "sha256").hexdigest()
    claimed = {
        name: digest
        for digest, _, name in (line.partition("  ") for line in listed.decode(errors="replace").splitlines())
    }
    if not claimed:
        raise UsageError(f"{file} is refused: it has no {CHECKSUMS}, so it is no bundle")
    for name in sorted({*actual, *claimed}):
        if actual.get(name) != claimed.get(name):
            change = "was added" if name not in claimed else "was changed" if name in actual else "is missing"
            raise UsageError(f"{file} is refused: {name[:200]} {change}; ask for the original")
    return contents


@contextmanager
def members_of(file: Path) -> Iterator[Iterator[tuple[str, IO[bytes]]]]:
    check_size(file)
    try:
        with _Bounded(file) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            yield _checked(file, archive, stream)
    except (OSError, EOFError, tarfile.TarError, zlib.error, RecursionError) as error:
        raise UsageError(
            f"{file} is refused: it is cut short, damaged or no bundle ({error}); fetch it again"
        ) from error


def _checked(file: Path, archive: tarfile.TarFile, stream: "_Bounded") -> Iterator[tuple[str, IO[bytes]]]:
    names: set[str] = set()
    for member in archive:
        problem = ""
        if not _NAME.fullmatch(member.name) or member.type != tarfile.REGTYPE or member.sparse:
            problem = f"{member.name[:200]!r} is no plain file inside it"
        elif member.name in names:
            problem = f"{member.name} is in it twice"
        elif member.size > MAX_MEMBER or member.offset_data + member.size > MAX_UNPACKED or len(names) >= MAX_MEMBERS:
            problem = f"it is past {_LIMITS}"
        if problem:
            raise UsageError(f"{file} is refused: {problem}")
        names.add(member.name)
        content = archive.extractfile(member)
        assert content
        stream.is_in_member = True
        yield member.name, content
        stream.is_in_member = False
    if stream.read(_MAX_HEADER).strip(b"\0") or stream.read(1):  # this also makes gzip check its own sum
        raise UsageError(f"{file} is refused: something follows its last file")


class _Bounded(gzip.GzipFile):
    """tarfile would read an extended header of any size into memory."""

    is_in_member = False

    def read(self, size: int | None = -1) -> bytes:
        if not self.is_in_member and ((size or 0) > _MAX_HEADER or self.tell() > MAX_UNPACKED):
            raise tarfile.ReadError("a header is too large")
        return super().read(size)


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))
