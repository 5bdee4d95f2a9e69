import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from conformance.config.config_file import read_config, schema
from conformance.config.layers import combined
from conformance.config.options import OPTIONS, Options
from conformance.config.settings import Settings
from conformance.errors import UsageError
from conformance.timeline.deadlines import Deadlines

TEXT = """\
format: 1
target: gpu-operator
version: 26.10
workers: 2
real-time: true
scenarios: 3208
set: {dcgm.enabled: false}
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("config") / "config.yaml"

    def read(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_config(file)

    read.folder = file.parent
    return read


@pytest.mark.parametrize("content", [TEXT, TEXT.replace("\n", "\r\n").encode("utf-8-sig"), TEXT.encode("utf-16")])
def test_a_file_reads_as_its_flags_would(read, content):
    assert read(content) == {
        "target": "gpu-operator",
        "version": "26.10",
        "workers": "2",
        "real-time": True,
        "scenarios": ["3208"],
        "set": ["dcgm.enabled=false"],
    }


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("target: reference\n\nreal_time: true", "line 3: there is no option 'real_time'; did you mean real-time?"),
        ("target: reference\nverison:", "line 2: there is no option 'verison'; did you mean version?"),
        (
            "provider: knid",
            "line 1: provider must be one of auto, embedded, kind, simulated, existing; did you mean kind?",
        ),
        ("image: [a]", "line 1: image must be a mapping"),
        ("strict: maybe", "line 1: strict must be true or false"),
        ("nodes: 1\nnodes: 2", "line 2: nodes is given twice"),
        ("set:\n  a: 1\n  a: 2", "line 3: a is given twice"),
        ("format: 2", "upgrade"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(read, content, complaint):
    with pytest.raises(UsageError) as refusal:
        read(content)
    assert complaint in str(refusal.value)


def test_quoted_text_stays_text_and_profiles_may_be_a_list(read):
    config = read("""{target: reference, profile: [seeds, dra], set: {a: "580", b: 580, c: "true", d: '{x,y=\\z}'}}""")
    assert config["profile"] == "seeds,dra"
    assert Settings.of([config]).source.values == {"a": "580", "b": 580, "c": "true", "d": "{x,y=\\z}"}


def test_a_flag_also_wins_over_quoted_text_in_the_command_that_repeats_a_case(read):
    settings = Settings.of([read("""{target: reference, set: {a: "580"}}"""), {"set": ["a=570"]}])
    assert (settings.source.values, "580" in settings.command_for("a")) == ({"a": 570}, False)


def test_paths_are_relative_to_the_file(read):
    assert read("values: mine.yaml\nimage: {operator: op.tar, driver: a.invalid/b:1}\nchart: nvidia/gpu-operator") == {
        "values": [f"{read.folder}/mine.yaml"],
        "image": [f"operator={read.folder}/op.tar", "driver=a.invalid/b:1"],
        "chart": "nvidia/gpu-operator",
    }


def test_flags_win(read, tmp_path):
    (tmp_path / "flag.yaml").write_text("a: flag")
    config = read("target: reference\nreal-time: true\nset: {a: file, b: file}\ndeadline: {retry: 1, gate: 2}")
    flags = {"real-time": False, "values": [str(tmp_path / "flag.yaml")], "deadline": ["retry=3"]}
    settings = Settings.of([config, flags])
    assert settings.source.values == {"a": "flag", "b": "file"}
    assert settings.options.real_time is False
    assert Deadlines.parse(settings.options.deadline) == Deadlines(retry=3, gate=2)


def test_the_layers_become_typed_fields(read):
    options = Options.of([read(TEXT), {"mirror": ["a=b", "a=c"], "expect-gpus": "8"}])
    assert (options.workers, options.expect_gpus, options.real_time) == (2, 8, True)
    assert (options.scenarios, options.mirror) == (("3208",), {"a": "c"})
    assert (options.nodes, options.repeat, options.provider) == (1, None, "auto")


def test_a_flag_displaces_what_it_cannot_stand_beside():
    file = {"target": "gpu-operator", "version": "1", "profile": "seeds"}
    assert combined([file, {"checkout": "/c", "scenarios": ["a"]}]).keys() == {"target", "checkout", "scenarios"}
    assert combined([file, {"target": "reference"}]).keys() == {"target", "profile"}
    image, binaries = {"image": ["operator=a", "driver=b"]}, {"binaries": "/b"}
    assert combined([binaries, image]) == image
    assert combined([image, binaries]) == binaries | {"image": ["driver=b"]}


def test_the_schema_is_a_valid_one():
    assert jsonschema.Draft202012Validator.check_schema(schema()) is None


scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=6)
keys = st.sampled_from(list(OPTIONS)) | scalars


@given(st.dictionaries(keys, scalars | st.lists(scalars) | st.dictionaries(scalars, scalars), max_size=2))
def test_any_mapping_is_read_or_refused(read, mapping):
    try:
        assert read(yaml.safe_dump(mapping, sort_keys=False)).keys() <= mapping.keys()
    except UsageError as error:
        assert "; " in str(error)
