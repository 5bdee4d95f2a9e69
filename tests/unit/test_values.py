import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.errors import UsageError
from conformance.programs.helm import run_helm
from conformance.targets.setups import CLUSTER_POLICY
from conformance.targets.target import chart_values
from conformance.targets.values import helm_input, overridden, user_values
from conformance.timeline.deadlines import Deadlines


def test_set_wins_over_files_and_later_files_over_earlier(tmp_path):
    (tmp_path / "one").write_text("a: {b: 1, c: 1, d: 1}")
    (tmp_path / "two").write_text("a: {c: 2, d: 2}")
    assert user_values([tmp_path / "one", tmp_path / "two"], ["a.d=3"]) == {"a": {"b": 1, "c": 2, "d": 3}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("TRUE", True),
        ("null", None),
        ("12", 12),
        ("26.10", "26.10"),
        ("007", "007"),
        ("x=y", "x=y"),
        (r"x\,y,z", "x,y,z"),
    ],
)
def test_set_types_values_as_helm_does(text, value):
    assert user_values([], [rf"labels.example\.com/a={text}"]) == {"labels": {"example.com/a": value}}


@pytest.mark.parametrize("assignment", ["a", "=1", "a..b=1", "a[0]=1", "a={x,y}", "a=1,b=2"])
def test_set_refuses_what_it_would_misread(assignment):
    with pytest.raises(UsageError, match="--set"):
        user_values([], [assignment])


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a: 😀", {"a": "😀"}),
        ("a: 1\t\nb: 2", {"a": 1, "b": 2}),
        ("a: {b: 1}\n---\na: {c: 2}", {"a": {"b": 1, "c": 2}}),
        ("a: &x 1\nb: &x 2\nc: *x", {"a": 1, "b": 2, "c": 2}),
        ("a: 0.50\nb: 1e3\nc: y\nd: n\ne: null", {"a": 0.5, "b": 1000, "c": True, "d": False, "e": None}),
        ("a: größe\r\n".encode("utf-16"), {"a": "größe"}),
        ("# nothing\r\n".encode("utf-8-sig"), {}),
    ],
)
def test_a_file_means_what_it_does_to_helm(tmp_path, content, values):
    (tmp_path / "values.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert user_values([tmp_path / "values.yaml"], []) == values


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"a: 1\n b: 2", "line 2: invalid YAML"),
        (b"- a", "top level"),
        (b"a: \xf6", "UTF-8"),
        (b"a: .inf", "values.yaml"),
    ],
)
def test_a_file_that_helm_refuses_gets_its_cause(tmp_path, content, complaint):
    (tmp_path / "values.yaml").write_bytes(content)
    with pytest.raises(UsageError, match=complaint):
        user_values([tmp_path / "values.yaml"], [])


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    chart = tmp_path_factory.mktemp("chart")
    (chart / "templates").mkdir()
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (chart / "templates/all.yaml").write_text('all: {{ printf "%#v" .Values | b64enc }}')

    def render(flags, stdin=""):
        done = run_helm(["template", str(chart), *flags], stdin)
        assert not done.returncode, done.stderr
        return done.stdout

    return render


scalars = st.text("ay1 :#'\"\\\n\x7f\x85\u2028é😀", max_size=5) | st.integers(-(10**9), 10**9) | st.floats(-1e30, 1e30)


@settings(max_examples=15)
@given(
    st.dictionaries(st.sampled_from(["a", "b.c", "y"]), scalars | st.lists(scalars, max_size=2)), st.integers(0, 10**9)
)
def test_the_chart_gets_the_values_and_types_that_plain_helm_would_give_it(rendered, tmp_path_factory, values, number):
    file = tmp_path_factory.mktemp("values") / "values.yaml"
    file.write_text(yaml.safe_dump(values))
    assignment = rf"site.a\.b={number}"
    ours = rendered(*helm_input(user_values([file], [assignment])))
    assert ours == rendered([f"--values={file}", f"--set={assignment}"])


def test_a_refusal_repeats_no_value(tmp_path):
    (tmp_path / "values.yaml").write_text("password: *Zq7x9K")
    for files, assignments in (([tmp_path / "values.yaml"], []), ([], ["site.token:Zq7x9K"])):
        with pytest.raises(UsageError) as refusal:
            user_values(files, assignments)
        assert "Zq7" not in str(refusal.value)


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
