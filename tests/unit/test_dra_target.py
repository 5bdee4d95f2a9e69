"""Where the DRA driver's chart and programs come from."""

import hashlib
import tarfile
from types import SimpleNamespace

import pytest
import yaml

from conformance.config.settings import Settings
from conformance.errors import UsageError
from conformance.images.nvml import driver_files
from conformance.programs.architecture import Architecture
from conformance.runner.environment import describe_run
from conformance.runner.own_environment import OwnEnvironment
from conformance.targets.setups import CLUSTER_POLICY, DRA, DRA_CONTROLLER, DRA_PLUGIN, Setup
from conformance.targets.sources.charts import own_image
from conformance.targets.target import chart_values

HOST = Architecture.of_host()


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """With programs that are only compiled for the right platform."""
    monkeypatch.chdir(tmp_path)
    chart = tmp_path / "dra/deployments/helm/nvidia-dra-driver-gpu"
    for folder in (chart, "dra/templates", "bin", "operator/deployments/gpu-operator", "operator/assets"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "operator/deployments/gpu-operator/Chart.yaml").touch()
    (tmp_path / "dra/templates/daemon.yaml").write_text("of the checkout")
    (chart / "Chart.yaml").write_text("version: 0.4.1\nappVersion: 0.4.1\n")
    (chart / "values.yaml").write_text(yaml.safe_dump({"image": {"repository": "a.invalid/dra"}, "featureGates": {}}))
    for name in (DRA_PLUGIN, DRA_CONTROLLER, "gpu-operator"):
        (tmp_path / "bin" / name).write_bytes((driver_files(HOST) / "usr/bin/nvidia-smi").read_bytes())
    return chart


def source(**options):
    return Settings.of([{name.replace("_", "-"): value for name, value in options.items()}]).source


def test_built_programs_replace_their_stand_ins_only():
    target = source(target="dra-driver", checkout="dra", binaries="bin").fetch(HOST)
    with tarfile.open(target.images["dra-driver"].layers[-1].archive) as layer:
        assert layer.extractfile(f"usr/bin/{DRA_PLUGIN}").read(4) == b"\x7fELF"
        assert b"mocks.operands" in layer.extractfile("usr/bin/compute-domain-kubelet-plugin").read()
        assert layer.extractfile("templates/daemon.yaml").read() == b"of the checkout"
    assert target.details["images"]["dra-driver"]["programs"] == [DRA_PLUGIN, DRA_CONTROLLER]


def test_a_run_names_the_digests_of_its_executables_and_files(tmp_path):
    details = source(target="dra-driver", checkout="dra", binaries="bin").fetch(HOST).details
    digest = hashlib.sha256((tmp_path / "bin" / DRA_PLUGIN).read_bytes()).hexdigest()
    assert details["executables"] == dict.fromkeys([DRA_PLUGIN, DRA_CONTROLLER], f"sha256:{digest}")
    (tmp_path / "dra/templates/daemon.yaml").write_text("changed")
    changed = source(target="dra-driver", checkout="dra", binaries="bin").fetch(HOST).details
    assert [key for key in ("chart_digest", "checkout_files") if changed[key] != details[key]] == ["checkout_files"]


def test_shards_save_what_tells_their_values_and_deadlines_apart():
    def described(**options):
        settings = Settings.of([{"target": "dra-driver", "checkout": "dra", "shard": "1/2", **options}])
        provider = SimpleNamespace(name="embedded", kubernetes="1.34.3", architecture=HOST, details={})
        return describe_run(
            settings, OwnEnvironment(settings=settings, provider=provider, target=settings.source.fetch(HOST))
        )

    first, same, other = (described(set=[f"site.password={text}"]) for text in ("hunter2", "hunter2", "hunter3"))
    assert first == same and first[0]["values_digest"] != other[0]["values_digest"] and "hunter" not in str(first)
    assert described(deadline=["retry=90"])[1]["deadlines"] == {"retry": 90}


def test_a_checkout_alone_runs_stand_ins():
    chart_only = source(target="dra-driver", checkout="dra")
    assert (chart_only.stand_ins, chart_only.has_real(DRA_PLUGIN)) == (["dra-driver"], False)


def test_the_operators_controller_is_real_only_with_its_templates():
    options = {"target": "gpu-operator", "checkout": "operator", "binaries": "bin"}
    assert [source(**options).has_real(each) for each in (DRA_PLUGIN, DRA_CONTROLLER)] == [True, False]
    assert source(**options, dra_checkout="dra").has_real(DRA_CONTROLLER)


def test_features_come_from_the_chart():
    target = source(target="dra-driver", checkout="dra").fetch(HOST)
    assert target.lacks(CLUSTER_POLICY.on(dra_chart=True)) == "ClusterPolicy"
    assert target.lacks(Setup((), variant="health-checks")) == target.lacks(DRA.on(dra_chart=True)) == ""
    assert target.lacks(Setup((), variant="custom-labels")) == "value selectorLabelsOverride"


def test_a_published_chart_names_its_image(checkout):
    assert own_image(checkout, "dra-driver") == "a.invalid/dra:v0.4.1"


def test_an_older_checkout_runs_the_same_image_under_another_tag():
    target = source(target="dra-driver", checkout="dra", upgrade_from="dra").fetch(HOST)
    new, old = target.all_images
    image = chart_values({}, Setup(()), target.older.tag)["image"]
    assert new.reference != old.reference == f"{image['repository']}:{image['tag']}"
    assert new.id == old.id


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"checkout": "operator"}, "root of a kubernetes-sigs/dra-driver-nvidia-gpu checkout"),
        ({"checkout": "dra", "binaries": "dra"}, "has no gpu-kubelet-plugin"),
        ({"checkout": "dra", "image": ["operator=a"]}, "use one of dra-driver"),
        ({"checkout": "dra", "dra_checkout": "dra"}, "goes with --target gpu-operator"),
        ({"checkout": "dra", "upgrade_from": "./nowhere"}, "--upgrade-from ./nowhere is no chart"),
    ],
)
def test_mistakes_get_their_remedy(options, remedy):
    with pytest.raises(UsageError, match=remedy):
        source(target="dra-driver", **options).fetch(HOST)


def test_a_program_that_needs_a_newer_c_library_is_refused(tmp_path):
    with (tmp_path / "bin" / DRA_PLUGIN).open("ab") as program:
        program.write(b"\0GLIBC_2.38\0")
    with pytest.raises(UsageError, match=r"needs glibc 2\.38; build it for 2\.34"):
        source(target="dra-driver", checkout="dra", binaries="bin").fetch(HOST)
