import pytest

from conformance.errors import UsageError
from conformance.targets.setups import CLUSTER_POLICY
from conformance.targets.target import chart_values
from conformance.targets.values import overridden, user_values
from conformance.timeline.deadlines import Deadlines


def test_set_wins_over_files_and_later_files_over_earlier(tmp_path):
    (tmp_path / "one").write_text("a: {b: 1, c: 1, d: 1}")
    (tmp_path / "two").write_text("a: {c: 2, d: 2}")
    assert user_values([tmp_path / "one", tmp_path / "two"], ["a.d=3"]) == {"a": {"b": 1, "c": 2, "d": 3}}


@pytest.mark.parametrize(
    ("text", "value"), [("true", True), ("null", None), ("12", 12), ("26.10", "26.10"), ("007", "007"), ("x=y", "x=y")]
)
def test_set_types_values_as_helm_does(text, value):
    assert user_values([], [rf"labels.example\.com/a={text}"]) == {"labels": {"example.com/a": value}}


@pytest.mark.parametrize("assignment", ["a", "=1", "a..b=1", "a[0]=1", "a={x,y}", "a=1,b=2"])
def test_set_refuses_what_it_would_misread(assignment):
    with pytest.raises(UsageError, match="--set"):
        user_values([], [assignment])


def test_the_suite_wins_and_says_where():
    wanted = {"dcgm": {"enabled": False, "args": ["-v"]}, "driver": {"version": "580"}}
    values = chart_values(wanted, CLUSTER_POLICY)
    assert (values["dcgm"]["enabled"], values["dcgm"]["args"]) == (True, ["-v"])
    assert list(overridden(wanted, values)) == ["dcgm.enabled", "driver.version"]


def test_a_deadline_can_be_overridden():
    assert Deadlines.parse(["retry=90.5"]) == Deadlines(retry=90.5)


@pytest.mark.parametrize("override", ["retyr=1", "retry", "retry=0", "retry=-1", "retry=nan", "retry=1e9"])
def test_bad_deadlines_are_refused(override):
    with pytest.raises(UsageError, match="--deadline"):
        Deadlines.parse([override])
