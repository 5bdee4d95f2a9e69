"""Pulling and pushing with crane, which reads Docker's credentials and the usual proxy variables."""

import json
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from conformance.errors import UsageError
from conformance.images.archives import read_archive, read_layout, write_layout
from conformance.images.oci import Image
from conformance.programs.architecture import Architecture
from conformance.programs.cache import announce, cache_root, cached
from conformance.programs.catalog import crane

_REMEDIES = {
    r"UNAUTHORIZED|DENIED|status code 40[13]|\b40[13] (Unauthorized|Forbidden)": "check the name, and log in to "
    "the registry with `docker login` or `helm registry login`",
    r"_UNKNOWN|404 Not Found|not found": "check its name and version",
    r"no child with platform": "use an image that is built for the nodes",
    r"": "check the network and HTTPS_PROXY, or use --mirror",
}


def mirrored(address: str, mirrors: Mapping[str, str]) -> str:
    """Replace the longest prefix of whole path segments that has a mirror."""
    for prefix in sorted(mirrors, key=len, reverse=True):
        if re.match(re.escape(prefix.rstrip("/")) + r"([/@]|:[^/]*$|$)", address):
            return mirrors[prefix].rstrip("/") + address.removeprefix(prefix.rstrip("/"))
    return address


def download_error(what: str, printed: str) -> UsageError:
    reason = (printed.strip().splitlines() or [""])[-1].removeprefix("Error: ")
    remedy = next(remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, reason, re.IGNORECASE))
    return UsageError(f"cannot fetch {what} ({reason[-300:]}); {remedy}")


def full_name(reference: str) -> str:
    """As the kubelet asks the runtime for it."""
    if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?", reference, re.ASCII):
        raise UsageError(f"{reference[:100]!r} is no name of an image; give one as NAME:TAG")
    first, slash, _ = reference.partition("/")
    if not (slash and (first == "localhost" or re.search(r"[.:]", first))):
        reference = f"docker.io/{'' if slash else 'library/'}{reference}"
    return reference if ":" in reference.rpartition("/")[2] else f"{reference}:latest"


def is_archive(source: str) -> bool:
    return source.startswith(("/", ".")) or source.endswith((".tar", ".tar.gz", ".tgz"))


def obtain(source: str, reference: str, architecture: Architecture, mirrors: Mapping[str, str] = {}) -> Image:
    """Give the image in a registry or in a file from `docker save`, under the new name `reference`."""
    if is_archive(source):
        if not Path(source).is_file():
            raise UsageError(f"the image archive {source} does not exist; check the path")
        image = read_archive(Path(source), reference)
    else:
        source = mirrored(source, mirrors)
        image = read_layout(_pull(source, architecture), reference)
    built_for = "{os}/{architecture}".format_map(json.loads(image.config))
    if built_for != f"linux/{architecture.oci}":
        raise UsageError(f"{source} is built for {built_for}; use an image for linux/{architecture.oci}")
    return image


def push(image: Image, destination: str) -> None:
    with tempfile.TemporaryDirectory(dir=cache_root()) as layout:
        write_layout(image, Path(layout))
        done = subprocess.run([crane(), "push", "--", layout, destination], capture_output=True, text=True)
    if done.returncode:
        raise UsageError(f"cannot push {destination} ({done.stderr.strip()[-300:]}); run `gpu-conformance doctor`")


def _pull(source: str, architecture: Architecture) -> Path:
    def run(*arguments: str | Path) -> str:
        command = [crane(), f"--platform=linux/{architecture.oci}", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            raise download_error(f"the image {source}", done.stderr)
        return done.stdout.strip()

    def download(folder: Path) -> None:
        announce(f"fetching the image {source}")
        run("pull", "--format=oci", "--", pinned, folder)

    pinned = run("digest", "--full-ref", "--", source)  # asked each time, because a tag can move
    return cached("image", [pinned.rpartition("@")[2]], download)
