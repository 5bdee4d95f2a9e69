"""Values for the fields of a schema, chosen by their type and by Kubernetes' own field names."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from jsonschema import Draft4Validator

from conformance.kube.api import Object
from conformance.targets.schemas import Field

TOKEN = re.compile(r"mk[0-9a-f]{6}")
_STRUCTS = re.compile(r"(?i).*(securityContext|affinity)|(label|namespace)?selector")
_EXAMPLE = re.compile(r"(?:e\.g\.|[Ee]xample|[Ee]x:|[Dd]efaults? (?:to|is))[:,]? [\"'`]?([^\s\"'`,)]+)")
_CHOICES = {  # Kubernetes has these as plain strings in its schemas
    r"(?i).*pullPolicy": ("Always", "IfNotPresent", "Never"),
    r".*\.(?:in|ex)ternalTrafficPolicy": ("Local", "Cluster"),
    r"(?i).*service\.?type": ("NodePort", "ClusterIP"),
    r".*\.dnsPolicy": ("Default", "ClusterFirst"),
    r".*\.priorityClassName": ("system-cluster-critical", "system-node-critical"),
    r".*\.protocol": ("TCP",),
}
_NUMBERS = {  # the first that fits counts; a pod waits for its probes, so their times are short
    r"(?i).*port": (20000, 29999),
    r"initialDelaySeconds|periodSeconds": (11, 29),
    r"replicas|replicaCount": (2, 3),
    r".*": (1000, 9999),
}


@dataclass(frozen=True)
class Leaf:
    path: Field
    schema: Object
    is_required: bool = False  # by the block that holds it
    is_deprecated: bool = False


@dataclass(frozen=True)
class Sample:
    value: Any  # None removes the field
    label: str  # no other sample of the leaf has it
    tokens: tuple[str, ...] = ()  # the texts in it that ought to arrive
    is_surely_valid: bool = True  # false if it names what may not exist, or only the target knows what it means


def leaves(schema: Object, above: Field = (), is_deprecated: bool = False) -> Iterator[Leaf]:
    """A list, a map and a struct of Kubernetes are one leaf each."""
    for key, inner in schema.get("properties", {}).items():
        path = (*above, key)
        deprecated = is_deprecated or bool(re.search(r"(?i)\bdeprecated\b", inner.get("description", "")))
        if inner.get("properties") and not (_STRUCTS.fullmatch(key) or _is_resources(inner)):
            yield from leaves(inner, path, deprecated)
        else:
            yield Leaf(path, inner, key in schema.get("required", []), deprecated)


def samples(leaf: Leaf, present: Any = None) -> list[Sample]:
    """Each fits the schema and differs from the present value. A list keeps its present entries."""
    made = list(_generated(leaf))
    if isinstance(present, list):
        made = [replace(sample, value=[*present, *sample.value]) for sample in made if isinstance(sample.value, list)]
    empty = {"string": "", "array": [], "object": {}, "integer": 0, "number": 0}.get(leaf.schema.get("type", ""))
    if empty is not None and "enum" not in leaf.schema:
        made.append(Sample(empty, "empty", (), isinstance(empty, list | dict) and not leaf.is_required))
    fitting = [sample for sample in made if sample.value != present and fits(sample.value, leaf.schema)]
    if present is not None and not leaf.is_required:
        is_needed = isinstance(present, str) and "default" not in leaf.schema  # such as the name of an image
        fitting.append(Sample(None, "absent", (), not is_needed))
    return fitting


def fits(value: Any, schema: Object) -> bool:
    return Draft4Validator(schema).is_valid(value)


def token(path: Field, *more: object) -> str:
    return f"mk{_digest(path, more)[:6]}"


def _digest(path: Field, more: object) -> str:
    return sha256(repr((path, more)).encode()).hexdigest()


def _number(path: Field, lowest: int, highest: int, *more: object) -> int:
    return lowest + int(_digest(path, more), 16) % (highest - lowest + 1)


def _sample(value: Any, label: str = "set", is_surely_valid: bool = True, numbers: tuple[object, ...] = ()) -> Sample:
    tokens = (*TOKEN.findall(json.dumps(value)), *map(str, numbers))
    return Sample(value, label, tuple(dict.fromkeys(tokens)), is_surely_valid)


def _is_resources(schema: Object) -> bool:
    return {"limits", "requests"} <= set(schema.get("properties", {}))


def _type_of(schema: Object) -> str:
    return "int-or-string" if schema.get("x-kubernetes-int-or-string") else str(schema.get("type", "object"))


def _generated(leaf: Leaf) -> Iterator[Sample]:
    """By name where the result fits the schema, else by type."""
    if "enum" in leaf.schema:
        return (Sample(member, str(member) or "empty", (), member != "") for member in leaf.schema["enum"])
    name = ".".join(("", *leaf.path))
    for pattern, choices in _CHOICES.items():
        if re.fullmatch(pattern, name) and leaf.schema.get("type") == "string":
            return (Sample(choice, choice, (choice,), choice != "Never") for choice in choices)
    for pattern, generate in _BY_NAME.items():
        if re.fullmatch(pattern, leaf.path[-1]):
            pruned = (_pruned(sample, leaf.schema) for sample in generate(leaf))
            if fitting := [sample for sample in pruned if sample.value and fits(sample.value, leaf.schema)]:
                return iter(fitting)
    return _BY_TYPE[_type_of(leaf.schema)](leaf)


def _pruned(sample: Sample, schema: Object) -> Sample:
    """A CRD may have only a part of a struct of Kubernetes."""

    def known(value: Any, schema: Object) -> Any:
        if isinstance(value, list):
            return [known(entry, schema.get("items", {})) for entry in value]
        if isinstance(value, dict) and (properties := schema.get("properties")):
            return {key: known(inner, properties[key]) for key, inner in value.items() if key in properties}
        return value

    value = known(sample.value, schema)
    return replace(sample, value=value, tokens=tuple(text for text in sample.tokens if text in json.dumps(value)))


def _booleans(leaf: Leaf) -> Iterator[Sample]:
    yield from (Sample(True, "true"), Sample(False, "false"))


def _numbers(leaf: Leaf) -> Iterator[Sample]:
    lowest, highest = next(span for pattern, span in _NUMBERS.items() if re.fullmatch(pattern, leaf.path[-1]))
    minimum = int(leaf.schema["minimum"] if "minimum" in leaf.schema else min(0, leaf.schema.get("maximum", 0)))
    minimum += bool(leaf.schema.get("exclusiveMinimum"))
    maximum = int(leaf.schema.get("maximum", minimum + 2**30)) - bool(leaf.schema.get("exclusiveMaximum"))
    if not minimum <= lowest <= highest <= maximum:
        lowest, highest = min(minimum + 1, maximum), min(maximum, minimum + 9999)
    number = _number(leaf.path, lowest, highest)
    yield _sample(number, numbers=(number,))


def _numbers_or_texts(leaf: Leaf) -> Iterator[Sample]:
    number, share = _number(leaf.path, 101, 999), f"{_number(leaf.path, 51, 99)}%"
    yield _sample(number, numbers=(number,))
    yield _sample(share, "percent", False, (share,))


def _texts(leaf: Leaf) -> Iterator[Sample]:
    description = " ".join(leaf.schema.get("description", "").split())
    if choices := _described_choices(description):
        yield from (Sample(choice, choice, (), False) for choice in choices)
        return
    mark, seconds = token(leaf.path), f"{_number(leaf.path, 101, 999)}s"
    is_path = str(leaf.schema.get("default", "")).startswith("/") or re.search(
        r"(?i)(dir|directory|path|root|rootfs)$", leaf.path[-1]
    )
    examples = re.findall(
        r"(?:e\.g\.|[Ee]xample|[Ee]x:|[Dd]efaults? (?:to|is))[:,]? [\"'`]?([^\s\"'`,)]+)", description
    )
    candidates = [f"/opt/{mark}" if is_path else mark, f"example.com/{mark}", f"https://example.com/{mark}", seconds]
    candidates += [*(example.rstrip(".") for example in examples), "1.2.3", "v1.2.3", "192.0.2.1"]
    if text := next((text for text in candidates if fits(text, leaf.schema)), ""):
        yield _sample(text, "set", False, (text,) if text == seconds else ())


def _described_choices(description: str) -> list[str]:
    listing = re.search(
        r"(?i)(?:(?:accepted|allowed|valid|possible|supported) values(?: are|:)|one of):? (.*?)(?:\. |\.?$)",
        description,
    )
    words = re.split(r",? (?:and|or) |, ?| ?\| ?", listing[1]) if listing else []
    choices = [word.strip("\"'`[]() ") for word in words]
    is_a_list = len(choices) > 1 and all(re.fullmatch(r"[\w.-]+", choice) for choice in choices)
    return list(dict.fromkeys(choices)) if is_a_list else []


def _first(leaf: Leaf, key: str, schema: Object) -> Sample | None:
    inner = Leaf((*leaf.path, key), schema)
    return next((sample for sample in _generated(inner) if fits(sample.value, schema)), None)


def _lists(leaf: Leaf) -> Iterator[Sample]:
    items = leaf.schema.get("items", {"type": "string"})
    count = min(max(2, leaf.schema.get("minItems", 0)), leaf.schema.get("maxItems", 99))
    entries = [entry for index in range(count) if (entry := _first(leaf, str(index), items))]
    distinct = list({json.dumps(entry.value): entry for entry in entries}.values())
    entries = distinct if len(distinct) >= leaf.schema.get("minItems", 0) else entries
    if entries:
        tokens = tuple(text for entry in entries for text in entry.tokens)
        yield Sample([entry.value for entry in entries], "set", tokens, False)


def _objects(leaf: Leaf) -> Iterator[Sample]:
    if not (properties := leaf.schema.get("properties")):
        inner = leaf.schema.get("additionalProperties")
        properties = {token(leaf.path, n): inner if isinstance(inner, dict) else {"type": "string"} for n in (1, 2)}
    entries = {key: entry for key, schema in properties.items() if (entry := _first(leaf, key, schema))}
    numbers = tuple(text for entry in entries.values() for text in entry.tokens)
    if entries:
        yield _sample({key: entry.value for key, entry in entries.items()}, "set", False, numbers)


def _tricky_texts(path: Field) -> list[str]:
    return ["1.10", "true", f"{token(path, 'colon')}: b #c", f'{token(path, "quote")} "it\'s" \\n & <a>']


def _environment(leaf: Leaf) -> Iterator[Sample]:
    def variables(label: str, texts: list[str]) -> Sample:
        named = [{"name": token(leaf.path, label, n), "value": text} for n, text in enumerate(texts)]
        return _sample(named, label)

    yield variables("set", [token(leaf.path, 1), token(leaf.path, 2)])
    yield variables("tricky", [*_tricky_texts(leaf.path), f"{token(leaf.path, 'lines')}\nsecond line"])


def _arguments(leaf: Leaf) -> Iterator[Sample]:
    yield _sample([f"--{token(leaf.path, 1)}", f"--{token(leaf.path, 2)}=on"], "set", False)
    yield _sample(_tricky_texts(leaf.path), "tricky", False)


def _keyed(leaf: Leaf, label: str, texts: list[str], is_surely_valid: bool = True) -> Sample:
    entries = {f"example.com/{token(leaf.path, label, n)}": text for n, text in enumerate(texts)}
    return _sample(entries, label, is_surely_valid)


def _labels(leaf: Leaf) -> Iterator[Sample]:
    is_surely_valid = not leaf.path[-1].lower().endswith("selector")  # which nothing matches
    yield _keyed(leaf, "set", [token(leaf.path, 1), token(leaf.path, 2)], is_surely_valid)
    yield _keyed(leaf, "tricky", ["1.10", "true"], is_surely_valid)


def _annotations(leaf: Leaf) -> Iterator[Sample]:
    yield _keyed(leaf, "set", [token(leaf.path, 1), token(leaf.path, 2)])
    yield _keyed(leaf, "tricky", [*_tricky_texts(leaf.path), f"{token(leaf.path, 'lines')}\nsecond line"])


def _tolerations(leaf: Leaf) -> Iterator[Sample]:
    def toleration(number: int, value: str, effect: str = "NoSchedule") -> Object:
        return {"key": f"example.com/{token(leaf.path, number)}", "operator": "Equal", "value": value, "effect": effect}

    seconds = _number(leaf.path, 1000, 9999)
    limited = toleration(2, token(leaf.path, "second"), "NoExecute") | {"tolerationSeconds": seconds}
    yield _sample([toleration(1, token(leaf.path, "first")), limited], numbers=(seconds,))
    yield _sample([toleration(3, "true"), toleration(4, "1.10")], "tricky")


def _pull_secrets(leaf: Leaf) -> Iterator[Sample]:
    """A pod starts without them."""
    names = [token(leaf.path, 1), token(leaf.path, 2)]
    as_texts = leaf.schema.get("items", {}).get("type") == "string"
    yield _sample(names if as_texts else [{"name": name} for name in names])


def _resources(leaf: Leaf) -> Iterator[Sample]:
    """Little is requested, so that the pod still fits its node. Kubernetes rewrites round quantities."""
    requests = {"cpu": f"{_number(leaf.path, 11, 49)}m", "memory": f"{_number(leaf.path, 10000, 19999) | 1}Ki"}
    limits = {"cpu": f"{_number(leaf.path, 1000, 1999) | 1}m", "memory": f"{_number(leaf.path, 1000, 1999) | 1}Mi"}
    yield _sample({"requests": requests, "limits": limits}, numbers=(*requests.values(), *limits.values()))


def _security_context(leaf: Leaf) -> Iterator[Sample]:
    """Groups only, since a program may need its user."""
    first, second, third = (_number(leaf.path, 10000, 59999, n) for n in range(3))
    is_a_pods = leaf.path[-1].startswith("pod") or "fsGroup" in leaf.schema.get("properties", {})
    if is_a_pods:
        yield _sample({"fsGroup": first, "supplementalGroups": [second, third]}, numbers=(first, second, third))
    else:
        yield _sample({"runAsGroup": first}, "set", False, (first,))


def _affinity(leaf: Leaf) -> Iterator[Sample]:
    """Every node satisfies it."""

    def term(name: str) -> Object:
        key, value = f"example.com/{token(leaf.path, name)}", token(leaf.path, name, "value")
        return {"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]}

    of_nodes = {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term("first"), term("second")]},
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 7, "preference": term("preferred")}],
    }
    yield _sample(of_nodes if leaf.path[-1] == "nodeAffinity" else {"nodeAffinity": of_nodes})


def _selectors(leaf: Leaf) -> Iterator[Sample]:
    key, value = f"example.com/{token(leaf.path, 1)}", token(leaf.path, 2)
    if leaf.schema.get("type") == "string":
        yield _sample(f"{key}={value}")
    elif "matchLabels" in leaf.schema.get("properties", {}):
        yield _sample({"matchLabels": {key: value}}, "set", False)
    else:
        yield from _labels(leaf)


def _versions(leaf: Leaf) -> Iterator[Sample]:
    number = str(_number(leaf.path, 1000, 9999))
    yield _sample(token(leaf.path), "set", False)
    yield _sample(f"{number}.10", "tricky", False, (f"{number}.10",))


def _repositories(leaf: Leaf) -> Iterator[Sample]:
    yield _sample(f"registry.invalid:5000/{token(leaf.path)}", "set", False)


def _shares(leaf: Leaf) -> Iterator[Sample]:
    number, share = _number(leaf.path, 101, 999), f"{_number(leaf.path, 51, 99)}%"
    yield _sample(str(number) if leaf.schema.get("type") == "string" else number, numbers=(number,))
    yield _sample(share, "percent", True, (share,))


def _success_thresholds(leaf: Leaf) -> Iterator[Sample]:
    """Kubernetes allows more than one for readiness only."""
    yield Sample(2 if "readinessProbe" in leaf.path else 1, "set")


Generator = Callable[[Leaf], Iterator[Sample]]
_BY_NAME: dict[str, Generator] = {
    r"env|extraEnvs?": _environment,
    r"args|extraArgs|command": _arguments,
    r"labels|.*Labels": _labels,
    r"annotations|.*Annotations": _annotations,
    r"tolerations": _tolerations,
    r"(?i).*pullSecrets": _pull_secrets,
    r"resources": _resources,
    r"(?i).*securityContext": _security_context,
    r"affinity|nodeAffinity": _affinity,
    r"(?i).*selector": _selectors,
    r"version|tag": _versions,
    r"repository|registry": _repositories,
    r"maxUnavailable|maxSurge|minAvailable": _shares,
    r"successThreshold": _success_thresholds,
}
_BY_TYPE: dict[str, Generator] = {
    "boolean": _booleans,
    "integer": _numbers,
    "number": _numbers,
    "int-or-string": _numbers_or_texts,
    "string": _texts,
    "array": _lists,
    "object": _objects,
}
