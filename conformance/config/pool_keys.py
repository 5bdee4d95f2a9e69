"""The keys of a node pool in a plan. Each has a function that checks its value and gives that of the field."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from conformance.clusters.cluster import MAX_NODES
from conformance.clusters.gpu_profile import MAX_GPUS
from conformance.errors import UsageError

_WORD = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"  # Kubernetes' rule for the value of a label
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_KEY = rf"(?:{_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_WORD}"
_LABEL = rf"{_KEY}=(?:{_WORD})?"
_TAINT = rf"{_KEY}(?:={_WORD})?:(?:NoSchedule|PreferNoSchedule|NoExecute)"


def _number(key: str, least: int, most: int, given: object) -> int:
    if str(given) not in map(str, range(least, most + 1)):
        raise UsageError(f"{key} must be a number from {least} to {most}; correct it")
    return int(str(given))


def _word(key: str, example: str, given: object) -> str:
    if type(given) not in (str, int, float) or not re.fullmatch(_WORD, str(given), re.ASCII):
        raise UsageError(f"{key} must be valid as the value of a label; write it as `{key}: {example}`")
    return str(given)


def _choice(key: str, choices: tuple[str, ...], given: object) -> str:
    if given not in choices:
        raise UsageError(f"{key} must be one of {', '.join(choices)}; correct it")
    return str(given)


def _folder(given: object) -> str:
    if not (isinstance(given, str) and re.fullmatch(r"(/\w[-\w.]*)+/?", given, re.ASCII)):
        raise UsageError(
            "host-driver must be the folder with the driver's bin and lib64; write it as `host-driver: /usr`"
        )
    return given.rstrip("/")


def _labels(given: object) -> tuple[str, ...]:
    if isinstance(given, dict):
        given = [f"{key}={_label_value(value)}" for key, value in given.items()]
    return _matching("label", _LABEL, "`labels: {team: research}`", given)


def _label_value(given: object) -> str:
    return str(given).lower() if isinstance(given, bool) else "" if given is None else str(given)


def _taints(given: object) -> tuple[str, ...]:
    return _matching("taint", _TAINT, "`taints: [dedicated=research:NoSchedule]`", given)


def _matching(what: str, pattern: str, example: str, given: object) -> tuple[str, ...]:
    texts: list[Any] = given if isinstance(given, list) else [] if given is None else [given]
    for text in texts:
        if not (isinstance(text, str) and re.fullmatch(pattern, text, re.ASCII)):
            raise UsageError(f"{text!r:.80} is no valid {what}; write it as {example}")
    return tuple(texts)


POOL_KEYS: dict[str, Callable[[object], Any]] = {
    "count": partial(_number, "count", 1, MAX_NODES),
    "gpus": partial(_number, "gpus", 0, MAX_GPUS),
    "system": partial(_word, "system", "rhel"),
    "version": partial(_word, "version", "9.4"),
    "kernel": partial(_word, "kernel", "6.8.0-generic"),
    "labels": _labels,
    "taints": _taints,
    "host-driver": _folder,
    "runtime": partial(_choice, "runtime", ("containerd", "cri-o", "docker")),
    "architecture": partial(_choice, "architecture", ("amd64", "arm64")),
}
