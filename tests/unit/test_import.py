"""`import`: from what reporters attach to a plan."""

import copy
import gzip
import io
import json
import random
import tarfile
import textwrap
import zipfile

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from conformance.cli.catalog import select, with_plan_version
from conformance.cli.main import main
from conformance.clusters.pools import NodePool
from conformance.config.options import Options
from conformance.config.plans import read_plan
from conformance.errors import UsageError
from conformance.importer.archives import MAX_FILE, MAX_UNPACKED
from conformance.programs.helm import run_helm
from conformance.targets.setups import Feature
from conformance.targets.sources.reference import reference_chart
from conformance.targets.target import chart_values
from conformance.targets.values import helm_input
from tests.reporters import FEATURE, described, listed, must_gather, node, policy, resource

GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
POLICY = policy(driver={"enabled": True, "useNvidiaDriverCRD": True})
DRIVERS = [
    resource("NVIDIADriver", "default", {"default": True, "version": "580.1", "kernelModuleType": "open"}),
    resource("NVIDIADriver", "red-hat", {"nodeSelector": {"team": "research"}, "image": "driver"}),
]
NODES = [
    node("a-1"),
    node("a-2"),
    node("b-3", 2, ("rhel", "9.6"), {"team": "research", "nvidia.com/mig.config": "all-1g.10gb"}, [GPU_TAINT]),
]
OBJECTS = [POLICY, *DRIVERS, *NODES]
CLEAN, FILES = listed(*OBJECTS), must_gather(POLICY, DRIVERS, NODES)
EACH = list(map(yaml.safe_dump, OBJECTS))
SECRET = "hunter2-Xq81"
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)


@pytest.fixture
def imported(tmp_path, capsys):
    """The plan, and its text. A refusal is raised."""

    def run(content):
        source, out = tmp_path / "report", tmp_path / "plan.yaml"
        if isinstance(content, str | bytes):
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        out.unlink(missing_ok=True)
        status = main(["import", str(source if isinstance(content, str | bytes) else content), "--out", str(out)])
        printed = capsys.readouterr()
        assert "the suite broke" not in printed.err and SECRET not in printed.out + printed.err
        if status:
            assert not out.exists()
            raise UsageError(printed.err)
        return read_plan(out), out.read_text()

    return run


def tar(files, mode="w:gz", folder="./gather/"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(folder + name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files, folder="gather\\"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(folder + name, text)
    return packed.getvalue()


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(member, key, value)
    return gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(1024))


def objects_of(plan):
    return {found["metadata"]["name"]: found for found in json.loads(plan.setup.objects)}


def test_the_plan_has_the_version_the_specs_and_the_pools(imported):
    plan, text = imported(CLEAN)
    assert (plan.version, plan.setup.gpu_profile, plan.steps) == ("v25.10.1", "h100", ())
    labels, taints = ("nvidia.com/mig.config=all-1g.10gb", "team=research"), ("nvidia.com/gpu=present:NoSchedule",)
    assert plan.setup.pools == (
        NodePool(2, 4, "ubuntu", "24.04", "6.8.0-1"),
        NodePool(1, 2, "rhel", "9.6", "6.8.0-1", labels, taints),
    )
    assert plan.setup.own_values == {
        "driver": {"kernelModuleType": "open", "nvidiaDriverCRD": {"enabled": True, "deployDefaultCR": True}},
        "dcgm": {"enabled": False},
        "mig": {"strategy": "mixed"},
    }
    assert {name: found["spec"] for name, found in objects_of(plan).items()} == {
        "red-hat": {"nodeSelector": {"team": "research"}}
    }
    assert "registry.example" not in text and "580.1" not in text


@pytest.mark.parametrize(
    "content",
    [
        "---\n".join(EACH),
        "".join(EACH),
        "".join(f"me@box:~/work$ kubectl get it -o yaml\n{text}" for text in EACH) + "me@box:~/work$ ",
        f"# kubectl get pods\nNAME  READY\ngpu-operator  1/1\n$ oc get all -o yaml\nWarning: it is old\n{CLEAN}",
        f"Here it is: all of it.\n\n<details>\n\n```yaml\n$ kubectl get -o yaml\n{CLEAN}```\n</details>\nThanks!",
        f"1. Look:\n   ```\n{textwrap.indent(CLEAN, '   ')}   ```\n",
        textwrap.indent(CLEAN, "    "),
        CLEAN.replace("  ", "\xa0 "),
        CLEAN.replace("'", ""),
        CLEAN.replace("kind", "\x1b[33mkind\x1b[0m"),
        ("\ufeff" + CLEAN).replace("\n", "\r\n"),
        f"PS C:\\Users\\me> kubectl get -o yaml\r\n{CLEAN}".encode("utf-16"),
        json.dumps({"kind": "List", "items": OBJECTS}, indent="\t"),
        json.dumps(OBJECTS),
        "\n".join(json.dumps(found, indent=2) for found in OBJECTS),
        "".join(map(described, NODES)) + listed(POLICY, *DRIVERS),
        *(tar(FILES, mode) for mode in ("w", "w:gz", "w:bz2", "w:xz")),
        zipped(FILES),
    ],
    ids=lambda content: repr(content[:4]),  # further on, an archive has the time, and workers must agree on the ids
)
def test_every_form_of_a_report_gives_the_same_plan(imported, content):
    assert imported(content)[0] == imported(CLEAN)[0]


def test_a_folder_gives_it_too_and_the_labels_serve_without_the_descriptions(imported, tmp_path):
    (folder := tmp_path / "gather/inner").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    assert imported(folder.parent)[0] == imported(CLEAN)[0]
    (folder / "gpu_nodes.descr").write_text("")
    assert [(pool.count, pool.gpus) for pool in imported(folder)[0].setup.pools] == [(2, 4), (1, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tar(FILES)[:-6], "cut short"),
        (tar(FILES)[:-8] + bytes(8), "damaged"),
        (tar(FILES, "w")[:1024], "cut short"),
        (zipped(FILES)[:-30], "cut short"),
        (tar(FILES, folder="../"), "leads out"),
        (tar(FILES | {"../../x.log": ""}), "leads out"),
        (tar(FILES, folder="/etc/"), "leads out"),
        (zipped(FILES, "..\\"), "leads out"),
        (header("a.log", size=MAX_UNPACKED + 1), "leave the logs out"),
        (header("cluster_policy.yaml", size=MAX_FILE + 1), "larger than 16 MiB"),
        (header("pax", type=tarfile.XHDTYPE, size=2**32), "header is too large"),
        (header("cluster_policy.yaml", type=tarfile.SYMTYPE, linkname="elsewhere"), "no plain file"),
        (tar(FILES | {"old/cluster_policy.yaml": ""}), "one must-gather at a time"),
        (tar({"notes.txt": ""}), "no must-gather"),
        (b" " * (MAX_FILE + 1), "larger than 16 MiB"),
        (b"\x89PNG\xff\xfe\xfd", "neither text nor"),
        ("", "has no ClusterPolicy"),
        ("driver: {enabled: false}", "has no ClusterPolicy"),
        ("words\n```\nkind: Node\nmetadata: a: b\n```", "line 4: invalid YAML"),
        ("kind: Node\nspec: {}\nspec: {}", "line 3: a repeated key"),
        ('{"kind": "Node",\n', "invalid JSON"),
        ("kind: Node\nspec: &a [*a]", "expands too far"),
        ("kind: ClusterPolicy\nspec: {}", "metadata.name"),
        (CLEAN.replace("kind: Node", "kind: node"), "write it as Node"),
        (EACH[0].partition("spec:")[0], "has no spec"),
        (listed(policy(driver={"env": "A=b"})), "not of its type"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_report_is_refused_with_its_cause(imported, content, cause):
    with pytest.raises(UsageError, match=cause):
        imported(content)


def test_no_credential_is_copied_and_each_gap_is_listed(imported):
    variables = [{"name": "HTTPS_PROXY", "value": f"http://me:{SECRET}@proxy"}, {"name": "NVIDIA_X", "value": "all"}]
    variables += [{"name": "API_TOKEN", "value": "t0k3n-value"}, {"name": "PIN", "value": 90210555}]
    spec = policy(
        driver={
            "env": variables,
            "args": ["--key", SECRET],
            "secretEnv": "env",
            "repoConfig": {"configMapName": "apt"},
        },
        daemonsets={
            "annotations": {"note": SECRET},
            "labels": {"version": "7", "copy": "t0k3n-value", "pin": "abcdefgh"},
        },
        dcgmExporter={"config": {"name": "metrics"}},
    )
    others = [
        {"kind": "Secret", "metadata": {"name": "env"}, "data": {"KEY": "YWJjZGVmZ2g="}},
        {"kind": "ConfigMap", "metadata": {"name": "apt"}, "data": {"a.list": f"deb mirror/{SECRET}"}},
        {"kind": "ConfigMap", "metadata": {"name": "metrics"}, "data": {"dcgm-metrics.csv": f"password: {SECRET}"}},
    ]
    plan, text = imported(listed(spec, *others, node("a", labels={"join-token": SECRET})))
    assert [word for word in (SECRET, "t0k3n", "90210555", "abcdefgh", "YWJj") if word in text] == []
    assert plan.setup.own_values["driver"]["env"] == variables[1:2]
    assert plan.setup.own_values["daemonsets"]["labels"] == {"version": "7"}
    assert {name: found["data"] for name, found in objects_of(plan).items()} == {
        "env": {},
        "apt": {"a.list": ""},
        "metrics": {"dcgm-metrics.csv": ""},
    }
    assert all(gap in text for gap in ("HTTPS_PROXY in driver.env", "driver.args", "join-token", "The Secret env"))


@pytest.mark.parametrize("main_kind", ["ClusterPolicy", "GPUCluster"])
def test_the_chart_makes_the_same_resources_of_the_plan(imported, tmp_path, main_kind):
    def rendered(setup):
        flags, values = helm_input(chart_values({}, setup))
        documents = yaml.safe_load_all(run_helm(["template", str(reference_chart()), *flags], values).stdout)
        return [found for found in documents if found and found["apiVersion"].startswith("nvidia.com/")]

    values = {"daemonsets": {"tolerations": [], "labels": {"team": "research"}}, "dcgm": {"enabled": True}}
    values["driver"] = {"env": [{"name": "A", "value": "1"}], "resources": {"limits": {"memory": "1Gi"}}}
    setup = "nvidia-driver" if main_kind == "ClusterPolicy" else "gpu-cluster"
    (tmp_path / "first.yaml").write_text(json.dumps({"setup": setup, "values": values, "steps": []}))
    original = rendered(read_plan(tmp_path / "first.yaml").setup)
    assert {found["kind"] for found in original} == {main_kind, "NVIDIADriver"}
    assert rendered(imported(listed(*original))[0].setup) == original


def test_what_no_chart_value_says_is_patched(imported):
    spec = policy(
        driver={"useNvidiaDriverCRD": True, "upgradePolicy": {"autoUpgrade": True, "podDeletion": {"force": True}}},
        daemonsets={"tolerations": [{"operator": "Exists"}], "podSecurityContext": {"runAsUser": 1000}},
        extraObjects=[1],
    )
    own = {"default": False, "nodeSelector": {"pool": "a"}, "upgradePolicy": {"autoUpgrade": False}}
    plan, text = imported(listed(spec, resource("NVIDIADriver", "default", own)))
    assert {name: found["spec"] for name, found in objects_of(plan).items()} == {
        "cluster-policy": {"daemonsets": {"podSecurityContext": {"runAsUser": 1000}}},
        "default": own | {"tolerations": None, "upgradePolicy": {"autoUpgrade": False, "podDeletion": None}},
    }
    assert plan.setup.own_values["driver"]["upgradePolicy"]["gpuPodDeletion"] == {"force": True}
    assert [pool.labels for pool in plan.setup.pools] == [("pool=a",)]
    assert "extraObjects is left out" in text and "extraObjects" not in plan.setup.own_values


def test_sharing_is_rebuilt_from_the_labels_unless_its_config_map_is_given(imported):
    spec = policy(devicePlugin={"config": {"name": "shares", "default": "whole"}})
    shared = {"device-plugin.config": "thirds", "gpu.replicas": "3", "gpu.sharing-strategy": "mps"}
    nodes = [node("a"), node("b", labels={f"nvidia.com/{key}": value for key, value in shared.items()})]
    data = objects_of(imported(listed(spec, *nodes))[0])["shares"]["data"]
    assert {name: json.loads(text).get("sharing") for name, text in data.items()} == {
        "whole": None,
        "thirds": {"mps": {"resources": [{"name": "nvidia.com/gpu", "replicas": 3}]}},
    }
    config_map = {"kind": "ConfigMap", "metadata": {"name": "shares"}, "data": {"whole": "version: v1\n"}}
    assert objects_of(imported(listed(spec, config_map))[0])["shares"]["data"] == config_map["data"]


def test_what_would_keep_the_mocks_from_working_is_left_out_and_listed(imported):
    taints = [GPU_TAINT, *({"key": key, "effect": "NoSchedule"} for key in ("own", "node.kubernetes.io/unschedulable"))]
    spec = policy(cdi={"nriPluginEnabled": True}, migManager={"config": {"name": "layouts"}})
    labels = {"nvidia.com/mig.config": "custom", "nvidia.com/gpu.product": "NVIDIA-H200"}
    plan, text = imported(listed(spec, node("a", labels=labels, taints=taints)) + "...\n  gfd:\n    enabled: false\n")
    assert [(pool.gpus, pool.labels, len(pool.taints)) for pool in plan.setup.pools] == [(4, (), 1), (0, (), 0)]
    assert plan.setup.own_values.keys().isdisjoint({"cdi", "migManager"})
    gaps = ("taint own", "unschedulable", "nriPluginEnabled", "ConfigMap layouts", "=custom", "H200", "no whole object")
    assert [gap for gap in gaps if gap not in text] == []


def test_a_large_cluster_keeps_each_sort_of_node(imported):
    nodes = [node(f"n-{at}", 2 + at % 2, labels={"example.com/id": f"i{at}"}) for at in range(40)]
    plan, text = imported(listed(policy(), *nodes, node("small", 0)))
    assert [(pool.count, pool.gpus) for pool in plan.setup.pools] == [(2, 2), (2, 3), (1, 0)]
    assert "41 nodes are cut down to 5" in text


def test_openshift_and_a_gpu_cluster_are_told_by_their_traces(imported):
    build = {f"{FEATURE}system-os_release.OSTREE_VERSION": "1"}
    plan, _ = imported(listed(policy(), node("a", system=("rhcos", "4.19"), labels=build, runtime="cri-o")))
    assert (plan.setup.is_openshift, plan.setup.pools[0].runtime) == (True, "cri-o")
    operand = {"kind": "DaemonSet", "metadata": {"name": "a", "ownerReferences": [{"kind": "GPUCluster"}]}}
    files = FILES | {"cluster_policy.yaml": "", "gpu_operand_ds.yaml": listed(operand)}
    assert Feature.GPU_CLUSTER in imported(tar(files))[0].setup.features


def test_the_plan_goes_to_the_terminal_or_to_a_new_file_only(tmp_path, capsys):
    (source := tmp_path / "report.yaml").write_text(CLEAN)
    assert main(["import", str(source)]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["setup"] == "nvidia-driver"
    assert (main(["import", str(source), "--out", str(source)]), source.read_text()) == (2, CLEAN)
    assert "exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "target", "version"),
    [
        ({}, "gpu-operator", "v25.10.1"),
        ({"version": "v26.7.0"}, "gpu-operator", "v26.7.0"),
        ({"checkout": "."}, "gpu-operator", ""),
        ({"target": "reference"}, "reference", ""),
        ({"provider": "existing"}, "", ""),
    ],
)
def test_the_options_win_over_the_version_of_a_plan(imported, tmp_path, given, target, version):
    imported(CLEAN)
    options = Options.of(with_plan_version([given], [str(tmp_path / "plan.yaml"), "install-ready"]))
    assert (options.target, options.version) == (target, version)


def test_plans_for_two_releases_need_a_choice(tmp_path):
    plans = [str(tmp_path / f"{version}.yaml") for version in ("25.3.0", "v26.7.0", "latest")]
    for version, file in zip(("25.3.0", "v26.7.0", "latest"), plans, strict=True):
        (tmp_path / file).write_text(f"steps: []\nversion: {version}")
    with pytest.raises(UsageError, match=r"v25\.3\.0 and v26\.7\.0"):
        with_plan_version([{}], plans[:2])
    assert Options.of(with_plan_version([{"target": "reference"}], plans[:2])).version == ""
    with pytest.raises(UsageError, match="line 2: version must be a release"):
        select(plans[2:])


@reusing_fixtures
@given(st.text(min_size=1, max_size=30))
def test_text_of_a_report_stays_text(imported, text):
    plain = imported(json.dumps([policy(), node("a")]))[0]
    odd = policy(**{f"x{text}": {"enabled": True}}) | {"metadata": {"name": f"\n{text}\nsteps: [reboot-node]"}}
    plan, _ = imported(json.dumps([odd, node("a", labels={f"\u2028{text}": text})]))
    assert (plan.setup, plan.steps) == (plain.setup, ())


def test_a_damaged_report_is_refused_or_gives_a_valid_plan(imported):
    chance, outcomes = random.Random(20), set()

    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    for _ in range(150):
        objects, packed = copy.deepcopy(OBJECTS), bytearray(chance.choice([tar, zipped])(FILES))
        container, key = chance.choice(list(places(objects)))
        container[key] = chance.choice([None, "", "a b", -1, 1e300, True, [], [1], {}, {"a": {"b": 1}}, "9" * 99])
        packed[chance.randrange(len(packed))] ^= 1 << chance.randrange(8)
        for content in (json.dumps(objects), bytes(packed)):
            try:
                outcomes.add(bool(imported(content)[0].setup.pools))
            except UsageError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}
