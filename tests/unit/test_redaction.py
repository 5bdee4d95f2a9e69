"""No planted value reaches what is saved, and masking changes no verdict."""

import base64
import html
import json
import random
import re
import shlex
import urllib.parse

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from conformance.config.settings import Settings
from conformance.invariants import INVARIANTS
from conformance.invariants.history import History
from conformance.redaction import MARKER, MASK, Redactor
from conformance.reporting.lanes import read_timeline
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.recorder import Recorder
from conformance.timeline.timeline import Timeline
from tests.records import changed, stored
from tests.support import ROOT
from tests.unit.test_invariants import BREAKS, NEAR_MISSES
from tests.unit.test_real_timelines import CATCHES

# However it is escaped, its two cores stay as they are. Neither alone is the credential's piece to search for.
HEAD, TAIL = "Zq7", "x9K"
planted = st.text("ab1&<>\"'\\/@:+%#= \t\né😀,{", max_size=8).map(lambda middle: HEAD + middle + TAIL)
names = st.sampled_from(
    ["SIGNING_KEY", "DB_PASS", "tokens", "name", "version", "image", "key", "type", "HTTP_ENDPOINT", "repository"]
) | st.text("abcXY_", min_size=1, max_size=6)


def as_go_writes(text):
    return re.sub("[&<>]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


ESCAPINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    as_go_writes,
    lambda text: json.dumps(as_go_writes(text)),
    lambda text: repr(text.encode()),
    urllib.parse.quote,
    urllib.parse.quote_plus,
    lambda text: urllib.parse.quote(urllib.parse.quote(text, safe="")),
    html.escape,
    shlex.quote,
    yaml.safe_dump,
    lambda text: " ".join(text.split()),
]


def pod_with(**container):
    return stored("Pod", "operand", "gpu-operator", spec={"containers": [{"name": "main", **container}]}, status={})


def places_in_values(name, value):
    return [
        {"site": {name: value}},
        {"site": {name: [value]}},
        {"driver": {"env": [{"name": name, "value": value}]}},
        {"daemonsets": {"labels": {name: value}, "annotations": {name: value}}},
        {"dcgmExporter": {"args": [value]}},
        {"extraObjects": [{"kind": "ConfigMap", "data": {name: value}}]},
    ]


@given(names, planted, st.integers(0, 5))
def test_a_chart_value_is_masked_under_any_name_and_any_escaping(name, value, place):
    values, redactor = places_in_values(name, value)[place], Redactor()
    redactor.learn_values(values)
    assert HEAD not in json.dumps(redactor.values(values))
    for escaping in ESCAPINGS:
        assert HEAD not in (masked := redactor.text(f"log: <{escaping(value)}>")) and TAIL not in masked, escaping


@given(names, planted)
def test_a_variable_is_masked_wherever_the_cluster_repeats_it(name, value):
    pod, redactor = pod_with(env=[{"name": name, "value": value}], args=[f"--flag={value}"]), Redactor()
    pod["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": as_go_writes(value)}
    pod["status"]["message"] = f"cannot use {value!r}"
    redactor.learn(pod)
    observed = {"type": "observation", "name": "page", "value": {"name": value, "lines": [value]}}
    assert HEAD not in json.dumps([redactor.data(changed(pod)), redactor.data(observed)])


@given(names, planted)
def test_a_resource_on_an_existing_cluster_is_masked_like_chart_values(name, value):
    policy = stored("ClusterPolicy", "policy", api_version="nvidia.com/v1", spec={"driver": {"site": {name: value}}})
    assert HEAD not in json.dumps(Redactor().data(changed(policy)))


@given(st.text("abcdefXYZ019&", min_size=12, max_size=30), st.text("user:", max_size=5))
def test_a_value_is_found_inside_base64(value, before):
    redactor = Redactor()
    redactor.learn_values({"site": value})
    encoded = base64.b64encode(f"{before}{value}:after".encode()).decode()
    assert MARKER.search(redactor.text(encoded))


@given(st.text('XYZ019"\\/+é', min_size=6, max_size=30))
def test_a_secrets_value_is_masked_in_every_form(value):
    encoded = base64.b64encode(value.encode()).decode()
    secret = {"kind": "Secret", "data": {"key": encoded}}
    redactor = Redactor()
    redactor.learn(secret)
    assert redactor.data(secret)["data"] == {"key": MASK}
    for form in (value, encoded, json.dumps(value)[1:-1]):
        assert form not in redactor.text(f"log: <{form}>")


@pytest.mark.parametrize(
    ("value", "piece"),
    [
        ("Authorization: token abcdefghijk", "abcdefghijk"),
        ("https://user:correct@horse@proxy.invalid:3128", "correct@horse"),
        ("version: v1\npassword: batterystaple\n", "batterystaple"),
        ('{"auths": {"a": {"password": "Tr0ub4dor3"}}}', "Tr0ub4dor3"),
        ("ghp_4eC39HqLyjWDarjtT1zdp7dc", "ghp_4eC39HqLyjW"),
        ("ghp_4eC39HqLyjWDarjtT1zdp7dc", "WDarjtT1zdp7dc"),
        (48151623, "4.8151623e+07"),
        ("bob:s3cr3t@proxy:3128", "s3cr3t"),
        (31415926, "31415926"),
        ("k9x2", "k9x2"),
    ],
)
def test_a_piece_of_a_value_is_masked_when_it_is_printed_alone(value, piece):
    redactor = Redactor()
    redactor.learn_values({"site": {"anything": value}})
    assert piece not in redactor.text(f"refused {piece}.")


def test_a_long_value_is_found_when_escaped_and_odd_text_is_no_trap():
    """A pattern that backtracks would not end here."""
    redactor, long = Redactor(), "aB3+/" * 60
    redactor.learn_values({"site": [long, "GPUs for research", "研究用的图形处理器集群的密码"]})
    assert MARKER.fullmatch(redactor.text(urllib.parse.quote(long, safe="")))
    odd = "research GPUs" + " " * 100 + ": 8 " + "\\" * 100 + "%E7" * 100 + "eyJ" * 3000
    assert redactor.text(odd) == odd


def test_markers_show_which_values_are_equal_but_cannot_be_guessed():
    variables = [
        {"name": name, "value": value} for name, value in zip("ABC", ["hunter2", "hunter2", "other"], strict=True)
    ]

    def markers(redactor):
        return [each["value"] for each in redactor.data(pod_with(env=variables))["spec"]["containers"][0]["env"]]

    first, second, third = markers(Redactor(b"one key"))
    assert first == second != third and MARKER.fullmatch(third)
    assert markers(Redactor(b"one key"))[0] == first != markers(Redactor(b"another"))[0]


def test_what_is_harmless_stays_readable():
    variables = {"HEALTHCHECK_PORT": "51516", "NVIDIA_VISIBLE_DEVICES": "void", "MPS_ROOT": "/run/nvidia/mps", "A": "1"}
    pod = pod_with(env=[{"name": name, "value": value} for name, value in variables.items()])
    values = {"driver": {"version": "580.65.06", "secretEnv": "driver-env", "enabled": True}, "site": {"mode": "fast"}}
    redactor = Redactor()
    redactor.learn_values(values)
    redactor.publish({"other": {"mode": "fast"}})
    assert (redactor.data(pod), redactor.values(values)) == (pod, values)
    assert redactor.text("driver-env is fast") == "driver-env is fast"


@pytest.mark.parametrize(
    "text",
    [
        "token eyJhbGciOiJFUzI1.eyJzdWIiOiJ4In0.HIDDEN",
        "Authorization: Bearer abcdefHIDDEN12",
        "Authorization: token HIDDEN",
        '{"Authorization": ["Negotiate HIDDEN"]}',
        "https://user:HIDDEN@example.invalid/",
        "https://user:a@HIDDEN@example.invalid/",
        "https://user:a/HIDDEN@example.invalid/",
        "https://HIDDEN@example.invalid/",
        "https://example.invalid/chart.tgz?sv=1&sig=HIDDEN",
        "--set=registry.password=HIDDEN",
        "-----BEGIN EC PRIVATE KEY-----\nHIDDEN\n",
    ],
)
def test_credentials_are_recognised_without_being_learnt(text):
    assert "HIDDEN" not in Redactor().text(text)


def test_the_command_that_repeats_a_case_has_no_value_of_the_users():
    assignments = [
        "site.a=replaced-1",
        r"site.a=comma\,Zq7",
        "driver.version=580.1",
        "site.pin=4711",
        "site.env=reference",
    ]
    command = Settings.of([{"target": "reference", "set": assignments}]).command_for("a")
    assert not re.search("replaced|Zq7|4711", command) and "--set=driver.version=580.1" in command
    assert "--target=reference" in command


def test_a_value_that_is_learnt_late_is_taken_out_of_the_saved_timeline(tmp_path):
    recorder = Recorder(api=None, redactor=Redactor())
    timeline = Timeline(recorder, tmp_path / "timeline.jsonl", Deadlines())
    timeline.note("observation", name="log", value="my key is Zq7x9Kabc")
    assert timeline.state.observations
    recorder.redactor.learn({"kind": "Secret", "stringData": {"key": "Zq7x9Kabc"}})
    timeline.close()
    assert read_timeline(tmp_path / "timeline.jsonl")[1]["value"] == f"my key is {MASK}"


# A masked message may have held the reason, so the target gets the benefit of the doubt.
OF_WHAT_A_MESSAGE_OMITS = {("nvidiadriver-waits-for-ready-pods", "advisory")}


def texts_in(data):
    if isinstance(data, dict | list):
        return {text for item in (data.values() if isinstance(data, dict) else data) for text in texts_in(item)}
    return {data, *re.findall("[A-Z][a-z]+|[A-Z]+|[a-z]+", data)} if isinstance(data, str) else set()


@pytest.mark.parametrize("name", [*CATCHES, *BREAKS, *NEAR_MISSES])
def test_masking_changes_no_verdict_even_if_the_passwords_are_the_timelines_own_words(name):
    if name in CATCHES:  # a real one, cut down to what one invariant reads
        entries = read_timeline(ROOT / f"tests/timelines/{name}-before.jsonl")
        invariants = [invariant for invariant in INVARIANTS if invariant.name == CATCHES[name][0]]
    else:
        entries = [{"time": 0.0, "type": "start"}, *(BREAKS | NEAR_MISSES)[name], {"time": 100.0, "type": "end"}]
        invariants = INVARIANTS

    def offences(timeline):
        return {
            (found.name, found.level) for invariant in invariants for found in invariant.offences(History(timeline))
        }

    words = sorted(texts_in(entries))
    for passwords in (["NVIDIA"], words, random.Random(0).sample(words, len(words) // 3)):
        redactor = Redactor()
        redactor.learn_values({"site": passwords})
        masked, plain = offences(redactor.data(entries)), offences(entries)
        assert plain - OF_WHAT_A_MESSAGE_OMITS <= masked <= plain
