"""The files of nvml-mock, where it takes the place of our own library. JSON serves as its YAML."""

import json
from collections.abc import Sequence

FOLDER, LIBRARY, CONFIG, OVERRIDES = "nvml-mock", "libnvidia-ml.so.1", "config.yaml", "overrides.yaml"
Row = dict[str, str]


def overrides(gpus: Sequence[Row], faults: Sequence[Row], events: Sequence[Row], vanished: bool) -> str:
    """Of the table's faults it can lose a GPU, and of its events report an uncorrectable error."""
    indexes = {gpu["minor"]: str(index) for index, gpu in enumerate(gpus)}
    failures: dict[str, dict[str, object]] = {}
    for event in events:  # the last of an error's events is its Xid
        failures[event["minor"]] = {"mode": "ecc_uncorrectable", "xid": {"code": int(event["data"])}}
    failures |= {fault["minor"]: {"mode": "lost"} for fault in faults}
    failures |= {minor: {"mode": "fallen_off_bus"} for minor in indexes if vanished}
    return json.dumps({"version": 1, "devices": {indexes[at]: {"failure": each} for at, each in failures.items()}})
