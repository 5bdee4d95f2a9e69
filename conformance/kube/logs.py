"""The logs of containers that may be restarting while they are read."""

import re
from contextlib import suppress
from textwrap import shorten
from urllib.parse import urlencode

from conformance.kube.api import POD, Api, ApiError, Object
from conformance.kube.objects import name_of

_LIMITS = {"tailLines": 300, "limitBytes": 200_000, "timestamps": "true"}
_REMOVED = "unable to retrieve container logs"  # the kubelet says it with the status 200
_COMPLAINT = re.compile(r"(?i)error|fatal|panic|fail|not found|denied|refused|cannot|unable")
_MAX_LINE = 400


def runs_of(api: Api, pod: Object, container: str) -> tuple[str, str]:
    """The logs of its previous and its present run.

    The present one is read first. If the container restarts in between, the run that crashed has become the previous
    one. The other way round it would be missed.
    """
    present, previous = (_log(api, pod, container, previous) for previous in ("false", "true"))
    return "" if previous == present else previous, present


def last_words(api: Api, pod: Object, container: str) -> str:
    """The last line of its log that complains, or else the last of all."""
    previous = present = ""
    with suppress(ApiError):
        previous, present = runs_of(api, pod, container)
    lines = [line.partition(" ")[2].strip() for line in f"{previous}\n{present}".splitlines()]
    spoken = [line for line in lines if line]
    return shorten(
        "".join((list(filter(_COMPLAINT.search, spoken[-20:])) or spoken)[-1:]), _MAX_LINE, break_on_hyphens=False
    )


def _log(api: Api, pod: Object, container: str, previous: str) -> str:
    query = urlencode({"container": container, "previous": previous, **_LIMITS})
    try:
        text = api.text(f"{POD.path(pod['metadata']['namespace'], name_of(pod))}/log?{query}")
    except ApiError as error:
        if not error.status:  # each further log would cost a timeout too
            raise
        return ""  # it never started, or is gone
    return "" if text.startswith(_REMOVED) else text
