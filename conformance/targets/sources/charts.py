"""Getting a chart into a folder, with the user's own Helm repositories, credentials and proxies."""

import re
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from conformance.errors import UsageError
from conformance.images.registries import download_error, mirrored
from conformance.programs.cache import cached
from conformance.programs.catalog import helm
from conformance.targets.target import DRA_DRIVER, OPERATOR
from conformance.targets.values import values_in
from conformance.yaml_files import read_mapping

PUBLISHED = {
    OPERATOR: "https://helm.ngc.nvidia.com/nvidia",
    DRA_DRIVER: "oci://registry.k8s.io/dra-driver-nvidia/charts/dra-driver-nvidia-gpu",
}
_NAMES = {OPERATOR: "gpu-operator", DRA_DRIVER: "dra-driver-nvidia-gpu"}
# Before it moved to Kubernetes and began again at 0.4, the DRA driver was in NVIDIA's repository, under another name.
_BY_YEAR, _EARLIER_DRA_NAME = re.compile(r"v?2\d\."), "nvidia-dra-driver-gpu"
_MAX_UNPACKED_BYTES = 100 * 1024 * 1024


def is_local(source: str) -> bool:
    """Anything else that is not a URL is REPOSITORY/NAME, after `helm repo add`."""
    return "://" not in source and (Path(source).exists() or not re.fullmatch(r"\w[\w.-]*/[\w-]+", source))


def require_chart(source: str, option: str = "--chart") -> None:
    if is_local(source) and not (Path(source).is_file() or Path(source, "Chart.yaml").is_file()):
        raise UsageError(f"{option} {source} is no chart; give its folder, its archive, or the URL of its repository")


def obtain_chart(source: str, role: str, version: str, mirrors: Mapping[str, str], option: str = "--chart") -> Path:
    name = _NAMES[role]
    if role == DRA_DRIVER and _BY_YEAR.match(version):
        name = _EARLIER_DRA_NAME
    if source == PUBLISHED[DRA_DRIVER]:
        version = version.removeprefix("v")  # its images and git tags have one, but not its charts
        source = PUBLISHED[OPERATOR] if name == _EARLIER_DRA_NAME else source
    if not is_local(source):
        with tempfile.TemporaryDirectory() as scratch:
            return _unpacked(_pull(_mirrored_url(source, mirrors), name, version, Path(scratch)), source)
    if version:
        raise UsageError(f"--version selects from a repository, but --chart {source} is local; leave one out")
    if Path(source).is_file():
        return _unpacked(Path(source), source)
    require_chart(source, option)
    return Path(source)


def version_of(chart: Path) -> str:
    return str(read_mapping(chart / "Chart.yaml").get("version", ""))


def own_image(chart: Path, role: str) -> str:
    values, version = values_in(chart / "values.yaml"), read_mapping(chart / "Chart.yaml").get("appVersion")
    if role == OPERATOR:
        image = values.get("operator") or {}
        name, tag = [image.get("repository"), image.get("image")], image.get("version") or version
    else:
        image = values.get("image") or {}
        name, tag = [image.get("repository")], image.get("tag") or (version and f"v{version}")
    if not (all(name) and tag):
        raise UsageError(f"the chart names no image of the {role}; add --image {role}=REF")
    return f"{'/'.join(map(str, name))}:{tag}"


def _mirrored_url(url: str, mirrors: Mapping[str, str]) -> str:
    return "oci://" + mirrored(url[6:], mirrors) if url.startswith("oci://") else mirrored(url, mirrors)


def _pull(source: str, name: str, version: str, folder: Path) -> Path:
    is_repository = source.startswith("http") and "://" in source and not re.search(r"\.(tgz|tar\.gz)(\?|$)", source)
    options = [f"--destination={folder}", *([f"--version={version}"] if version else [])]
    options += ["--plain-http"] if re.match(r"oci://(127\.0\.0\.1|localhost)[:/]", source) else []
    command = [str(helm()), "pull", *options, *([f"--repo={source}", name] if is_repository else ["--", source])]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise download_error(f"the chart {source}", done.stderr)
    return next(folder.iterdir())


def _unpacked(file: Path, source: str) -> Path:
    def unpack(folder: Path) -> None:
        size = 0
        with tarfile.open(file) as archive:
            for member in archive:
                if (size := size + member.size + tarfile.BLOCKSIZE) > _MAX_UNPACKED_BYTES:
                    raise UsageError(f"the chart {source} unpacks to more than 100 MiB; check that it is a chart")
                archive.extract(member, folder, filter="data")

    try:
        (manifest,) = cached("chart", [file], unpack).glob("*/Chart.yaml")
    except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError) as error:
        raise UsageError(f"{source} is not a whole chart archive; download or package it again") from error
    return manifest.parent
