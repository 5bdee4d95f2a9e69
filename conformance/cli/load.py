"""`load`: an image of the user's for the kept cluster."""

import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from conformance.clusters.kind.docker import docker, engine_info, has_image
from conformance.clusters.providers import attach
from conformance.config.options import Options
from conformance.errors import UsageError
from conformance.images.archives import name_in_archive
from conformance.images.registries import full_name, is_archive, obtain
from conformance.reporting.results import printable
from conformance.runner.kept import Kept, reserve
from conformance.runner.own_environment import provider_for


def load(parsed: Namespace) -> int:
    reserve()
    kept, source = Kept.running(), parsed.image
    options = Options.of(kept.layers)
    source = str(Path(source).resolve()) if Path(source).is_file() else source
    if not (name := parsed.name or (name_in_archive(Path(source)) if is_archive(source) else source)):
        raise UsageError(f"{source} gives its image no name; add --name NAME:TAG")
    name = full_name(name)
    with tempfile.TemporaryDirectory() as scratch:
        if not is_archive(source) and _is_in_docker(source):
            docker("save", f"--output={scratch}/image.tar", "--", source, seconds=3600)
            source = f"{scratch}/image.tar"
        image = obtain(source, name, provider_for(options, kept.handle).architecture, dict(options.mirror))
    attach(kept.shape, kept.handle).load_images([image])
    advice = "; give its pods imagePullPolicy: IfNotPresent" * name.endswith(":latest")
    print(printable(f"Loaded {name}{advice}"))
    return 0


def _is_in_docker(reference: str) -> bool:
    with suppress(UsageError):
        return bool(engine_info()) and has_image(reference)
    return False
