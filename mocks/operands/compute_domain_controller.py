"""`compute-domain-controller`, as far as starting and holding its metrics port. It manages nothing."""

import os

from mocks.operands.lifetime import exit_on_sigterm, idle
from mocks.operands.web import serve_pages


def main() -> None:
    exit_on_sigterm()
    if endpoint := os.environ.get("HTTP_ENDPOINT"):
        serve_pages(endpoint, {os.environ.get("METRICS_PATH", "/metrics"): lambda: "up 1\n"})
    idle()


if __name__ == "__main__":
    main()
