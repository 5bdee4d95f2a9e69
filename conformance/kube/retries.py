"""Which requests to a managed cluster are sent again."""

from collections.abc import Callable
from typing import Any, Self

from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import ReadTimeoutError

_BACKOFF_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 30
UNAVAILABLE = (500, 502, 503, 504)


def retries(is_relayed: bool, throttle: Callable[[], None]) -> Retry:
    """A write is repeated only if it cannot have been stored: it was never sent, or was turned away with 429."""

    class Retries(Retry):
        def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
            return status_code == 429 or super().is_retry(method, status_code, has_retry_after)

        def increment(self, *arguments: Any, **details: Any) -> Self:
            if isinstance(details.get("error"), ReadTimeoutError):  # a firewall's silence would cost each try as much
                raise details["error"]
            return super().increment(*arguments, **details)

        def sleep(self, response: BaseHTTPResponse | None = None) -> None:
            super().sleep(response)
            throttle()

    return Retries(
        total=5,
        connect=3,
        other=0,
        allowed_methods=["GET"],
        status_forcelist=() if is_relayed else UNAVAILABLE,  # without Retry-After, those are about the pod or its node
        backoff_factor=_BACKOFF_SECONDS,
        backoff_jitter=_BACKOFF_SECONDS,
        retry_after_max=_LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
