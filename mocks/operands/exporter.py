"""`dcgm-exporter`. As with the real one, /health is always fine, and a lost hostengine shows only at a scrape."""

import json
import os
import sys
import threading
from typing import Any

from mocks.operands.dcgmi import Connection
from mocks.operands.hostengine import Engine
from mocks.operands.lifetime import exit_on_sigterm, idle
from mocks.operands.web import serve_pages

_SERIES = {
    "DCGM_FI_DEV_GPU_TEMP": "temperature_c",
    "DCGM_FI_DEV_POWER_USAGE": "power_w",
    "DCGM_FI_DEV_FB_FREE": "memory_mib",
}


def _holders() -> dict[str, dict[str, str]]:
    if os.environ.get("DCGM_EXPORTER_KUBERNETES") != "true":
        return {}
    from mocks.operands.pod_resources import holders  # gRPC would slow the start

    return holders(reads_claims=os.environ.get("KUBERNETES_ENABLE_DRA") == "true")


def _labels(gpu: dict[str, Any], holder: dict[str, str]) -> str:
    labels = {"gpu": str(gpu["index"]), "UUID": gpu["uuid"], "modelName": gpu["name"], **holder}
    return ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items())


def main() -> None:
    exit_on_sigterm()
    remote = os.environ.get("DCGM_REMOTE_HOSTENGINE_INFO")
    try:
        engine = Connection(remote) if remote else Engine()
    except OSError as error:
        sys.exit(f"cannot reach the hostengine at {remote}: {error}")
    one_at_a_time = threading.Lock()

    def metrics() -> str:
        try:
            with one_at_a_time:
                gpus = engine.gpus()
        except OSError as error:
            print(f"lost the hostengine: {error}")
            os._exit(1)
        held = _holders()
        return "".join(
            f"{series}{{{_labels(gpu, holder)}}} {gpu[key]}\n"
            for series, key in _SERIES.items()
            for gpu in gpus
            for holder in [held[uuid] for uuid in (gpu["uuid"], *gpu["mig"]) if uuid in held] or [{}]
        )

    serve_pages(os.environ.get("DCGM_EXPORTER_LISTEN", ":9400"), {"/metrics": metrics, "/health": lambda: "OK"})
    print(f"exporting from {remote or 'an embedded hostengine'}")
    idle()


if __name__ == "__main__":
    main()
