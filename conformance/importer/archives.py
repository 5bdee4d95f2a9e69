"""Some files of a folder or an archive, read into memory. Nothing is unpacked to disk."""

import bz2
import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from conformance.errors import UsageError

MIB = 1024 * 1024
MAX_FILE, MAX_UNPACKED, MAX_MEMBERS = 16 * MIB, 2048 * MIB, 50_000
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZIP, _TAR = b"PK\x03\x04", b"ustar"
_ESCAPES = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any] | None  # for a plain file


def is_archive(file: BufferedReader) -> bool:
    start = file.peek(tarfile.BLOCKSIZE)
    return start.startswith((_ZIP, *_COMPRESSIONS)) or start[257:].startswith(_TAR)


def files_of_archive(path: Path, file: BufferedReader, names: Collection[str]) -> dict[str, bytes]:
    try:
        return _chosen(path, _of_zip(file) if file.peek(len(_ZIP)).startswith(_ZIP) else _of_tar(file), names)
    except _DAMAGE as error:
        problem = f"it is cut short, damaged, or no tar or zip archive ({str(error)[:100]})"
        raise UsageError(f"{path} is refused: {problem}; fetch it again") from error


def files_of_folder(path: Path, names: Collection[str]) -> dict[str, bytes]:
    def members() -> Iterator[_Member]:
        for folder, _, files in os.walk(path):
            for file in (Path(folder, name) for name in sorted(files)):
                is_read = file.name in names and file.is_file() and not file.is_symlink()
                size, opener = (file.stat().st_size, partial(file.open, "rb")) if is_read else (0, None)
                yield _Member(f"./{file.relative_to(path)}", size, opener)

    return _chosen(path, members(), names)


def _chosen(path: Path, members: Iterable[_Member], names: Collection[str]) -> dict[str, bytes]:
    """Those with one of the names, in whichever folder."""
    files: dict[str, bytes] = {}
    unpacked = 0
    for count, member in enumerate(members, start=1):
        inside = member.name.replace("\\", "/")  # as PowerShell packs them
        name, unpacked = inside.rpartition("/")[2], unpacked + member.size
        problem = ""
        if _ESCAPES.search(inside):
            problem = f"{inside[:200]!r} leads out of it; pack the must-gather's folder by its relative name"
        elif count > MAX_MEMBERS or unpacked > MAX_UNPACKED:
            problem = f"it is past {MAX_MEMBERS} files or {MAX_UNPACKED // MIB} MiB; leave the logs out"
        elif name not in names:
            continue
        elif name in files:
            problem = f"it has {name} twice; give one must-gather at a time"
        elif member.size > MAX_FILE:
            problem = f"its {name} is larger than {MAX_FILE // MIB} MiB; leave that out"
        elif member.open:
            with member.open() as content:
                files[name] = content.read(MAX_FILE)
            continue
        raise UsageError(f"{path} is refused: {problem or f'its {name} is no plain file; put the file itself there'}")
    return files


def _of_zip(file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            yield _Member(member.filename, member.file_size, partial(archive.open, member))


def _of_tar(file: BufferedReader) -> Iterator[_Member]:
    start = file.peek(tarfile.BLOCKSIZE)
    stream = next((opened(file) for magic, opened in _COMPRESSIONS.items() if start.startswith(magic)), file)
    with tarfile.open(fileobj=cast(IO[bytes], _Bounded(stream)), mode="r:") as archive:
        for member in archive:
            yield _Member(member.name, member.size, partial(archive.extractfile, member) if member.isreg() else None)
    # tarfile takes a broken header for the end. Reading on also makes the decompressor check its sum.
    rest = stream.read(MAX_FILE)
    if not rest or rest.strip(b"\0") or stream.read(1):
        raise tarfile.ReadError("it does not end after its last file")


class _Bounded:
    """tarfile would read an extended header of any size into memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_FILE or self.tell() > 2 * MAX_UNPACKED:
            raise tarfile.ReadError("a header is too large")
        return self._stream.read(size)
