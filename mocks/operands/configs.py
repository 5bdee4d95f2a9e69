"""The YAML files that operands are configured with."""

import os
from pathlib import Path
from typing import Any

from conformance.gpus.gpu import Unworkable
from conformance.gpus.sharing import PluginConfig


def read_config(file: str) -> Any:
    import yaml  # slow to import, and most pods have no file

    try:
        return yaml.safe_load(Path(file).read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise Unworkable(f"cannot read {file}: {error}") from error


def plugin_config() -> PluginConfig:
    file = os.environ.get("CONFIG_FILE")
    return PluginConfig.of(read_config(file) if file else None, os.environ.get("MIG_STRATEGY", ""))
