"""Reading an experiment, and the case that stands for it in a run."""

import re
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.runner.cases import Case
from conformance.targets.named_setups import NAMED_SETUPS
from conformance.targets.setups import Setup
from conformance.yaml_files import read_mapping

_EXTENSION = "gpu-conformance"


def experiment_case(file: Path) -> Case:
    experiment = read_experiment(file)
    name = "-".join(re.findall(r"[a-z0-9]+", file.stem.lower()))[:80] or "unnamed"
    claim = " ".join(f"{experiment['title']}: {experiment['description']}".split())
    upstream = str(_extension(experiment).get("upstream", ""))
    try:
        setup = setup_of(experiment)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from error
    return Case(f"experiment/{name}", claim, "required", upstream, (), setup, experiment=str(file))


def read_experiment(file: Path) -> dict[str, Any]:
    from chaoslib.experiment import ensure_experiment_is_valid  # slow to import

    experiment = read_mapping(file)
    try:
        ensure_experiment_is_valid(experiment)
    except Exception as error:  # a wrong shape gets past its own checks
        raise UsageError(f"{file} is no valid experiment ({error}); correct it") from error
    if not (experiment.get("steady-state-hypothesis", {}).get("probes") and experiment["method"]):
        raise UsageError(f"{file} could never fail; give it a method, and a steady-state-hypothesis with probes")
    if experiment.get("dry"):
        raise UsageError(f"{file} would only be pretended; remove `dry`")
    return experiment


def settings_of(experiment: dict[str, Any]) -> dict[str, Any]:
    """Where it may hold credentials: its secrets and configuration, wherever they come from, and HTTP headers."""
    from chaoslib.configuration import load_configuration, load_dynamic_configuration
    from chaoslib.secret import load_secrets

    configuration = load_configuration(experiment.get("configuration") or {})
    secrets = load_secrets(experiment.get("secrets") or {}, configuration)
    configuration = load_dynamic_configuration(configuration, secrets)
    probes = experiment["steady-state-hypothesis"]["probes"]
    activities = [*probes, *experiment["method"], *(experiment.get("rollbacks") or [])]
    headers = [activity.get("provider", {}).get("headers") for activity in activities]
    return {"secrets": secrets, "configuration": configuration, "headers": headers}


def setup_of(experiment: dict[str, Any]) -> Setup:
    name = str(_extension(experiment).get("setup", "cluster-policy"))
    if name not in NAMED_SETUPS:
        raise UsageError(f"there is no setup {name!r}; use one of {', '.join(NAMED_SETUPS)}")
    return NAMED_SETUPS[name]


def _extension(experiment: dict[str, Any]) -> dict[str, Any]:
    return next((extension for extension in experiment.get("extensions") or [] if extension["name"] == _EXTENSION), {})
