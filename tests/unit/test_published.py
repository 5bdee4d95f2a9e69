"""Fetching charts and images, with the real Helm and crane."""

import io
import secrets
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.config.settings import Settings
from conformance.errors import UsageError
from conformance.images.archives import write_archive
from conformance.images.oci import assembled, layer
from conformance.images.registries import mirrored, obtain
from conformance.programs.architecture import Architecture
from conformance.targets.sources.charts import PUBLISHED, obtain_chart, own_image
from tests.publisher import LOGIN, VERSION, publishing

pytestmark = pytest.mark.xdist_group("published")
AMD64 = Architecture.AMD64


@pytest.fixture(scope="module")
def publisher(tmp_path_factory):
    with publishing(tmp_path_factory.mktemp("published")) as publisher:
        yield publisher


@pytest.fixture(autouse=True)
def no_login(tmp_path, monkeypatch):
    for name in ("DOCKER_CONFIG", "HELM_CONFIG_HOME", "HELM_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.fixture
def image():
    """One that is in no cache yet."""
    return assembled("any:1", AMD64, [layer("test", {"file": "content" * 1000})], [secrets.token_hex()], {})


def chart(source, version=VERSION, mirrors=None):
    return obtain_chart(str(source), "operator", version, mirrors or {})


def test_a_chart_comes_from_a_folder_an_archive_a_url_a_repository_or_a_registry(publisher):
    found = [
        chart(publisher.folder / "source", ""),
        chart(publisher.archive, ""),
        chart(f"http://{publisher.address}/charts/{publisher.archive.name}", ""),
        chart(f"http://{publisher.address}/charts"),
        chart(f"http://{LOGIN}@{publisher.address}/private"),
        chart(f"oci://{publisher.address}/charts/gpu-operator"),
        chart(PUBLISHED["operator"], mirrors={PUBLISHED["operator"]: f"http://{publisher.address}/charts"}),
    ]
    assert {own_image(each, "operator") for each in found} == {f"registry.invalid/nvidia/gpu-operator:{VERSION}"}


def test_an_older_release_brings_its_own_image(publisher, image):
    publisher.publish_image(image, f"older/gpu-operator:{VERSION}")
    mirrors = [f"{PUBLISHED['operator']}=http://{publisher.address}/charts"]
    mirrors += [f"registry.invalid/nvidia={publisher.address}/older"]
    target = Settings.of([{"target": "reference", "upgrade-from": VERSION, "mirror": mirrors}]).source.fetch(AMD64)
    assert target.older.operator_image == image.id != target.operator_image
    assert target.details["upgrade_from"]["revision"] == VERSION


@pytest.mark.parametrize(
    ("source", "version", "remedy"),
    [
        ("http://{}/private", VERSION, "log in"),
        ("http://{}/charts", "v1.0.0", "check its name and version"),
        ("oci://{}/charts/gpu-operator", "v1.0.0", "check its name and version"),
        ("http://{}/broken", VERSION, "check the network"),
    ],
)
def test_a_chart_that_cannot_be_fetched_gets_its_remedy(publisher, source, version, remedy):
    with pytest.raises(UsageError, match=remedy):
        chart(source.format(publisher.address), version)


def test_a_cut_off_or_escaping_chart_archive_is_refused(publisher, tmp_path):
    (tmp_path / "cut.tgz").write_bytes(publisher.archive.read_bytes()[:-200])
    with tarfile.open(tmp_path / "escape.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../escaped/Chart.yaml"), io.BytesIO())
    for name in ("cut.tgz", "escape.tgz"):
        with pytest.raises(UsageError, match="not a whole chart"):
            chart(tmp_path / name, "")


def test_an_image_needs_the_right_login(publisher, image, tmp_path):
    publisher.publish_image(image, "private/operator:1")
    source = f"{publisher.address}/private/operator:1"
    publisher.docker_config(tmp_path, "user:wrong")
    with pytest.raises(UsageError, match="docker login"):
        obtain(source, "new:1", AMD64)
    publisher.docker_config(tmp_path, LOGIN)
    assert obtain(source, "new:1", AMD64).id == image.id


def test_a_missing_tag_is_named(publisher, image):
    publisher.publish_image(image, "operator:1")
    with pytest.raises(UsageError, match=r"operator:2 .*check its name and version"):
        obtain(f"{publisher.address}/operator:2", "new:1", AMD64)


def test_a_broken_download_is_not_cached(publisher, image):
    publisher.publish_image(image, "broken/operator:1")
    with pytest.raises(UsageError, match="check the network"):
        obtain(f"{publisher.address}/broken/operator:1", "new:1", AMD64)
    publisher.publish_image(image, "operator:whole")
    (pulled,) = obtain(f"{publisher.address}/operator:whole", "new:1", AMD64).layers
    assert pulled.archive.read_bytes() == image.layers[0].archive.read_bytes()


def test_a_moved_tag_is_followed(publisher, image):
    for each in (image, assembled("any:1", AMD64, image.layers, ["newer"], {})):
        publisher.publish_image(each, "operator:latest")
        assert obtain(f"{publisher.address}/operator:latest", "new:1", AMD64).id == each.id


def test_the_proxy_is_used(publisher, monkeypatch):
    for name in ("HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://{publisher.address}")
    with pytest.raises(UsageError, match="HTTPS_PROXY"):
        obtain("images.invalid/operator:1", "new:1", AMD64)
    with pytest.raises(UsageError, match="HTTPS_PROXY"):
        chart("https://charts.invalid")
    assert set(publisher.requests) == {"CONNECT images.invalid:443", "CONNECT charts.invalid:443"}


def test_a_saved_image_is_read_unless_it_is_cut_off_or_for_other_nodes(image, tmp_path):
    with (tmp_path / "saved.tar").open("wb") as file:
        write_archive([image], file)
    (tmp_path / "cut.tar").write_bytes((tmp_path / "saved.tar").read_bytes()[:3000])
    assert obtain(str(tmp_path / "saved.tar"), "new:1", AMD64).id == image.id
    with pytest.raises(UsageError, match="docker save"):
        obtain(str(tmp_path / "cut.tar"), "new:1", AMD64)
    with pytest.raises(UsageError, match="use an image for linux/arm64"):
        obtain(str(tmp_path / "saved.tar"), "new:1", Architecture.ARM64)


def test_the_longest_mirror_wins():
    mirrors = {"a.invalid": "one", "a.invalid/team/": "two/"}
    assert mirrored("a.invalid/team/x:1", mirrors) == "two/x:1"
    assert mirrored("a.invalid/teams/x:1", mirrors) == "one/teams/x:1"
    assert mirrored("a.invalid:5000/x:1", mirrors) == "a.invalid:5000/x:1"


@given(st.text("ab.", min_size=1), st.text("ab.", min_size=1))
def test_a_mirror_never_captures_another_host(host, more):
    assert mirrored(f"{host}{more}/x:1", {host: "mirror"}) == f"{host}{more}/x:1"
    assert mirrored(f"{host}/x:1", {host: "mirror"}) == "mirror/x:1"
