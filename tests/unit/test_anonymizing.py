"""`--anonymize`: nothing that names a machine stays, and the verdicts do."""

import ipaddress
import json
import os
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.cli.main import main
from conformance.invariants import INVARIANTS
from conformance.invariants.history import History
from conformance.reporting import anonymizing, publish
from conformance.reporting.bundle import write_bundle
from conformance.reporting.lanes import read_timeline
from conformance.reporting.pseudonyms import Pseudonyms
from conformance.reporting.saved_runs import opened_run
from conformance.verdicts import slug
from tests.api_server import serving
from tests.bundles import ABOUT, CALM, PASSING, PROVENANCE, all_text, contents, saved
from tests.records import changed
from tests.shapes import counted, metrics, node, operated, plain_node, resource_slice, taint, whole
from tests.support import ROOT, command
from tests.unit.test_real_timelines import CATCHES, offences

NAMES = ("ip-10-42-7-19.eu-west-1.compute.internal", "dgx07.lab.tenant.example", "zebra", "control")
GPU = "GPU-3f1c9a52-7d41-4be0-9c33-51aa07c4e8d2"
LONG = "gke-tenant-production-accelerated-pool-with-a-name-3f9a1c2e-x7kq"
LOG = (
    f'{{"msg":"on\\nDGX07 saw {GPU}","peer":"[fd12:3456:789a::1c]:9400","url":"https://vault.tenant.example/v1"}}\n'
    "link 0c:42:a1:5e:77:d0 to 192.168.77.5, in /home/quokka/bin, at 10-42-7-19.pod\n"
)
TELLING = (
    *(
        "10-42-7-19",
        "10.42.7.19",
        "10.244.31.8",
        "192.168.77.5",
        "2600:1f18",
        "fd12:3456",
        "0c:42:a1",
        "eu-west-1.comp",
    ),
    *("dgx07", "zebra", "tenant", "quokka", "i-0a1b2c3d4e5f", "vol-0f9e8d", "3f1c9a52", "ec2f81d0", "9d2b6e11"),
    *("123456789012", "wombat"),
)


def cluster():
    first, second = node(name=NAMES[0], labels=counted(8)), node({"gpu": 7}, name=NAMES[1], capacity={"gpu": 8})
    first["spec"]["providerID"] = "aws:///eu-west-1a/i-0a1b2c3d4e5f60718"
    first["metadata"]["annotations"] = {"csi.volume.kubernetes.io/nodeid": '{"disk":"wombat-17"}'}
    addresses = {"InternalIP": "10.42.7.19", "ExternalIP": "2600:1f18:4a3:6902::b7", "ExternalDNS": "a.tenant.example"}
    first["status"] |= {
        "addresses": [{"type": sort, "address": address} for sort, address in addresses.items()],
        "nodeInfo": {"machineID": "ec2f81d0" * 4, "systemUUID": "9D2B6E11-ODD", "kernelVersion": "6.8.0-1021-aws"},
        "images": [{"names": ["registry.example/wombat/model:1"]}],
        "volumesInUse": ["kubernetes.io/csi/ebs.csi.aws.com^vol-0f9e8d"],
    }
    kept_off = node({}, name=NAMES[2], taints=[taint()])
    objects = operated(first, second, kept_off, plain_node(NAMES[3]), hosts=NAMES[:2])
    for pod in (found for found in objects if found["kind"] == "Pod"):
        pod["status"]["podIP"] = "10.244.31.8"
        pod["status"]["containerStatuses"][0]["image"] = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/nvidia/x:1"
    return objects


def test_a_failed_run_is_bundled_without_a_name_or_an_address_and_verifies(tmp_path):
    (tmp_path / "about.yaml").write_text(ABOUT)
    with serving(*cluster()) as server:
        server.log, server.proxy = lambda pod, query: (200, LOG), lambda pod, query: (200, metrics(8))
        kubeconfig = server.kubeconfig(tmp_path)
        kubeconfig.write_text(kubeconfig.read_text().replace('"test"', '"wombat"'))
        where = ["--provider=existing", "--context", "wombat", "--deadline=reaction=0.3", "--deadline=rollout=0.3"]
        options = ["--out=out", "--bundle=hidden.tar.gz", "--anonymize", "--about=about.yaml"]
        done = command("run", *where, *options, env=os.environ | {"KUBECONFIG": str(kubeconfig)}, cwd=tmp_path)
    assert (done.returncode, "Profile health: failed (health-ready failed)" in done.stdout) == (1, True), done
    assert command("report", "out", "--bundle=plain.tar.gz", cwd=tmp_path).returncode == 0
    plain, hidden = (all_text(tmp_path / f"{name}.tar.gz").lower() for name in ("plain", "hidden"))
    assert [text for text in TELLING if text not in plain] == []
    assert [hidden[max(0, at - 60) : at + 60] for text in TELLING if (at := hidden.find(text)) >= 0] == []
    assert [text for text in ("support@example.com", "6.8.0-1021-aws", "/nvidia/x:1") if text not in hidden] == []
    answers = [
        json.loads(command("verify", tmp_path / f"{name}.tar.gz", "--json").stdout) for name in ("plain", "hidden")
    ]
    assert [answer["anonymized"] for answer in answers] == [False, True]
    assert [(answer["profiles"], answer["new_offences"]) for answer in answers] == [(answers[0]["profiles"], [])] * 2
    members = contents(tmp_path / "hidden.tar.gz")
    (short,) = set(re.findall(r"(anon-\d+) offers 7", members["results.json"].decode()))
    assert json.loads(members["manifest.json"])["inventory"]["nodes"][short]["gpus"] == 7
    assert f"scenarios/health-ready/logs/nvidia-dcgm-exporter-{short}.log" in members
    assert len(members) == len(contents(tmp_path / "plain.tar.gz"))


@pytest.fixture
def anonymized(tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "write_page", lambda *_: None)  # Allure takes seconds

    def anonymized(timeline):
        folder = saved(tmp_path / "out", timeline=timeline)
        write_bundle(tmp_path / "b.tgz", folder, PASSING, PROVENANCE, anonymize=True)
        with opened_run(tmp_path / "b.tgz") as unpacked:
            return read_timeline(unpacked / "scenarios/health-ready/timeline.jsonl")

    return anonymized


@pytest.mark.parametrize("bug", CATCHES)
def test_an_invariant_finds_the_same_in_the_timeline_of_a_real_bug(anonymized, bug):
    entries = anonymized((ROOT / f"tests/timelines/{bug}-before.jsonl").read_text())
    invariant = next(rule for rule in INVARIANTS if rule.name == CATCHES[bug][0])
    assert {slug(found.name) for found in invariant.offences(History(entries))} == offences(bug, "before").keys()
    assert "gpu-node-" not in json.dumps(entries)


def test_a_name_that_the_api_server_or_a_crash_cut_short_goes_too(anonymized):
    published = resource_slice(whole(1), host=LONG)
    published["metadata"] |= {"name": f"{LONG[:58]}b5sk7", "generateName": f"{LONG}-gpu.nvidia.com-"}
    lines = "".join(json.dumps(changed(found)) + "\n" for found in (node(name=LONG), published))
    entries = anonymized(lines + lines[: lines.index(LONG) + 30])
    assert (len(entries), "tenant" in json.dumps(entries)) == (2, False)


def test_a_name_that_must_stay_is_told(anonymized, capsys):
    entries = anonymized(json.dumps(changed(node(name="gpu"))) + "\n")
    assert entries[0]["object"]["status"]["capacity"] == {"nvidia.com/gpu": "8"}
    assert "the node name 'gpu' stays in the bundle" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["metadata", "verdict"])
def test_a_bundle_that_would_not_verify_is_not_left(tmp_path, capsys, name):
    saved(tmp_path / "out", timeline=json.dumps(changed(node(name=name))) + "\n" + CALM)
    assert main(["report", str(tmp_path / "out"), f"--bundle={tmp_path / 'b.tgz'}", "--anonymize"]) == 2
    assert ("without --anonymize" in capsys.readouterr().err, os.listdir(tmp_path)) == (True, ["out"])


NODE_NAMES = st.lists(st.from_regex(r"[qz][a-z0-9]{1,3}([.-][qz0-9]{1,3}){0,3}", fullmatch=True), unique=True)
AROUND = st.sampled_from(['"{}"', "pod-{}-x", "a\\n{}", "%2F{}", "\x1b[0m{}", "{}:9400", "/{}.log", "[{}]", "is {}."])


@given(NODE_NAMES, AROUND)
def test_each_node_has_one_pseudonym_of_its_own_wherever_it_stands(nodes, around):
    names = Pseudonyms()
    for name in nodes:
        names.learn(name, "node")
    pseudonyms = [names.line(name) for name in nodes]
    assert pseudonyms == [f"anon-{number + 1:04}" for number in range(len(nodes))]
    assert [names.line(around.format(name)) for name in nodes] == [around.format(each) for each in pseudonyms]
    assert {names.line(other) for name in nodes for other in (name.upper(), slug(name))} <= set(pseudonyms)


@given(
    st.lists(st.ip_addresses().filter(lambda ip: not (ip.is_loopback or str(ip).startswith("::"))), unique=True), AROUND
)
def test_each_address_has_one_of_its_own_however_it_is_written(addresses, around):
    addresses, names = [address for address in addresses if not address.is_unspecified], Pseudonyms()
    others = [ipaddress.ip_address(names.line(str(address))) for address in addresses]
    assert len(set(others)) == len(addresses)
    for address, other in zip(addresses, others, strict=True):
        assert other in ipaddress.ip_network("240.0.0.0/8" if address.version == 4 else "2001:db8::/96")
        assert names.line(around.format(address.exploded.upper())) == around.format(other)


@pytest.mark.parametrize(
    "text",
    [
        *("0.0.0.0:8080", "127.0.0.1", "[::]:9400", "2026-03-01T12:00:00Z", "580.65.06", "0000:3b:00.0", "std::vector"),
        *("sha256:" + "ab" * 32, "5.15.0-1021-aws", "/home/kubernetes/bin/nvidia", "gpu-10", "agpu-1", "1g.5gb"),
    ],
)
def test_what_names_no_machine_stays(text):
    names = Pseudonyms()
    names.learn("gpu-1", "node")
    assert names.line(text) == text


def test_the_work_grows_with_the_text_and_not_with_the_number_of_names(tmp_path):
    def calls(count):
        file, made = tmp_path / "timeline.jsonl", []
        nodes = [node(name=f"ip-10-0-{at // 250}-{at % 250}.ec2.internal") for at in range(count)]
        file.write_text("".join(json.dumps(changed(found)) + "\n" for found in operated(*nodes)))
        sys.setprofile(lambda *event: made.append(None))
        try:
            text = anonymizing.learnt_names(PROVENANCE, [file]).line(file.read_text())
        finally:
            sys.setprofile(None)
        assert "ip-10" not in text
        return len(made)

    assert calls(500) < 11 * calls(50)
