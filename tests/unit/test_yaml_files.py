import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from conformance.errors import UsageError
from conformance.yaml_files import MAX_BYTES, merged, read_mapping

TEXT = "# values\ndriver:\n  version: 26.10\n  note: 'größe'\n  enabled: true\n"
keys = st.text("abc", min_size=1, max_size=2)
mappings = st.recursive(
    st.dictionaries(keys, st.integers() | st.booleans() | st.text(max_size=8), max_size=3),
    lambda inner: st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("yaml") / "values.yaml"

    def read(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_mapping(file)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.rstrip(),
        f"---\n{TEXT}---\n",
        TEXT.replace("true", "true\t"),
        TEXT.replace("26.10", "&x 26.10").replace("true", "&x true"),
    ],
)
def test_ordinary_variations_read_the_same(read, content):
    assert read(content) == {"driver": {"version": "26.10", "note": "größe", "enabled": True}}


def test_what_yaml_would_change_stays_text(read):
    assert read("a: 1.50\nb: 1:30\nc: 2026-01-02\nd: 1.5\ne: 0x10") == {
        "a": "1.50",
        "b": "1:30",
        "c": "2026-01-02",
        "d": 1.5,
        "e": 16,
    }


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("a: 1\nb: [\n", "line 3"),
        ("- a\n", "top level"),
        ("a:\n- b: 1\n  b: 2\n", "line 3: b is given twice"),
        ("a: 1\n---\nb: 2\n", "several YAML documents"),
        (b"a: \xff\xfe\xfa", "UTF-8"),
        ("a: !!python/object/apply:os.getpid []", "invalid YAML"),
        ("```yaml\na: 1\n```", "Markdown fences"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2", "no-break spaces"),
        ("a:\n\tb: 1", "not tabs"),
        ("a: |\n  ```\n  \tb\N{NO-BREAK SPACE}\nc: 1\nd: 2\ne: [", "line 7.*correct the file"),
        ("a: &loop [*loop]", "expands past"),
        ("a: " + "[" * 5000, "YAML"),
    ],
)
def test_bad_files_are_refused_with_a_reason(read, content, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(content)


def test_huge_input_is_refused_quickly(read):
    bomb = "k0: &k0 [x]\n" + "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9}]\n" for n in range(1, 12))
    started = time.process_time()
    for content, complaint in [
        (bomb, "expands past"),
        ("#" * (MAX_BYTES + 1), "larger than"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            read(content)
    assert time.process_time() - started < 2


@given(mappings)
def test_a_dumped_mapping_reads_back(read, mapping):
    assert read(yaml.safe_dump(mapping)) == mapping


@given(st.binary(max_size=40) | st.text(":-[]{}&*!|>'\"#\n a1", max_size=30))
def test_any_bytes_give_a_mapping_or_a_one_line_error(read, content):
    try:
        assert isinstance(read(content), dict)
    except UsageError as error:
        assert "\n" not in str(error)


@given(mappings, mappings)
def test_merging_twice_changes_nothing_more(base, override):
    once = merged(base, override)
    assert merged(once, override) == once
    assert once.keys() == base.keys() | override.keys()
